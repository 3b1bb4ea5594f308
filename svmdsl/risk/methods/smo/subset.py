"""Decomposition for one of many small fits, each of which takes some points of one kernel.

The risk has one ridge, and for each point a `Hinge` of `scale * (image + intercept) + offset`. Its
dual is then the kernel itself with a box and one sum. So it needs no `BoxQP` and no `Rounds`, which
would double the time of such a fit.
"""

from typing import Any

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import NEVER
from svmdsl.risk.methods.smo import block, loops, rounds, search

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
        units, size, held = table[0] / ridge, len(self.points), (self.rows, self.slots)
        x, gradient, separable = np.zeros(size), -table[1] / table[0], table[4] / (units * table[0])
        ends, group, places = table[2:4] * units, np.zeros(size, np.int64), np.arange(size)
        box, kept = (np.minimum(*ends), np.maximum(*ends), group), group[:0]
        picks, tolerance = (x[None] + 1, places[None], group[None]), search.FINER * np.ptp(gradient)
        for _ in range(MOST_ROUNDS):
            violation, level, extremes = loops.extremes(gradient, x, *box, 1)
            if not violation > tolerance:
                break
            gains = loops.gains(gradient, x, *box, level)
            fresh = FRESH + int(rounds.FRESH_SHARE * size) + len(kept) // 4
            chosen, is_complete = loops.working_set(gains, violation, extremes, group, kept, fresh)
            self.hold(chosen)
            hessian, old, own = np.empty((len(chosen),) * 2), x[chosen], [e[chosen] for e in box]
            loops.block(*held, places, *picks, separable, chosen, 1, hessian)
            aim = tolerance / 2 if is_complete else rounds.ROUND * violation
            new = block.Subproblem(hessian, *own).minimum(gradient[chosen], old, aim, NEVER)
            loops.add_rows(*held, *picks, chosen, new - old, gradient[None])
            gradient[chosen] += separable[chosen] * (new - old)
            x[chosen], kept = new, chosen[loops.free(new, *own)]
        return np.append(0.0 - x, level), [x / units]
