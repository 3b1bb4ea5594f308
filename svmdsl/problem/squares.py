"""Stacking affine expressions, naming those that are squared, and writing a convex quadratic as the
squared norm of one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse

from svmdsl.problem.expression import Expression, Products
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.problem.operators import Array, Dense, Diagonal, Kernel, Operator, Sparse
from svmdsl.problem.problem import Grid, Problem, Rows, Variables
from svmdsl.problem.quadratic import layout, row_hessians

FLAT = 1e-14
"""An eigenvalue below this share of the largest is rounding."""

LEFT_OVER = 1e-7
"""The share of the linear part that completing the square may miss. It is loose, since the step
divides by the root of a small eigenvalue."""


def stacked(parts: Sequence[Expression]) -> Expression:
    """Return these affine expressions as one, each below the one before."""
    if len(parts) == 1:
        return parts[0]
    widths = {name: block.shape[1] for part in parts for name, block in part.linear.items()}
    linear: dict[str, Operator] = {}
    for name, width in widths.items():
        blocks = [p.linear.get(name) or Sparse(sparse.csr_array((p.size, width))) for p in parts]
        filled = sum(block.shape[0] for block in blocks if block.is_dense)
        if any(block.is_lazy for block in blocks):
            linear[name] = reduce(add, _placed(blocks))
        elif 2 * filled > sum(part.size for part in parts):
            linear[name] = Dense.of(np.vstack([block.dense() for block in blocks]))
        else:
            linear[name] = Sparse(sparse.vstack([block.sparse() for block in blocks], format="csr"))
    return Expression(np.concatenate([part.constant for part in parts]), linear)


def _placed(blocks: Sequence[Operator]) -> Iterator[Operator]:
    """Yield each block at its own rows of the stack, with 0 in the other rows."""
    ends = np.cumsum([block.shape[0] for block in blocks])
    for block, end in zip(blocks, ends, strict=True):
        place = Sparse.adding(np.arange(end - block.shape[0], end), ends[-1])
        yield place @ (block if block.is_lazy else Sparse(block.sparse()))


def by_owner(parts: Sequence[tuple[Expression, Array]]) -> tuple[Expression, Array]:
    """Stack these expressions, and sort the rows by their owners. Return the rows and the
    owners."""
    rows, owners = stacked([e for e, _ in parts]), np.concatenate([own for _, own in parts])
    if np.all(np.diff(owners) >= 0):
        return rows, owners
    order = np.argsort(owners, kind="stable")
    return rows.take(order), owners[order]


def with_named_squares(problem: Problem) -> tuple[Problem, dict[str, Products]]:
    """Return the problem with a new variable r for each e that its objective squares, and the rows
    `r - e == 0`. Also return the squares that were so replaced, by the names of those rows."""
    if problem.objective is None:
        return problem, {}
    objective, named = problem.objective.affine_part, {}
    for each in problem.objective.products:
        if each.is_squares and not _is_plain(each.left):
            residual = Variables.added(problem.fresh("residual"), each.left.size)
            r, name = residual.expression, problem.fresh(f"{residual.name}_is")
            tie = Rows(name, r - each.left, "==", Grid.plain(r.size))
            problem, named[name] = problem.including(residual, tie), each
            each = Products(each.weights, r, r)
        objective += Expression.product(each.left, each.right, each.weights)
    return replace(problem, objective=objective), named


def _is_plain(inner: Expression) -> bool:
    """Return whether each entry is a multiple of one variable."""
    if len(inner.linear) != 1 or inner.constant.any():
        return False
    (block,) = inner.linear.values()
    return not (block.is_dense and block.shape[1] > 1) and block.row_counts().max(initial=0) <= 1


def norm_form(form: Expression) -> tuple[Expression, Array] | None:
    """Return an affine e and ascending owners, such that `‖e[owners == i]‖²` equals row i of the
    form. Return None if a row is not convex or can be negative. A kernel's root is evaluated only
    if a square must be completed."""
    if form.linear or np.any(form.constant < 0) or not is_sum_of_squares(form):
        return _from_hessians(form.multiplied_out())
    if form.constant.any() or not form.products:
        ones = Expression(np.ones(form.size))
        form += Expression.product(ones, ones, Diagonal(form.constant))
    weights = sparse.hstack([each.weights.sparse() for each in form.products], format="csr")
    weights.eliminate_zeros()
    roots, factors = weights.sqrt().tocoo(), stacked([each.left for each in form.products])
    return factors.take(roots.col).scaled(roots.data), roots.row


def _from_hessians(form: Expression) -> tuple[Expression, Array] | None:
    """Find the `norm_form` by factorising each row's Hessian and completing the square."""
    columns, parts = layout(form.widths), []
    for rows, hessian in row_hessians(form):
        if not hessian.is_semidefinite:
            return None
        whole = Diagonal.identity(len(hessian.diagonal))
        pieces = [*_roots(Diagonal(hessian.diagonal / 2))]
        pieces += [r @ whole.take(hessian.columns) for r in _roots(hessian.matrix.scaled(0.5))]
        root = stacked([_by_name(each, columns) for each in pieces] or [Expression(np.zeros(0))])
        shifted = _completed(root, form.affine_part.take(rows).simplified(), columns)
        if shifted is None:
            return None
        parts.append((shifted, np.repeat(rows, shifted.size // len(rows))))
    return by_owner(parts)


def _by_name(matrix: Operator, columns: Mapping[str, slice]) -> Expression:
    """Return `matrix @ x` as an expression, where x holds the named blocks at these columns."""
    whole = Diagonal.identity(matrix.shape[1])
    blocks = {name: matrix @ whole.take(place).transposed() for name, place in columns.items()}
    return Expression(np.zeros(matrix.shape[0]), blocks).simplified()


def _roots(matrix: Operator) -> Iterator[Operator]:
    """Yield matrices F whose products F'F add up to this semidefinite matrix."""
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
    """Return a vector for each row of `rest`, whose squared norm is `‖root‖²` plus that row. The
    vectors are stacked. Return None if some row has no such vector."""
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
