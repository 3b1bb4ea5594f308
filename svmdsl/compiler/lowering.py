"""Lowering, which turns a value's labelled terms into an `Expression` with matrices of
coefficients."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmdsl.compiler.contraction import total
from svmdsl.compiler.kernels import kernel_coefficient
from svmdsl.compiler.known import ONE, Known, Leaf, Operation, evaluate, positions, same_entries
from svmdsl.compiler.labels import Label, Labels, minus, union, volume
from svmdsl.compiler.operations import cancelled, rounding, times
from svmdsl.compiler.values import Term, Unknown, Value
from svmdsl.problem import Array, Dense, Diagonal, Expression, Operator, Sparse
from svmdsl.problem.expression import proportion
from svmdsl.problem.limits import MAX_LENGTH, reserve


def lower(value: Value, rows: Labels, over: Labels = ()) -> Expression:
    """Return the value summed over `over`, as an expression with a row for each entry of `rows`. A
    constant that cancels to within its rounding error becomes 0."""
    reserve(volume(rows), "rows", MAX_LENGTH)
    whole, error = _lower_term(value.terms[0], rows, over), None
    for term in value.terms[1:]:
        before, part = whole.constant, _lower_term(term, rows, over)
        whole += part
        if before.any() and part.constant.any():
            error = (rounding(before) if error is None else error) + rounding(part.constant)
            constant, error = cancelled(whole.constant, error)
            whole = replace(whole, constant=constant)
    return whole


def _lower_term(term: Term, rows: Labels, over: Labels) -> Expression:
    if not term.unknowns:
        return Expression(total(term.factor, over).flat(rows))
    if len(term.unknowns) == 2:
        return _lower_product(term, rows, over)
    (unknown,) = term.unknowns
    picks = _coefficient(term.factor, unknown.index, rows, over, unknown.source.size)
    return unknown.source.mapped_by(picks)


def _lower_product(term: Term, rows: Labels, over: Labels) -> Expression:
    """Lower a term that has two unknowns. It becomes a sum of squares if its factors are
    proportional."""
    first, second = sorted(term.unknowns, key=lambda u: volume(minus(u.index.labels, rows)))
    if first.source is second.source and same_entries(first.index, second.index):
        source = first.source
        square = first.squared or Expression.product(source, source, Diagonal.identity(source.size))
        return _lower_term(Term(term.factor, (Unknown(square, first.index),)), rows, over)
    # Σ_j first[j] · (Σ_k factor[j, k] · second[k]), so a double sum holds one matrix.
    pairs = union(rows, first.index.labels)
    left = _lower_term(Term(ONE, (first,)), pairs, ())
    right = _lower_term(Term(term.factor, (second,)), pairs, minus(over, pairs))
    weights = _coefficient(ONE, positions(pairs), rows, minus(pairs, rows), volume(pairs))
    ratio = proportion(left, right)
    if ratio is None:
        return Expression.product(left, right, weights)
    return Expression.product(left, left, weights @ Diagonal(ratio))


def _coefficient(factor: Known, index: Leaf, rows: Labels, over: Labels, width: int) -> Operator:
    """Return the matrix C with `(C @ x)[rows] = Σ_over factor · x[index]`."""
    summed = minus(index.labels, rows)
    parts = total(factor, minus(over, summed)).factors()
    outer = times(*(part for part in parts if not minus(part.labels, rows)))
    scale = outer.flat(rows) if outer.labels else float(evaluate(outer, ()))
    inner = [part for part in parts if minus(part.labels, rows)]
    height = volume(rows)
    for place, part in enumerate(inner):
        match part:  # A sum of sparse arrays is lowered side by side, and so stays sparse.
            case Operation("add" | "subtract", (p, q)) if p.is_sparse and q.is_sparse:
                rest = times(*inner[:place], *inner[place + 1 :])
                a, b = (_coefficient(times(rest, e), index, rows, summed, width) for e in (p, q))
                return (a + (b if part.function == "add" else b.scaled(-1.0))).scaled(scale)
    if not summed:
        return _picking(index.flat(rows), width).scaled(scale)
    block = kernel_coefficient(inner, index, rows, width) or _from_sparse(inner, index, rows, width)
    if block:
        return block.scaled(scale)
    values = evaluate(times(*inner), rows + summed).reshape(height, volume(summed))
    if summed == index.labels:
        columns = index.flat(summed)
        if 2 * len(columns) >= width:
            return Dense.of(values).scaled(scale) @ _picking(columns, width)
    pointers = np.arange(height + 1) * volume(summed)
    entries = (values.flatten(), evaluate(index, rows + summed).flatten(), pointers)
    return _tidied(sparse.csr_array(entries, shape=(height, width))).scaled(scale)


def _picking(columns: Array, width: int) -> Operator:
    """Return the matrix whose row i picks entry `columns[i]` of a vector, in the cheapest
    storage."""
    if len(columns) == width and np.all(columns[1:] > columns[:-1]):
        return Diagonal.identity(width)
    if width == 1:
        return Dense.of(np.ones((len(columns), 1)))
    return Sparse.selecting(columns, width)


def _from_sparse(inner: list[Known], index: Leaf, rows: Labels, width: int) -> Operator | None:
    """Return the coefficient matrix if one factor is a sparse matrix, and otherwise None. The other
    factors are evaluated only at its stored entries."""
    matrices = ((each, found) for each in inner if (found := each.sparse_matrix()))
    if not (first := next(matrices, None)):
        return None
    part, (matrix, down, across) = first
    if len(inner) == 1 and (rows, index.labels) == ((down,), (across,)):
        return Sparse(matrix) @ _picking(index.flat((across,)), width)
    entries = matrix.tocoo()
    entry = Label(entries.nnz)
    at = {down: Leaf(entries.row, (entry,)), across: Leaf(entries.col, (entry,))}
    order = (entry, *minus(union(rows, index.labels), (down, across)))
    others = (each.substituted(at) for each in inner if each is not part)
    values = times(Leaf(entries.data, (entry,)), *others).flat(order)
    places = positions(rows).substituted(at).flat(order), index.substituted(at).flat(order)
    return _tidied(sparse.csr_array((values, places), shape=(volume(rows), width)))


def _tidied(matrix: sparse.csr_array) -> Sparse:
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Sparse(matrix)
