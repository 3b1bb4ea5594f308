"""Newton's method on a working set of rows.

A risk with many rows is first solved roughly on a sample of them. From then on, a score that lies
far from any kink keeps its slope, so its loss is linear and joins one linear term. The few scores
that remain make a smaller risk, which is solved in the same way. The certificate is always that of
all the rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.risk.gap import Certificate, certify, falls_for_ever
from svmdsl.risk.methods.conflicts import refuse_if_infeasible
from svmdsl.risk.methods.job import Infeasible, Job, NoOptimum
from svmdsl.risk.methods.newton import Newton, distance
from svmdsl.risk.methods.scales import Scales
from svmdsl.risk.risk import Cost, Iterate, Risk

MOST_ROUNDS, PATIENCE = 80, 15
"""The method gives up after so many rounds, or so many in a row that do not better the gap."""

SAMPLE, LEAST_ROWS, ROWS_PER_VARIABLE = 8, 500, 10
"""A sample has one row in so many, if that leaves so many rows, and so many a variable."""

REACH, MOST_KEPT = 3.0, 0.4
"""A working set has the scores within so many typical movements of a kink. It is used only if that
is no more than this share of them."""

STRIDE = 0.1
"""Near an optimum, a Newton step moves no score by this much. A risk that only comes ever nearer
to its least value takes such steps for ever."""


def minimise(risk: Risk, start: Iterate | None, job: Job) -> Certificate:
    """The method that `--solver newton` names."""
    if risk.kernel:
        risk = replace(risk, kernel=risk.kernel.held())
    found, _ = _converged(_started(risk, start, job), job)
    if risk.kernel and found.meets():
        # Newton's coefficients are dense where the kernel is singular, and the multipliers are not.
        exact = certify(risk, risk.stationary(found.x, found.multipliers), found.multipliers)
        return exact if exact.meets() else found
    return found


def _started(risk: Risk, start: Iterate | None, job: Job) -> Newton:
    start = start or _from_sample(risk, job) or Iterate(np.zeros(risk.width))
    return Newton(risk, Scales.of(risk), start, job.deadline)


def is_tall(risk: Risk, cost: Cost) -> bool:
    """Whether the cost has so many scores that a part of them says much about the rest."""
    least = SAMPLE * max(LEAST_ROWS, ROWS_PER_VARIABLE * risk.width)
    return cost.design.shape[0] >= least and not risk.kernel


def _from_sample(risk: Risk, job: Job) -> Iterate | None:
    """A start from a sample of the rows, solved until it is as near as a sample can be."""

    def choose(count: int) -> Array:
        """One in each run of rows, so that rows in any order are sampled evenly."""
        firsts = np.arange(0, count, SAMPLE)
        within = np.random.default_rng(0).integers(SAMPLE, size=len(firsts))
        return np.minimum(firsts + within, count - 1)

    tall = [is_tall(risk, cost) for cost in risk.costs]
    if not any(tall):
        return None
    kept, costs = [], []
    for cost, is_sampled in zip(risk.costs, tall, strict=True):
        size = len(cost.offset)
        kept.append(cost.loss.sample(choose, size) if is_sampled else np.arange(size))
        part = cost.take(kept[-1])
        costs.append(replace(part, loss=part.loss.scaled(size / len(kept[-1]))))
    sample = Part(replace(risk, costs=tuple(costs)), kept, [0 * c.offset for c in risk.costs])
    try:
        newton = _started(sample.risk, None, job)
        error = np.sqrt(risk.width / max(map(len, kept)))
        found, _ = _converged(newton, job, enough=error)
    except Infeasible as proof:
        raise Infeasible(sample.widened(proof.multipliers)) from None
    multipliers = [None if each else u for each, u in zip(tall, found.multipliers, strict=True)]
    sharpness = newton.sharpness if newton.is_smooth else 1 / error
    return Iterate(found.x, multipliers, sharpness, error * _spread(found))


def _spread(found: Certificate) -> float:
    """The size of the scores of the loss that has the most, as seen from its kinks."""
    return float(np.median(np.abs(max(found.scores, key=len))))


@dataclass(frozen=True, eq=False)
class Part:
    """A risk in some of another's scores."""

    risk: Risk
    kept: list[Array]
    """For each cost, the numbers of the scores that it keeps."""
    slopes: list[Array]
    """For each cost, the multipliers of all the scores. Those that are left out keep theirs."""

    @staticmethod
    def of(newton: Newton, kept: list[Array], slopes: list[Array]) -> Part:
        """The risk in these scores, in which each of the others has this slope throughout."""
        whole, x, linear = newton.risk, newton.x, newton.risk.linear.copy()
        for cost, rows, u in zip(whole.costs, kept, slopes, strict=True):
            (frozen := u.copy())[rows] = 0
            linear += cost.design.transposed_dot(frozen) if frozen.any() else 0
        risk = replace(whole, costs=tuple(map(Cost.take, whole.costs, kept)), linear=linear)
        scores = [z[rows] for z, rows in zip(newton.scores, kept, strict=True)]
        lacking = whole.value(x, x, newton.scores) - risk.value(x, x, scores)
        return Part(replace(risk, constant=risk.constant + lacking), kept, slopes)

    def narrowed(self, vectors: list[Array]) -> list[Array]:
        return [each[rows] for each, rows in zip(vectors, self.kept, strict=True)]

    def widened(self, multipliers: list[Array]) -> list[Array]:
        whole = [each.copy() for each in self.slopes]
        for each, rows, u in zip(whole, self.kept, multipliers, strict=True):
            each[rows] = u
        return whole


