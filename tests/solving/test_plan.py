"""What a plan says, and that a solve keeps to it: routes, forms, shares of time and starts."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl import backends, solving
from svmdsl.backends import Settings
from svmdsl.problem import Answer
from tests.samples import LI_HANG, clouds, separable
from tests.solving.solvers import replace


def watch(monkeypatch, solver, answer=None):
    """The calls that a solver gets. It answers them itself, unless it is given what to say."""
    calls, real = [], type(backends.find(solver)).solve

    def solve(self, problem, settings, start):
        calls.append((problem, settings, start))
        return answer or real(self, problem, settings, start)

    replace(monkeypatch, solver, solve=solve)
    return calls


def insensitive(terms):
    losses = " + ".join(f"sum(max(0, abs(X @ w + b - y) - {k + 1} / 10))" for k in range(terms))
    return svmdsl.parse(f"data X[n, d]\ndata y[n]\nvar w[d]\nvar b\nminimize w @ w + {losses}")


def test_the_routes_of_a_unit_normal():
    plan = solving.plan(svmdsl.load("max_margin").compile(LI_HANG), "auto")
    assert [step.name for step in plan.first.chain.steps] == ["unit norm", "square"]
    endless, written = plan.later
    assert (endless.opening.steps[0].name, endless.after) == ("endless margin", {"optimal"})
    assert not written.opening.steps
    assert "infeasible" in written.after and "unsolved" not in written.after


def test_an_exact_route_has_none_after_it():
    assert solving.plan(svmdsl.load("soft_margin").compile(LI_HANG), "auto").later == ()


@pytest.mark.parametrize("terms", [1, 3, 5])
def test_any_number_of_insensitive_losses_is_in_risk_form(terms):
    model = insensitive(terms)
    X = np.random.default_rng(0).standard_normal((2000, 3))
    assert model.explain({"X": X, "y": X[:, 0] + np.cos(np.arange(2000))}).solver == "newton"


def test_auto_keeps_time_for_the_next_solver(monkeypatch):
    model, data = svmdsl.load("soft_margin"), clouds(0, 600, 20)
    monkeypatch.setattr("svmdsl.fitting.stage.Stage.methods", lambda self: [])
    assert model.explain(data).solver == "schur"
    calls = watch(monkeypatch, "schur", Answer("unsolved", reason="it broke down"))
    assert model.solve(data, time_limit=100).status == "optimal"
    assert 0 < calls[0][1].time_limit <= 50
    model.solve(data, None, "schur", 100)
    assert calls[-1][1].time_limit > 50


@pytest.mark.parametrize("name", ["soft_margin", "max_margin", "soft_margin_dual", "svr"])
def test_an_answer_reaches_the_solver_as_a_start_in_its_own_terms(name, monkeypatch):
    data = separable(0)
    problem = svmdsl.load(name).compile({"X": 1000 * data["X"] + 5000, "y": data["y"]})
    first = solving.solve(problem, "piqp", Settings())
    calls = watch(monkeypatch, "piqp")
    again = solving.solve(problem, "piqp", Settings(), first.start).answer
    assert problem.cost(again.x) == approx(problem.cost(first.answer.x))
    given, settings, start = calls[0]
    found = backends.find("clarabel").solve(given, settings)
    for ours, theirs in ((start.x, found.x), (start.duals, found.duals)):
        ours, theirs = (np.concatenate([each[key] for key in ours]) for each in (ours, theirs))
        assert ours == approx(theirs, abs=1e-3 * np.abs(theirs).max())


def test_a_start_that_does_not_fit_is_dropped(monkeypatch):
    model = svmdsl.load("soft_margin")
    start = solving.solve(model.compile(separable(0)), "piqp", Settings()).start
    calls = watch(monkeypatch, "piqp")
    assert (
        solving.solve(model.compile(LI_HANG), "piqp", Settings(), start).answer.status == "optimal"
    )
    assert calls[0][2] is None


def test_a_wrong_start_changes_no_answer():
    problem = svmdsl.load("soft_margin").compile(LI_HANG)
    x = {name: np.full(block.size, 1e9) for name, block in problem.variables.items()}
    start = Answer("optimal", x, {"margin": -np.ones(3)}, bound=1e9)
    assert problem.cost(solving.solve(problem, "auto", Settings(), start).answer.x) == approx(0.25)


def test_insensitive_losses_that_share_their_residuals_against_cvxpy():
    X = np.random.default_rng(0).standard_normal((250, 3))
    y = X[:, 0] + np.cos(np.arange(250))
    w, b = cp.Variable(3), cp.Variable()
    losses = sum(cp.sum(cp.pos(cp.abs(X @ w + b - y) - k / 10)) for k in (1, 2, 3))
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w) + losses)).solve("CLARABEL")
    result = insensitive(3).solve({"X": X, "y": y})
    assert (result.status, result.objective) == ("optimal", approx(optimum))
