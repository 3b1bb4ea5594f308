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
        risk, count, group = dual.risk, len(dual.offset), dual.group.copy()
        sums = len(group) - count
        balance, targets = dual.design.columns(np.flatnonzero(risk.free)), -risk.linear[risk.free]
        units, own_group, totals = np.ones(len(group) + 1), np.full(len(targets), -1), [0.0] * sums
        for place, column in enumerate(balance.T):
            if len(rows := np.flatnonzero(column)) and group[rows].max() < 0:
                group[rows] = own_group[place] = len(totals)
                units[rows] = column[rows]
                totals.append(targets[place])
        group = np.append(np.where(group < 0, len(totals), group), len(totals))
        lower, upper, softness = np.column_stack([dual.box, [-np.inf, np.inf, 0]])
        (least, most), extra = np.sort([lower * units, upper * units], axis=0), (0, sums + 1)
        at_zero = risk.stationary(np.zeros(risk.width), dual.split(np.zeros(count)))
        scores = dual.offset + dual.design.dot(risk.image(at_zero))
        return BoxQP(
            DualHessian(dual, units, softness / units**2),
            -np.pad(scores, extra) / units,
            least,
            most,
            group.astype(np.int64),
            np.array([*totals, 0.0]),
            np.pad(balance.T[own_group < 0], ((0, 0), extra)) / units,
            targets[own_group < 0],
            units[:count],
            own_group,
        )

    @cached_property
    def unbounded_sides(self) -> tuple[Array, Array]:
        """The variables with no square of their own and no upper bound, and those with none and no
        lower bound. Only these can make the programme unbounded."""
        straight = self.hessian.separable == 0
        return straight & np.isinf(self.upper), straight & np.isinf(self.lower)

    def residual(self, x: Array) -> Array:
        """Return by how much x misses each coupling row."""
        return self.coupling @ x - self.targets
