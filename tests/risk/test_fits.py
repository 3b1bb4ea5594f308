"""The gap certifies the fit as well as the objective, so what a user reads is right at any C."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

import svmdsl
from svmdsl.fitting.fitter import Fitter
from tests.samples import DECISION, HEADER, clouds

WITH_C = ["soft_margin", "squared_hinge", "huber_hinge", "class_weighted", "logistic", "ls_svm"]
WITH_C += ["svr", "quantile", "crammer_singer", "elastic_net", "soft_margin_dual"]
MODELS = {name: svmdsl.load(name) for name in WITH_C}
MODELS |= {f"{name} rbf": MODELS[name].with_kernel("rbf") for name in WITH_C[:9]}
MODELS["kernel_rbf"] = svmdsl.load("kernel_rbf")


def takers(model, data, params):
    """Each of svmdsl's own solvers that takes the model."""
    for name in ("newton", "descent", "smo", "schur"):
        try:
            yield model.explain(data, params, name).solver
        except svmdsl.SvmError:
            continue


@pytest.mark.slow
@settings(max_examples=45)
@given(st.sampled_from(sorted(MODELS)), st.integers(-6, 6), st.integers(0, 100))
def test_decisions_agree_between_solvers_row_orders_and_starts(name, power, seed):
    model, random, params = MODELS[name], np.random.default_rng(seed), {"C": 10.0**power}
    X, new = random.normal(size=(90, 4)), random.normal(size=(40, 4))
    score = X @ [1, -1, 0.5, 0] + random.normal(size=90)
    y = {"regression": score, "multiclass": np.digitize(score, [-1, 1])}.get(model.program.task)
    data = {"X": X, "y": np.sign(score - 0.5) if y is None else y}
    order, starts = random.permutation(90), {}
    results = [
        model.solve(data, params),
        model.solve({n: v[order] for n, v in data.items()}, params),
    ]
    # Coordinate descent needs about C passes, so at a large C it is `auto` that hands over.
    results += [
        model.solve(data, params, each)
        for each in takers(model, data, params)
        if each != "descent" or power <= 0
    ]
    for C in (0.3 * params["C"], params["C"]):
        warm = Fitter(model, {"C": C}, "auto", starts=starts, many=True).fit(model.prepare(data))
    first, *others = (
        (each.solver, each.status, each.decision_function(new)) for each in (*results, warm)
    )
    for solver, status, decisions in (first, *others):
        assert status == "optimal", solver
        assert decisions == approx(first[2], abs=1e-3 * first[2].std(axis=0).max() + 1e-13), solver


@pytest.mark.parametrize("solver", ["auto", "smo", "newton", "schur"])
def test_a_faint_kernel_at_a_small_C_ranks_new_rows_as_libsvm_does(solver):
    random = np.random.default_rng(0)
    X, new = random.random((500, 8)), random.random((200, 8))
    y = np.where(X[:, 0] + X[:, 1] + random.normal(size=500) / 3 > 1.6, 1, -1)
    model = svmdsl.load("soft_margin").with_kernel("rbf")
    found = model.solve({"X": X, "y": y}, {"C": 0.01, "gamma": 0.001}, solver).decision_function(
        new
    )
    # LIBSVM holds its kernel in float32. Taking 1 from that changes no fit, and keeps its digits.
    peer = SVC(C=0.01, kernel="precomputed", tol=1e-13).fit(rbf_kernel(X, gamma=0.001) - 1, y)
    right = peer.decision_function(rbf_kernel(new, X, gamma=0.001) - 1)
    assert found - found.mean() == approx(right - right.mean(), abs=1e-2 * right.std())


@pytest.mark.parametrize("added", [0, 1e4, 1e6])
@pytest.mark.parametrize("solver", ["auto", "highs", "schur"])
def test_a_constant_added_to_the_target_changes_no_support_row(added, solver):
    X, y = load_diabetes(return_X_y=True)
    peer = SVR(kernel="linear", epsilon=1, tol=1e-10).fit(20 * X, y / 50)
    result = MODELS["svr"].solve({"X": 20 * X, "y": y / 50 + added}, {"epsilon": 1}, solver)
    assert (result.fit.support - 1).tolist() == sorted(peer.support_)


