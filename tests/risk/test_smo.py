"""Kernel models by decomposition, against CVXPY on a factor of the Gram matrix, and LIBSVM."""

import subprocess
import sys
import time

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.svm import SVC, SVR, NuSVC, OneClassSVM

import svmdsl
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.metrics import Gaussian
from svmdsl.risk.methods.dual import rebalanced
from tests.samples import HEADER, clouds
from tests.solving.solvers import staged

N, GAMMA = 200, 0.5
SMALL, LARGE = clouds(0, N, 2), clouds(1, 900, 4)
OPENING = HEADER + f"let K = [exp(-{GAMMA} * norm(X[i] - X[j])^2) for i in n, j in n]\n"
OPENING += "var a[n]\nvar b\nlet f = K @ a + b\n"
HALF, SLACK = "minimize a @ K @ a / 2", "var t[n] >= 0\n"
MARGIN = "\nsubject to\n  y * f >= 1 - t"
X, Y = SMALL["X"], SMALL["y"]


def hinge(f, level=1):
    return cp.pos(level - cp.multiply(Y, f))


def reference(twin):
    """A twin takes ‖w‖², w·φ(X) + b, b and a spare number, and gives a cost and constraints."""
    values, vectors = np.linalg.eigh(rbf_kernel(X, gamma=GAMMA))
    factor = (vectors * np.sqrt(np.abs(values)))[:, values > 1e-12]
    w, b, r = cp.Variable(factor.shape[1]), cp.Variable(), cp.Variable()
    cost, *constraints = twin(cp.sum_squares(w), factor @ w + b, b, r)
    return cp.Problem(cp.Minimize(cost), constraints).solve(solver="CLARABEL")


PRIMALS = {
    "weighted hinge": (
        SLACK + HALF + " + sum((3 + y) * t)" + MARGIN,
        lambda q, f, b, r: [q / 2 + (3 + Y) @ hinge(f)],
    ),
    "no intercept": (
        SLACK + HALF + " + sum(t)" + MARGIN.replace("f", "(K @ a)"),
        lambda q, f, b, r: [q / 2 + cp.sum(hinge(f - b))],
    ),
    "squared hinge, and a price on b": (
        "minimize 0.3 * a @ K @ a + b^2 + 2 * sum(max(0, 1 - y * f)^2)",
        lambda q, f, b, r: [0.3 * q + b**2 + 2 * cp.sum_squares(hinge(f))],
    ),
    "ridge": (
        HALF + " + sum((f - y)^2)",
        lambda q, f, b, r: [q / 2 + cp.sum_squares(f - Y)],
    ),
    "huber": (
        "var u[n]\n" + SLACK + HALF + " + sum(u^2) + sum(t)" + MARGIN + " - u",
        lambda q, f, b, r: [q / 2 + cp.sum(cp.huber(hinge(f), 0.5))],
    ),
    "pinball": (
        HALF + " + sum(max(1 - y * f, 0.3 * (y * f - 1)))",
        lambda q, f, b, r: [q / 2 + cp.sum(hinge(f) + 0.3 * hinge(-f, -1))],
    ),
    "pinball, as a hinge less a sum of scores": (
        HALF + " + sum(1.3 * max(0, 1 - y * f) - 0.3 * (1 - y * f))",
        lambda q, f, b, r: [q / 2 + cp.sum(hinge(f) + 0.3 * hinge(-f, -1))],
    ),
    "squared tube": (
        HALF + " + sum(max(0, abs(f - y) - 0.2)^2)",
        lambda q, f, b, r: [q / 2 + cp.sum_squares(cp.pos(cp.abs(f - Y) - 0.2))],
    ),
    "a tube of its own width": (
        "var r >= 0\n" + SLACK + HALF + " + 60 * r + sum(t)\nsubject to\n  abs(f - y) <= r + t",
        lambda q, f, b, r: [q / 2 + 60 * r + cp.sum(cp.pos(cp.abs(f - Y) - r)), r >= 0],
    ),
    "a bounded level": (
        "var r in [0.1, 0.4]\n" + SLACK + HALF + " - 90 * r + sum(t)" + MARGIN.replace("1", "r"),
        lambda q, f, b, r: [q / 2 - 90 * r + cp.sum(hinge(f, r)), r >= 0.1, r <= 0.4],
    ),
    "a budget": (
        SLACK + HALF + MARGIN + "\n  sum(t) <= 90",
        lambda q, f, b, r: [q / 2, cp.sum(hinge(f)) <= 90],
    ),
    "a side constraint": (
        SLACK + HALF + " + sum(t)" + MARGIN + "\n  mean(f[i] for i in n if y[i] > 0) <= 0.2",
        lambda q, f, b, r: [q / 2 + cp.sum(hinge(f)), cp.mean(f[Y > 0]) <= 0.2],
    ),
    "pairs": (
        HALF + " + sum(max(0, 1 - y[i] * (f[i] - f[i + 1])) for i in 1..n - 1)",
        lambda q, f, b, r: [q / 2 + cp.sum(cp.pos(1 + cp.multiply(Y[:-1], cp.diff(f))))],
    ),
    "overlapping lines": (
        HALF + " + sum(max(f - y + 1, y - f))",
        lambda q, f, b, r: [q / 2 + cp.sum(cp.maximum(f - Y + 1, Y - f))],
    ),
    "a sum of scores": (
        HALF + " + mean(K @ a) + sum(max(0, 1 - y * f))",
        lambda q, f, b, r: [q / 2 + cp.mean(f - b) + cp.sum(hinge(f))],
    ),
    "a ball": (
        "var r >= 0\n" + SLACK + "minimize r + sum(t) / 40\nsubject to\n"
        "  1 - 2 * K @ a + a @ K @ a <= r + t",
        lambda q, f, b, r: [q + r + cp.sum(cp.pos(1 - 2 * (f - b) - r)) / 40],
    ),
}


