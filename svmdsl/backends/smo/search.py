"""Minimising a `BoxQP` in stages. Each ends on an exact gradient, from which the gap is taken."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from svmdsl import progress
from svmdsl.backends.smo import loops
from svmdsl.backends.smo.box import BoxQP
from svmdsl.backends.smo.rounds import Active, Endless, Rounds, Survey
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

FIRST_STAGE, BOLDEST, MILDEST = 1.5e-2, 5e-4, 0.1
"""The share of the violation that the first stage leaves, and the range for the later ones."""

FEASIBLE = RELATIVE / 100
"""For a coupling row, against the size of its terms."""

STALLS = 5
"""So many stages in a row that do not halve the violation end the search."""


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point, with the best multipliers for it."""

    x: Array
    levels: Array
    """The groups' multipliers."""
    pulls: Array
    """The coupling rows' multipliers."""
    reduced: Array
    value: float = np.inf
    gap: float = np.inf
    ending: str = "stalled"
    """Or a status. For "infeasible" the multipliers are the proof."""
    ray: Array | None = None


def minimise(
    box: BoxQP, start: Iterate | Array | None, share: float, deadline: Deadline
) -> Iterate:
    """Until the gap is this share of the objective."""
    x, lacking = _filled(box, start.x if isinstance(start, Iterate) else start)
    first = Iterate(x, np.zeros(len(box.totals)), np.zeros(len(box.targets)), np.zeros(len(x)))
    if (signs := np.sign(lacking)).any():
        return replace(first, levels=signs, reduced=-signs[box.group], ending="infeasible")
    if not _is_coupled(box, x):
        nearest = _nearest_to_coupling(box, first, deadline)
        if deadline.passed:
            return replace(first, ending="time limit")
        if not _is_coupled(box, x):
            return replace(nearest, ending="infeasible")
    if isinstance(start, Iterate):
        first = replace(first, levels=start.levels, pulls=start.pulls)
    search = _Search(box, first, deadline)
    try:
        return search.run(share, cold=start is None)
    except Endless as endless:
        return replace(first, ending="unbounded", ray=endless.args[0])
    except TimeoutError:  # to check any later point would take another pass over the kernel
        return replace(search.last, ending="time limit")


def _filled(box: BoxQP, start: Array | None) -> tuple[Array, Array]:
    """A point near the start, and what each group's sum lacks even so. Slacks move first, and then
    the free variables, so that most stay on their bounds."""
    x = np.clip(0.0 if start is None else _stretched(box, start), box.lower, box.upper)
    lacking = box.totals - np.bincount(box.group, x, len(box.totals))
    rank = (box.curvature.diagonal > 0) * (1 + ((x == box.lower) | (x == box.upper)))
    loops.fill(lacking, x, box.lower, box.upper, box.group, np.argsort(rank, kind="stable"))
    rounding = ROUNDING * np.sqrt(len(x)) * np.bincount(box.group, np.abs(x), len(lacking))
    return x, np.where(np.abs(lacking) > rounding, lacking, 0)


def _stretched(box: BoxQP, start: Array) -> Array:
    """If the bounds that several variables were on have all moved by one factor, as they do when C
    changes, the start times that factor."""
    ends = np.where(start > 0, box.upper, box.lower)
    reach = np.where((start != 0) & (box.lower < box.upper), ends / start, np.inf)
    least = reach.min()
    met = reach <= least * (1 + ROUNDING)
    return np.where(met, ends, start * least) if 0 < least < np.inf and met.sum() > 1 else start


def _is_coupled(box: BoxQP, x: Array) -> bool:
    return bool(np.all(np.abs(box.residual(x)) <= FEASIBLE * (np.abs(box.coupling) @ np.abs(x))))


def _nearest_to_coupling(box: BoxQP, first: Iterate, deadline: Deadline) -> Iterate:
    """Move the point to minimise the coupling rows' residual, which needs no kernel. Left to the
    augmented Lagrangian, a residual that one round cannot remove would pile up in `pulls`."""
    zeros = np.zeros(len(first.x))
    flat = replace(box.curvature, places=np.full(len(zeros), -1), separable=zeros)
    search = _Search(replace(box, curvature=flat, linear=zeros), first, deadline)
    tolerance = FEASIBLE / 100 * search.survey(zeros).violation
    search.rounds.descend(zeros, tolerance, float, cold=False, learning=False)
    return search.judged(zeros, search.survey(zeros), 0.0)


