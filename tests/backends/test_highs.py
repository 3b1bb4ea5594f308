import numpy as np
import pytest
from pytest import approx

from svmdsl.backends import Settings, find
from svmdsl.errors import SvmError
from tests.backends.problems import (
    LI_HANG,
    affine,
    cycler,
    knapsack,
    minimize,
    rows,
    squares,
    svm,
    var,
)


def solve(problem, **settings):
    return find("highs").solve(problem, Settings(**settings))


@pytest.mark.parametrize("entry, curve", [(-1e15, 1), (1, 1e15)])
def test_a_coefficient_that_makes_the_rows_vanish_is_never_handed_over(entry, curve):
    x = var("x", lower=0)
    answer = solve(minimize(squares(x.expression, curve), x, rows("c", affine(-1, x=entry), ">=")))
    assert answer.status == "unsolved" and answer.x is None and "too far in size" in answer.reason


def test_a_small_coefficient_is_kept():
    blocks = var("x", lower=0), var("y", upper=1e10), rows("c", affine(-3, x=1, y=1e-10), ">=")
    assert solve(minimize(affine(0, x=1), *blocks)).x["x"] == approx([2])


def test_the_hessian_is_not_regularised():
    """Moving the data moves only b. HiGHS's own default would penalise that b."""
    answer = solve(svm(np.array([[3, 3], [4, 3], [1, 1], [0, 1]]) + [1e4, -3e4], [1, 1, -1, -1]))
    assert answer.x["w"] == approx([0.5, 0.5], rel=1e-7)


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


def test_its_own_time_limit():
    answer = solve(LI_HANG, options={"time_limit": 0})
    assert answer.status == "unsolved" and "time limit" in answer.reason


def test_a_method_that_is_not_in_this_build_is_not_swapped_for_another(capfd):
    try:
        solve(LI_HANG, options={"solver": "hipo"}, verbose=True)
    except SvmError as error:
        assert "solver=hipo" in str(error)
    else:
        assert "Running HiPO" in capfd.readouterr().err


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