@pytest.fixture
def small_sets(monkeypatch):
    """So that a small problem takes many rounds."""
    monkeypatch.setattr("svmdsl.risk.methods.smo.rounds.WORKING_SET", 32)
    monkeypatch.setattr("svmdsl.risk.methods.smo.rounds.LARGEST_SET", 128)


def hold_no_rows(monkeypatch):
    """So that a small kernel is worked out afresh in each round, as a large one is."""
    monkeypatch.setattr("svmdsl.problem.operators.pairwise.gram.MOST_HELD", 0)


def solved(model, data, params=None, solver="auto"):
    result = model.solve(data, params, solver, time_limit=60)
    assert (result.status, result.bound_source) == ("optimal", "checked"), result.reason
    assert result.solver == "smo"
    return result


def rbf(name):
    return svmdsl.load(name).with_kernel("rbf")


@pytest.mark.parametrize("name", PRIMALS)
def test_a_primal_agrees_with_cvxpy(name, small_sets, monkeypatch):
    text, twin = PRIMALS[name]
    model, right = svmdsl.parse(OPENING + text), reference(twin)
    for _ in range(2):
        result = solved(model, SMALL, solver="smo")
        assert result.objective == approx(right, rel=1e-6)
        assert result.bound <= right + 1e-7 * abs(right)
        hold_no_rows(monkeypatch)


def test_a_gram_matrix_given_as_data():
    text, twin = PRIMALS["weighted hinge"]
    opening = "data K[n, n]\ndata y[n] in {-1, 1}\nvar a[n]\nvar b\nlet f = K @ a + b\n"
    data = {"K": rbf_kernel(X, gamma=GAMMA), "y": Y}
    found = solved(svmdsl.parse(opening + text), data, solver="smo").objective
    assert found == approx(reference(twin), rel=1e-6)


