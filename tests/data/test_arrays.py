import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_matrix, csr_array

import svmdsl
from svmdsl.data import Request, Wanted, prepare, read
from svmdsl.errors import SvmError

X = [0, 1, 3, 4]
Y = [-1, -1, 1, 1]


@pytest.mark.parametrize(
    "labels",
    [
        Y,
        [0, 0, 1, 1],
        [9.0, 9.0, 10.0, 10.0],
        [False, False, True, True],
        ["no", "no", "yes", "yes"],
        np.array([2, 2, 4, 4], dtype=np.uint8),
        np.array([[1], [1], [2], [2]]),
        pd.Series(["a", "a", "b", "b"], dtype="category"),
        pd.DataFrame({"kind": [1, 1, 2, 2]}),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_two_labels_map_to_signs_and_back(load, labels, order):
    labels = labels[::order]
    data = load({"X": X[::order], "y": labels})
    assert data.arrays["X"].tolist() == [[x] for x in X[::order]]
    assert data.arrays["y"].tolist() == Y[::order]
    assert data.arrays["X"].dtype == data.arrays["y"].dtype == np.float64
    back = data.schema.decode(data.arrays["y"])
    assert back.tolist() == np.ravel(labels).tolist()
    assert back.dtype == np.asarray(labels).dtype


def test_a_float_matrix_is_not_copied_nor_shadowed(load):
    matrix = np.ones((2000, 500))
    tracemalloc.start()
    data = load({"X": matrix, "y": np.arange(2000) % 2})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.arrays["X"] is matrix
    assert peak < matrix.size / 4
    assert data.rows is None


def test_large_finite_values_are_not_taken_for_infinite(load):
    assert load({"X": [1e308] * 4, "y": Y}).arrays["X"].max() == 1e308


def test_a_sparse_matrix_becomes_csr_with_repeats_summed(load):
    matrix = coo_matrix(([1, 2, 5], ([0, 0, 3], [1, 1, 0])), shape=(4, 2))
    found = load({"X": matrix, "y": Y}).arrays["X"]
    assert isinstance(found, csr_array)
    assert found.toarray().tolist() == [[0, 3], [0, 0], [0, 0], [5, 0]]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"X": [0, np.nan, 3, 4], "y": Y}, "row 2"),
        ({"X": [0, None, 3, 4], "y": Y}, "row 2"),
        ({"X": np.ma.masked_equal(X, 3), "y": Y}, "row 3"),
        ({"X": csr_array([[0], [1], [np.inf], [4]]), "y": Y}, "row 3"),
        ({"X": X, "y": ["a", None, "b", "b"]}, "row 2"),
        ({"X": X, "y": ["a", float("nan"), "a", "a"]}, "row 2"),
        ({"X": X, "y": pd.array([1, None, 0, 0], dtype="Int64")}, "row 2"),
        ({"X": X, "y": [1, 1, 1, 1]}, "only one class"),
        ({"X": X, "y": [0.1, 0.2, 0.3, 0.4]}, "measurements"),
        ({"X": X, "y": ["a", "a ", "a", "a"]}, "differ only"),
        ({"X": X, "y": Y[1:]}, "X has 4 rows, but y has 3"),
        ({"X": [[1, 2], [3]], "y": [0, 1]}, "differ in length"),
        ({"X": ["1", "b"], "y": [0, 1]}, r"X\[2\] is 'b', not a number"),
        ({"X": [1j, 2], "y": [0, 1]}, "complex"),
        ({"X": np.ones((4, 1, 1)), "y": Y}, r"declares X\[n, d\]"),
        ({"X": [], "y": []}, "empty"),
        ({"x": X, "y": Y}, "did you mean 'X'"),
        ({"X": X}, "needs data for y"),
        (None, "needs data for X, y"),
        ((X, Y), "type tuple"),
    ],
)
def test_bad_arrays_are_refused(load, source, message):
    with pytest.raises(SvmError, match=message):
        load(source)


def test_dropping_rows_drops_them_from_every_array_over_the_rows(load):
    source = {"X": [0, np.nan, 3, 4], "y": Y, "s": [5, 6, 7, 8], "c": [9]}
    data = load(source, more=(Wanted("s", ("n",)), Wanted("c", ("d",))), drop_missing=True)
    assert data.arrays["s"].tolist() == [5, 7, 8]
    assert data.arrays["c"].tolist() == [9]
    assert data.rows.tolist() == [1, 3, 4]


def test_a_model_with_its_own_data_needs_no_source():
    request = Request((Wanted("supply", ("p",), True), Wanted("miles", ("p", "m"), True)))
    data = prepare(read(None), request)
    assert (data.arrays, data.features, data.rows) == ({}, None, None)
    assert prepare(read({"supply": [1, 2]}), request).arrays["supply"].tolist() == [1, 2]


def test_arrays_need_no_table_library():
    code = (
        "import sys; from svmdsl.data import *;"
        "prepare(read({'X': [1, 2]}), Request((Wanted('X', ('n', 'd')),)));"
        "print({'pandas', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("kind", [np.float16, np.float32])
@pytest.mark.parametrize(
    ("labels", "positive", "classes"),
    [([0.1, 0.1, 0.7, 0.7], None, ("0.1", "0.7")), ([0.1, 0.3, 0.7, 0.7], 0.7, ("not 0.7", "0.7"))],
)
def test_narrow_floats_as_labels(kind, labels, positive, classes):
    data = {"X": X * 2, "y": np.array(labels * 2, dtype=kind)}
    found = svmdsl.load("soft_margin").prepare(data, positive=positive)
    assert found.schema.classes == classes and found.arrays["y"].tolist() == Y * 2