class _Search:
    """It moves the first point in place."""

    def __init__(self, box: BoxQP, first: Iterate, deadline: Deadline) -> None:
        self.box, self.x, self.deadline = box, first.x, deadline
        self.rounds = Rounds(box, first.x, first.pulls.copy(), deadline)
        self.last = first
        """The latest point whose gradient was exact, once there is one."""

    def run(self, share: float, cold: bool) -> Iterate:
        box, x, rounds = self.box, self.x, self.rounds
        roots, (rises, falls) = np.sqrt(box.curvature.diagonal), box.open_side
        # From a cold start, the first gradient only steers the first stage.
        exact = not cold or len(x) <= rounds.size or not x.any()
        gradient = self._gradient(exact)
        dtype: type = np.float32
        best, stalls, missed = np.inf, 0, np.inf
        for stage in count():
            noise = ROUNDING * (np.abs(box.linear).max() + roots.max() * np.linalg.norm(roots * x))
            found = self.judged(gradient, survey := self.survey(gradient), 10 * noise)
            self.last, wanted = found if exact else self.last, share * abs(found.value)
            if exact and found.gap <= wanted and _is_coupled(box, x):
                return replace(found, ending="optimal")
            gained = survey.violation < best / 2
            best, stalls = (survey.violation, 0) if gained else (best, stalls + 1)
            if stalls >= STALLS or not np.isfinite(found.value):
                break
            if stage and 0 < found.gap < abs(found.value):
                progress.report(f"solving with smo: the gap is {found.gap / abs(found.value):.0e}")
            needed = wanted / found.gap if stage and found.gap else None
            tolerance = max(survey.violation * self._ambition(needed), noise)
            # With no bound, a reduced cost of the wrong sign, however small, leaves the gap
            # infinite. So near the end, such variables aim a little past their optimum.
            near = tolerance <= RELATIVE * max(np.abs(gradient).max(), np.abs(box.linear).max())
            tilt = 2 * tolerance * near * (falls.astype(float) - rises)
            active = rounds.descend(gradient + tilt, tolerance, dtype, cold and not stage)
            if self.deadline.passed:
                raise TimeoutError
            gradient, exact = self._gradient(exact=True), True
            if np.abs(active.gradient - (gradient + tilt)[active.places]).max() > tolerance:
                dtype = np.float64
            residual = np.abs(rounds.penalties * box.residual(x)).max(initial=0)
            if residual > missed / 10 and not _is_coupled(box, x):
                rounds.penalties *= 10
            missed = residual
        return self.last

    def _gradient(self, exact: bool) -> Array:
        curvature, x = self.box.curvature, self.x
        if exact:
            return self.box.linear + curvature.dot(x, self.deadline)
        step = np.arange(len(x)), np.flatnonzero(x), x[x != 0]
        return self.box.linear + curvature.partial_dot(*step, np.float32, self.deadline)

    def _ambition(self, needed: float | None) -> float:
        """The share of the violation that a stage leaves, where the gap must fall to `needed` of
        itself. In a single working set, Newton steps make the exact answer cheap."""
        if len(self.x) <= self.rounds.size:
            return BOLDEST**2
        return FIRST_STAGE if needed is None else min(max(needed / 3, BOLDEST), MILDEST)

    def survey(self, gradient: Array) -> Survey:
        return self.rounds.survey(Active.of(self.box, self.x, gradient))

    def judged(self, gradient: Array, survey: Survey, noise: float) -> Iterate:
        """A group's multiplier lies midway between its extreme slopes, as far as the variables
        with no bound allow."""
        box, x, slopes = self.box, self.x, survey.slopes
        ends = np.where(np.isinf(survey.ends), survey.ends[::-1], survey.ends)
        levels = np.where(np.isinf(ends[0]), self.last.levels, ends.mean(axis=0))
        for side, tighter in zip(box.open_side, (np.minimum, np.maximum), strict=True):
            tighter.at(levels, box.group[side], slopes[side])
        levels[-1] = 0
        reduced = slopes - levels[box.group]
        gap = box.gap(x, reduced, noise) + float(np.abs(survey.pulls) @ np.abs(box.residual(x)))
        return Iterate(x.copy(), levels, survey.pulls, reduced, box.value(x, gradient), gap)