def test_several_classes(small_sets, monkeypatch):
    labels = (Y > 0) * (1 + (X[:, 0] > np.median(X[:, 0])))
    data, params = {"X": X[:90], "y": labels[:90]}, {"gamma": GAMMA}
    factor = np.linalg.cholesky(rbf_kernel(X[:90], gamma=GAMMA) + 1e-12 * np.eye(90))
    W, own = cp.Variable((90, 3)), np.eye(3)[labels[:90]]
    losses = cp.max(factor @ W + 1 - own, axis=1) - cp.sum(cp.multiply(own, factor @ W), axis=1)
    right = cp.Problem(cp.Minimize(cp.sum_squares(W) / 2 + cp.sum(losses))).solve("CLARABEL")
    for _ in range(2):
        found = solved(rbf("crammer_singer"), data, params, "smo").objective
        assert found == approx(right, rel=1e-6)
        hold_no_rows(monkeypatch)


@pytest.mark.parametrize("shift", [0, 1e6])
@pytest.mark.parametrize("model", [rbf("soft_margin"), svmdsl.load("kernel_rbf")], ids=str)
def test_svc_is_reproduced(model, shift):
    peer = SVC(C=3, gamma=GAMMA, tol=1e-9).fit(**LARGE)
    result = solved(model, LARGE | {"X": LARGE["X"] + shift}, {"C": 3, "gamma": GAMMA})
    scores = result.decision_function(LARGE["X"] + shift)
    assert scores == approx(peer.decision_function(LARGE["X"]), abs=1e-3)
    assert len(result.fit.support) == len(peer.support_)


def test_nu_svc_svr_and_one_class_are_reproduced():
    X, params = LARGE["X"], {"gamma": GAMMA}
    result = solved(rbf("nu_svm"), LARGE, params)
    right = NuSVC(gamma=GAMMA, tol=1e-9).fit(**LARGE).decision_function(X)
    assert result.decision_function(X) / result.variables["rho"] == approx(right, abs=1e-3)
    data = {"X": X, "y": np.sin(X[:, 0]) + LARGE["y"] / 4}
    right = SVR(gamma=GAMMA, tol=1e-9).fit(**data).predict(X)
    assert solved(rbf("svr"), data, params).predict(X) == approx(right, abs=1e-3)
    right = OneClassSVM(gamma=GAMMA, tol=1e-9).fit(X).decision_function(X)
    result = solved(svmdsl.load("one_class"), {"X": X}, params)
    assert result.decision_function(X) == approx(right, abs=1e-3)


def test_the_hard_margins_agree_with_a_large_C():
    peer = SVC(C=1e9, gamma=2, tol=1e-9).fit(**LARGE)
    norm = np.sqrt(np.abs(peer.dual_coef_).sum())
    assert solved(rbf("hard_margin"), LARGE, {"gamma": 2}).objective == approx(norm, rel=1e-4)
    assert solved(rbf("max_margin"), LARGE, {"gamma": 2}).objective == approx(1 / norm, rel=1e-4)


def test_a_tied_intercept_is_the_middle():
    peer = SVC(C=1e-3, gamma=GAMMA, tol=1e-9).fit(**LARGE)
    result = solved(rbf("soft_margin"), LARGE, {"C": 1e-3, "gamma": GAMMA})
    assert result.variables["b"] == approx(peer.intercept_[0], abs=1e-6)


def test_a_polynomial_on_unscaled_data():
    """The dual's value at any solver's feasible point is a floor, and the primal's a ceiling."""
    data = {"X": LARGE["X"][:450, :2] * 30 + 100, "y": LARGE["y"][:450]}
    result = svmdsl.load("kernel_poly").solve(data, {"degree": 2, "C": 1e-4})
    p, q = data["X"].T
    features = np.column_stack([p * p, q * q, 2**0.5 * p * q, 2**0.5 * p, 2**0.5 * q])
    assert features @ features.T + 1 == approx(polynomial_kernel(data["X"], None, 2, 1))
    linear = svmdsl.load("soft_margin").solve(data | {"X": features}, {"C": 1e-4}, "clarabel")
    assert (result.status, result.objective) == ("optimal", approx(linear.objective, rel=2e-6))


