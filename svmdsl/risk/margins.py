"""The support rows and the margin of an answer, as its losses give them.

The edge of a loss is the score at which it begins to have a slope, as `max(0, z)` does at 0. A
support row has a score on the edge or past it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.risk.gap import score_size
from svmdsl.risk.losses import Composed, Hinge, Largest, Smooth
from svmdsl.risk.losses.hinge import NOISE
from svmdsl.risk.risk import Cost, Risk


def tolerance(risk: Risk, cost: Cost, x: Array, image: Array, z: Array) -> float:
    """Return how near one of the cost's scores z must be to a kink to count as on it.

    The tolerance follows what the weights add to the scores. An intercept or an offset may be far
    larger, as at a small C or with a target far from 0, and only their rounding counts.
    """
    sizes = risk.kernel.magnitudes(x) if risk.kernel else np.abs(x)
    own = image * risk.weights
    if risk.kernel:
        own[risk.kernel.columns] -= own[risk.kernel.columns].mean()
    spread = score_size(cost, own) / 10 if risk.weights.any() else np.abs(z).mean()
    terms = np.abs(cost.offset).max(initial=0) + score_size(cost, sizes)
    return float(RELATIVE * spread + 4 * ROUNDING * terms)


@dataclass(frozen=True, eq=False)
class Margin:
    """Some scores of one loss, each of which belongs to a row of the data, or to a pair of rows."""

    scores: Array
    """The scores, measured from the loss's edge if it has one."""
    supports: Array | None
    """Whether the loss has a slope or a kink at each score. None if it is smooth everywhere."""
    has_edge: bool
    is_pinned: bool
    """Whether the loss is a square or an equation, so that a row errs on either side."""
    constant: float
    """The size of the largest offset."""
    rows: Sequence[Array] = ()
    """The data row of each score, with two such arrays if the scores belong to pairs of rows."""
    is_square: bool = False
    accuracy: float = 0.0
    """A bound on the error in the scores, judged by those that the multipliers put on the kink."""
    multipliers: Array | None = None
    """The objective's slope in each score, if that is known."""

    @staticmethod
    def of(
        cost: Cost,
        z: Array,
        u: Array | None,
        near: float,
        counts: Array | bool = True,
        has_slope: bool = False,
        is_priced: bool = False,
    ) -> Margin:
        """Return the margin at the scores z, with the multipliers u if they are known.

        A score within `near` of the edge is on it. `counts` marks the scores that have a weight,
        and `has_slope` says that a linear term gives every score a slope.
        """
        loss, beyond = cost.loss, cost.loss.beyond(z)
        outer = loss.outer if isinstance(loss, Composed | Largest) else loss
        is_hinge = isinstance(outer, Hinge)
        if u is not None:
            # One multiplier may balance the rounding in all the others, and then is on its bound.
            noise = NOISE * np.abs(u).sum()
            u = np.where(np.abs(u) > noise, u + np.sign(u) * noise, 0.0)
        # A limit's multipliers are scaled by its price, so they do not show the loss's kinks.
        exact = None if u is None or is_priced else loss.on_kink(u)
        accuracy = 0.0 if exact is None else 2 * float(np.abs(z[exact]).max(initial=0))
        has_floor = isinstance(outer, Smooth) and np.any(outer.floor > -np.inf)
        supports = np.ones(len(z), dtype=bool) if is_hinge or has_floor else None
        if beyond is not None and not has_slope:
            supports = (beyond >= -max(near, accuracy)) | (u is not None and u != 0)
        if supports is not None:
            supports &= counts
        is_pinned = isinstance(outer, Hinge) and outer.is_pinned
        scores = beyond if beyond is not None and isinstance(loss, Composed | Smooth) else z
        size = float(min(np.abs(cost.offset).max(initial=0), np.abs(z).max(initial=0) or np.inf))
        has_edge = is_hinge or beyond is not None
        return Margin(scores, supports, has_edge, is_pinned, size, (), outer.is_square, accuracy)

    def at(self, places: Array, rows: Sequence[Array]) -> Margin:
        """Return the margin of the scores at these places, which belong to these rows."""
        supports = None if self.supports is None else self.supports[places]
        u = None if self.multipliers is None else self.multipliers[places]
        return replace(
            self, scores=self.scores[places], supports=supports, rows=rows, multipliers=u
        )


def support(margins: Sequence[Margin]) -> Array | None:
    """Return the rows at which some loss has a slope or a kink, or None if no loss singles any
    out."""
    found = [rows[e.supports] for e in margins if e.supports is not None for rows in e.rows]
    return np.flatnonzero(np.bincount(np.concatenate(found))) if found else None


def edge(margins: Sequence[Margin], outward: Array, among: Array) -> float | None:
    """Return the value of `outward` at which the rows marked in `among` reach the edge of their
    loss.

    `outward` has a number for each row that grows as the row is fitted worse. A row's largest score
    must be an affine function of that number. Otherwise the rows share no edge, and the result is
    None.
    """
    levels = []
    for margin in margins:
        if margin.has_edge and len(margin.rows) == 1:
            scores = np.full(len(outward), -np.inf)
            np.maximum.at(scores, margin.rows[0], margin.scores)
            own = among & np.isfinite(scores)
            levels.append(_crossing(outward[own], scores[own], margin.is_pinned))
    return min((level for level in levels if level is not None), default=None)


def _crossing(outward: Array, scores: Array, either_way: bool) -> float | None:
    """Return the value of `outward` at which the scores are 0, if they rise along one straight
    line. With `either_way`, they may fall along it."""
    if not len(scores):
        return None
    first, last, nearest = outward.argmin(), outward.argmax(), np.abs(scores).argmin()
    reach = outward[last] - outward[first]
    if reach <= 10 * RELATIVE * np.abs(outward).max():
        # One point gives no slope, so that of `y * f >= level` is taken.
        size = max(np.abs(scores).max(), np.abs(outward).max())
        is_level = np.ptp(scores) <= 10 * RELATIVE * size
        return float(outward[first] - scores[first]) if is_level else None
    slope = (scores[last] - scores[first]) / reach
    off = np.abs(scores - scores[first] - slope * (outward - outward[first])).max()
    if off < 10 * RELATIVE * abs(slope) * reach and (slope > 0 or either_way):
        return float(outward[nearest] - scores[nearest] / slope)
    return None
