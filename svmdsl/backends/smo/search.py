"""Decomposition, as in SVMlight and ThunderSVM, in stages that end on an exact gradient.

Within a stage, the most violating variables are solved for, round by round. The gradient follows in
float32, and only for the variables that may yet move. The coupling rows are in an augmented
Lagrangian, whose multipliers are updated after each round.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from svmdsl import progress
from svmdsl.backends.smo import loops
from svmdsl.backends.smo.block import Block
from svmdsl.backends.smo.box import BoxQP
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

WORKING_SET, LARGEST_SET = 512, 2048
"""The set doubles whenever it has passed over the active variables SWEEPS times in one stage."""

SWEEPS = 12

FIRST_STAGE, LATER_STAGE, ROUND = 1.5e-2, 2e-3, 0.1
"""The share of the violation that each leaves, at the least."""

SHRINK_AFTER, SHRINK_TO = 8, 0.9
"""From a cold start, the first rounds say little of which variables will stay on their bounds.
They are set aside only when that leaves no more than this share."""

PENALTY = 0.3
"""On the coupling rows, against the mean curvature. More would shorten the steps."""

FEASIBLE = RELATIVE / 100
"""For a coupling row, against the size of its terms."""

STALLS = 4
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
    value: float
    gap: float
    ending: str = "stalled"
    """Or a status. For "infeasible" the multipliers are the proof."""
    ray: Array | None = None

    @staticmethod
    def unjudged(
        box: BoxQP, x: Array, ending: str = "stalled", ray: Array | None = None
    ) -> Iterate:
        zeros = (np.zeros(len(each)) for each in (box.totals, box.targets, x))
        return Iterate(x, next(zeros), next(zeros), next(zeros), np.inf, np.inf, ending, ray)


class _Endless(Exception):
    """The objective falls for ever along the direction that is its argument."""


def minimise(
    box: BoxQP, start: Iterate | Array | None, share: float, deadline: Deadline
) -> Iterate:
    """Until the gap is this share of the objective."""
    x, lacking = _filled(box, start.x if isinstance(start, Iterate) else start)
    if np.abs(lacking).max() > 0:
        signs, found = np.sign(lacking), Iterate.unjudged(box, x, "infeasible")
        return replace(found, levels=signs, reduced=-signs[box.group])
    if not _is_coupled(box, x):
        nearest = _nearest_to_coupling(box, x, deadline)
        if deadline.passed:
            return Iterate.unjudged(box, x, "time limit")
        if not _is_coupled(box, x):
            return replace(nearest, ending="infeasible")
    search = _Search(box, x, deadline)
    if isinstance(start, Iterate):
        search.pulls, search.levels = start.pulls.copy(), start.levels
    return search.run(share, cold=start is None)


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


def _nearest_to_coupling(box: BoxQP, x: Array, deadline: Deadline) -> Iterate:
    """Move x to minimise the coupling rows' residual, which needs no kernel. Left to the augmented
    Lagrangian, a residual that one round cannot remove would pile up in the multipliers."""
    zeros = np.zeros(len(x))
    bare = replace(box, curvature=replace(box.curvature, scales=zeros, separable=zeros))
    search = _Search(replace(bare, linear=zeros), x, deadline)
    tolerance = FEASIBLE / 100 * search.violation(zeros)
    search.descend(zeros, tolerance, np.float64, cold=False, learning=False)
    return search.judged(zeros, 0.0)


class _Search:
    """It moves x in place."""

    def __init__(self, box: BoxQP, x: Array, deadline: Deadline) -> None:
        self.box, self.x, self.deadline = box, x, deadline
        self.pulls, self.levels = np.zeros(len(box.targets)), np.zeros(len(box.totals))
        squares = box.coupling**2
        typical = squares.sum(axis=1) / np.maximum(np.count_nonzero(squares, axis=1), 1)
        curvature = box.curvature.diagonal.mean() or 1.0
        self.penalties = PENALTY * curvature / np.where(typical > 0, typical, 1)
        self.size = WORKING_SET
        self.last: Iterate | None = None
        """The latest point whose gradient was exact."""
        self.jitter = 1 + 1e-9 * np.random.default_rng(0).random(len(x))
        """So that ties are not broken by the order of the rows, which may be sorted."""

    def run(self, share: float, cold: bool) -> Iterate:
        box, x, curvature = self.box, self.x, self.box.curvature
        try:
            if cold and len(x) > LARGEST_SET and x.any():  # it only steers the first stage
                product = curvature.partial_dot(np.arange(len(x)), x, np.float32, self.deadline)
                return self._stages(box.linear + product, share, cold, exact=False)
            return self._stages(box.linear + curvature.dot(x, self.deadline), share, cold, True)
        except _Endless as ray:
            return Iterate.unjudged(box, x, "unbounded", ray.args[0])
        except TimeoutError:
            # To check any later point would take another pass over the kernel.
            return replace(self.last or Iterate.unjudged(box, x), ending="time limit")

    def _stages(self, gradient: Array, share: float, cold: bool, exact: bool) -> Iterate:
        box, x = self.box, self.x
        rises, falls = box.open_side
        roots, dtype = np.sqrt(box.curvature.diagonal), np.float32
        best, stalls, missed = np.inf, 0, np.inf
        for stage in count():
            noise = ROUNDING * (np.abs(box.linear).max() + roots.max() * np.linalg.norm(roots * x))
            found, violation = self.judged(gradient, 10 * noise), self.violation(gradient)
            self.last, wanted = found if exact else None, share * abs(found.value)
            if exact and found.gap <= wanted and _is_coupled(box, x):
                return replace(found, ending="optimal")
            best, stalls = (violation, 0) if violation < best / 2 else (best, stalls + 1)
            if stalls > STALLS or not np.isfinite(found.value):
                break
            if stage and np.isfinite(relative := found.gap / abs(found.value or np.nan)):
                progress.report(f"solving with smo: the gap is {relative:.0e}")
            tolerance = max(violation * self._ambition(stage, wanted / (found.gap or 1)), noise)
            # A reduced cost of the wrong sign, however small, would leave no bound at all.
            tilt = 2 * tolerance * (falls.astype(float) - rises)
            before = x.copy()
            active, tracked = self.descend(gradient + tilt, tolerance, dtype, cold and not stage)
            if self.deadline.passed:
                raise TimeoutError
            if not exact or np.any(x != before):
                gradient, exact = box.linear + box.curvature.dot(x, self.deadline), True
            if np.abs(tracked - (gradient + tilt)[active]).max(initial=0) > tolerance:
                dtype = np.float64
            residual = np.abs(self.penalties * box.residual(x)).max(initial=0)
            if residual > missed / 10 and not _is_coupled(box, x):
                self.penalties *= 10
                stalls = min(stalls, 1) if np.any(x != before) or stage < 2 * STALLS else stalls
            missed = residual
        return found

    def _ambition(self, stage: int, needed: float) -> float:
        """The share of the violation that a stage leaves, where the gap must fall to `needed` of
        itself. In a single working set, Newton steps make the exact answer cheap."""
        if len(self.x) <= self.size:
            return LATER_STAGE**2
        return min(max(needed / 3, LATER_STAGE), ROUND) if stage else FIRST_STAGE

    def judged(self, gradient: Array, noise: float) -> Iterate:
        """A group's multiplier lies midway between its extreme slopes, as far as the variables
        with no bound allow."""
        box, x, residual = self.box, self.x, self.box.residual(self.x)
        pulls = self.pulls - self.penalties * residual
        slopes = gradient - pulls @ box.coupling
        (least, greatest), _ = self._extremes(slopes, slice(None))
        ends = np.where(np.isinf([least, greatest]), [greatest, least], [least, greatest])
        levels = np.where(np.isinf(ends[0]), self.levels, ends.mean(axis=0))
        rises, falls = box.open_side
        np.minimum.at(levels, box.group[rises], slopes[rises])
        np.maximum.at(levels, box.group[falls], slopes[falls])
        levels[-1] = 0
        reduced = slopes - levels[box.group]
        gap = box.gap(x, reduced, noise) + float(np.abs(pulls) @ np.abs(residual))
        return Iterate(x.copy(), levels, pulls, reduced, box.value(x, gradient), gap)

    def violation(self, gradient: Array) -> float:
        (least, greatest), _ = self._extremes(self._slopes(gradient, slice(None)), slice(None))
        return max(float((greatest - least).max()), 0.0)

    def descend(
        self, gradient: Array, tolerance: float, dtype: type, cold: bool, learning: bool = True
    ) -> tuple[Array, Array]:
        """One stage. The variables that were active to its end, and its gradient for them."""
        box, x = self.box, self.x
        active, gradient = np.arange(len(x)), gradient.copy()
        held: tuple[Array, Array, Block] | None = None
        effort, kept = 0.0, np.zeros(len(x), dtype=bool)
        for number in count():
            slopes = self._slopes(gradient, active)
            (least, greatest), partners = self._extremes(slopes, active)
            violation = (greatest - least).max()
            if not violation > tolerance or self.deadline.passed:
                break
            if (effort := effort + min(1, self.size / len(active))) > SWEEPS:
                if self.size >= min(LARGEST_SET, len(active)) and effort > 3 * SWEEPS:
                    break
                if self.size < min(LARGEST_SET, len(active)):
                    effort, self.size = 0.0, 2 * self.size
            scores = self._scores(slopes, active, least / 2 + greatest / 2)
            if len(active) > self.size and (number >= SHRINK_AFTER or not cold):
                near = scores.max(axis=0) >= -violation * (0.5 if cold else 1)
                near &= self._has_company(active, near)
                if near.mean() < SHRINK_TO:
                    active, gradient, effort = active[near], gradient[near], effort / near.mean()
                    effort = min(effort, SWEEPS / 2)
                    continue
            places = self._chosen(active, scores, partners, kept[active])
            chosen, whole = active[places], len(places) == len(active)
            if held is None or not np.array_equal(held[0], chosen):
                held = self._block(chosen, slopes[places])
            aim = tolerance / 2 if whole else max(tolerance / 2, ROUND * violation)
            moved = held[2].minimum(slopes[places], x[chosen], aim, self.deadline)
            change = np.zeros(len(active))
            change[places], x[chosen] = moved - x[chosen], moved
            if learning:
                self.pulls -= self.penalties * box.residual(x)
            if not change.any():
                break
            if whole:
                gradient[places] += change[places] @ held[1]
            else:
                gradient += box.curvature.partial_dot(active, change, dtype, self.deadline)
            free = (moved > held[2].lower) & (moved < held[2].upper)
            free = chosen[free & self._has_company(chosen, free)]
            kept[:] = False
            kept[np.random.default_rng(number).permutation(free)[: self.size // 2]] = True
        return active, gradient

    def _slopes(self, gradient: Array, active: Array | slice) -> Array:
        """Of the augmented Lagrangian."""
        if not len(self.pulls):
            return gradient
        pulls = self.pulls - self.penalties * self.box.residual(self.x)
        return gradient - pulls @ self.box.coupling[:, active]

    def _extremes(self, slopes: Array, active: Array | slice) -> tuple[Array, Array]:
        box = self.box
        state = (each[active] for each in (self.x, box.lower, box.upper, box.group))
        return loops.extremes(slopes, *state, len(box.totals))

    def _scores(self, slopes: Array, active: Array, middles: Array) -> Array:
        """How much each variable would gain by rising, and by falling."""
        box, x = self.box, self.x[active]
        excess = (slopes - middles[box.group[active]]) * self.jitter[active]
        able = np.isfinite(excess) & [x < box.upper[active], x > box.lower[active]]
        return np.where(able, [-excess, excess], -np.inf)

    def _has_company(self, variables: Array, marked: Array) -> Array:
        """Whether at least two of each one's group are marked, as one cannot move alone."""
        group = self.box.group[variables]
        return np.bincount(group, marked)[group] > 1

    def _chosen(self, active: Array, scores: Array, partners: Array, kept: Array) -> Array:
        """The working set, group by group: those kept from the last, the best of the others to
        rise and to fall, and the extremes of their groups."""
        group = self.box.group[active]
        if len(active) <= 1.5 * self.size:
            return np.argsort(group, kind="stable")
        fresh = (self.size - np.count_nonzero(kept)) // 2
        best = np.argpartition(np.where(kept, np.inf, -scores), fresh, axis=1)[:, :fresh]
        kept[best] = True
        extremes = partners[:, np.unique(group[kept])]
        kept[extremes[extremes >= 0]] = True
        kept[-1] |= active[-1] == len(self.x) - 1
        places = np.flatnonzero(kept)
        return places[np.argsort(group[places], kind="stable")]

    def _block(self, chosen: Array, slopes: Array) -> tuple[Array, Array, Block]:
        """The variables, their Hessian, and their problem with the penalty on the coupling rows."""
        box = self.box
        penalised = hessian = box.curvature.block(chosen)
        if len(self.pulls):
            rows = box.coupling[:, chosen]
            penalised = (rows.T * self.penalties) @ rows
            penalised += hessian
        block = Block(penalised, box.lower[chosen], box.upper[chosen], box.group[chosen])
        rises, falls = (side[chosen].any() for side in box.open_side)
        if rises and falls and (pair := block.endless_pair(slopes)) is not None:
            ray = np.zeros(len(self.x))
            ray[chosen[pair]] = 1, -1
            raise _Endless(ray)
        return chosen, hessian, block
