"""Warm starts that follow the path of the multipliers along a sweep.

A plain start scales all the multipliers with C. That is right at a small C, but once the rows are
separated the multipliers stop growing. In between, each is piecewise linear in C, so the last two
fits show how far it will grow.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.risk import Risk
from svmdsl.risk.solving import RiskSolver, Start


@dataclass(frozen=True, eq=False)
class PathStart(Start):
    """A start, with the multipliers and the size of each cost in the start before it."""

    earlier: list[tuple[Array, float]]

    @staticmethod
    def of(solver: RiskSolver, optimum: Optimum, last: Start | None) -> PathStart:
        return PathStart(**vars(solver.start(optimum, last)), earlier=_costs(last))

    def extrapolated(self, risk: Risk) -> Start:
        """Return a start for the risk's losses. Each multiplier continues its line, but changes by
        no more than in proportion to its loss."""
        before, now = self.earlier, _costs(self)
        sizes, multipliers = [cost.loss.slope_size for cost in risk.costs], []
        if [len(u) for u, _ in before] != [len(u) for u, _ in now] or len(now) != len(sizes):
            return self
        for (old, old_size), (u, size), new_size in zip(before, now, sizes, strict=True):
            elasticity = (1 - old / u) / (1 - np.divide(old_size, size))
            change = (np.divide(new_size, size) - 1) * np.fmax(np.fmin(elasticity, 1), 0)
            multipliers.append(u + u * np.nan_to_num(change, posinf=0))
        return Start(replace(self.iterate, multipliers=multipliers), sizes, self.price)


def _costs(start: Start | None) -> list[tuple[Array, float]]:
    """Return the multipliers and the size of each cost for which a start has them."""
    both = zip(start.iterate.multipliers or (), start.sizes, strict=False) if start else ()
    return [(u, size) for u, size in both if u is not None]
