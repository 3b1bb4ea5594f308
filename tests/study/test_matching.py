"""Searches along a parameter, against the values that the theory gives."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog
from sklearn.svm import SVC

import svmdsl
from svmdsl.report.records import of_study

DATA = svmdsl.load("soft_margin").prepare("overlapping").arrays
X, y = DATA["X"], DATA["y"]


def equivalents(C):
    """nu is the mean multiplier over C, and the budget is the slack that is spent."""
    peer = SVC(kernel="linear", C=C, tol=1e-12).fit(X, y)
    slack = np.maximum(0, 1 - y * peer.decision_function(X)).sum()
    return np.abs(peer.dual_coef_).sum() / (C * len(y)), slack


def words(comparison):
    return " ".join(comparison.table().split())


@pytest.mark.slow
def test_four_models_give_one_hyperplane():
    models = ["soft_margin", "nu_svm", "soft_margin_budget", "max_margin_budget"]
    found = svmdsl.compare(models, "overlapping", match=True)
    nu, budget = equivalents(1)
    assert (nu, budget) == approx((0.29234, 20.6866), rel=1e-5)
    values = [value for result in found for value in result.params.values()]
    assert values == approx([1, nu, budget, budget], rel=1e-5)
    assert found.hyperplanes == (tuple(models),)
    assert "nu_svm gives the fit of soft_margin at nu=0.29234." in words(found)


def test_each_value_of_a_sweep_is_matched():
    found = svmdsl.compare(["soft_margin", "nu_svm"], "overlapping", {"C": [0.1, 3]}, match=True)
    for C in (0.1, 3):
        matched = found[f"nu_svm for soft_margin C={C}"]
        assert matched.params["nu"] == approx(equivalents(C)[0], rel=1e-4)


def test_a_shared_parameter_is_searched_too():
    doubled = svmdsl.parse(svmdsl.load("soft_margin").source.replace("1/2 * ", ""))
    found = svmdsl.compare(["soft_margin", doubled], "overlapping", {"C": 0.3}, match=True)
    assert found[1].params["C"] == approx(0.6, rel=1e-5)


def test_a_model_that_never_gives_the_fit_says_how_near_it_came():
    found = svmdsl.compare(["soft_margin", "ls_svm", "hard_margin"], "overlapping", match=True)
    match = of_study(found.study)[1]["match"]
    assert not match["found"] and 0.01 < match["distance"] < 1
    assert "No value of C gives ls_svm the fit of soft_margin" in words(found)
    assert "hard_margin gives no fit" in words(found)


@pytest.mark.parametrize(("rows", "width", "apart", "seed"), [(30, 3, 0.5, 1), (60, 5, 0.3, 2)])
def test_the_value_is_the_theorys_where_the_fit_stands_still_or_few_values_give_one(
    rows, width, apart, seed
):
    """In the first data nearly every multiplier is at its cap. In the second, the default budget
    is too small for any fit, and ten times that gives a constant one."""
    labels = np.resize([-1.0, 1.0], rows)
    points = np.random.default_rng(seed).normal(size=(rows, width)) + apart * labels[:, None]
    peer = SVC(kernel="linear", C=0.02, tol=1e-12).fit(points, labels)
    slack = np.maximum(0, 1 - labels * peer.decision_function(points)).sum()
    models = ["soft_margin", "soft_margin_dual", "soft_margin_budget"]
    found = svmdsl.compare(models, {"X": points, "y": labels}, {"C": 0.02}, match=True)
    assert (found[1].params["C"], found[2].params["budget"]) == approx((0.02, slack), rel=1e-4)


def test_one_model_has_nothing_to_match():
    with pytest.raises(svmdsl.SvmError, match="needs two"):
        svmdsl.compare("soft_margin", "overlapping", match=True)


def test_too_small_a_budget_or_nu_is_named_with_the_value_where_fits_begin():
    n = len(y)
    rows = -np.column_stack([y[:, None] * X, y, np.eye(n)])
    bounds = [(None, None)] * 3 + [(0, None)] * n
    least = linprog([0] * 3 + [1] * n, rows, -np.ones(n), bounds=bounds).fun
    found = svmdsl.compare(
        ["soft_margin_budget", "nu_svm"], "overlapping", {"budget": 5, "nu": 0.1}
    )
    # By the duality of that LP, the reduced hulls part at nu = least / n.
    assert [run.limit.value for run in found.study.runs] == approx([least, least / n], rel=1e-3)
    assert "soft_margin_budget is infeasible, as budget=5 is too small" in words(found)
    assert "nu_svm is degenerate, as nu=0.1 is too small" in words(found)
    drawn = " ".join(text.get_text() for axes in found.plot().axes for text in axes.texts)
    assert "budget=5 is too small" in drawn and "nu=0.1 is too small" in drawn


def test_too_large_a_nu_is_named():
    labels = np.where(np.arange(20) < 5, 1, -1)
    data = {"X": np.arange(20.0)[:, None], "y": labels}
    (run,) = svmdsl.compare("nu_svm", data, {"nu": 0.9}).study.runs
    assert (run.limit.below, run.limit.value) == (False, approx(2 * 5 / 20, rel=1e-3))


def test_no_parameter_is_blamed_where_none_would_help():
    xor = {"X": [[0, 0], [1, 1], [0, 1], [1, 0]], "y": [1, 1, -1, -1]}
    assert [run.limit for run in svmdsl.compare("soft_margin", xor).study.runs] == [None]


def test_curved_fits_are_told_to_be_the_same_function():
    source = svmdsl.load("kernel_rbf").source
    doubled = svmdsl.parse(source.replace("-gamma *", "-2 * gamma *"), "doubled")
    copy = svmdsl.parse(source.replace("-gamma *", "-1 * gamma *"), "copy")
    found = svmdsl.compare(["kernel_rbf", doubled, copy], "rings")
    assert "Same function: kernel_rbf and copy." in words(found)
