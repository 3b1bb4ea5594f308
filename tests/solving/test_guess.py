"""A guess is the first incumbent of a search, and a bad one changes nothing."""

from importlib import import_module
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import svmdsl
from svmdsl import child, rewrites
from svmdsl.backends import Settings
from svmdsl.backends.branch.search import Search
from svmdsl.data import scaling
from svmdsl.problem.choices import choices
from svmdsl.solving import solve
from svmdsl.solving.guess import for_search, guessed_point
from tests.solving.solvers import needs_scip, replace

SCIP = pytest.param("scip", marks=needs_scip)
each_search = pytest.mark.parametrize("solver", ["highs", SCIP, "branch"])

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(24, 2))
Y = np.where(X[:, 0] - X[:, 1] + 0.5 * RANDOM.normal(size=24) > 0, 1, -1)
Y[:2] *= -1
X = X * [1, 40] + [30, 0]  # so that the data is centred and scaled
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\nlet f = X @ w + b\n"
BOUNDED = "var m[n] in [0, 50]\nminimize norm(w, 1) + sum(min(2, m))\ns.t. y * f >= 1 - m"

W, B = np.array([1.5, -0.04]), -45.0
F = X @ W + B
HINGE = np.maximum(0, 1 - Y * F)
PLANE, RAMP = {"w": W, "b": B}, np.minimum(2, HINGE).sum()
NEARLY = {**PLANE, "m": HINGE - 1e-7}
"""A guess for the bounded model, which misses its rows and its bounds a little."""

GUESSES = {
    "bounded": (BOUNDED, NEARLY, abs(W).sum() + RAMP),
    "integers": (
        "var t[n] in [0, 2]\nvar z[n] in {0, 1}\nvar u in [0, 3]\n"
        "minimize norm(w, 1) + min(u, 1) + sum(t + 2 * z)\ns.t. y * f >= 1 - t - 50 * z",
        {**PLANE, "u": 0.0, "t": HINGE * (HINGE <= 2), "z": HINGE > 2},
        abs(W).sum() + RAMP,
    ),
    "ramp": ("minimize w @ w + sum(min(2, max(0, 1 - y * f)))", PLANE, W @ W + RAMP),
    "quadratic pieces": (
        "minimize w @ w + sum(min(2, (1 - y * f)^2))",
        PLANE,
        W @ W + np.minimum(2, (1 - Y * F) ** 2).sum(),
    ),
    "norm": (
        "minimize norm(w) + sum(min(2, max(0, 1 - y * f)))",
        PLANE,
        np.linalg.norm(W) + RAMP,
    ),
}


def compiled(text, rows=None):
    return svmdsl.parse(HEAD + text).compile({"X": X[:rows], "y": Y[:rows]})


@pytest.fixture(autouse=True)
def choices_for_branch(request, monkeypatch):
    """Keep bounded choices as they are for `branch`, which does not take them as binaries."""
    if hasattr(request.node, "callspec") and request.node.callspec.params.get("solver") == "branch":
        kept = [each for each in rewrites.EXACT if each is not rewrites.switches]
        monkeypatch.setattr(rewrites, "EXACT", kept)


@pytest.fixture
def first_incumbent(monkeypatch):
    """A function that gives the objective of the point that a solver has before its first node."""
    monkeypatch.setattr(import_module("svmdsl.solving.solve"), "_no_worse", lambda found, *_: found)
    monkeypatch.setattr(child, "call", lambda job, *_: job())
    monkeypatch.setattr(Search, "_is_closed", lambda *_: True)
    options = {"highs": {"mip_max_nodes": 0}, "scip": {"limits/nodes": 0}, "branch": {}}

    def objective(problem, solver, guess):
        x = solve(problem, solver, Settings(options=options[solver]), guess=guess).answer.x
        return np.inf if x is None else problem.cost(x)

    return objective


def cases(solver, names):
    marks = [needs_scip] * (solver == "scip")
    return [pytest.param(solver, name, marks=marks) for name in names]


@pytest.mark.parametrize(
    ("solver", "name"),
    [*cases("highs", ["bounded", "integers"]), *cases("scip", GUESSES), *cases("branch", GUESSES)],
)
def test_the_solver_starts_from_the_guess(first_incumbent, solver, name):
    text, guess, value = GUESSES[name]
    problem = compiled(text)
    assert first_incumbent(problem, solver, guess) <= value < first_incumbent(problem, solver, None)


@pytest.mark.parametrize("solver", [SCIP, "branch"])
def test_the_choices_reach_a_search_in_a_kernel_s_basis(first_incumbent, solver):
    K = np.exp(-(((X[:, None] - X) / [2, 80]) ** 2).sum(axis=2))
    text = """data X[n, d]\ndata y[n] in {-1, 1}\nvar a[n]
    let k(p[d], q[d]) = exp(-norm(p - q)^2)
    let K = [k(X[i], X[j]) for i in n, j in n]
    minimize a @ K @ a / 10 + sum(min(2, max(0, 1 - y * (K @ a))))"""
    problem = svmdsl.parse(text).compile({"X": X / [2, 80], "y": Y})
    a = np.linalg.solve(K + 0.1 * np.eye(len(K)), Y)
    value = a @ K @ a / 10 + np.clip(1 - Y * (K @ a), 0, 2).sum()
    assert first_incumbent(problem, solver, {"a": a}) <= value
    assert first_incumbent(problem, solver, None) > value


@needs_scip
def test_a_non_convex_quadratic_starts_from_the_guess(first_incumbent):
    problem = compiled("minimize sum(max(0, 1 - y * f))\ns.t. w @ w >= 2.25\nw[1] * w[2] == -0.06")
    guess = {"w": W * (1 + 1e-7), "b": B}
    value = HINGE.sum()
    assert first_incumbent(problem, "scip", guess) <= value < first_incumbent(problem, "scip", None)


