import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from svmdsl.data import read, samples
from svmdsl.data.catalog import sample_path
from svmdsl.errors import SvmError


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(SvmError, match="did you mean 'separable'"):
        read("seperable")
    with pytest.raises(SvmError, match="is a folder"):
        read(tmp_path)


def test_what_is_loaded_is_not_read_again():
    loaded = read("rings")
    assert read(loaded) is loaded


def test_an_archive_binds_by_key(load, tmp_path):
    np.savez(tmp_path / "a.npz", X=[[1], [2]], y=["b", "a"], extra=[0])
    data = load(tmp_path / "a.npz")
    assert data.arrays["y"].tolist() == [1, -1]
    assert "extra" in data.notes[0]


def test_an_archive_of_objects_is_not_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([{}], dtype=object))
    with pytest.raises(SvmError, match="Python objects"):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_reads_as_a_file_does(load, library):
    columns = {"a": [1.5, None, 3.0], "on": [True, True, False], "y": ["u", "u", "v"]}
    data = load(pytest.importorskip(library).DataFrame(columns), drop_missing=True)
    assert data.arrays["X"].tolist() == [[1.5, 1], [3, 0]]
    assert data.arrays["y"].tolist() == [-1, 1]


def test_dates_in_a_frame_are_refused(load):
    with pytest.raises(SvmError, match="--drop day"):
        load(pd.DataFrame({"day": pd.to_datetime(["2020-01-01"] * 2), "y": [0, 1]}))


def test_the_samples_are_the_generators():
    made = runpy.run_path(str(Path(__file__).with_name("make_samples.py")))["texts"]()
    assert {name: sample_path(name).read_text() for name in samples()} == made


def separates(X, y):
    rows = -y[:, None] * X
    return linprog(np.zeros(X.shape[1]), rows, -np.ones(len(y)), bounds=(None, None)).success


@pytest.mark.parametrize("name", samples())
def test_only_separable_has_a_separating_line_and_it_is_tilted_and_off_the_origin(load, name):
    X, y = map(load(name).arrays.get, "Xy")
    affine = np.column_stack([X, np.ones(len(y))])
    assert separates(affine, y) == (name == "separable")
    assert not any(separates(np.delete(affine, k, axis=1), y) for k in range(3))
