"""Newton's method on a working set of rows.

A risk with many rows is first solved roughly on a sample of them. From then on, a score that lies
far from any kink keeps its slope, so its loss is linear and joins one linear term. The few scores
that remain make a smaller risk, which is solved in the same way. The certificate is always that of
all the rows.
"""

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.risk.gap import Certificate, certify, falls_for_ever
from svmdsl.risk.methods import degenerate
from svmdsl.risk.methods.conflicts import refuse_if_infeasible
from svmdsl.risk.methods.job import Infeasible, Job, Minimiser, NoOptimum
from svmdsl.risk.methods.newton import SHARPEST, Newton
from svmdsl.risk.methods.parts import REACH, SAMPLE, Part, is_sampled, sample, working_set
from svmdsl.risk.methods.scales import Scales
from svmdsl.risk.risk import Iterate, Risk

MOST_ROUNDS, PATIENCE = 120, 15
"""The method gives up after so many rounds, or so many in a row that make no progress."""

PROGRESS, HOPELESS = 0.999, 5
"""Progress is a lower objective, or a gap below this share of the best. A round of many steps that
makes none counts so many times if its gap exceeds its objective."""

STRIDE = 0.01
"""Near an optimum, a Newton step moves no score by this much. A risk that only comes ever nearer
to its least value takes such steps for ever."""


def minimise(risk: Risk, start: Iterate | None, job: Job) -> Certificate:
    """Run the method that `--solver newton` names."""
    if risk.kernel:
        risk = replace(risk, kernel=risk.kernel.held())
    start = start or from_sample(minimise, risk, job) or Iterate(np.zeros(risk.width))
    found, _ = converged(Newton(risk, Scales.of(risk), start, job.deadline, job.tolerance), job)
    if risk.kernel and found.meets():
        # Newton's coefficients are dense where the kernel is singular, and the multipliers are not.
        exact = certify(risk, risk.stationary(found.x, found.multipliers), found.multipliers)
        is_as_good = exact.gap <= max(10 * found.gap, RELATIVE * (found.penalty or np.inf))
        return exact if exact.meets() and is_as_good else found
    return found


def from_sample(method: Minimiser, risk: Risk, job: Job) -> Iterate | None:
    """Return a start from a sample of the rows, if there are many and it has an optimum. Least
    squares needs no start, since one step solves it."""
    if all(cost.loss.is_square for cost in risk.costs) or not (error := sampling_error(risk)):
        return None
    part = sample(risk)
    try:
        return after_sample(risk, part.risk, method(part.risk, None, replace(job, error=error)))
    except Infeasible as proof:
        raise Infeasible(part.widened(proof.multipliers)) from None
    except NoOptimum:
        return None


def sampling_error(risk: Risk) -> float:
    """Return the share by which a sample's scores may be off, or 0 if the rows are too few."""
    sizes = [cost.size for cost in risk.costs if is_sampled(risk, cost)]
    if not risk.is_piecewise_quadratic and risk.linear[risk.weights].any():
        return 0.0  # The linear term of a softmax adds up all the rows, and cannot be sampled.
    return float(np.sqrt(risk.width * SAMPLE / max(sizes))) if sizes else 0.0


def after_sample(risk: Risk, sampled: Risk, found: Certificate) -> Iterate:
    """Return the start for all the rows that an answer for a sample of them leaves."""
    pairs, error = zip(risk.costs, found.multipliers, strict=True), sampling_error(risk)
    multipliers = [None if is_sampled(risk, cost) else u for cost, u in pairs]
    return Iterate(found.x, multipliers, 1 / error, error * sampled.spread(found.scores))