@needs_scip
def test_scip_does_not_stall_on_cuts_that_the_incumbent_allows(monkeypatch, capfd):
    monkeypatch.setattr(child, "call", lambda job, *_: job())
    settings = Settings(options={"limits/nodes": 1}, verbose=True)
    solve(compiled(GUESSES["ramp"][0]), "scip", settings, guess=PLANE)
    lines = [line.split("|") for line in capfd.readouterr().out.splitlines()]
    rounds = [int(cells[11]) for cells in lines if len(cells) > 12 and cells[11].strip().isdigit()]
    assert 0 < max(rounds) < 30


@each_search
def test_a_search_with_no_time_gives_a_feasible_guess_back_and_no_other(solver):
    problem, settings = compiled(BOUNDED), Settings(time_limit=1e-9)
    answer = solve(problem, solver, settings, guess=NEARLY).answer
    assert answer.status == "unsolved" and "time limit" in answer.reason
    assert problem.cost(answer.x) == pytest.approx(abs(W).sum() + RAMP, rel=1e-6)
    assert solve(problem, solver, settings, guess={**PLANE, "m": 0 * HINGE}).answer.x is None


def test_a_crash_gives_the_guess_back(monkeypatch):
    replace(monkeypatch, "branch", run=lambda *_: 1 / 0, stops_by_itself=lambda *_: True)
    answer = solve(compiled(GUESSES["ramp"][0]), "branch", Settings(), guess=PLANE).answer
    assert answer.status == "unsolved" and answer.x["w"].tolist() == W.tolist()


@each_search
def test_a_bad_guess_leaves_the_optimum(solver):
    n, problem = 6, compiled(BOUNDED, 6)
    rows = -np.column_stack([Y[:n, None] * X[:n], -Y[:n, None] * X[:n], Y[:n], np.eye(n)])
    bounds = [(0, None)] * 4 + [(None, None)] + [(0, 50)] * n
    best = min(
        linprog([1, 1, 1, 1, 0, *kept], rows, -np.ones(n), bounds=bounds).fun + 2 * kept.count(0)
        for kept in product((0, 1), repeat=n)
    )
    poor = {"w": np.zeros(2), "b": 0.0, "m": np.full(n, 50.0)}
    changes = [{}, {"m": np.zeros(n)}, {"m": np.full(n, -3.0)}, {"w": np.array([1e308, -1e308])}]
    for guess in [*({**poor, **change} for change in changes), {**poor, "b": np.nan}, {"w": W}]:
        answer = solve(problem, solver, Settings(), guess=guess).answer
        assert (answer.status, problem.cost(answer.x)) == ("optimal", pytest.approx(best, rel=1e-6))


@each_search
@pytest.mark.parametrize(
    ("rest", "status", "value"),
    [
        ("var k integer >= 0.5\nminimize k - abs(x)", "optimal", -2),
        ("var k integer\nminimize k\ns.t. abs(x) >= 4", "infeasible", None),
        ("var k integer >= 0\nminimize k - abs(x) + v", "unbounded", None),
        ("var k integer\ns.t. abs(x) >= 2\nk >= 2.5", "feasible", None),
    ],
)
def test_a_guess_leaves_the_status(solver, rest, status, value):
    problem = svmdsl.parse("var x in [-3, 2]\nvar v\n" + rest).compile()
    for k in (0.0, 3.4, 1e30):
        answer = solve(problem, solver, Settings(), guess={"x": -3.0, "v": 0.0, "k": k}).answer
        assert answer.status == status, answer.reason
        assert value is None or problem.cost(answer.x) == pytest.approx(value)


@pytest.mark.parametrize(
    "w", [np.ones(3), np.ones((2, 1)), 1.0, None, ["a", "b"], [1, [2]], [1, np.inf], [1, 10**400]]
)
def test_an_ill_formed_guess_is_left_out(w):
    assert guessed_point(compiled(GUESSES["ramp"][0]), {"w": w, "b": 0.0}) is None


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_array])
def test_a_filtered_variable_is_read_from_its_declared_shape(form):
    text = "var t[i in 1..3, j in 1..3 if i < j] in [0, 9]\nminimize sum(min(t, 1))"
    guess = {"t": form(np.array([[7, 1, 0], [7, 7, 3], [7, 7, 7]]))}
    assert guessed_point(svmdsl.parse(text).compile(), guess)["t"].tolist() == [1, 0, 3]


def test_helpers_with_no_definition_follow_the_guess(monkeypatch):
    """Centred sparse data has a stand-in for its shift, and a quadratic piece has a variable."""
    monkeypatch.setattr(scaling, "SMALL", 0)
    monkeypatch.setattr(scaling, "FILLED", 2)
    model = svmdsl.parse(HEAD + "minimize sum(min(2, (1 - y * f)^2)) + sum(max(0, f))")
    problem = model.compile({"X": sparse.csr_array(X), "y": Y}, standardize=True)
    assert any(name.startswith("shift") for name in problem.variables)
    f = (X - X.mean(axis=0)) / X.std(axis=0) @ [1, -1] + 0.2
    x, squares = guessed_point(problem, {"w": np.array([1, -1]), "b": 0.2}), (1 - Y * f) ** 2
    assert problem.cost(x) == pytest.approx(np.minimum(2, squares).sum() + np.maximum(0, f).sum())
    (cones,) = choices(problem)
    is_capped = for_search(problem, x)[cones.name].reshape(-1, 2)[:, 0]
    assert is_capped.tolist() == (squares > 2).tolist()
