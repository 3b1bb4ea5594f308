"""Decomposition for one of many small fits, each of which takes some points of one kernel.

The risk has one ridge, and for each point a `Hinge` of `scale * (image + intercept) + offset`. Its
dual is then the kernel itself with a box and one sum. So it needs no `BoxQP` and no `Rounds`, which
would double the time of such a fit. A round is two compiled calls, on a `state` whose rows are the
gradient, the point, its lower and upper bounds, and the separable part of the Hessian.
"""

from typing import Any

import numpy as np

from svmdsl.backends.compiled import loop
from svmdsl.problem import Array
from svmdsl.problem.deadline import NEVER
from svmdsl.risk.methods.smo import loops, rounds, search
from svmdsl.risk.methods.smo.loops import INDICES, MATRIX

FRESH, MOST_ROUNDS = 12, 200
"""The value of `rounds.FRESH` that suits rounds as cheap as these, and the limit on their number,
which is usually about ten."""


class Subset:
    """A `Gram` on some of its points, with those of its methods that the certificate uses. A row is
    worked out when it is first picked, and row i is then `rows[slots[i]]`."""

    def __init__(self, gram: Any, points: Array) -> None:
        self.shape, self.diagonal = (len(points), len(points)), gram.diagonal[points]
        self.points, self.held, self.tiles = points, points[:0], gram.formula.against(points, float)
        self.rows, self.slots = np.empty(self.shape), np.full(len(points), -1)

    def hold(self, chosen: Array) -> None:
        """Work out those of these rows that are not held yet."""
        if len(new := chosen[self.slots[chosen] < 0]):
            first, self.held = len(self.held), np.concatenate([self.held, new])
            self.rows[first : len(self.held)] = self.tiles(self.points[new])
            self.slots[new] = np.arange(first, len(self.held))

    def dot(self, x: Array, deadline: object = NEVER) -> Array:
        self.hold(x.nonzero()[0])
        return (x[self.held].T @ self.rows[: len(self.held)]).T

    def minimum(self, table: Array, ridge: float) -> tuple[Array, list[Array]]:
        """Return the coefficients followed by the intercept, and the multipliers, which are yet to
        be certified. The table's rows have each score's scale and offset, and then the fields of
        its `Hinge`. The dual's variables x are the negatives of the coefficients."""
        units, state = table[0] / ridge, np.zeros((5, len(self.points)))
        ends, chosen = table[2:4] * units, self.held
        state[0], state[4] = -table[1] / table[0], table[4] / (units * table[0])
        state[2], state[3] = np.minimum(*ends), np.maximum(*ends)
        tolerance = search.FINER * np.ptp(state[0])
        fresh = FRESH + int(rounds.FRESH_SHARE * len(units))
        for _ in range(MOST_ROUNDS):
            chosen, aim, level = _next_set(state, chosen, tolerance, fresh, rounds.ROUND)
            if not len(chosen):
                break
            self.hold(chosen)
            _solve_set(self.rows, self.slots, state, chosen, aim)
        return np.append(0.0 - state[1], level), [state[1] / units]


@loop(f"Tuple(({INDICES}, f8, f8))({MATRIX}, {INDICES}, f8, i8, f8)")
def _next_set(
    state: Array, last: Array, tolerance: float, fresh: int, share: float
) -> tuple[Array, float, float]:
    """Return the working set that follows the `last`, which is empty at the optimum, then the
    violation that its round should leave, and the level of the slopes."""
    gradient, x, lower, upper = state[0], state[1], state[2], state[3]
    group = np.zeros(len(x), np.int64)
    violation, levels, ends = loops.extremes(gradient, x, lower, upper, group, 1)
    if not violation > tolerance:
        return last[:0], 0.0, levels[0]
    kept = last[loops.free(x[last], lower[last], upper[last], group)]
    gains, fresh = loops.gains(gradient, x, lower, upper, group, levels), fresh + len(kept) // 4
    chosen, is_complete = loops.working_set(gains, violation, ends, group, kept, fresh)
    return chosen, tolerance / 2 if is_complete else share * violation, levels[0]


@loop(f"void({MATRIX}, {INDICES}, {MATRIX}, {INDICES}, f8)")
def _solve_set(kernel: Array, down: Array, state: Array, chosen: Array, aim: float) -> None:
    """Solve the problem in the chosen variables, and bring the state up to date."""
    size, count = state.shape[1], len(chosen)
    scales, outputs = np.ones((1, size)), np.zeros((1, size), np.int64)
    points, hessian = np.arange(size).reshape(1, size), np.empty((count, count))
    loops.block(kernel, down, points[0], scales, points, outputs, state[4], chosen, 1, hessian)
    own, change = np.empty((4, count)), np.empty(count)
    for k, j in enumerate(chosen):
        for line in range(4):
            own[line, k] = state[line, j]
    for _ in range(loops.TURNS):
        if loops.turn(hessian, own[0], own[1], own[2], own[3], outputs[0, :count], aim):
            break
    for k, j in enumerate(chosen):
        change[k], state[1, j] = own[1, k] - state[1, j], own[1, k]
        state[0, j] += state[4, j] * change[k]
    loops.add_rows(kernel, down, scales, points, outputs, chosen, change, state)