def test_equal_rows_of_opposite_classes_have_no_hard_margin():
    data = {"X": LARGE["X"].copy(), "y": LARGE["y"]}
    data["X"][501] = data["X"][10]
    result = rbf("hard_margin").solve(data, {"gamma": 2})
    assert (result.status, result.solver, result.bound_source) == ("infeasible", "smo", "checked")


def test_too_large_a_nu_is_unbounded():
    data = {"X": LARGE["X"], "y": np.where(np.arange(900) < 100, 1, -1)}
    result = rbf("nu_svm").solve(data, {"nu": 0.5})
    assert (result.status, result.solver, result.bound_source) == ("unbounded", "smo", "checked")


def test_a_nu_whose_weights_are_lost_in_rounding_is_given_up_at_once():
    """On a line, the kernel's eigenvalues fall below rounding long before the two hulls meet."""
    data = {"X": np.linspace(-1, 1, 600)[:, None], "y": np.repeat(np.tile([1, -1], 5), 60)}
    result = rbf("nu_svm").solve(data, {"nu": 0.05, "gamma": 1})
    assert (result.status, result.solver) == ("unsolved", "smo")
    assert "rounding hides the optimum" in result.reason


@pytest.mark.slow
def test_a_radius_that_would_pass_its_bound_is_held_there():
    text = OPENING + PRIMALS["a ball"][0].replace("r >= 0", "r >= 2")
    result = svmdsl.parse(text).solve(SMALL | {"X": LARGE["X"][:N, :2]})
    assert (result.status, result.objective) == ("optimal", approx(2))


@pytest.mark.parametrize("extra", [" + sum(a)", " + a @ a"])
def test_coefficients_that_are_seen_without_their_kernel_are_refused(extra):
    model = svmdsl.parse(OPENING + HALF + " + sum(max(0, 1 - y * f))" + extra)
    with pytest.raises(svmdsl.SvmError, match="smo needs"):
        model.solve(SMALL, solver="smo")


@pytest.fixture
def entries(monkeypatch):
    """The size of every tile of a Gaussian kernel that is worked out."""
    seen, against = [], Gaussian.against

    def counted(self, *arguments):
        tiles = against(self, *arguments)
        return lambda rows: seen.append((tile := tiles(rows)).size) or tile

    monkeypatch.setattr(Gaussian, "against", counted)
    return seen


@pytest.mark.parametrize("rows", [400, 2000])
def test_only_the_rows_that_are_picked_are_worked_out(rows, entries):
    data = clouds(2, rows, 4)
    data["X"] += 3 * data["y"][:, None]
    result = solved(rbf("soft_margin"), data, {"gamma": 0.1})
    assert result.fit.train.accuracy > 0.99
    assert len(result.fit.support) * rows <= sum(entries) < rows**2 / 2


@pytest.mark.parametrize("model", [rbf("soft_margin"), svmdsl.load("kernel_rbf")], ids=str)
def test_one_exact_pass_serves_the_certificate_and_the_result(model, monkeypatch):
    columns, product = [], Gram.partial_dot
    hold_no_rows(monkeypatch)

    def counted(self, rows, used, weights, dtype=float, *rest):
        found = product(self, rows, used, weights, dtype, *rest)
        columns.append(len(used) * len(found) / 5000 * (np.dtype(dtype) == np.float64))
        return found

    monkeypatch.setattr(Gram, "partial_dot", counted)
    support = len(solved(model, clouds(2, 5000, 4)).fit.support)
    assert support <= sum(columns) < 1.5 * support


