"""What every backend must do. Each runs the tests of the classes that it declares."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from svmdsl.backends import Settings, available
from svmdsl.errors import SvmError
from svmdsl.problem import Cones, Dense, Expression, Feature, class_name, features, flatten
from tests.backends.problems import (
    LI_HANG,
    WYNDOR,
    affine,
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

QUADRATIC, CONES, INTEGERS, NONCONVEX = Feature
INSTALLED = [backend for backend in available() if backend.version()]


def taking(*needed, duals=False):
    chosen = [b for b in INSTALLED if b.takes(frozenset(needed)) and (b.gives_duals or not duals)]
    return pytest.mark.parametrize("backend", chosen, ids=lambda backend: backend.name)


def solve(backend, problem, time_limit=30, **settings):
    return backend.solve(problem, Settings(time_limit, **settings))


def optimum(backend, problem):
    answer = solve(backend, problem)
    assert answer.status == "optimal", answer.reason
    return problem.cost(answer.x)


def ball(name, radius, tail, exact=False):
    return Cones(name, radius, tail, np.zeros(tail.size, int), exact)


@taking()
def test_wyndor_glass(backend):
    answer = solve(backend, WYNDOR)
    assert answer.status == "optimal" and answer.x["x"] == approx([2, 6])
    if backend.gives_duals:
        assert answer.duals["plant"] == approx([0, 1.5, 1], abs=1e-7)


@taking(QUADRATIC)
def test_li_hangs_example(backend):
    answer = solve(backend, LI_HANG)
    assert answer.status == "optimal" and LI_HANG.cost(answer.x) == approx(0.25, rel=1e-7)
    if backend.gives_duals:
        assert answer.x["w"] == approx([0.5, 0.5]) and answer.x["b"] == approx([-2])
        assert answer.duals["margin"] == approx([0.25, 0, 0.25], abs=1e-7)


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


@taking(QUADRATIC)
@pytest.mark.parametrize("blocks", [(), (rows("c", affine(-1, x=np.ones(8)), "=="),)])
def test_a_singular_hessian(backend, blocks):
    """Least squares with more unknowns than equations, and a variable that is used nowhere."""
    random = np.random.default_rng(0)
    residual = affine(random.normal(size=4), x=random.normal(size=(4, 8)))
    problem = minimize(squares(residual), var("x", 8), var("idle"), *blocks)
    assert optimum(backend, problem) == approx(0, abs=1e-9)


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


@taking(CONES)
def test_cones_and_their_duals(backend):
    """Over a ball of radius r round p, c·x is least at p - r c/‖c‖; the duals are ‖c‖ and c."""
    x = var("x", 3)
    balls = Cones("balls", affine([5, 2]), x.expression + np.array([0, 0, -1]), np.array([0, 0, 1]))
    other = ball("other", affine(13), var("y", 2).expression)
    cost = affine(0, x=[3, 4, -7], y=[-5, 12])
    slack = rows("slack", affine(99, x=[1, 1, 1]), ">=")
    problem = minimize(cost, x, var("y", 2), balls, slack, other)
    answer = solve(backend, problem)
    assert answer.status == "optimal" and problem.cost(answer.x) == approx(-25 - 21 - 169)
    if backend.gives_duals:
        assert answer.duals["balls"] == approx([5, 7, 3, 4, -7], rel=1e-5)
        assert answer.duals["other"] == approx([13, -5, 12], rel=1e-5)
        assert answer.duals["slack"] == approx([0], abs=1e-7)


@taking(INTEGERS)
@pytest.mark.parametrize("size", [1, 1e-13, 1e9])
def test_a_knapsack_against_every_subset(backend, size):
    random = np.random.default_rng(1)
    weights = random.uniform(1, 2, 12)
    values = size * (weights + 1e-5 * random.random(12))
    subsets = np.array(list(itertools.product([0, 1], repeat=12)))
    best = (subsets @ values)[subsets @ weights <= 9].max()
    answer = solve(backend, knapsack(values, weights, 9))
    assert (answer.status, answer.bound_source, answer.duals) == ("optimal", "solver", None)
    assert [answer.x["z"] @ values, -answer.bound] == approx([best, best], rel=2e-7, abs=0)


@taking(INTEGERS)
def test_an_integer_problem_does_not_lose_a_row(backend):
    answer = solve(backend, knapsack([1, 1], [1e-13, 1e-13], 1e-13))
    assert answer.status == "unsolved" and "drops" in answer.reason


@taking(INTEGERS)
def test_integers_between_fractions(backend):
    k = var("k", 2, lower=0.5, upper=3.5, integer=True)
    assert optimum(backend, minimize(affine(0, k=[1, -1]), k)) == approx(-2)
    none = var("k", lower=0.2, upper=0.8, integer=True)
    assert solve(backend, minimize(None, none)).status == "infeasible"


@taking(INTEGERS, QUADRATIC, CONES)
def test_the_nearest_whole_point_and_the_furthest_in_a_ball(backend):
    k = var("k", 2, integer=True)
    nearest = solve(backend, minimize(squares(k.expression + np.array([-1.4, 2.7]), 1), k))
    assert nearest.x["k"] == approx([1, -3]) and nearest.bound == approx(0.25)
    inside = maximize(affine(0, k=[2, 3]), k, ball("ball", affine(2.5), k.expression))
    assert optimum(backend, inside) == approx(-8)


@taking(NONCONVEX, QUADRATIC)
def test_global_optima(backend):
    x = var("x", 2, lower=-1, upper=[2, 0.5])
    product = Expression.product(affine(0, x=[1, 0]), affine(0, x=[0, 1]), Dense.of(np.eye(1)))
    circle = ball("circle", affine(1), x.expression, exact=True)
    for problem, best in [
        (maximize(squares(x.expression, 1), x), -5),
        (minimize(squares(x.expression + np.array([-0.1, 0]), 1), x, circle), 0.81),
        (minimize(affine(0, x=[1, 0]), x, rows("c", product + 1, "<=")), 1),
    ]:
        answer = solve(backend, problem)
        assert (answer.status, answer.bound_source) == ("optimal", "solver")
        assert [problem.cost(answer.x), answer.bound] == approx([best, best])


@taking()
def test_other_classes_are_refused(backend):
    x, k = var("x", lower=-1, upper=2), var("k", lower=0.5, integer=True)
    for problem in [
        maximize(squares(x.expression), x),
        minimize(squares(x.expression), x),
        minimize(k.expression, k),
        minimize(squares(k.expression), k),
        minimize(x.expression, x, ball("c", affine(1), x.expression)),
        minimize(x.expression, x, ball("c", affine(1), x.expression, exact=True)),
    ]:
        answer, found = solve(backend, problem), frozenset(features(problem))
        if backend.takes(found):
            assert answer.status == "optimal"
        else:
            assert answer.status == "unsolved" and class_name(found) in answer.reason


@taking()
@pytest.mark.parametrize("objective", [None, affine(0, x=[1, 1]), squares(var("x", 2).expression)])
def test_infeasible(backend, objective):
    """x₁ >= 2, 3 x₂ == 3 and 2 x₁ + 2 x₂ <= 4 clash, in just one proportion."""
    blocks = (
        rows("above", affine(-2, x=[1, 0]), ">="),
        rows("level", affine(3, x=[0, -3]), "=="),
        rows("below", affine(-4, x=[2, 2]), "<="),
    )
    problem = minimize(objective, var("x", 2), *blocks)
    answer = solve(backend, problem)
    assert answer.status == ("infeasible" if backend.takes(set(features(problem))) else "unsolved")
    if answer.farkas is not None:
        farkas = flatten(problem).join_duals(answer.farkas)
        assert farkas / abs(farkas[0]) == approx([1, -1 / 3, 1 / 2])


@taking(CONES)
def test_a_ball_that_misses_a_half_plane(backend):
    x = var("x", 2)
    far = rows("far", affine(-10, x=[3, 4]), ">=")
    problem = minimize(affine(0, x=[1, 0]), x, far, ball("ball", affine(1), x.expression))
    answer = solve(backend, problem)
    assert answer.status == "infeasible"
    if answer.farkas is not None:
        weight, head, *tail = flatten(problem).join_duals(answer.farkas)
        assert np.array(tail) / weight == approx([-3, -4]) and 5 <= head / weight < 10


@taking(INTEGERS)
def test_integer_infeasibility_is_told_from_unboundedness(backend):
    k = var("k", 2, lower=0, integer=True)
    for clash in (affine(-1, k=[2, 2]), affine(1, k=[2, 2])):
        answer = solve(backend, minimize(affine(0, k=[1, 1]), k, rows("c", clash, "==")))
        assert (answer.status, answer.reason) == ("infeasible", None)
    endless = maximize(affine(0, k=[1, 1]), k, rows("c", affine(0, k=[1, -1]), ">="))
    assert solve(backend, endless).status == "unbounded"


@taking()
def test_unbounded(backend):
    line = rows("line", affine(-1, x=[1, -2]), "==")
    answer = solve(backend, maximize(affine(0, x=[1, 1]), var("x", 2, lower=0), line))
    assert answer.status == "unbounded" and line.body.value(answer.x) == approx([0], abs=1e-7)
    if answer.ray is not None:
        assert answer.ray["x"] / abs(answer.ray["x"][1]) == approx([2, 1])


@taking()
def test_a_falling_direction_with_no_feasible_point_is_not_unbounded(backend):
    clash = rows("clash", affine([-1, 0], x=[[1, -1], [-1, 1]]), ">=")
    answer = solve(backend, maximize(affine(0, x=[1, 1]), var("x", 2, lower=0), clash))
    assert answer.status in ("infeasible", "unsolved")


@taking()
def test_no_objective_no_rows_and_idle_variables(backend):
    answer = solve(backend, minimize(None, var("x"), rows("c", affine(-6, x=2), "==")))
    assert answer.status == "feasible" and answer.x["x"] == approx([3])
    idle = var("idle", lower=2, upper=2), var("none", 0), var("free")
    fixed = var("x", 2, lower=[1, 4], upper=[9, 4])
    answer = solve(backend, minimize(affine(0, x=[1, -1]), *idle, fixed))
    assert answer.status == "optimal" and answer.x["x"] == approx([1, 4])
    assert answer.x["idle"] == approx([2]) and answer.x["none"].size == 0
    assert np.isfinite(answer.x["free"]).all()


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


@taking(CONES)
def test_cones_with_no_variables(backend):
    assert solve(backend, minimize(None, ball("c", affine(5), affine([3, 4])))).status == "feasible"
    fails = solve(backend, minimize(None, ball("c", affine(4), affine([3, 4]))))
    assert fails.status == "infeasible" and fails.farkas["c"] == approx([1, -3 / 5, -4 / 5])


@taking()
def test_crossed_bounds(backend):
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
def test_the_time_limit_stops_building_and_factorising(backend):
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
