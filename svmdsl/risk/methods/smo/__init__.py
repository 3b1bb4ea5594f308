"""Decomposition on the dual, for kernels. The rows of a small kernel are worked out when they are
first picked, and held. A large kernel is worked out afresh, a tile at a time.

`box` writes the dual as a quadratic programme. `search` solves that in stages, each of which is
some `rounds`. A round chooses a working set, whose subproblem `block` solves by SMO.
"""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from svmdsl.problem.threads import pooled_threads
from svmdsl.risk.gap import Certificate
from svmdsl.risk.losses import Hinge
from svmdsl.risk.methods.dual import Dual, has_dual
from svmdsl.risk.methods.job import Job
from svmdsl.risk.risk import Iterate, Risk

LOOPS, SUBSETS = "svmdsl.risk.methods.smo.search", "svmdsl.risk.methods.smo.subset"

MOST_SUMS = 8
"""The most scores that may add up many points, since each needs a whole product with the kernel."""

HELD_AT_ONCE = 1 / 4
"""A kernel holds its rows from the start if they need this share of the room. A larger one does so
only when many variables are free, since their rows are then needed many times."""

ONE_SET = 2000
"""So many scores fit in one working set, and are too few to share among threads."""

FITS_TO_LOAD = 60
"""So many small linear fits save the time that it takes to load the compiled loops."""

FEW_SCORES = 1500
"""The most scores of a linear model for which decomposition is quicker than Newton's method."""


def takes(risk: Risk) -> bool:
    """Whether decomposition can solve the risk. Without a kernel, all the weights must have the
    same ridge, and multiply one matrix of features."""
    if not has_dual(risk):
        return False
    if risk.kernel:
        return sum(len(cost.offset) for cost in risk.costs if cost.design.products) <= MOST_SUMS
    design = Dual(risk).design
    is_picked = any(risk.weights[pick.index].any() for pick in design.picks)
    return len(design.products) == 1 and not is_picked and not np.ptp(risk.ridge[risk.weights])


def suits_features(risk: Risk, fits: float) -> bool:
    """Whether decomposition is likely to beat Newton's method on so many fits of a risk with no
    kernel. It does on few rows, with kinks that take Newton's method many steps, and multipliers
    that are bounded."""
    if fits < FITS_TO_LOAD:
        return False
    losses = [cost.loss for cost in risk.costs if cost.design.products]
    is_boxed = all(isinstance(e, Hinge) and e.is_kinked and e.slope_size < np.inf for e in losses)
    return is_boxed and _scores(risk) <= FEW_SCORES


def _scores(risk: Risk) -> int:
    return sum(len(cost.offset) for cost in risk.costs)


def minimise(risk: Risk, start: Iterate | None, job: Job) -> Certificate:
    """Run the method that `--solver smo` names."""
    from svmdsl.risk.methods.smo.search import Decomposition

    if kernel := risk.kernel:
        own = replace(kernel, gram=kernel.gram.holding_rows(HELD_AT_ONCE), deadline=job.deadline)
        risk = replace(risk, kernel=own)
    with nullcontext() if _scores(risk) <= ONE_SET else pooled_threads():
        return Decomposition(risk, start, job).run()
