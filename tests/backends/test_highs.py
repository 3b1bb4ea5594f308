import itertools
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from svmdsl.backends import Settings, find
from svmdsl.errors import SvmError
from svmdsl.problem import Cones, flatten
from tests.backends.problems import affine, maximize, minimize, rows, squares, svm, var

LI_HANG = svm([[3, 3], [4, 3], [1, 1]], [1, 1, -1])


def solve(problem, **settings):
    return find("highs").solve(problem, Settings(**settings))


def knapsack(values, weights, room):
    z = var("z", len(values), lower=0, upper=1, integer=True)
    return maximize(affine(0, z=values), z, rows("room", affine(-room, z=weights), "<="))


def test_li_hangs_example():
    answer = solve(LI_HANG)
    assert answer.status == "optimal"
    assert answer.x["w"] == approx([0.5, 0.5], rel=1e-12) and answer.x["b"] == approx([-2])
    assert answer.duals["margin"] == approx([0.25, 0, 0.25])


def test_wyndor_glass():
    """From Hillier and Lieberman."""
    plants = rows("plant", affine([-4, -12, -18], x=[[1, 0], [0, 2], [3, 2]]), "<=")
    answer = solve(maximize(affine(0, x=[3, 5]), var("x", 2, lower=0), plants))
    assert answer.x["x"] == approx([2, 6]) and answer.duals["plant"] == approx([0, 1.5, 1])


@pytest.mark.parametrize("curvature", [0, 1])
@pytest.mark.parametrize("sense, sign", [(minimize, 1), (maximize, -1)])
@pytest.mark.parametrize("size", [1, 1e-13])
def test_duals_are_finite_differences(curvature, sense, sign, size):
    x = var("x", 4, lower=-20, upper=20)
    cost = affine(2, x=[9, -8, 3, -7])
    cost = (cost + squares(x.expression) if curvature else cost).scaled(sign * size)
    problem = sense(
        cost,
        x,
        rows("above", affine(-1, x=[1, 0.1, 0, 0]), ">="),
        rows("below", affine([-2, -99], x=[[0.2, 1, 0, 0], [1, 1, 1, 1]]), "<="),
        rows("level", affine([-1, -1], x=[[0, 0.1, 1, 0], [0, 0, 0.1, 1]]), "=="),
    )
    answer = solve(problem)
    assert np.count_nonzero(flatten(problem).join_duals(answer.duals)) == 4
    for name, block in problem.rows.items():
        for step, dual in zip(1e-3 * np.eye(block.size), answer.duals[name], strict=True):
            eased, pinched = (
                problem.cost(solve(problem.including(replace(block, body=block.body + s))).x)
                for s in (step, -step)
            )
            assert dual / size == approx((pinched - eased) / 2e-3 / size, abs=1e-7)


@pytest.mark.parametrize("size", [1, 1e-13, 1e9])
def test_a_knapsack_against_every_subset(size):
    random = np.random.default_rng(1)
    weights = random.uniform(1, 2, 12)
    values = size * (weights + 1e-5 * random.random(12))
    subsets = np.array(list(itertools.product([0, 1], repeat=12)))
    best = (subsets @ values)[subsets @ weights <= 9].max()
    answer = solve(knapsack(values, weights, 9))
    assert (answer.status, answer.bound_source, answer.duals) == ("optimal", "solver", None)
    assert [answer.x["z"] @ values, -answer.bound] == approx([best, best], rel=2e-7, abs=0)


@pytest.mark.parametrize("objective", [None, affine(0, x=[1, 1]), squares(var("x", 2).expression)])
def test_the_farkas_multipliers_add_up_to_a_contradiction(objective):
    """x₁ >= 2, 3 x₂ == 3 and 2 x₁ + 2 x₂ <= 4 clash, in just one proportion."""
    blocks = (
        rows("above", affine(-2, x=[1, 0]), ">="),
        rows("level", affine(3, x=[0, -3]), "=="),
        rows("below", affine(-4, x=[2, 2]), "<="),
    )
    problem = minimize(objective, var("x", 2), *blocks)
    answer = solve(problem)
    farkas = flatten(problem).join_duals(answer.farkas)
    assert answer.status == "infeasible"
    assert farkas / abs(farkas[0]) == approx([1, -1 / 3, 1 / 2])