def converged(newton: Newton, job: Job, region: float | None = None) -> tuple[Certificate, bool]:
    """Return the best answer, and whether the scores stayed within the region round where they
    began. Only a working set has a region, and its answer is certified by whoever made it."""
    risk, origin, best, idle, strides = newton.risk, newton.scores, None, 0, 0
    crossed = [np.zeros(len(z), dtype=bool) for z in origin]
    # Intercepts alone seldom run on for ever, so the costly test for that waits longer.
    lowest, patience = np.inf, 2 if np.any(risk.free & risk.weights) or risk.free.all() else 12
    for number in range(MOST_ROUNDS):
        part = working_set(newton, crossed)
        if part and (found := _on_part(newton, part, job, crossed)):
            is_done = job.error > 0 or found.meets(job.tolerance)
        else:
            is_close = bool(best and best.gap <= best.allowance(RELATIVE))
            found = newton.round(is_close, region or np.inf)
            is_near = number > 0 and (found.gap < abs(found.objective) or not newton.is_smooth)
            enough = job.error and job.error * risk.spread(found.scores) / 2
            is_done = is_near and newton.movement < enough
            if found.meets(job.tolerance) and newton.stride > STRIDE:
                found, strides = replace(found, is_balanced=False), strides + 1
            elif found.meets(job.tolerance):
                found = found if region else certify(risk, found.x, found.multipliers)
                is_done = found.meets(job.tolerance) or (found.meets() and idle > 0)
                # At a large C the allowance for rounding is wide, so a gap that falls fast goes on.
                if best and 0 < RELATIVE * (found.penalty or 0) < found.gap < best.gap / 10:
                    is_done = False
                elif not is_done:
                    newton.refresh()
            elif exact := degenerate.settled(newton, found):
                found, is_done = exact, True
            elif not found.is_feasible and number % 4 == 1:
                refuse_if_infeasible(risk, newton.multipliers)
            runs_on = number > patience and found.is_feasible and newton.stride > STRIDE
            if runs_on and any(falls_for_ever(risk, way) for way in (newton.direction, newton.x)):
                raise NoOptimum
        job.report(newton.name, found)
        if region and risk.distance(found.scores, origin) > region:
            return found, False
        if is_done or strides > 5:
            return found, True
        is_lower = found.is_feasible and 0 < found.objective < lowest * (1 - RELATIVE)
        lowest = found.objective if is_lower else lowest
        if best is None or _betters(found, best):
            best, idle = found, 0
        else:
            is_hopeless = found.gap > abs(found.objective) and not newton.is_smooth
            idle = 0 if is_lower else idle + (HOPELESS if is_hopeless else 1)
        is_sharpest = newton.sharpness == SHARPEST and not newton.is_smooth
        is_spent = idle > PATIENCE or (idle > 0 and is_sharpest)
        if is_spent or job.deadline.passed or not np.isfinite(found.objective):
            break
    assert best is not None
    if newton.stride > STRIDE:
        if job.error and not job.deadline.passed:
            raise NoOptimum  # A sample that has not settled would be a start far from any optimum.
        return replace(best, is_balanced=False), True
    return certify(risk, best.x, best.multipliers), True


def _betters(found: Certificate, best: Certificate) -> bool:
    """Say whether an answer is nearer to being feasible, or has a smaller gap."""
    if not best.is_feasible:
        return found.is_feasible or found.violation < PROGRESS * best.violation
    return found.gap < PROGRESS * best.gap or found.meets() > best.meets()


def _on_part(newton: Newton, part: Part, job: Job, crossed: list[Array]) -> Certificate | None:
    """Solve the part, and move the method to its answer, unless that is too far away to trust.
    The scores that it left out, and whose slopes have changed, are marked in `crossed`."""
    start = Iterate(newton.x, part.narrowed(newton.multipliers), newton.sharpness)
    scales = replace(newton.scales, steps=[*newton.scales.steps, 1.0][: len(part.risk.costs)])
    inner = Newton(part.risk, scales, start, job.deadline, job.tolerance)
    region = np.inf if part.is_relaxation else REACH * newton.movement
    share = job.error and newton.risk.spread(newton.scores) / (part.risk.spread(inner.scores) or 1)
    try:
        found, stayed = converged(inner, replace(job, error=job.error * share), region)
    except Infeasible as proof:
        blank = replace(part, slopes=[0 * u for u in part.slopes])
        raise Infeasible(blank.widened(proof.multipliers)) from None
    if not (stayed and (job.error or found.meets())):
        newton.movement = np.inf
        return None
    found = certify(newton.risk, found.x, part.widened(found.multipliers))
    newton.x = newton.image = found.x
    newton.scores, newton.multipliers = found.scores, found.multipliers
    newton.movement /= 2
    newton.sharpness = min(inner.sharpness, newton.sharpness * 10)
    if not (job.error or found.meets(job.tolerance)):
        for marks, held, u in zip(crossed, found.multipliers, newton.rounded()[2], strict=True):
            marks |= ~np.isclose(u, held, atol=0)
    return found
