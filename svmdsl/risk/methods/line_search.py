"""The minimum of a rounded risk along a line, which is where its derivative crosses 0."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.losses import Hinge, Loss, Step
from svmdsl.risk.losses.base import at

FLAT_ENOUGH = 0.1
"""The share of the first derivative that an inexact search may leave."""

MOST_TRIALS = 30


@dataclass(frozen=True, eq=False)
class LineSearch:
    """The losses at `points + length * changes`, plus a quadratic in the length."""

    losses: list[Loss]
    steps: list[Step]
    points: list[Array]
    changes: list[Array]
    slope: float
    curvature: float
    """These two are the quadratic's."""

    def at(self, length: float) -> tuple[list[Array], list[Array], float]:
        """The points at this length, the losses' slopes there, and the derivative along it."""
        points = [v + length * dv for v, dv in zip(self.points, self.changes, strict=True)]
        slopes = [f.slopes(v, s) for f, v, s in zip(self.losses, points, self.steps, strict=True)]
        rates = (float(u @ dv) for u, dv in zip(slopes, self.changes, strict=True))
        return points, slopes, self.slope + length * self.curvature + sum(rates)

    def minimum(
        self, first: float, lowest: list[Array], longest: float, harmless: float
    ) -> tuple[float, list[Array], list[Array]]:
        """Return the best length up to the longest, with its points and slopes. At 0 the derivative
        is `first`, which is negative, and the slopes are `lowest`. Newton's length of 1 is kept if
        it is nearly the best, and cannot raise the risk by more than is `harmless`."""
        low, at_low, high, at_high, length = 0.0, first, np.inf, np.inf, 1.0
        for trial in range(MOST_TRIALS):
            points, slopes, rate = self.at(length)
            is_flat = abs(rate) <= -FLAT_ENOUGH * first
            if is_flat and rate * length > harmless:
                # Far past a bend the slope may be slight, though the risk has risen.
                is_flat = self.at(length / 2)[2] <= -rate
            if is_flat or (rate < 0 and length >= longest):
                return length, points, slopes
            if rate < 0:
                low, at_low, lowest = length, rate, slopes
            else:
                high, at_high = length, rate
            if high == np.inf:
                growth = 1 / max(1 - rate / first, 1e-3)
                length = min(longest, length * np.clip(growth, 2, 1e3))
            elif all(isinstance(loss, Hinge) for loss in self.losses):
                low = self._exactly(low, at_low, high, map(np.not_equal, lowest, slopes))
                break
            else:
                by_secant = np.isfinite(at_high) and trial % 2 == 0
                share = at_low / (at_low - at_high) if by_secant else 0.3
                share = share if low else min(share, 0.3**trial)
                length = low + np.clip(share, 1e-3, 0.9) * (high - low)
        return low, *self.at(low)[:2]

    def _exactly(self, low: float, rate: float, high: float, changed: Iterable[Array]) -> float:
        """Return the root between these lengths, where every loss is a hinge. The derivative is
        then piecewise linear, and bends where a score enters or leaves the rounded part of its
        kink. `changed` marks the scores whose slopes differ at the two lengths."""
        lengths, bends = [np.array([low, high])], [np.array([self.curvature, 0])]
        parts = zip(self.losses, self.steps, self.points, self.changes, changed, strict=True)
        for loss, step, v, dv, marks in parts:
            assert isinstance(loss, Hinge)
            rows = np.flatnonzero(marks)
            loss, v, dv = loss.take(rows), v[rows], dv[rows]
            width = 1 / at(step, rows) if loss.is_kinked else loss.softness
            ends = (loss.lower * width - v) / dv, (loss.upper * width - v) / dv
            bend = dv * dv / width
            for length, sign in (np.minimum(*ends), 1), (np.maximum(*ends), -1):
                bends[0][0] += sign * bend @ (length <= low)
                inside = np.flatnonzero((low < length) & (length < high))
                lengths.append(length[inside])
                bends.append(sign * bend[inside])
        order = np.argsort(places := np.concatenate(lengths))
        places, curvatures = places[order], np.cumsum(np.concatenate(bends)[order])
        rates = rate + np.append(0, np.cumsum(curvatures[:-1] * np.diff(places)))
        return float(np.interp(0, np.maximum.accumulate(rates), places))