def test_an_unbounded_problem_has_a_point_and_a_ray():
    line = rows("line", affine(-1, x=[1, -2]), "==")
    answer = solve(maximize(affine(0, x=[1, 1]), var("x", 2, lower=0), line))
    assert answer.status == "unbounded" and line.body.value(answer.x) == approx([0])
    assert answer.ray["x"] / abs(answer.ray["x"][1]) == approx([2, 1])


def test_integer_infeasibility_is_told_from_doubt():
    k = var("k", 2, lower=0, integer=True)
    odd = solve(minimize(affine(0, k=[1, 1]), k, rows("odd", affine(-1, k=[2, 2]), "==")))
    assert (odd.status, odd.farkas, odd.reason) == ("infeasible", None, None)
    endless = solve(maximize(affine(0, k=[1, 1]), k, rows("c", affine(0, k=[1, -1]), ">=")))
    assert endless.status == "unbounded" or "or unbounded" in endless.reason


def test_no_objective_no_rows_and_idle_variables():
    answer = solve(minimize(None, var("x"), rows("c", affine(-6, x=2), "==")))
    assert answer.status == "feasible" and answer.x["x"] == approx([3])
    blocks = var("idle", lower=2, upper=2), var("none", 0), var("x", lower=1)
    answer = solve(minimize(affine(0, x=1), *blocks))
    assert answer.status == "optimal"
    assert {n: list(v) for n, v in answer.x.items()} == {"idle": [2], "none": [], "x": [1]}


@pytest.mark.parametrize("blocks", [(), (var("x"),)])
def test_rows_with_no_variables(blocks):
    holds = solve(minimize(affine(3), *blocks, rows("c", affine([1, 0]), ">=")))
    assert holds.status == "optimal" and list(holds.duals["c"]) == [0, 0]
    fails = solve(minimize(affine(3), *blocks, rows("c", affine([0, 2]), "==")))
    assert fails.status == "infeasible" and list(fails.farkas["c"]) == [0, -1]


def test_crossed_bounds():
    assert solve(minimize(affine(0, x=1), var("x", lower=2, upper=1))).status == "infeasible"


@pytest.mark.parametrize(
    "place, number",
    [
        *itertools.product(["entry", "side", "cost", "curve", "lower"], [np.nan, np.inf, 1e20]),
        ("entry", -1e15),
        ("curve", 1e15),
    ],
)
def test_numbers_that_fool_highs_are_never_handed_over(place, number):
    at = {"entry": 1, "side": -1, "cost": 1, "curve": 1, "lower": 0, place: number}
    x = var("x", lower=at["lower"])
    objective = affine(0, x=at["cost"]) + squares(x.expression, at["curve"])
    answer = solve(minimize(objective, x, rows("c", affine(at["side"], x=at["entry"]), ">=")))
    assert answer.status == "unsolved" and answer.x is None
    assert ("rescale" if np.isfinite(number) else "not a finite number") in answer.reason


def test_a_small_coefficient_is_kept():
    blocks = var("x", lower=0), var("y", upper=1e10), rows("c", affine(-3, x=1, y=1e-10), ">=")
    assert solve(minimize(affine(0, x=1), *blocks)).x["x"] == approx([2])


def test_an_integer_problem_does_not_lose_a_row():
    answer = solve(knapsack([1, 1], [1e-13, 1e-13], 1e-13))
    assert answer.status == "unsolved" and "drops" in answer.reason


def test_the_hessian_is_not_regularised():
    """Moving the data moves only b. HiGHS's own default would penalise that b."""
    answer = solve(svm(np.array([[3, 3], [4, 3], [1, 1], [0, 1]]) + [1e4, -3e4], [1, 1, -1, -1]))
    assert answer.x["w"] == approx([0.5, 0.5], rel=1e-7)


@pytest.mark.parametrize("blocks", [(), (rows("c", affine(-1, x=np.ones(8)), "=="),)])
def test_a_singular_hessian_is_solved(blocks):
    """Least squares with more unknowns than equations, and a variable that is used nowhere."""
    random = np.random.default_rng(0)
    residual = affine(random.normal(size=4), x=random.normal(size=(4, 8)))
    answer = solve(minimize(squares(residual), var("x", 8), var("idle"), *blocks))
    assert answer.status == "optimal" and residual.value(answer.x) == approx([0] * 4, abs=1e-9)


