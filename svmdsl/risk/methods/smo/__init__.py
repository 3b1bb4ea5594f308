"""Decomposition on the dual, for kernels. The kernel is never held whole."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem.threads import pooled_threads
from svmdsl.risk.gap import Certificate, certify
from svmdsl.risk.methods.dual import Dual, has_dual
from svmdsl.risk.methods.job import Job
from svmdsl.risk.risk import Iterate, Risk

LOOPS = "svmdsl.risk.methods.smo.search"

MOST_SUMS = 8
"""So many scores may each add up many points, since each needs a whole product with the kernel."""


def takes(risk: Risk) -> bool:
    """Without a kernel, all the weights must have one square, and meet one matrix of features."""
    if not has_dual(risk):
        return False
    if risk.kernel:
        return sum(len(cost.offset) for cost in risk.costs if cost.design.products) <= MOST_SUMS
    design = Dual(risk).design
    is_picked = any(risk.weights[pick.index].any() for pick in design.picks)
    return len(design.products) == 1 and not is_picked and not np.ptp(risk.ridge[risk.weights])


def minimise(risk: Risk, start: Iterate | None, job: Job) -> Certificate:
    """The method that `--solver smo` names."""
    from svmdsl.risk.methods.smo.search import Decomposition

    with pooled_threads():
        timed = replace(risk, kernel=risk.kernel and replace(risk.kernel, deadline=job.deadline))
        found = Decomposition(timed, start, job).run()
        return certify(risk, found.x, found.multipliers)