@pytest.mark.parametrize("solver", ["auto", "newton"])
def test_the_support_rows_are_those_at_which_the_loss_has_a_slope(solver):
    data = clouds(0, 50, 3)
    result = MODELS["huber_hinge rbf"].solve(data, {"C": 0.01}, solver)
    assert np.all(data["y"] * result.decision_function(data["X"]) < 1)
    assert len(result.fit.support) == 50

    data = clouds(1, 200, 3) | {"y": np.where(np.arange(200) < 40, 1, -1)}
    data["X"][:40] += 3
    result = MODELS["soft_margin"].solve(data, {"C": 1e-8}, solver)
    peer = SVC(kernel="linear", C=1e-8, tol=1e-16).fit(**data)
    assert (result.fit.support - 1).tolist() == sorted(peer.support_)

    # Here a multiplier of 0 may be left as 1e-15 of C.
    y = np.where(np.arange(200) < 41, 1, -1)
    for seed in range(3, 9):
        X = np.random.default_rng(seed).normal(size=(200, 2)) + y[:, None]
        result = MODELS["soft_margin"].solve({"X": X, "y": y}, {"C": 1e-8}, solver)
        peer = SVC(kernel="linear", C=1e-8, tol=1e-16).fit(X, y)
        assert (result.fit.support - 1).tolist() == sorted(peer.support_)


@pytest.mark.parametrize("seed", [0, 2])
def test_a_hinge_on_only_the_worst_rows_rests_on_those(seed):
    text = HEADER + "var w[d]\nvar b\nvar level\nvar t[n] >= 0\nvar s[n] >= 0\n"
    text += "minimize w @ w / 2 + 12 * level + sum(s)\n"
    text += "subject to\n  y * (X @ w + b) >= 1 - t\n  s >= t - level" + DECISION
    data = clouds(seed, 80, 3, apart=3)
    for solver in ("auto", "newton"):
        result = svmdsl.parse(text).solve(data, solver=solver)
        hinges = 1 - data["y"] * result.decision_function(data["X"])
        twelfth = np.sort(hinges)[-12]
        assert twelfth > 0.1
        worst = np.flatnonzero(hinges >= twelfth - 1e-7)
        assert (result.fit.support - 1).tolist() == worst.tolist()


@pytest.mark.parametrize("solver", ["auto", "newton", "clarabel"])
def test_an_optimum_that_is_not_unique_says_so(solver):
    """All four rows are inside the margin, so w = 0.1 * Σ y x = (0.3, -0.2). The outermost of each
    class reach the margin at b = -1 and at b = 0.1."""
    data = {"X": [[0, 0], [2, 2], [2, 0], [3, 0]], "y": [-1, -1, 1, 1]}
    result = MODELS["soft_margin"].solve(data, {"C": 0.1}, solver)
    assert result["b"] == approx(-0.45)
    assert result.warnings == (
        "the optimum is not unique: b may be anywhere in [-1, 0.1], and the middle is given",
    )
    X = clouds(0, 30, 2)["X"]
    for columns, count in ([0, 1], 0), ([0, 1, 1], 1):
        result = svmdsl.load("least_squares").solve(
            {"X": X[:, columns], "y": np.sin(X[:, 0])}, solver=solver
        )
        assert sum("not unique" in each for each in result.warnings) == count


@pytest.mark.parametrize("rows", [40, 399, 400])
def test_the_method_that_ran_is_the_one_named(rows):
    assert MODELS["logistic"].solve(clouds(0, rows)).solver == "newton"


def test_only_a_single_small_solve_goes_to_highs():
    model = MODELS["soft_margin"]
    assert [model.solve(clouds(0, rows, 10)).solver for rows in (200, 240, 790)] == [
        "highs",
        "newton",
        "newton",
    ]
    data = clouds(0, 60) | {"y": np.arange(60) % 3}
    assert model.solve(data).solver == "newton"


def test_columns_with_no_entries_cost_nothing(monkeypatch):
    widths, start = [], svmdsl.risk.solving.RiskSolver.__init__
    monkeypatch.setattr(
        "svmdsl.risk.solving.RiskSolver.__init__",
        lambda self, e: widths.append(e.risk.width) or start(self, e),
    )
    X = sparse.csr_array(([1.0, 3, 4, 1], ([1, 2, 3, 3], [0, 0, 0, 999_998])), shape=(4, 999_999))
    result = MODELS["soft_margin"].solve({"X": X, "y": [-1, -1, 1, 1]}, {"C": 10})
    assert (result["w"].shape, result["w"][0], result["b"]) == ((999_999,), approx(1), approx(-2))
    assert np.count_nonzero(result["w"]) == 1 and max(widths) < 10
