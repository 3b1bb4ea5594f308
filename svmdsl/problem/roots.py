"""A convex quadratic as the squared norm of an affine vector."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from svmdsl.problem.expression import Expression
from svmdsl.problem.operators import Array, Dense, Diagonal, Kernel, Operator, Sparse
from svmdsl.problem.quadratic import expand, layout, rows_alike
from svmdsl.problem.squares import stacked

FLAT = 1e-14
"""An eigenvalue below this share of the largest is rounding."""

LEFT_OVER = 1e-7
"""Completing the square may miss by this share. It divides by the root of a small eigenvalue."""


def norm_form(form: Expression) -> tuple[Expression, Array] | None:
    """e and ascending owners, with `‖e[owners == i]‖²` equal to row i. None if a row is not convex
    or can be negative. A kernel's root is not worked out unless a square must be completed."""
    columns, form = layout(form.widths), form.multiplied_out()
    parts, owners = [], []
    for rows in rows_alike(form):
        quadratic = Expression(np.zeros(form.size), {}, form.products).take(rows[:1])
        hessian = expand(quadratic, columns).hessian
        if not hessian.is_semidefinite:
            return None
        whole = Diagonal.identity(len(hessian.diagonal))
        pieces = [*_roots(Diagonal(hessian.diagonal / 2))]
        pieces += [r @ whole.take(hessian.columns) for r in _roots(hessian.matrix.scaled(0.5))]
        root = stacked([_by_name(each, columns) for each in pieces] or [Expression(np.zeros(0))])
        shifted = _completed(root, form.affine_part.take(rows).simplified(), columns)
        if shifted is None:
            return None
        parts.append(shifted)
        owners.append(np.repeat(rows, shifted.size // len(rows)))
    tail, owner = stacked(parts), np.concatenate(owners)
    order = np.argsort(owner, kind="stable")
    return (tail.take(order), owner[order]) if np.any(np.diff(owner) < 0) else (tail, owner)


def _by_name(matrix: Operator, columns: Mapping[str, slice]) -> Expression:
    whole = Diagonal.identity(matrix.shape[1])
    blocks = {name: matrix @ whole.take(place).transposed() for name, place in columns.items()}
    return Expression(np.zeros(matrix.shape[0]), blocks).simplified()


def _roots(matrix: Operator) -> Iterator[Operator]:
    """Matrices F whose F'F add up to this semidefinite one."""
    if isinstance(matrix, Kernel) and matrix.is_plainly_semidefinite():
        for term in matrix.terms:
            yield Kernel.of(term.gram.root).scaled(np.sqrt(term.weight or 0)) @ term.right
        yield from _roots(matrix.rest) if matrix.rest else ()
    elif len(used := np.flatnonzero(diagonal := matrix.diagonal())):
        scale = np.sqrt(diagonal[used])
        pick = Sparse.selecting(used, len(diagonal)).scaled(scale)
        if matrix.is_diagonal():
            yield pick
            return
        values, vectors = np.linalg.eigh(matrix.block(used, used) / scale / scale[:, None])
        kept = values > FLAT * values.max()
        yield Dense.of((vectors[:, kept] * np.sqrt(values[kept])).T) @ pick


def _completed(
    root: Expression, rest: Expression, columns: Mapping[str, slice]
) -> Expression | None:
    """For each row of `rest`, in turn, the vector whose squared norm is `‖root‖² + rest`."""
    shifts: Array = np.zeros((rest.size, root.size))
    spare = rest.constant
    if rest.linear:
        F, slopes = root.dense(columns), rest.dense(columns)
        shifts = np.linalg.lstsq(F.T, slopes.T / 2, rcond=None)[0].T
        if np.abs(2 * shifts @ F - slopes).max() > LEFT_OVER * np.abs(slopes).max():
            return None
        spare = spare - np.sum(shifts**2, axis=1)
        spare[np.abs(spare) <= LEFT_OVER * np.abs(rest.constant) * (spare < 0)] = 0
    if np.any(spare < 0):
        return None
    if spare.any():
        root = stacked([root, Expression(np.zeros(1))])
        shifts = np.column_stack([shifts, np.sqrt(spare)])
    copies = root.take(np.tile(np.arange(root.size), rest.size)) if rest.size > 1 else root
    return copies + shifts.ravel()
