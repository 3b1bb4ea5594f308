"""The cases of the suite. Each has an answer from a textbook or from a line of mathematics."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from svmdsl.backends import LP, MILP, MIQP, MISOCP, QP, SOCP, Backend, Settings
from svmdsl.backends.conformance.problems import (
    LI_HANG,
    WYNDOR,
    affine,
    ball,
    knapsack,
    maximize,
    minimize,
    rows,
    squares,
    var,
)
from svmdsl.errors import SvmError
from svmdsl.problem import Answer, Cones, Dense, Expression, Feature, Problem, flatten

Check: TypeAlias = Callable[[Backend], None]

REQUIREMENTS: list[tuple[frozenset[Feature], Check]] = []


def _for(kind: frozenset[Feature]) -> Callable[[Check], None]:
    return lambda check: REQUIREMENTS.append((kind, check))


def _solve(backend: Backend, problem: Problem, *statuses: str, start: Answer | None = None) -> Any:
    answer, wanted = backend.solve(problem, Settings(30), start), statuses or ("optimal",)
    assert answer.status in wanted, f"{answer.status}, not {wanted[0]}: {answer.reason}"
    return answer


def _optimum(backend: Backend, problem: Problem) -> float:
    return problem.cost(_solve(backend, problem).x)


def _close(found: Any, right: Any, relative: float = 1e-6, absolute: float = 1e-7) -> None:
    assert found is not None, f"it gave nothing where {right} is right"
    np.testing.assert_allclose(found, right, relative, absolute)


@_for(LP)
def a_textbook_lp(backend: Backend) -> None:
    answer = _solve(backend, WYNDOR)
    _close(answer.x["x"], [2, 6])
    if backend.gives_duals:
        _close(answer.duals and answer.duals["plant"], [0, 1.5, 1])


@_for(QP)
def a_textbook_svm(backend: Backend) -> None:
    answer = _solve(backend, LI_HANG)
    _close(LI_HANG.cost(answer.x), 0.25, 1e-7, 0)
    if backend.gives_duals:
        _close([*answer.x["w"], *answer.x["b"]], [0.5, 0.5, -2])
        _close(answer.duals and answer.duals["margin"], [0.25, 0, 0.25])


@_for(QP)
def a_singular_hessian(backend: Backend) -> None:
    """Least squares with more unknowns than equations, and a variable that is used nowhere."""
    random = np.random.default_rng(0)
    residual = affine(random.normal(size=4), x=random.normal(size=(4, 8)))
    for blocks in ([], [rows("c", affine(-1, x=np.ones(8)), "==")]):
        problem = minimize(squares(residual), var("x", 8), var("idle"), *blocks)
        _close(_optimum(backend, problem), 0, absolute=1e-9)


@_for(LP)
def duals_are_finite_differences(backend: Backend) -> None:
    if not backend.gives_duals:
        return
    x, cost = var("x", 4, lower=-20, upper=20), affine(2, x=[9, -8, 3, -7])
    blocks = (
        rows("above", affine(-1, x=[1, 0.1, 0, 0]), ">="),
        rows("below", affine([-2, -99], x=[[0.2, 1, 0, 0], [1, 1, 1, 1]]), "<="),
        rows("level", affine([-1, -1], x=[[0, 0.1, 1, 0], [0, 0, 0.1, 1]]), "=="),
    )
    objectives = [cost, cost + squares(x.expression)] if backend.takes(QP) else [cost]
    for objective, size in itertools.product(objectives, (1, 1e-13)):
        problem = maximize(objective.scaled(-size), x, *blocks)
        duals = _solve(backend, problem).duals
        for block in blocks:
            for step, dual in zip(0.1 * np.eye(block.size), duals[block.name], strict=True):
                eased, pinched = (
                    _optimum(backend, problem.including(replace(block, body=block.body + s)))
                    for s in (step, -step)
                )
                _close(dual / size, (pinched - eased) / 0.2 / size, 0, 1e-5)


@_for(LP)
def no_objective_no_rows_and_idle_variables(backend: Backend) -> None:
    level = minimize(None, var("x"), rows("c", affine(-6, x=2), "=="))
    _close(_solve(backend, level, "feasible").x["x"], [3])
    idle = var("idle", lower=2, upper=2), var("none", 0), var("free")
    boxed = var("x", 2, lower=[1, 4], upper=[9, 4])
    x = _solve(backend, minimize(affine(0, x=[1, -1]), *idle, boxed)).x
    _close([*x["x"], *x["idle"], *x["none"], *(0 * x["free"])], [1, 4, 2, 0])


@_for(LP)
def infeasible(backend: Backend) -> None:
    """x₁ >= 2, 3 x₂ == 3 and 2 x₁ + 2 x₂ <= 4 clash, in just one proportion."""
    x = var("x", 2)
    blocks = (
        rows("above", affine(-2, x=[1, 0]), ">="),
        rows("level", affine(3, x=[0, -3]), "=="),
        rows("below", affine(-4, x=[2, 2]), "<="),
    )
    for objective in [None, affine(0, x=[1, 1])] + [squares(x.expression)] * backend.takes(QP):
        problem = minimize(objective, x, *blocks)
        if (farkas := _solve(backend, problem, "infeasible").farkas) is not None:
            weights = flatten(problem).join_duals(farkas)
            _close(weights / abs(weights[0]), [1, -1 / 3, 1 / 2])


@_for(LP)
def unbounded_only_if_feasible(backend: Backend) -> None:
    rising = maximize(affine(0, x=[1, 1]), var("x", 2, lower=0))
    line = rows("line", affine(-1, x=[1, -2]), "==")
    answer = _solve(backend, rising.including(line), "unbounded")
    _close(line.body.value(answer.x), [0])
    if answer.ray is not None:
        _close(answer.ray["x"] / abs(answer.ray["x"][1]), [2, 1])
    clash = rows("clash", affine([-1, 0], x=[[1, -1], [-1, 1]]), ">=")
    _solve(backend, rising.including(clash), "infeasible", "unsolved")


@_for(LP)
def a_start_is_only_a_hint(backend: Backend) -> None:
    cases = [(WYNDOR, -36)] + [(knapsack([3, 4, 5], [2, 3, 4], 6), -8)] * backend.takes(MILP)
    for (problem, best), value in itertools.product(cases, (0.0, 7.5, np.nan)):
        x = {name: np.full(block.size, value) for name, block in problem.variables.items()}
        y = {name: np.full(block.size, value) for name, block in problem.rows.items()}
        for start in (Answer("unsolved", x), Answer("unsolved", None, y)):
            _close(problem.cost(_solve(backend, problem, start=start).x), best)


@_for(LP)
def an_unknown_option_is_an_error(backend: Backend) -> None:
    with np.testing.assert_raises_regex(SvmError, "no_such_thing"):
        backend.solve(WYNDOR, Settings(options={"no_such_thing": "1"}))


@_for(SOCP - QP)
def cones_and_their_duals(backend: Backend) -> None:
    """Over a ball of radius r round p, c·x is least at p - r c/‖c‖; the duals are ‖c‖ and c."""
    x, y = var("x", 3), var("y", 2)
    balls = Cones("balls", affine([5, 2]), x.expression + np.array([0, 0, -1]), np.array([0, 0, 1]))
    blocks = balls, rows("slack", affine(99, x=[1, 1, 1]), ">="), ball("other", 13, y.expression)
    problem = minimize(affine(0, x=[3, 4, -7], y=[-5, 12]), x, y, *blocks)
    answer = _solve(backend, problem)
    _close(problem.cost(answer.x), -25 - 21 - 169)
    if backend.gives_duals:
        _close(flatten(problem).join_duals(answer.duals), [0, 5, 7, 3, 4, -7, 13, -5, 12], 1e-5)


@_for(SOCP - QP)
def a_ball_that_misses_a_half_plane(backend: Backend) -> None:
    x, far = var("x", 2), rows("far", affine(-10, x=[3, 4]), ">=")
    problem = minimize(affine(0, x=[1, 0]), x, far, ball("ball", 1, x.expression))
    if (farkas := _solve(backend, problem, "infeasible").farkas) is not None:
        head, *tail = farkas["ball"] / farkas["far"]
        _close(tail, [-3, -4])
        assert 5 <= head < 10, "the multipliers prove nothing"


@_for(MILP)
def a_knapsack_against_every_subset(backend: Backend) -> None:
    """Many subsets come within a solver's usual gap of the best."""
    random = np.random.default_rng(1)
    weights = random.uniform(1, 2, 12)
    values = weights + 1e-5 * random.random(12)
    subsets = np.array(list(itertools.product([0, 1], repeat=12)))
    best = (subsets @ values)[subsets @ weights <= 9].max()
    for size in (1, 1e-13, 1e9):
        answer = _solve(backend, knapsack(size * values, weights, 9))
        _close(answer.x["z"] @ values, best, 2e-7, 0)
        _close(answer.bound, -size * best, 2e-7, 0)


