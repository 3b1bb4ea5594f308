"""The dual of a risk whose losses are hinges and whose weights all have a square.

    minimise  ½ Σ (Aᵀu + linear)² / ridge  +  ½ Σ softness * u²  -  offset @ u

over `lower <= u <= upper`, where the first sum runs over the variables with a square. Each of the
others is an intercept, and asks for a balance: its entry of `Aᵀu + linear` must be 0.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.design import Design, stacked
from svmdsl.risk.gap import Certificate, certify
from svmdsl.risk.losses import Hinge, Largest
from svmdsl.risk.risk import Iterate, Risk

MOST_INTERCEPTS = 64
"""The most intercepts that are handled as a few dense columns."""


def has_dual(risk: Risk) -> bool:
    """Whether the risk has a dual of this form."""
    intercepts = np.count_nonzero(risk.free)
    fits = risk.is_piecewise_quadratic and not np.count_nonzero(risk.free & risk.weights)
    return bool(fits and np.count_nonzero(risk.weights) and intercepts <= MOST_INTERCEPTS)


@dataclass(frozen=True, eq=False)
class Dual:
    """The dual of a risk, as a quadratic programme in a box.

    Its variables are the multipliers of all the costs, and then one more for each group of a
    `Largest`. That one is the negative of the group's sum, so with it the group adds up to 0.
    """

    risk: Risk

    @cached_property
    def design(self) -> Design:
        return stacked([cost.design for cost in self.risk.costs])

    @cached_property
    def offset(self) -> Array:
        return np.concatenate([cost.offset for cost in self.risk.costs])

    @cached_property
    def box(self) -> Array:
        """The variables' lower bounds, upper bounds and softness, as three rows."""
        own, sums = [], []
        for cost in self.risk.costs:
            loss = cost.loss
            hinge = loss if isinstance(loss, Hinge) else Hinge(0.0, np.inf)
            own.append(_fields(hinge, len(cost.offset)))
            if isinstance(loss, Largest):
                lower, upper, softness = _fields(loss.outer, loss.owners.max() + 1)
                sums.append(np.array([-upper, -lower, softness]))
        return np.concatenate(own + sums, axis=1)

    @cached_property
    def group(self) -> Array:
        """The number of each variable's group, or -1."""
        own, count = [], 0
        for cost in self.risk.costs:
            if isinstance(cost.loss, Largest):
                own.append(count + cost.loss.owners)
                count = own[-1].max() + 1
            else:
                own.append(np.full(len(cost.offset), -1))
        return np.concatenate([*own, np.arange(count)])

    def padded(self, values: Array) -> Array:
        """Return values for the multipliers, followed by zeros for the other variables."""
        missing = len(self.group) - len(values)
        zeros = np.zeros((missing, *values.shape[1:]))
        return np.concatenate([values, zeros]) if missing else values

    def split(self, variables: Array) -> list[Array]:
        """Return each cost's multipliers, from the dual's variables."""
        ends = accumulate((len(cost.offset) for cost in self.risk.costs), initial=0)
        return [variables[first:last] for first, last in pairwise(ends)]

    def start(self, start: Iterate | None) -> Array | None:
        """Return the dual's variables for the start's multipliers, or None unless it has them
        all."""
        given = [u for u in (start.multipliers or ()) if u is not None] if start else []
        return self.variables(given) if len(given) == len(self.risk.costs) else None

    def variables(self, multipliers: list[Array]) -> Array:
        """Return the dual's variables, from each cost's multipliers."""
        u = np.concatenate(multipliers)
        return np.append(u, -np.bincount(self.group[: len(u)] + 1, u)[1:])

    @cached_property
    def balance(self) -> Array:
        """Each variable's coefficient in the balance of each intercept."""
        return self.padded(self.design.columns(np.flatnonzero(self.risk.free)))

    def lacking(self, u: Array) -> Array:
        """Return the amount by which the variables u fall short of each balance."""
        return -self.risk.linear[self.risk.free] - u @ self.balance

    def certified(self, x: Array, u: Array) -> Certificate:
        """Return the certificate of the point x, from variables near u that are balanced."""
        u = rebalanced(u, self.box[0], self.box[1], self.balance, self.lacking(u), self.group)
        return certify(self.risk, x, self.split(u))


def _fields(hinge: Hinge, size: int) -> Array:
    """Return a hinge's lower bounds, upper bounds and softness for `size` scores, as three rows."""
    fields = np.empty((3, size))
    fields[0], fields[1], fields[2] = hinge.lower, hinge.upper, hinge.softness
    return fields


def rebalanced(
    u: Array, lower: Array, upper: Array, rows: Array, lacking: Array, group: Array
) -> Array:
    """Return multipliers near u for which `u @ rows` is greater by `lacking`, and each group's sum
    is the same.

    Each moves in proportion to its distance from its bounds, so those on a bound stay there. If the
    bounds are too near, only a part of what is lacking is made up.
    """
    room = np.minimum(np.minimum(u - lower, upper - u), np.abs(u).max())
    free = np.flatnonzero(room > 0)
    room, rows = room[free], rows[free]
    if not rows.size or not np.isfinite(lacking).all():
        return u
    if group.max() >= 0:
        own = np.unique(group[free], return_inverse=True)[1]
        means = [np.bincount(own, room * column) / np.bincount(own, room) for column in rows.T]
        rows = rows - np.transpose(means)[own] * (group[free, None] >= 0)
    shares, u = rows @ np.linalg.lstsq(rows.T @ (room[:, None] * rows), lacking)[0], u.copy()
    u[free] += room * shares / max(np.abs(shares).max(), 1)
    return np.clip(u, lower, upper)