@pytest.mark.parametrize("name", ["soft_margin", "soft_margin_budget"])
def test_a_start_saves_work_and_changes_nothing(name, entries):
    key, values = ("C", (1, 1.05)) if name == "soft_margin" else ("budget", (600, 599))
    model, data = rbf(name), clouds(2, 1500, 4)
    start, costs, work = staged(model, data, {key: values[0]}, "smo").next_start, [], []
    for each in (start, None):
        entries.clear()
        costs.append(staged(model, data, {key: values[1]}, "smo", each).objective)
        work.append(sum(entries))
    assert costs[0] == approx(costs[1], rel=1e-6)
    assert work[0] < work[1]


def test_the_time_limit_holds():
    data = clouds(3, 60_000, 20)
    solved(rbf("soft_margin"), LARGE)
    started = time.process_time()
    result = rbf("soft_margin").solve(data, time_limit=0.2)
    assert (result.status, result.reason) == ("unsolved", "smo reached the time limit")
    assert time.process_time() - started < 3


def test_it_is_chosen_by_the_rows_of_the_kernel():
    assert rbf("svr").explain(clouds(0, 250)).solver != "smo"
    found = rbf("svr").explain(LARGE)
    assert (found.solver, found.fallbacks) == ("smo", ("newton", "a general solver"))


def test_it_takes_plain_features_unless_the_weights_have_more_than_a_square():
    right = SVC(kernel="linear", tol=1e-9).fit(**SMALL).decision_function(X)
    result = solved(svmdsl.load("soft_margin"), SMALL, solver="smo")
    assert result.decision_function(X) == approx(right, abs=1e-4)
    with pytest.raises(svmdsl.SvmError, match="smo needs a kernel model"):
        svmdsl.load("elastic_net").solve(SMALL, solver="smo")


@pytest.mark.parametrize(
    ("name", "fits", "solver"),
    [("soft_margin", 60, "smo"), ("soft_margin", 2, "newton"), ("squared_hinge", 60, "newton")],
)
def test_it_is_chosen_for_many_small_fits_of_a_kinked_loss(name, fits, solver):
    *_, run = svmdsl.compare(name, SMALL, {"C": np.geomspace(0.1, 10, fits)})
    alone = svmdsl.load(name).solve(SMALL, run.params, "clarabel")
    assert (run.solver, run.objective) == (solver, approx(alone.objective, rel=1e-6))


def test_a_small_problem_does_not_load_numba():
    script = "import svmdsl, sys; svmdsl.load('kernel_rbf').solve('overlapping')\n"
    subprocess.run([sys.executable, "-c", script + "assert 'numba' not in sys.modules"], check=True)


def test_the_published_values_on_a1a(public):
    for model in (rbf("soft_margin"), svmdsl.load("kernel_rbf")):
        result = solved(model, public / "a1a", {"gamma": 1 / 119})
        assert result.objective == approx(673.031415, rel=1e-6)


def test_rebalancing_with_too_little_room_keeps_each_sum():
    u, rows = np.array([0.1, 0.5, 0.9]), np.array([[6.0], [0.0], [-1.0]])
    moved = rebalanced(u, np.zeros(3), np.ones(3), rows, [9.0], np.zeros(3, int))
    assert moved.sum() == approx(1.5)
    assert moved[0] > 0.1 and moved.min() >= 0 and moved.max() <= 1


def test_a_sweep_keeps_the_multipliers_of_separated_rows(monkeypatch):
    # Once no multiplier is at C, the answer is the hard margin's, whatever C is.
    model, data, start, objectives = rbf("soft_margin"), clouds(2, 400, 4), None, []
    for C in (1e4, 2e4, 4e4):
        solution = staged(model, data, {"C": C, "gamma": 3}, "smo", start)
        start, objectives = solution.next_start, [*objectives, solution.objective]
    monkeypatch.setattr("svmdsl.risk.methods.smo.rounds.Subproblem", None)
    last = staged(model, data, {"C": 5e4, "gamma": 3}, "smo", start)
    assert [*objectives, last.objective] == approx([objectives[0]] * 4, rel=1e-6)