@_for(MILP)
def integers_between_fractions_infeasible_and_unbounded(backend: Backend) -> None:
    k = var("k", 2, lower=0.5, upper=3.5, integer=True)
    _close(_optimum(backend, minimize(affine(0, k=[1, -1]), k)), -2)
    k, total = var("k", 2, lower=0, integer=True), affine(0, k=[1, 1])
    for odd in (affine(-1, k=[2, 2]), affine(1, k=[2, 2])):
        _solve(backend, minimize(total, k, rows("c", odd, "==")), "infeasible")
    _solve(backend, maximize(total, k, rows("c", affine(0, k=[1, -1]), ">=")), "unbounded")


@_for(MIQP)
def the_nearest_whole_point(backend: Backend) -> None:
    k = var("k", 2, integer=True)
    answer = _solve(backend, minimize(squares(k.expression + np.array([-1.4, 2.7]), 1), k))
    _close([*answer.x["k"], answer.bound], [1, -3, 0.25])


@_for(MISOCP - QP)
def the_furthest_whole_point_in_a_ball(backend: Backend) -> None:
    k = var("k", 2, integer=True)
    _close(_optimum(backend, maximize(affine(0, k=[2, 3]), k, ball("c", 2.5, k.expression))), -8)


@_for(QP | {Feature.NONCONVEX})
def global_optima(backend: Backend) -> None:
    x = var("x", 2, lower=-1, upper=[2, 0.5])
    product = Expression.product(affine(0, x=[1, 0]), affine(0, x=[0, 1]), Dense.of(np.eye(1)))
    circle = ball("circle", 1, x.expression, exact=True)
    for problem, best in [
        (maximize(squares(x.expression, 1), x), -5),
        (minimize(squares(x.expression + np.array([-0.1, 0]), 1), x, circle), 0.81),
        (minimize(affine(0, x=[1, 0]), x, rows("c", product + 1, "<=")), 1),
    ]:
        answer = _solve(backend, problem)
        _close([problem.cost(answer.x), answer.bound], [best, best])
