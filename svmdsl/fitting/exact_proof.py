"""Proving the optimum of a convex linear or quadratic programme in rational arithmetic.

The solver's answer only suggests which conditions are tight and which have a multiplier. Those
choices make the Karush-Kuhn-Tucker conditions a linear system, which is solved in fractions. Where
the system leaves an unknown free, as a tie does, it takes a simple fraction near the solver's
value. Every condition is then checked exactly, so a bad suggestion can only lead to a refusal.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from svmdsl.fitting.exact_polynomials import ONE, ZERO, Polynomial
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline

TOLERANCES = 1e-9, 1e-7, 1e-11, 1e-5, 1e-13, 1e-3
"""The relative sizes below which a slack or a multiplier is taken for 0, in the order tried."""


class NotExact(Exception):
    """A result cannot be given in fractions. The argument says why."""


def check_time(deadline: Deadline) -> None:
    if deadline.passed:
        raise NotExact("the arithmetic in fractions ran out of time")


@dataclass(eq=False)
class Condition:
    """`body >= 0`, `body > 0` or `body == 0`. The proof takes the second as the first."""

    body: Any
    relation: str = ">="
    source: str = ""
    """The name of the constraint or the bounded variable, or "" for a helper's condition."""
    place: tuple[int, ...] | None = None
    """The place of the condition's dual in its constraint's array, if it has a dual."""
    sign: int = 1
    """-1 if the body is the right side less the left."""
    is_hinge: bool = False
    """Whether the condition holds a helper above the only one of its lines that has unknowns."""
    guess: float | None = None
    """The solver's multiplier, if that is known."""

    def holds(self, value: Any) -> bool:
        return bool({">=": value >= 0, ">": value > 0, "==": value == 0}[self.relation])


def proved(
    cost: Polynomial, conditions: Sequence[Condition], guess: Sequence[float], deadline: Deadline
) -> tuple[list[Fraction], list[Fraction]]:
    """Return a point that minimises the cost under the linear conditions, and their multipliers."""
    size, gradient = len(guess), [Polynomial({}) for _ in guess]
    for key, value in cost.terms.items():
        for place, k in enumerate(key):
            gradient[k].add(Polynomial({key[:place] + key[place + 1 :]: value}))
    _check_convex(gradient, deadline)
    for tight, prices in _suggestions(gradient, conditions, guess):
        equations = [slope * 1 for slope in gradient]
        for k in prices:
            for key, value in conditions[k].body.terms.items():
                if key:
                    equations[key[0]].terms[size + k,] = -value
        equations += (conditions[k].body for k in tight)
        near = [*guess, *(prices.get(k, 0.0) for k in range(len(conditions)))]
        found = _solution(equations, near, deadline)
        pairs = zip(conditions, found[size:], strict=True)
        if not any(each.at(found) for each in equations) and all(
            each.holds(slack := each.body.at(found))
            and not (price and slack)
            and (price >= 0 or each.relation == "==")
            for each, price in pairs
        ):
            return found[:size], found[size:]
    raise NotExact("no fractions near the solver's answer meet the optimality conditions")


def _check_convex(gradient: Sequence[Polynomial], deadline: Deadline) -> None:
    """Refuse a Hessian that is not semidefinite, by elimination on its upper triangle."""
    upper = [
        Polynomial({key: value for key, value in row.terms.items() if key >= (k,)})
        for k, row in enumerate(gradient)
    ]
    for k, row in enumerate(upper):
        if row.terms and (pivot := row.terms.pop((k,), ZERO)) <= 0:
            raise NotExact("the objective is not convex")
        for key, value in row.terms.items():
            check_time(deadline)
            rest = {other: each for other, each in row.terms.items() if other >= key}
            upper[key[0]].add(Polynomial(rest), -value / pivot)


def _suggestions(
    gradient: Sequence[Polynomial], conditions: Sequence[Condition], guess: Sequence[float]
) -> Iterator[tuple[list[int], dict[int, float]]]:
    """Yield the conditions that seem tight, and the multipliers of those that seem to have one."""
    from scipy.optimize import nnls

    point, tried = np.append(guess, 1), []
    rows, slopes = (_matrix(e, len(guess)) for e in ([c.body for c in conditions], gradient))
    reach = np.append(np.full(len(guess), np.abs(guess).max() or 1), 1)
    is_equal = np.array([each.relation == "==" for each in conditions], bool)
    given = np.array([np.nan if each.guess is None else each.guess for each in conditions])
    normals, steepest = rows[:, :-1], (abs(slopes) @ abs(point)).max()
    for tolerance in TOLERANCES:
        is_tight = is_equal | (rows @ point <= tolerance * (abs(rows) @ reach))
        prices, is_open = np.nan_to_num(given) * is_tight, is_tight & np.isnan(given)
        if is_open.any():
            columns = np.vstack([normals[is_open], -normals[is_open & is_equal]]).T
            found = nnls(columns, slopes @ point - prices @ normals, maxiter=100 * len(rows))[0]
            prices[is_open] = found[: is_open.sum()]
            prices[is_open & is_equal] -= found[is_open.sum() :]
        is_priced = is_equal | (prices * abs(normals).max(axis=1) > tolerance * steepest)
        tight, priced = (np.flatnonzero(each).tolist() for each in (is_tight, is_priced))
        if (tight, priced) not in tried:
            tried.append((tight, priced))
            yield tight, {k: float(prices[k]) for k in priced}


def _matrix(lines: Sequence[Polynomial], size: int) -> Array:
    """Return the coefficients of linear polynomials as floats, with the constants last."""
    matrix = np.zeros((len(lines), size + 1))
    for row, line in zip(matrix, lines, strict=True):
        row[[key[0] if key else -1 for key in line.terms]] = [*map(float, line.terms.values())]
    return matrix


def _solution(
    equations: Sequence[Polynomial], near: Sequence[float], deadline: Deadline
) -> list[Fraction]:
    """Solve linear equations by elimination, passing over any that contradicts those before it."""
    uses = Counter(key for each in equations for key in each.terms)
    pivots: dict[tuple[int, ...], Polynomial] = {}
    for equation in sorted(equations, key=lambda each: len(each.terms)):
        check_time(deadline)
        rest = equation * 1
        for key, other in pivots.items():
            if key in rest.terms:
                rest.add(other, -rest.terms[key])
        if key := min(filter(None, rest.terms), key=uses.__getitem__, default=()):
            pivots[key] = rest * (ONE / rest.terms[key])
    found = [ZERO if (k,) in pivots else _simple(each) for k, each in enumerate(near)]
    for (k,), equation in reversed(pivots.items()):
        found[k] = -equation.at(found)
    return found


def _simple(number: float) -> Fraction:
    """Return a fraction with a small denominator that agrees with the number to seven digits."""
    nearby = (Fraction(number).limit_denominator(10**digits) for digits in range(20))
    return next(e for e in nearby if abs(e - number) <= 1e-7 * abs(number) + 1e-13)
