"""LIBSVM's own `svm-predict` gives a fit's predictions from its `.model` file."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.datasets import dump_svmlight_file

import svmdsl
from svmdsl import SvmError
from tests.results.saving import version_1 as v1
from tests.results.saving import version_2 as v2
from tests.results.saving.version_1 import RING, THIRDS, VALUES, X

NEW = np.vstack([np.random.default_rng(0).normal(size=(600, 3)), X])
TWO, FOUR = np.where(RING == "inside", 7, 2), np.where(X[:, 2] > 1, -11, THIRDS)
SIGNS = np.where(X[:, 0] + X[:, 1] + v1.NOISE > 0, 1, -1)


@pytest.fixture
def predicted(tmp_path):
    """Return the lines of numbers that svm-predict writes for a fit."""
    if not shutil.which("svm-predict"):
        pytest.skip("svm-predict is not installed")

    def run(fit, *flags, new=NEW, zero_based=False):
        rows, model, output = (str(tmp_path / name) for name in ("rows", "fit.model", "output"))
        fit.export(model)
        dump_svmlight_file(new, np.zeros(len(new)), rows, zero_based=zero_based)
        subprocess.run(["svm-predict", "-q", *flags, rows, model, output], check=True)
        return np.loadtxt(output, skiprows=1 if flags else 0)

    return run


def solved(name, kernel, labels, **options):
    data = {"X": X} | ({} if labels is None else {"y": labels})
    model = svmdsl.parse(name) if "\n" in name else svmdsl.load(name)
    return model.with_kernel(kernel).solve(data, **options)


def own(decision):
    head = "data X[n, d]\ndata y[n]\nvar a[n]\nminimize norm(a - y / 7)^2\ndecision(x[d]) = "
    return solved(head + decision, None, VALUES)


@pytest.mark.parametrize(
    ("name", "kernel", "labels", "options"),
    [
        ("soft_margin", None, SIGNS, {"standardize": True}),
        ("l1_norm", None, FOUR, {"scale": "minmax", "drop": [2]}),
        ("soft_margin", "rbf", TWO, {}),
        ("soft_margin", "rbf", FOUR, {}),
        ("soft_margin", "rbf", FOUR, {"multiclass": "ovr"}),
        ("nu_svm", "poly", TWO, {"params": {"coef0": 1.5, "degree": 2}, "features": [3, 1]}),
        ("nearest_hulls", "rbf", TWO, {}),
        ("kernel_rbf", None, FOUR, {}),
        ("kernel_poly", None, THIRDS, {}),
        ("crammer_singer", None, FOUR, {"standardize": True}),
        ("crammer_singer", None, SIGNS, {}),
        ("weston_watkins", "rbf", THIRDS, {}),
        (v2.PARZEN, None, THIRDS, {}),
        ("svr", None, VALUES, {"standardize": True}),
        ("svr", "rbf", VALUES, {}),
        ("one_class", None, None, {}),
        ("svdd", "rbf", None, {}),
    ],
)
def test_predictions(name, kernel, labels, options, predicted):
    result = solved(name, kernel, labels, **options)
    assert len(set(ours := result.predict(NEW))) > 1
    assert predicted(result) == approx(ours, abs=1e-9)


@pytest.mark.parametrize(
    "decision",
    [
        "sum(a[i] * tanh(X[i] @ x / 4 - 1) for i in n) / 2 + 1",
        "3 - sum(a[i] * (1 + x @ X[i])^2 for i in n if y[i] > 3)",
        "mean(exp(-sum((X[i, j] - x[j])^2 for j in d) / (2 * 1.5^2)) * a[i] for i in n)",
        "a @ [exp(-(x - X[i]) @ (x - X[i])) for i in n] - exp(-norm(x - X[1])^2)",
        "0 * x[1]",
        "exp(norm(x - x))",
    ],
)
def test_a_kernel_is_found_however_it_is_spelt(decision, predicted):
    result = own(decision)
    assert predicted(result) == approx(result.predict(NEW), abs=1e-9)


@pytest.mark.parametrize(
    ("name", "kernel", "labels"),
    [("soft_margin", "rbf", TWO), ("soft_margin", "rbf", FOUR), ("crammer_singer", None, THIRDS)],
)
def test_probabilities(name, kernel, labels, predicted):
    """LIBSVM couples more than two classes by an iteration that stops at 0.005 / classes."""
    result = solved(name, kernel, labels, probability=True)
    within = 1e-6 if labels is TWO else 5e-3
    assert predicted(result, "-b", "1")[:, 1:] == approx(result.predict_proba(NEW), abs=within)


def test_a_row_on_the_boundary_goes_where_it_goes_in_predict(predicted):
    for name, labels in [("soft_margin", [2, 7]), ("crammer_singer", [2, 7])]:
        result = svmdsl.load(name).solve({"X": [[-1.0], [1.0]], "y": labels})
        assert predicted(result, new=np.zeros((1, 1))) == result.predict([[0.0]])


@pytest.mark.parametrize("name", ["sparse", "multiclass", "regression", "outliers", "2/dual_pairs"])
def test_fits_of_earlier_versions(name, predicted):
    fit = svmdsl.load_fit(v1.FOLDER / f"{name}.fit")
    if name == "sparse":
        with pytest.raises(SvmError, match="the class .not 5."):
            predicted(fit)
    else:
        assert predicted(fit) == approx(fit.predict(NEW), abs=1e-9)


@pytest.mark.parametrize("zero_based", [False, True])
def test_features_keep_their_numbers_in_a_libsvm_file(zero_based, predicted, tmp_path):
    dump_svmlight_file(v1.thinned(X), TWO, str(tmp_path / "train"), zero_based=zero_based)
    result = svmdsl.load("soft_margin").with_kernel("rbf").solve(tmp_path / "train")
    assert np.array_equal(predicted(result, zero_based=zero_based), result.predict(NEW))


@pytest.mark.parametrize(
    ("fit", "named"),
    [
        (lambda: solved("soft_margin", "rbf", TWO, standardize=True), "the scaling"),
        (lambda: solved("soft_margin", "rbf", TWO, drop=[2]), "the choice of columns"),
        (lambda: solved("soft_margin", None, RING), "the class .inside."),
        (lambda: solved("soft_margin", None, THIRDS / 2), "the class .1.5."),
        (lambda: solved("soft_margin", None, SIGNS, fill_missing=True), "the medians"),
        (lambda: solved("soft_margin", "laplace", TWO), "the decision of soft_margin.*laplace"),
        (lambda: solved("twin", None, SIGNS), "the decision"),
        (lambda: solved("ordinal", None, THIRDS), "the decision"),
        (lambda: own("sum(a[i] * exp(-norm(x - X[i])) for i in n)"), "the decision"),
        (lambda: own("sum(a[i] * exp(x @ X[i]) for i in n)"), "the decision"),
        (lambda: own("sum(tanh(x @ X[i] + a[i]) for i in n)"), "the decision"),
        (
            lambda: own("sum(a[i] * (x @ X[i])^2 + (x @ X[i])^3 for i in n)"),
            "one linear, polynomial",
        ),
        (lambda: own("sum(a[i] * (x[1..2] @ X[i, 1..2])^2 for i in n)"), "all the features"),
        (lambda: svmdsl.load_fit(v1.FOLDER / "linear.fit"), "the categories of colour"),
        (lambda: svmdsl.load_fit(v2.FOLDER / "rest.fit"), "probabilities of each class against"),
        (lambda: svmdsl.load_fit(v2.FOLDER / "arguments.fit"), "argument site"),
    ],
)
def test_what_the_format_cannot_hold_is_named(fit, named, tmp_path):
    with pytest.raises(SvmError, match=f"LIBSVM's format cannot hold.* {named}"):
        fit().export(tmp_path / "fit.model")
    assert not list(tmp_path.iterdir())


def test_a_tables_features_are_numbered_in_order(predicted):
    frame = pd.DataFrame(X, columns=["p", "q", "r"]).assign(id=range(len(X)), y=TWO)
    result = svmdsl.load("kernel_rbf").solve(frame, drop=["id"])
    assert np.array_equal(predicted(result), result.predict(NEW))


def test_the_file_has_the_kernels_own_parameters_and_rows(tmp_path):
    params = {"gamma": 0.25, "coef0": 1.5, "degree": 4}
    result = solved("soft_margin", "poly", TWO, params=params)
    result.export(tmp_path / "fit.model")
    header, vectors = (tmp_path / "fit.model").read_text().split("SV\n")
    assert "kernel_type polynomial\ndegree 4\ngamma 0.25\ncoef0 1.5\n" in header
    rows = [[float(e.split(":")[1]) for e in line.split()[1:]] for line in vectors.splitlines()]
    assert rows and all(row in [each[each != 0].tolist() for each in X] for row in rows)
