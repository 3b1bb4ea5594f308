"""What is done round every solver: screening, time limits, starts, printing and failures."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from svmdsl import child
from svmdsl.backends import Settings, available
from svmdsl.errors import SvmError
from svmdsl.problem import Dense, Expression, Feature, features, flatten
from tests.backends.problems import (
    WYNDOR,
    affine,
    ball,
    clouds,
    cycler,
    knapsack,
    market_split,
    maximize,
    minimize,
    rows,
    squares,
    svm,
    tangle,
    var,
)

QUADRATIC, CONES = Feature.QUADRATIC, Feature.CONES
INTEGERS, NONCONVEX = Feature.INTEGERS, Feature.NONCONVEX
INSTALLED = [backend for backend in available() if backend.version() and not backend.speciality]


def taking(*needed, duals=False):
    chosen = [b for b in INSTALLED if b.takes(frozenset(needed)) and (b.gives_duals or not duals)]
    return pytest.mark.parametrize("backend", chosen, ids=lambda backend: backend.name)


def solve(backend, problem, time_limit=30, **settings):
    return backend.solve(problem, Settings(time_limit, **settings))


def optimum(backend, problem):
    answer = solve(backend, problem)
    assert answer.status == "optimal", answer.reason
    return problem.cost(answer.x)


@taking(QUADRATIC)
@pytest.mark.parametrize("n", [40, 300])
def test_a_soft_margin_and_its_dense_dual_against_cvxpy(backend, n):
    import cvxpy as cp

    X, y = clouds(n, 3)
    w, b = cp.Variable(3), cp.Variable()
    hinge = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    best = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + hinge)).solve(cp.CLARABEL)
    assert optimum(backend, svm(X, y, C=1)) == approx(best)
    if backend.gives_duals:
        a, gram = var("a", n, lower=0, upper=1), np.outer(y, y) * (X @ X.T)
        form = Expression.product(a.expression, affine(0, a=gram), Dense.of(np.full((1, n), 0.5)))
        dual = maximize(affine(0, a=np.ones(n)) - form, a, rows("even", affine(0, a=y), "=="))
        assert -optimum(backend, dual) == approx(best)


@taking(QUADRATIC)
def test_a_large_cost_on_slacks_does_not_make_the_objective_negative(backend):
    problem = svm([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=1e6)
    answer = solve(backend, problem)
    assert answer.x["t"].min() >= 0 and problem.cost(answer.x) == approx(0.25)


@taking(QUADRATIC)
def test_the_problem_that_makes_an_active_set_cycle(backend):
    assert optimum(backend, cycler()) == approx(-0.5)


@taking(duals=True)
@pytest.mark.parametrize("sense, size", [(minimize, 1), (maximize, -1), (minimize, 1e-13)])
def test_duals_are_finite_differences(backend, sense, size):
    x = var("x", 4, lower=-20, upper=20)
    cost = affine(2, x=[9, -8, 3, -7])
    blocks = (
        rows("above", affine(-1, x=[1, 0.1, 0, 0]), ">="),
        rows("below", affine([-2, -99], x=[[0.2, 1, 0, 0], [1, 1, 1, 1]]), "<="),
        rows("level", affine([-1, -1], x=[[0, 0.1, 1, 0], [0, 0, 0.1, 1]]), "=="),
    )
    curved = [cost + squares(x.expression)] if backend.takes(frozenset({QUADRATIC})) else []
    for objective in (cost, *curved):
        problem = sense(objective.scaled(size), x, *blocks)
        duals = solve(backend, problem).duals
        assert np.sum(np.abs(flatten(problem).join_duals(duals) / size) > 0.1) == 4
        for block in blocks:
            for step, dual in zip(0.1 * np.eye(block.size), duals[block.name], strict=True):
                eased, pinched = (
                    optimum(backend, problem.including(replace(block, body=block.body + s)))
                    for s in (step, -step)
                )
                assert dual / size == approx((pinched - eased) / 0.2 / size, abs=1e-5)


@taking(INTEGERS)
def test_an_integer_problem_does_not_lose_a_row(backend):
    answer = solve(backend, knapsack([1, 1], [1e-13, 1e-13], 1e-13))
    assert answer.status == "unsolved" and "drops" in answer.reason


@taking()
def test_each_class_that_a_solver_declares_is_solved(backend):
    x, k = var("x", lower=-1, upper=2), var("k", lower=0.5, integer=True)
    for problem in [
        maximize(squares(x.expression), x),
        minimize(squares(x.expression), x),
        minimize(k.expression, k),
        minimize(squares(k.expression), k),
        minimize(x.expression, x, ball("c", 1, x.expression)),
        minimize(x.expression, x, ball("c", 1, x.expression, exact=True)),
    ]:
        if backend.takes(frozenset(features(problem))):
            assert solve(backend, problem).status == "optimal"


@taking()
@pytest.mark.parametrize(
    "cost, blocks",
    [(affine(3), ()), (affine(3), (var("x"),)), (affine(2, x=1), (var("x", lower=1),))],
)
def test_rows_with_no_variables(backend, cost, blocks):
    true = rows("c", affine([1, 0]), ">="), rows("d", affine(0), "==")
    assert optimum(backend, minimize(cost, *blocks, *true)) == approx(3)
    fails = solve(backend, minimize(cost, *blocks, rows("c", affine([0, 2]), "==")))
    assert fails.status == "infeasible" and list(fails.farkas["c"]) == [0, -1]


@taking()
def test_crossed_bounds(backend):
    none = minimize(None, var("k", lower=0.2, upper=0.8, integer=True))
    assert not backend.takes({INTEGERS}) or solve(backend, none).status == "infeasible"
    crossed = minimize(affine(0, x=1), var("x", lower=2, upper=1))
    assert solve(backend, crossed).status == "infeasible"


@taking()
@pytest.mark.parametrize("place", ["entry", "side", "cost", "curve", "lower"])
def test_numbers_that_fool_solvers_are_never_handed_over(backend, place):
    for number in (np.nan, np.inf, 1e20):
        at = {"entry": 1, "side": -1, "cost": 1, "curve": 1, "lower": 0, place: number}
        x = var("x", lower=at["lower"])
        objective = affine(0, x=at["cost"]) + squares(x.expression, at["curve"])
        row = rows("c", affine(at["side"], x=at["entry"]), ">=")
        answer = solve(backend, minimize(objective, x, row))
        assert answer.status == "unsolved" and answer.x is None
        assert (
            "too far in size" if np.isfinite(number) else "not a finite number"
        ) in answer.reason


@taking()
def test_no_time(backend):
    answer = solve(backend, WYNDOR, time_limit=0)
    assert answer.status == "unsolved" and "time limit" in answer.reason


@taking()
def test_the_time_limit_stops_building_and_factorising(backend, monkeypatch):
    monkeypatch.setattr("svmdsl.backends.external.GRACE", 0.1)
    answer = solve(backend, tangle(), time_limit=0.05)
    assert answer.status == "unsolved" and "time limit" in answer.reason


@pytest.mark.slow
@taking(INTEGERS)
def test_a_search_that_is_stopped_leaves_its_best_point_and_bound(backend):
    problem = market_split()
    answer = solve(backend, problem, time_limit=1.2)
    assert answer.status == "unsolved" and "time limit" in answer.reason
    assert problem.rows["split"].body.value(answer.x) == approx(np.zeros(6), abs=1e-5)
    assert answer.bound_source == "solver" and -1e-6 <= answer.bound < problem.cost(answer.x)


@taking()
def test_an_unknown_option_is_an_error_even_with_nothing_to_solve(backend, capfd):
    for problem in (WYNDOR, minimize(None)):
        with pytest.raises(SvmError, match="no_such_thing"):
            solve(backend, problem, options={"no_such_thing": "1"})
    assert capfd.readouterr() == ("", "")


@taking()
def test_only_a_verbose_solve_prints_and_never_to_stdout(backend, capfd, caplog):
    solve(backend, WYNDOR)
    assert capfd.readouterr() == ("", "") and not caplog.records
    assert solve(backend, WYNDOR, verbose=True).status == "optimal"
    out, err = capfd.readouterr()
    assert not out and err.count("\n") > 5


@taking()
def test_a_solver_that_raises_is_unsolved(backend, monkeypatch):
    def run(*_):
        raise AttributeError("no attribute '_solver_model'\nand more")

    monkeypatch.setattr(type(backend), "run", run)
    if child.can_fork() or backend.name in ("highs", "schur"):
        answer = solve(backend, WYNDOR)
        assert answer.status == "unsolved"
        assert answer.reason == f"{backend.title} failed: no attribute '_solver_model'"