def cycler():
    w, b = var("w", lower=-10, upper=10), var("b", lower=-10, upper=10)
    cap = rows("cap", affine(-100, w=1, b=1), "<=")
    return minimize(squares(w.expression) + w.expression, w, b, cap)


def test_the_problem_that_cycles_by_default_is_solved():
    assert cycler().cost(solve(cycler()).x) == approx(-0.5)


def test_cycling_ends_with_no_time_limit():
    options = {"qp_regularization_value": 1e-7, "dual_feasibility_tolerance": 1e-7}
    answer = solve(cycler(), options=options)
    assert "cycling" in (answer.reason or "") or cycler().cost(answer.x) == approx(-0.5)


def test_a_limit_leaves_the_last_point():
    random = np.random.default_rng(0)
    problem = svm(random.normal(size=(40, 3)), np.resize([1, -1], 40), C=1)
    answer = solve(problem, options={"qp_iteration_limit": 2})
    assert answer.status == "unsolved" and "iteration limit" in answer.reason
    assert problem.rows["margin"].body.value(answer.x).min() > -1e-9


@pytest.mark.parametrize("settings", [{"time_limit": 0}, {"options": {"time_limit": 0}}])
def test_no_time(settings):
    answer = solve(LI_HANG, **settings)
    assert answer.status == "unsolved" and "time limit" in answer.reason


def test_other_classes_are_refused():
    x, k = var("x", lower=-1, upper=2), var("k", integer=True)
    for kind, problem in [
        ("non-convex", maximize(squares(x.expression), x)),
        ("MIQP", minimize(squares(k.expression), k)),
        ("SOCP", minimize(x.expression, x, rows("c", squares(x.expression) + -1, "<="))),
        ("SOCP", minimize(x.expression, x, Cones("c", affine(1), x.expression, np.zeros(1, int)))),
    ]:
        answer = solve(problem)
        assert answer.status == "unsolved" and kind in answer.reason


@pytest.mark.parametrize(
    "key, value, message",
    [
        ("presolv", "off", "did you mean presolve"),
        ("presolve", "maybe", "presolve=maybe"),
        ("solver", "simplex", "with a quadratic objective"),
        ("mip_rel_gap", "small", "takes a number"),
        ("mip_rel_gap", "nan", "takes a number"),
        ("mip_rel_gap", -1.0, "takes a number"),
        ("threads", 1.5, "takes a whole number"),
        ("threads", "1e30", "takes a whole number"),
        ("mip_detect_symmetry", "perhaps", "true or false"),
    ],
)
def test_a_bad_option_is_an_error(key, value, message):
    with pytest.raises(SvmError, match=message):
        solve(LI_HANG, options={key: value})


def test_the_number_of_threads_can_change():
    for options in ({}, {"threads": 1}, {"threads": "2"}, {"threads": 1.0}, {}):
        assert solve(LI_HANG, options=options).status == "optimal"


def test_only_a_verbose_solve_prints_and_never_to_stdout(capfd, caplog):
    x = var("x", 2, lower=1)
    dropped = minimize(squares(affine(0, x=[[1, 0], [1e-14, 1]])), x)
    for problem in (LI_HANG, dropped, knapsack([3, 5], [2, 3], 4)):
        solve(problem, options={"output_flag": "true"})
        solve(problem)
        assert capfd.readouterr() == ("", "") and not caplog.records
        solve(problem, verbose=True)
        out, err = capfd.readouterr()
        assert not out and "Optimal" in err


def test_an_optimum_that_highs_disowns_is_still_handed_on():
    """HiGHS ends a hair outside its tolerance here. Weak duality shows that the point is good."""
    y = np.resize([1.0, -1.0], 1000)
    X = np.random.default_rng(1).normal(size=(1000, 20)) + y[:, None] / 4
    problem = svm(X, y, C=1)
    answer = solve(problem)
    alpha = answer.duals["margin"]
    assert alpha @ y == approx(0, abs=1e-6) and np.clip(alpha, 0, 1) == approx(alpha, abs=1e-6)
    assert problem.cost(answer.x) == approx(alpha.sum() - np.sum((alpha * y @ X) ** 2) / 2)
