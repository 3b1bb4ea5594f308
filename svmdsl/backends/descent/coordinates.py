"""Coordinate descent on the dual, shuffled and with shrinking (Hsieh and others, 2008)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from svmdsl.backends.descent import loops
from svmdsl.backends.descent.form import Iterate, RidgeForm
from svmdsl.problem import Array

TIGHTENING = 0.05
"""Between two looks at all the rows, the largest violation falls to this share."""

BATCH = 50_000_000
"""Entries that one call may read, which takes about a tenth of a second."""


def descend(form: RidgeForm, at: Iterate, passes: float) -> Iterator[tuple[Iterate, Array]]:
    """Ever better iterates, with their rows' values, for the work of so many passes."""
    curvature = loops.squared_lengths(*form.compressed) + form.softness
    step = 1 / np.maximum(curvature, np.finfo(float).tiny ** 0.5)
    table = np.column_stack([form.constant, form.lower, form.upper, form.softness, step, at.alpha])
    x, alpha = at.x.copy(), table[:, loops.ALPHA]
    centre = x[form.width :] + form.imbalance(at.alpha)
    left = passes * (form.matrix.nnz + loops.VISIT * len(alpha))
    e = form.change(x) + form.constant if x.any() else form.constant
    while left > 0:
        (active, worst), most = form.active(alpha, e), int(min(BATCH, left + 1))
        work = loops.sweeps(*form.compressed, table, x, centre, active, TIGHTENING * worst, most)
        left -= work + form.matrix.nnz + loops.VISIT * len(alpha)
        e = form.change(x) + form.constant
        yield Iterate(x.copy(), alpha.copy()), e
