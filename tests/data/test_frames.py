from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from svmdsl.errors import SvmError

each_library = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


@each_library
def test_a_frame_reads_as_a_file_does(load, library):
    columns = {"a": [1.5, None, 3.0], "on": [True, True, False], "y": ["u", "u", "v"]}
    data = load(library.DataFrame(columns), drop_missing=True)
    assert data.arrays["X"].tolist() == [[1.5, 1], [3, 0]]
    assert data.arrays["y"].tolist() == [-1, 1]


@each_library
@pytest.mark.parametrize("labels", [["u", None, "v"], [1, None, 2], [False, None, True]])
def test_series_with_a_gap(load, library, labels):
    for X in (library.Series([1, 2, 3]), library.DataFrame({"a": [1, 2, 3]})):
        data = load({"X": X, "y": library.Series(labels)}, drop_missing=True)
        assert data.arrays["X"].tolist() == [[1], [3]]
        assert data.arrays["y"].tolist() == [-1, 1]


@each_library
@pytest.mark.parametrize(
    "value", [date(2020, 1, 2), datetime(2020, 1, 2, 3), timedelta(days=2), [1.5, 2.5]]
)
def test_dates_durations_and_lists_are_refused_by_name(load, library, value):
    with pytest.raises(SvmError, match="--drop odd"):
        load(library.DataFrame({"odd": [value] * 2, "y": [0, 1]}))


@each_library
def test_decimals_and_bytes(load, library):
    data = load(library.DataFrame({"a": [Decimal("1.5"), Decimal("2.5")], "y": [b"u", b"v"]}))
    assert data.arrays["X"].tolist() == [[1.5], [2.5]]
    assert data.schema.classes == ("u", "v")


def test_pandas_own_types(load):
    frame = pd.DataFrame(
        {"a": pd.array([1, None, 3], "Int64"), "y": pd.Categorical(["u", "u", "v"], ["v", "u"])}
    )
    data = load(frame, drop_missing=True)
    assert data.arrays["X"].tolist() == [[1], [3]]
    assert data.arrays["y"].tolist() == [-1, 1]


def test_a_lazy_frame(load):
    with pytest.raises(SvmError, match="collect"):
        load(pl.LazyFrame({"a": [1]}))
