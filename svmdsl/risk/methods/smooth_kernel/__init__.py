"""Newton's method for smooth losses with a large kernel, which is never held whole.

Nearly all the work is in products with the kernel. `system` finds each Newton step in few of them,
and in single precision. In place of a line search, `subspace` then finds the best mix of the point
and the step. That takes no product, and it also gives the intercepts and the price of a ball
or a budget. The gap is estimated from Nyström's approximation, so that only the certificate needs
products in double precision.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.operators import Gram
from svmdsl.problem.threads import pooled_threads
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.risk.gap import Certificate, assess, certify
from svmdsl.risk.losses import Hinge, Smooth
from svmdsl.risk.methods import price
from svmdsl.risk.methods.job import Job
from svmdsl.risk.methods.smooth_kernel import subspace
from svmdsl.risk.methods.smooth_kernel.system import KernelSystem, through
from svmdsl.risk.risk import Iterate, Risk

MOST_OTHERS = 500
"""The most variables that are not the kernel's, since each has a row in a dense system."""

MOST_STEPS = 100

STIFF, EASING = 5, 2.5
"""A risk is stiff if its losses outweigh its ridge by the first factor, as at a large C. The
ridge then starts larger, and falls by the second factor at each step."""

STALLED = 1e-3
"""If a gap below this share of the objective does not halve, the image is worked out afresh."""

GRACE = 1.0
"""The seconds past the deadline that the certificate of the last point may take."""


def takes(risks: list[Risk]) -> bool:
    """Whether the method can solve a risk, with its limit if it has one. The kernel's weights must
    be the only ones, and must all have the same square."""
    kernel, costs = risks[0].kernel, [cost for risk in risks for cost in risk.costs]
    if not (kernel and isinstance(kernel.gram, Gram) and costs) or kernel.gram.is_small:
        return False
    ridges = np.array([risk.ridge[kernel.columns] for risk in risks])
    is_smooth = all(isinstance(c.loss, Hinge | Smooth) and not c.loss.is_kinked for c in costs)
    is_plain = not any(cost.design.products for cost in costs) and not np.ptp(ridges, axis=1).any()
    others = risks[0].width - ridges.shape[1]
    return is_smooth and is_plain and bool(ridges.any()) and others <= MOST_OTHERS


@pooled_threads()
def minimise(
    risks: list[Risk], start: Iterate | None, cost: float, job: Job
) -> tuple[Certificate, float]:
    """Return the best answer to a risk, and the price of its limit, which is 0 if it has none. The
    search for that price begins at `cost`, unless that is 0."""
    kernel = risks[0].kernel
    assert kernel and isinstance(kernel.gram, Gram)
    system = KernelSystem(kernel.gram, kernel.outputs, job.deadline)
    timed = replace(kernel, deadline=job.deadline.extended(GRACE))
    risk, *limits = (replace(each, kernel=timed) for each in risks)
    x = start.x if start else np.zeros(risk.width)
    point, last, is_exact = np.array([x, risk.image(x)]), np.inf, False
    balanced: list[Array] = []
    first = cost = cost or (_first_price(through(system.low, risk), *limits) if limits else 0.0)
    ridge = risk.ridge[kernel.start]
    weight = max(each.loss.slope_size for some in risks for each in some.costs)
    is_eased = not (limits or all(each.loss.is_square for each in risk.costs))
    stiffness = is_eased * weight * kernel.gram.diagonal.mean() / ridge / STIFF
    for number in range(MOST_STEPS + 1):
        whole, (x, image) = risk.plus(limits[0], cost) if limits else risk, point
        scores = [each.scores(image) for each in whole.costs]
        slopes = [each.loss.slopes(z, 0.0) for each, z in zip(whole.costs, scores, strict=True)]
        job.report("newton", found := assess(through(system.low, whole), x, image, scores, slopes))
        is_lost = found.gap == np.inf or abs(np.log(np.divide(cost, first))) > price.FARTHEST
        is_over = is_lost or system.is_outgrown or job.deadline.passed or number == MOST_STEPS
        is_close = found.gap <= found.allowance(job.tolerance / 2)
        is_stalled, last = last / 2 < found.gap < STALLED * abs(found.objective), found.gap
        is_enough = is_close or (is_stalled and found.gap <= found.allowance(RELATIVE))
        if is_over or (is_exact and is_enough):
            found = certify(whole, x, balanced if is_exact else slopes)
            for limit in limits:
                found = price.priced(cost, found, limit).certificate(limit)
            if is_over or found.meets():
                break
        eased = replace(risk, ridge=risk.ridge * max(1, 0 if start else stiffness / EASING**number))
        if is_exact := not is_exact and (is_close or is_stalled):
            # A row with no slope gets no weight, so that the fit need not keep it.
            x = np.where(is_close & (whole.stationary(x, slopes) == 0), 0, x)
            eased, span = risk, [point := np.array([x, whole.image(x)])]
        else:
            whole = whole if limits else eased
            step = system.step(whole, scores, -whole.gradient(x, slopes))
            # Longer weights would take all the rows off a stiff loss, and leave it no curvature.
            span = [step] if stiffness > 1 else [point, step]
        point, balanced, cost = subspace.minimum([eased, *limits], point, np.array(span), cost)
    return found, cost


def _first_price(risk: Risk, limit: Risk) -> float:
    """Return the price of a ball if the losses were as steep everywhere as they are at 0, or 1 for
    another limit. A price that is too low would make the first system hard to solve."""
    slopes = [cost.loss.slopes(cost.offset, 0.0) for cost in risk.costs]
    gradient = risk.weights * risk.gradient(np.zeros(risk.width), slopes)
    found = np.sqrt(gradient @ risk.image(gradient) / (-2 * limit.constant * limit.ridge.max()))
    return float(found) if 0 < found < np.inf else 1.0