def _working_set(newton: Newton) -> Part | None:
    risk = newton.risk
    least = 2 * max(LEAST_ROWS, ROWS_PER_VARIABLE * risk.width)
    is_long = [len(z) >= least and not risk.kernel for z in newton.scores]
    has_kinks = risk.is_piecewise_quadratic or not newton.is_smooth
    if not (any(is_long) and has_kinks) or newton.movement == np.inf:
        return None
    kept, (points, steps, slopes) = [], newton.rounded()
    for loss, v, step, long in zip(newton.losses, points, steps, is_long, strict=True):
        room = loss.room(v, step) if long else np.zeros(len(v))
        kept.append(np.flatnonzero(room <= max(REACH * newton.movement, room.min())))
    if sum(map(len, kept)) > MOST_KEPT * sum(map(len, points)):
        return None
    return Part.of(newton, kept, slopes)


def _converged(
    newton: Newton, job: Job, region: float = np.inf, enough: float = 0.0
) -> tuple[Certificate, bool]:
    """The best answer, and whether the scores stayed within this distance of where they began.
    With `enough`, it stops once a round moves them by only that share of their size."""
    risk, origin, best, idle, strides = newton.risk, newton.scores, None, 0, 0
    for number in range(MOST_ROUNDS):
        if (part := _working_set(newton)) and (found := _on_part(newton, part, job, enough)):
            is_done = enough > 0 or found.meets(job.tolerance)
        else:
            found = newton.round(exactly=bool(best and best.gap <= best.allowance(RELATIVE)))
            is_done = number > 0 and newton.movement < enough * _spread(found) / 2
            if found.meets(job.tolerance) and newton.stride > STRIDE:
                found, strides = replace(found, is_balanced=False), strides + 1
            elif found.meets(job.tolerance):
                found = found if region < np.inf else certify(risk, found.x, found.multipliers)
                is_done = found.meets(job.tolerance) or (found.meets() and idle > 0)
            elif not found.is_feasible and number % 4 == 1:
                refuse_if_infeasible(risk, newton.multipliers)
            runs_on = newton.stride > STRIDE and number > 2 and not enough and found.is_feasible
            if runs_on and any(falls_for_ever(risk, way) for way in (newton.direction, newton.x)):
                raise NoOptimum
        job.report("newton", found)
        if region < np.inf and distance(found.scores, origin) > region:
            return found, False
        if is_done or strides > 5:
            return found, True
        best, idle = (found, 0) if best is None or _betters(found, best) else (best, idle + 1)
        if idle > PATIENCE or job.deadline.passed or not np.isfinite(found.objective):
            break
    assert best is not None
    return (best if strides else certify(risk, best.x, best.multipliers)), True


def _betters(found: Certificate, best: Certificate) -> bool:
    return not best.is_feasible or found.gap < best.gap or found.meets() > best.meets()


def _on_part(newton: Newton, part: Part, job: Job, enough: float) -> Certificate | None:
    """Solve the part, and move the method to its answer, unless that is too far away to trust."""
    start = Iterate(newton.x, part.narrowed(newton.multipliers), newton.sharpness)
    inner = Newton(part.risk, newton.scales, start, job.deadline, part.narrowed(newton.scores))
    try:
        found, stayed = _converged(inner, job, REACH * newton.movement, enough)
    except Infeasible as proof:
        blank = replace(part, slopes=[0 * u for u in part.slopes])
        raise Infeasible(blank.widened(proof.multipliers)) from None
    if not (stayed and (enough or found.meets())):
        newton.movement = np.inf
        return None
    found = certify(newton.risk, found.x, part.widened(found.multipliers))
    newton.x = newton.image = found.x
    newton.scores, newton.multipliers = found.scores, found.multipliers
    newton.movement /= 2
    newton.sharpness = min(inner.sharpness, newton.sharpness * 10)
    return found
