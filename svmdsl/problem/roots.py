"""A convex quadratic as the squared norm of an affine vector, and back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import sparse

from svmdsl.problem.expression import Expression, Point
from svmdsl.problem.operators import Array, Dense, Diagonal, Gram, Kernel, Operator, Sparse
from svmdsl.problem.operators.kernel import Term, picked, ratio
from svmdsl.problem.operators.pairwise.gram import Root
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


def _apart(vector: Expression) -> tuple[Expression, list[tuple[Operator, Gram, Expression]]]:
    """The vector without the kernels' roots in it; and each of those, `L @ root(K) @ e`, as L, K
    and e. That is only where each has rows to itself, and else nothing is taken out."""
    found: list[tuple[Operator, Gram, Expression]] = []
    plain = Expression(vector.constant)
    for name, block in vector.linear.items():
        if not isinstance(block, Kernel):
            plain += Expression(np.zeros(vector.size), {name: block})
            continue
        if block.rest is not None:
            plain += Expression(np.zeros(vector.size), {name: block.rest})
        for term in block.terms:
            if not isinstance(root := term.gram.formula, Root) or not _is_placing(term):
                return vector, []
            inner = Expression(np.zeros(root.of.shape[0]), {name: term.right})
            for at, (left, gram, others) in enumerate(found):
                if gram.equals(root.of) and (c := ratio(left, term.left)) is not None:
                    found[at] = left, gram, others + inner.scaled(c)
                    break
            else:
                found.append((term.left, root.of, inner))
    uses = sum((left.row_counts() for left, _, _ in found), np.zeros(vector.size))
    shared = uses + (plain.constant != 0) + plain.term_counts()
    return (plain, found) if np.all(shared[uses > 0] == 1) else (vector, [])


def _is_placing(term: Term) -> bool:
    """Whether its left side puts each entry in one place, and scales them all alike."""
    picks = picked(term.left.transposed())
    return picks is not None and bool(np.all(picks[1] == picks[1][0]))


def squared_norm(vector: Expression) -> Expression:
    """`‖vector‖²`, with no root of a kernel in it."""
    plain, roots = _apart(vector)
    total = Expression.product(plain, plain, Dense.row(np.ones(plain.size)))
    for left, gram, inner in roots:
        weights = Sparse(sparse.csr_array(left.column_squares()[None]))
        total += Expression.product(inner, inner.mapped_by(Kernel.of(gram)), weights)
    return total.simplified() if roots else total


def turned_value(vector: Expression, x: Point) -> Array:
    """Its value, but with each kernel's root turned on to one axis. That keeps every norm, and
    spares factorising the kernel."""
    if not vector.grams or vector.products:
        return vector.value(x)
    plain, roots = _apart(vector)
    total = plain.value(x)
    for left, gram, inner in roots:
        z, turned = inner.value(x), np.zeros(inner.size)
        turned[0] = np.sqrt(max(0.0, float(z @ gram.dot(z[:, None])[:, 0])))
        total += left.dot(turned)
    return total
