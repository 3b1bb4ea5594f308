"""A risk's dual as the problem that decomposition works on.

    minimise  ½ xᵀHx + linear·x   with  lower <= x <= upper,
    where the variables of each group add up to its total, and  coupling @ x == targets.

The variables are the dual's, and last one that takes up the sum of all those that are in no other
group. An intercept's balance is a group if its multipliers are in no other, and they are then
scaled so that each has the coefficient 1. The few balances that overlap the groups are the coupling
rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.methods.dual import Dual
from svmdsl.risk.methods.smo.hessian import DualHessian


@dataclass(frozen=True, eq=False)
class BoxQP:
    """The quadratic programme above, with the way back to the risk's multipliers and intercepts."""

    hessian: DualHessian
    linear: Array
    lower: Array
    upper: Array
    group: Array
    totals: Array
    coupling: Array
    targets: Array
    units: Array
    """The factor that turns each multiplier into its variable."""
    own_group: Array
    """For each intercept, the number of its group, or -1 if it has a coupling row."""

    @staticmethod
    def of(dual: Dual) -> BoxQP:
        risk, count, size = dual.risk, len(dual.offset), len(dual.group) + 1
        balance, targets = dual.design.columns(risk.free.nonzero()[0]), -risk.linear[risk.free]
        group, units = np.full(size, -1, dtype=np.int64), np.ones(size)
        group[:-1], own_group = dual.group, np.full(len(targets), -1)
        totals = [0.0] * (size - 1 - count)
        for place, column in enumerate(balance.T):
            if len(rows := column.nonzero()[0]) and group[rows].max() < 0:
                group[rows] = own_group[place] = len(totals)
                units[rows] = column[rows]
                totals.append(targets[place])
        group[group < 0], is_coupled = len(totals), own_group < 0
        fields = np.zeros((4 + np.count_nonzero(is_coupled), size))
        fields[:3, :-1], fields[:2, -1] = dual.box, (-np.inf, np.inf)
        fields[3, :count], fields[4:, :count] = dual.offset, balance.T[is_coupled]
        if np.count_nonzero(risk.linear) > np.count_nonzero(targets):
            at_zero = risk.stationary(np.zeros(risk.width), dual.split(np.zeros(count)))
            fields[3, :count] += dual.design.dot(risk.image(at_zero))
        lower, upper = fields[:2] * units
        return BoxQP(
            DualHessian(dual, units, fields[2] / units**2),
            -fields[3] / units,
            np.minimum(lower, upper),
            np.maximum(lower, upper),
            group,
            np.array([*totals, 0.0]),
            fields[4:] / units,
            targets[is_coupled],
            units[:count],
            own_group,
        )

    @cached_property
    def unbounded_sides(self) -> tuple[Array, ...]:
        """The variables with no square of their own and no upper bound, and those with none and no
        lower bound. Only these can make the programme unbounded. There is nothing if only the last
        variable is such."""
        straight = self.hessian.separable == 0
        sides = straight & np.isinf(self.upper), straight & np.isinf(self.lower)
        return sides if np.count_nonzero(sides[0] | sides[1]) > 1 else ()

    def residual(self, x: Array) -> Array:
        """Return by how much x misses each coupling row."""
        return self.coupling @ x - self.targets
