"""The public data sets, against a load and a solve that share no code with svmdsl."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import loadmat
from sklearn.datasets import load_svmlight_file

import svmdsl

RAW = ["Culmen Length (mm)", "Culmen Depth (mm)", "Flipper Length (mm)", "Body Mass (g)", "Stage"]
GENTOO = "Gentoo penguin (Pygoscelis papua)"


def libsvm(path):
    X, y = load_svmlight_file(str(path))
    return X, np.where(y > 0, 1, -1)


def matlab(path):
    stored = loadmat(path)
    return stored["X"], np.where(stored["y"].ravel() == 1, 1, -1)


def table(label, positive, drop=(), keep=None, read=pd.read_csv, **options):
    def load(path):
        frame = read(path, **options).drop(columns=list(drop))
        frame = (frame[[*keep, label]] if keep else frame).dropna()
        y = np.where(frame.pop(label) == positive, 1, -1)
        parts = [c if c.dtype.kind in "if" else pd.get_dummies(c) for _, c in frame.items()]
        return pd.concat(parts, axis=1).to_numpy(float), y

    return load


def bare(label, positive, **options):
    return table(label, positive, header=None, **options)


# The file: its published shape, the options that it needs, and how to load it independently.
SMALL = {
    "heart_scale": ((270, 13), {}, libsvm),
    "colon-cancer.txt": ((62, 2000), {}, bare(0, 1, sep=r"\s+")),
    "sonar.csv": ((208, 60), {}, bare(60, "R")),
    "wdbc.data": ((569, 30), {}, table("Diagnosis", "M", drop=["ID"])),
    "ionosphere.csv": ((351, 34), {"label": 35}, bare(34, "g")),
    "banknote_authentication.csv": ((1372, 4), {}, bare(4, 1)),
    "pima-indians-diabetes.csv": ((768, 8), {}, bare(8, 1)),
    "haberman.csv": ((306, 3), {}, bare(3, 2)),
    "german.csv": ((1000, 61), {"label": 21}, bare(20, 2)),
    "iris.csv": ((150, 4), {"positive": "Iris-setosa"}, bare(4, "Iris-setosa")),
    "breast-cancer-wisconsin.data": (
        (683, 9),
        {"drop": 1, "drop_missing": True},
        bare(10, 4, drop=[0], na_values="?"),
    ),
    "penguins.csv": (
        (333, 10),
        {"label": "species", "positive": "Adelie", "drop_missing": True},
        table("species", "Adelie"),
    ),
    "penguins_raw.csv": (
        (342, 5),
        {"label": "Species", "positive": GENTOO, "features": RAW, "drop_missing": True},
        table("Species", GENTOO, keep=RAW),
    ),
    "winequality-red.csv": (
        (1599, 11),
        {"label": "quality", "positive": 5},
        table("quality", 5, sep=";"),
    ),
    "Raisin_Dataset.xlsx": ((900, 7), {}, table("Class", 1, read=pd.read_excel, engine="openpyxl")),
    "ex6data1.mat": ((51, 2), {}, matlab),
    "mixture.txt": ((200, 2), {}, table("y", 1)),
}
LARGE = {
    "a1a": ((1605, 119), {}, libsvm),
    "a1a.t": ((30956, 123), {}, libsvm),
    "svmguide1": ((3089, 4), {}, libsvm),
    "svmguide1.t": ((4000, 4), {}, libsvm),
    "agaricus.txt.train": ((6513, 126), {}, libsvm),
    "agaricus.txt.test": ((1611, 126), {}, libsvm),
    "spambase.data": ((4601, 57), {}, bare(57, 1)),
}


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def solved(path, shape, options, load):
    """The result, the independent arrays, and the objective at the result's plane."""
    X, y = load(path)
    result = svmdsl.load("soft_margin").solve(path, **options)
    assert X.shape == shape
    np.testing.assert_allclose(dense(result.data.arrays["X"]), dense(X), rtol=1e-14)
    np.testing.assert_array_equal(result.data.arrays["y"], y)
    assert result.status == "optimal"
    w, b = result["w"], result["b"]
    primal = w @ w / 2 + np.maximum(0, 1 - y * (X @ w + b)).sum()
    assert result.objective == pytest.approx(primal, rel=1e-6)
    return result, X, y, primal


@pytest.mark.parametrize("name", SMALL)
def test_a_data_set_agrees_with_cvxpy(public, name):
    import cvxpy as cp

    _, X, y, primal = solved(public / name, *SMALL[name])
    centred = dense(X) - dense(X).mean(axis=0)  # which only moves b
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    cost = cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - cp.multiply(y, centred @ w + b)))
    optimum = cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL, tol_gap_abs=1e-10)
    assert primal == pytest.approx(optimum, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", LARGE)
def test_a_large_data_set_has_no_duality_gap(public, name):
    result, X, y, primal = solved(public / name, *LARGE[name])
    weights = np.clip(result.duals["margin"], 0, 1)
    totals = {sign: weights[y == sign].sum() for sign in (-1, 1)}
    for sign, total in totals.items():  # equal totals make the weights feasible in the dual
        weights[y == sign] *= min(totals.values()) / total
    w = X.T @ (weights * y)
    assert primal == pytest.approx(weights.sum() - w @ w / 2, rel=1e-6)


@pytest.mark.parametrize(
    ("train", "test"),
    [("a1a", "a1a.t"), ("svmguide1", "svmguide1.t"), ("agaricus.txt.train", "agaricus.txt.test")],
)
def test_a_test_file_takes_the_training_width(load, public, train, test):
    data = load(public / train)
    new = data.schema.transform(public / test)
    X, y = libsvm(public / test)
    assert (new.arrays["X"] != X[:, : LARGE[train][0][1]]).nnz == 0
    np.testing.assert_array_equal(new.arrays["y"], y)


def test_the_short_header_is_refused_with_both_counts(load, public):
    with pytest.raises(svmdsl.SvmError, match=r"\b56\b.*\b58\b"):
        load(public / "spambase_short_header.data")
