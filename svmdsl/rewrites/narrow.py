"""A wide block of free variables has no more freedom than it has rows.

Before: a free block w with no curvature, seen only through A·w, where A has far fewer rows than
        columns, as in least squares with more features than examples.
After:  w = B·z, where the columns of A·B are an orthonormal basis for the range of A.

Of the many w that give one A·w, that picks the shortest in units in which A's columns are alike.
The multipliers are as they were.
"""

from __future__ import annotations

import numpy as np

from svmdsl.problem import Array, Dense, Expression, Problem, Variables
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.rewrites.step import LONG, Step, restoring, substituted

CLEAR = 1e-10
"""A singular value above this share of the largest is no rounding error. With one between that and
rounding, the range of A is in doubt, and the rewrite does not apply."""


def narrow(problem: Problem) -> Step | None:
    for name, block in problem.variables.items():
        if block.size < LONG or block.integer or block.has_bounds:
            continue
        parts = [each.linear[name] for each in problem.expressions() if name in each.linear]
        height = sum(part.shape[0] for part in parts)
        dense = sum(part.shape[0] for part in parts if part.is_dense)
        if 0 < 2 * height <= min(block.size, 4 * dense) and name not in problem.curved:
            seen = np.vstack([part.dense() for part in parts])
            if (B := _basis(seen)) is not None:
                return _narrowed(problem, block, B)
    return None


def _basis(A: Array) -> Array | None:
    """Return the matrix B, or None if the range of A is in doubt."""
    columns = _lengths(A, axis=0)
    A = A / columns
    A /= _lengths(A, axis=1)[:, None]
    if not np.isfinite(A).all():
        return None
    V, values, _ = np.linalg.svd(A.T, full_matrices=False)
    kept = values > CLEAR * values[0]
    if not kept.any() or np.any(values[~kept] > ROUNDING * values[0]):
        return None
    return V[:, kept] / values[kept] / columns[:, None]


def _lengths(A: Array, axis: int) -> Array:
    lengths = np.linalg.norm(A, axis=axis)
    return np.where(lengths > 0, lengths, 1.0)


def _narrowed(problem: Problem, w: Variables, B: Array) -> Step:
    z = Variables.added(w.name, B.shape[1])
    old = {w.name: Expression(np.zeros(w.size), {z.name: Dense.of(B)})}
    summary = f"solve for the {z.size:,} directions in {w.name} that its rows can tell apart"
    return Step("narrow", summary, substituted(problem, old).including(z), restoring(old))
