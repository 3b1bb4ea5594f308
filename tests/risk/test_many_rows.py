"""The working set is exact: on any spelling of a loss, it gives CVXPY's optimum and true duals."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import svmdsl
from svmdsl import solving
from svmdsl.problem import flatten
from tests.samples import DECISION, HEADER, clouds
from tests.solving.solvers import staged

N = 2400
PLANE = HEADER + "var w[d]\nvar b\nlet m = y * (X @ w + b)\nlet cost = [1 + i / n for i in n]\n"
COST = 1 + np.arange(1, N + 1) / N
DATA = clouds(0, N, 4)


def hinge(m):
    return cp.sum(cp.pos(1 - m))


def ridge(w):
    return cp.sum_squares(w) / 2


MODELS = {
    "slacks": (
        "var t[n] >= 0\nminimize w @ w / 2 + sum(t)\nsubject to m >= 1 - t",
        lambda w, m: (ridge(w) + hinge(m), []),
    ),
    "max": ("minimize w @ w / 2 + sum(max(0, 1 - m))", lambda w, m: (ridge(w) + hinge(m), [])),
    "bounds as rows": (
        "var t[n]\nminimize w @ w / 2 + sum(t)\nsubject to 1 - m <= 2 * t\nt >= 0\nw >= 0.1",
        lambda w, m: (ridge(w) + hinge(m) / 2, [w >= 0.1]),
    ),
    "weighted, L1": (
        "minimize 30 * norm(w, 1) + cost @ max(0, 1 - m)",
        lambda w, m: (30 * cp.norm1(w) + COST @ cp.pos(1 - m), []),
    ),
    "squared": (
        "var t[n]\nminimize w @ w / 2 + cost @ t^2\nsubject to m >= 1 - t\nw[1] <= -0.5",
        lambda w, m: (ridge(w) + COST @ cp.pos(1 - m) ** 2, [w[0] <= -0.5]),
    ),
    "budget": (
        "var t[n] >= 0\nminimize w @ w / 2\nsubject to m >= 1 - t\nsum(t) <= n / 2",
        lambda w, m: (ridge(w), [hinge(m) <= N / 2]),
    ),
    "budget spent exactly": (
        "var t[n] >= 0\nminimize w @ w / 2\nsubject to m >= 1 - t\nmean(t) == 0.6",
        lambda w, m: (ridge(w), [hinge(m) <= 0.6 * N]),
    ),
    "tube": (
        "var t[n] >= 0\nminimize w @ w / 2 + sum(t)\nsubject to abs(m - 1) <= 0.3 + t",
        lambda w, m: (ridge(w) + cp.sum(cp.pos(cp.abs(m - 1) - 0.3)), []),
    ),
    "two slacks and an equality": (
        "var p[n] >= 0\nvar q[n] >= 0\nminimize w @ w / 2 + sum(p) + 0.2 * sum(q)\n"
        "subject to 1 - m == p - q",
        lambda w, m: (ridge(w) + hinge(m) + 0.2 * cp.sum(cp.pos(m - 1)), []),
    ),
    "named scores": (
        "var s[n]\nminimize w @ w / 2 + sum(max(0, 1 - s))\nsubject to s == m",
        lambda w, m: (ridge(w) + hinge(m), []),
    ),
    "a block for each class": (
        "var t[n] >= 0\nminimize w @ w / 2 + sum(t)\nsubject to\n"
        "m[i] >= 1 - t[i] for i in n if y[i] > 0\nm[i] >= 2 - t[i] for i in n if y[i] < 0",
        lambda w, m: (ridge(w) + cp.sum(cp.pos(1.5 - DATA["y"] / 2 - m)), []),
    ),
    "capped slacks": (
        "var t[n] in [0, 2.5]\nminimize w @ w / 2 + sum(t)\nsubject to m >= 1 - t",
        lambda w, m: (ridge(w) + hinge(m), [m >= -1.5]),
    ),
    "hard rows too": (
        "minimize w @ w / 2 + sum(max(0, 1 - m))\nsubject to m <= 3",
        lambda w, m: (ridge(w) + hinge(m), [m <= 3]),
    ),
    "weighed in two ways": (
        "var t[n] >= 0\nminimize w @ w / 2 + cost @ t\nsubject to m >= 1 - t\nsum(t) <= n / 2",
        lambda w, m: (ridge(w) + COST @ cp.pos(1 - m), [hinge(m) <= N / 2]),
    ),
    "a cone": (
        "minimize 50 * norm(w) + sum(max(0, 1 - m))",
        lambda w, m: (50 * cp.norm(w) + hinge(m), []),
    ),
    "one norm in every row": (
        "minimize w @ w / 2 + sum(max(0, 1 - m + 0.2 * norm(w)))",
        lambda w, m: (ridge(w) + hinge(m - 0.2 * cp.norm(w)), []),
    ),
    "a norm for each row": (
        "minimize w @ w / 2 + sum(max(0, 1 - m[i] + 0.2 * norm(X[i] * w)) for i in n)",
        lambda w, m: (ridge(w) + hinge(m - 0.2 * cp.norm(DATA["X"] @ cp.diag(w), axis=1)), []),
    ),
}


def reference(peer, data=DATA):
    w, b = cp.Variable(data["X"].shape[1]), cp.Variable()
    objective, rows = peer(w, cp.multiply(data["y"], data["X"] @ w + b))
    return cp.Problem(cp.Minimize(objective), rows).solve("CLARABEL")


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """So that these few rows are sampled, and have working sets within working sets."""
    monkeypatch.setattr("svmdsl.risk.methods.parts.LEAST_ROWS", 30)


def assert_stationary(model, data, result):
    """The duals must make the Lagrangian level in w and b, on all the rows."""
    problem = model.compile(data)
    if problem.cones or any(block.helper for block in problem.variables.values()):
        return
    flat = flatten(problem)
    x = flat.join_point({name: np.ravel(result[name]) for name in flat.columns})
    signs = {name: -1 if rows.flipped else 1 for name, rows in problem.rows.items()}
    duals = {
        n: signs[n] * np.ravel(result.duals[n])[r.grid.positions] for n, r in problem.rows.items()
    }
    y = flat.join_duals(duals)
    reduced = flat.objective.gradient(x) - flat.matrix.tdot(y)
    inside = (x > flat.lower + 1e-7) & (x < flat.upper - 1e-7)
    assert reduced[inside] == approx(0, abs=1e-6 * np.abs(y).max())
    assert y * flat.slacks(x) == approx(0, abs=1e-6 * np.abs(y).max())


@pytest.mark.parametrize("name", MODELS)
def test_against_cvxpy(name):
    text, peer = MODELS[name]
    model = svmdsl.parse(PLANE + text + DECISION)
    result = model.solve(DATA)
    assert (result.status, result.solver, result.bound_source) == ("optimal", "newton", "checked")
    assert result.objective == approx(reference(peer), rel=1e-6)
    assert_stationary(model, DATA, result)


@pytest.mark.parametrize("solver", ["highs", "piqp", "clarabel", "schur"])
@pytest.mark.parametrize("name", ["max", "squared", "budget", "tube", "weighted, L1"])
def test_a_solver_that_is_named_gets_a_working_set(solver, name, monkeypatch):
    heights, solve = [], solving.solve
    monkeypatch.setattr(
        solving, "solve", lambda p, *rest: heights.append(p.height) or solve(p, *rest)
    )
    text, peer = MODELS[name]
    result = svmdsl.parse(PLANE + text + DECISION).solve(DATA, solver=solver)
    assert (result.solver, result.objective) == (solver, approx(reference(peer), rel=1e-6))
    assert max(heights) < (N if name == "squared" else N / 4)


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e7), (1e6, 0), (1e-4, 1)])
def test_awkward_units(scale, shift):
    """Scaling X by s is scaling C by s², and a shift changes nothing."""
    moved = {"X": DATA["X"] * scale + shift, "y": DATA["y"]}
    result = svmdsl.load("soft_margin").solve(moved, {"C": scale**-2})
    assert result.objective * scale**2 == approx(reference(MODELS["max"][1]), rel=1e-6)


def test_rows_sorted_by_class_with_few_of_one():
    X, y = DATA["X"], np.where(np.arange(N) < 5, 1, -1)
    data = {"X": X + 3 * (y[:, None] > 0), "y": y}
    result = svmdsl.load("soft_margin").solve(data)
    assert result.objective == approx(reference(MODELS["max"][1], data), rel=1e-6)


def test_when_most_rows_lie_on_the_margin():
    """With noise for labels and one class rare, the best w is 0 and every common row is tight."""
    y = np.where(np.arange(N) % 10, -1, 1)
    result = svmdsl.load("soft_margin").solve(
        {"X": np.random.default_rng(0).random((N, 3)), "y": y}
    )
    assert result.objective == approx(2 * N / 10)
    assert result.fit.constant


def test_sparse_rows_and_several_classes():
    random = np.random.default_rng(0)
    X = sparse.csr_array(random.random((N, 4)) * (random.random((N, 4)) < 0.5))
    y = np.argmax(X @ random.normal(size=(4, 3)) + 0.3 * random.normal(size=(N, 3)), axis=1)
    model = svmdsl.parse("""
        data X[n, d]
        data y[n] in k
        var W[k, d]
        var t[n] >= 0
        minimize norm(W)^2 / 2 + sum(t)
        subject to (W[y[i]] - W[c]) @ X[i] >= 1 - t[i]  for i in n, c in k if c != y[i]
    """)
    W, own = cp.Variable((4, 3)), np.eye(3)[y]
    scores = X.toarray() @ W
    loss = cp.sum(cp.max(scores + 1 - own, axis=1)) - cp.sum(cp.multiply(own, scores))
    optimum = cp.Problem(cp.Minimize(ridge(W) + loss)).solve("CLARABEL")
    result = model.solve({"X": X, "y": y})
    assert (result.solver, result.objective) == ("newton", approx(optimum, rel=1e-6))


@pytest.mark.parametrize("name", ["feasibility", "max_margin", "hard_margin"])
def test_one_stray_row_among_many_is_found(name):
    data = clouds(1, N, 4, apart=12)
    assert svmdsl.load(name).solve(data).fit.margin > 0
    data["X"][1234] = data["X"][data["y"] != data["y"][1234]].mean(axis=0)
    result = svmdsl.load(name).solve(data)
    assert result.status == "infeasible"
    assert 1235 in result.overlap.rows
    assert len(result.overlap.rows) <= 6


def test_the_widest_margin_on_many_rows():
    data = clouds(1, N, 4, apart=12)
    shortest = reference(lambda w, m: (cp.norm(w), [m >= 1]), data)
    assert svmdsl.load("max_margin").solve(data).objective == approx(1 / shortest, rel=1e-6)


def test_a_budget_that_is_too_small():
    result = svmdsl.load("soft_margin_budget").solve(DATA, {"budget": N / 10})
    assert (result.status, set(result.conflict)) == ("infeasible", {"margin", "spend"})


def test_an_unbounded_model():
    model = svmdsl.parse(PLANE + "minimize sum(max(0, 1 - m)) - 2 * n * b")
    assert model.solve(DATA).status == "unbounded"


@pytest.mark.parametrize("name", ["max", "squared", "budget", "hard rows too"])
@pytest.mark.parametrize("start", ["a neighbour", "far off"])
def test_from_a_start(name, start):
    text, peer = MODELS[name]
    model = svmdsl.parse(PLANE + text + DECISION)
    other = {**DATA, "X": DATA["X"] * (1.02 if start == "a neighbour" else -0.01)}
    solution = staged(model, DATA, start=staged(model, other).next_start)
    assert (solution.status, solution.solver) == ("optimal", "newton")
    assert solution.objective == approx(reference(peer), rel=1e-6)


def test_a_long_sum_of_squares_beside_a_hinge():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    result = svmdsl.load("twin").solve({"X": X, "y": np.sign(X[:, 0])})
    u, a, own = cp.Variable(3), cp.Variable(), X[:, 0] > 0
    cost = cp.sum_squares(X[own] @ u + a) / 2 + cp.sum(cp.pos(1 + X[~own] @ u + a))
    right = cp.Problem(cp.Minimize(ridge(u) / 10 + cost)).solve("CLARABEL")
    assert (result.solver, result.stages[0].objective) == ("newton", approx(right, rel=1e-6))


REGRESSION = "data X[n, d]\ndata y[n]\nvar w[d]\nvar b\nlet e = X @ w + b - y\n"
ONE_TERM = {
    "max(abs(e))": lambda e, w: cp.norm_inf(e),
    "norm(e) + norm(w, 1)": lambda e, w: cp.norm(e) + cp.norm1(w),
    "norm(e) + sum(max(0, abs(e) - 1))": lambda e, w: cp.norm(e) + cp.sum(cp.pos(cp.abs(e) - 1)),
    "log(sum(exp(e))) + mean(e^2)": lambda e, w: cp.log_sum_exp(e) + cp.mean(cp.square(e)),
}


@pytest.mark.parametrize("solver", ["auto", "newton"])
@pytest.mark.parametrize("objective", ONE_TERM)
def test_one_term_over_many_rows_is_not_sampled(objective, solver):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 2))
    y = X @ [1, -2] + random.normal(size=4000)
    result = svmdsl.parse(f"{REGRESSION}minimize {objective}").solve(
        {"X": X, "y": y}, solver=solver
    )
    w, b = cp.Variable(2), cp.Variable()
    right = cp.Problem(cp.Minimize(ONE_TERM[objective](X @ w + b - y, w))).solve(cp.CLARABEL)
    assert (result.status, result.objective) == ("optimal", approx(right, rel=1e-6))


def test_a_maximum_in_which_every_row_ties():
    """No plane comes within 1 of two classes that overlap, so the best has no weights at all."""
    model = svmdsl.parse(REGRESSION + "minimize max(abs(e)) + (w @ w + b^2) / 200")
    result = model.solve(clouds(0, 5000, 4), solver="newton")
    assert (result.status, result.objective) == ("optimal", approx(1))
    assert not result.variables["w"].any()


def test_a_maximum_in_which_most_weights_tie():
    data, w, b = clouds(0, 40, 300), cp.Variable(300), cp.Variable()
    model = svmdsl.parse(REGRESSION + "minimize sum(e^2) + norm(w, inf)")
    result = model.solve(data, solver="newton")
    right = cp.Problem(cp.Minimize(cp.sum_squares(data["X"] @ w + b - data["y"]) + cp.norm_inf(w)))
    assert (result.status, result.objective) == ("optimal", approx(right.solve(cp.CLARABEL), 1e-5))


def test_a_ball_on_columns_of_very_different_sizes():
    data, sizes = clouds(0, 1000, 6), 10.0 ** np.arange(-2, 4)
    model = svmdsl.parse(REGRESSION + "minimize sum(huber(e, 0.5))\nsubject to norm(w) <= 0.5")
    result = model.solve(data | {"X": data["X"] * sizes + 50}, solver="newton")
    v, b = cp.Variable(6), cp.Variable()
    loss = cp.sum(cp.huber(data["X"] @ v + b - data["y"], 0.5)) / 2
    right = cp.Problem(cp.Minimize(loss), [cp.norm(v / sizes) <= 0.5]).solve(cp.CLARABEL)
    assert (result.status, result.objective) == ("optimal", approx(right, rel=1e-6))


ROOTS = {
    "sum(sqrt(1 + e^2))": lambda e, w: cp.norm(cp.vstack([e, np.ones(N)]), axis=0),
    "sum(sqrt(0.04 + 9 * e^2))": lambda e, w: cp.norm(cp.vstack([3 * e, np.full(N, 0.2)]), axis=0),
    "sum(e^2) + 900 * sqrt(w[1]^2 + 4 * w[2]^2)": lambda e, w: (
        cp.sum_squares(e) + 900 * cp.norm(cp.hstack([w[0], 2 * w[1]]))
    ),
    "sum(sqrt(0.01 + (X @ w + b - y)^2)) + 90 * norm(w, 1)": lambda e, w: (
        cp.sum(cp.norm(cp.vstack([e, np.full(N, 0.1)]), axis=0)) + 90 * cp.norm1(w)
    ),
}


@pytest.mark.parametrize("objective", ROOTS)
def test_the_root_of_a_few_squares_is_a_loss(objective):
    result = svmdsl.parse(f"{REGRESSION}minimize {objective}").solve(DATA, solver="newton")
    w, b = cp.Variable(4), cp.Variable()
    right = cp.Problem(cp.Minimize(cp.sum(ROOTS[objective](DATA["X"] @ w + b - DATA["y"], w))))
    assert (result.status, result.objective) == ("optimal", approx(right.solve(cp.CLARABEL), 1e-6))
    assert result.variables["w"] == approx(w.value, abs=1e-3)


@pytest.mark.parametrize(
    "text, method",
    [
        ("minimize sum(e^2) + norm(w, inf)", "schur"),
        ("minimize sum(abs(e))\nsubject to norm(w, 1) <= 1", "schur"),
        ("minimize norm(w) + norm(w, 1)\nsubject to abs(e) <= 0.1", "proximal"),
    ],
)
def test_the_road_for_wide_data(text, method):
    assert svmdsl.parse(REGRESSION + text).explain(clouds(0, 60, 1200)).solver == method
