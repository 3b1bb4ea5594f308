"""Turning an affine sum of the normal form into a design matrix and an offset."""

import math
from collections.abc import Container, Mapping
from copy import copy
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from svmdsl.compiler.lowering import lower
from svmdsl.compiler.values import Value
from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.terms import Entry, Sum, Term
from svmdsl.problem import Array, Expression
from svmdsl.risk.design import Design, Pick, Product
from svmdsl.risk.features import Features
from svmdsl.risk.reading.cells import Cells, KnownSum, NotRisk

SHIFT = "dual"
"""The role of a shift, which is a perturbation of a constraint's constant. A shift has the value 0
and is carried along wherever its constraint is substituted, so the derivative of the optimum with
respect to it is the constraint's multiplier."""


def unshifted(value: Sum) -> Sum:
    """Return the sum with every shift set to 0."""
    return tuple(term for term in value if not term.entry(SHIFT))


class Layout:
    """The place of each of the model's variables in the risk's vector x, where they lie end to
    end."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        ends = [0, *accumulate(map(math.prod, shapes.values()))]
        self._columns = dict(zip(shapes, map(slice, ends, ends[1:]), strict=True))
        self.shapes, self.width = shapes, ends[-1]

    def columns(self, name: str) -> slice:
        return self._columns[name]

    def named(self, x: Array) -> dict[str, Array]:
        """Split x into the model's variables."""
        return {name: x[self.columns(name)].reshape(shape) for name, shape in self.shapes.items()}

    def joined(self, values: Mapping[str, Any]) -> Array:
        """Join the model's variables into one vector x."""
        return np.concatenate([[], *(np.ravel(values[name]) for name in self.shapes)])


class Affine:
    """The terms of an affine sum, sorted by how each becomes part of a design.

    `picks` are multiples of one entry of a variable, `products` are rows of a data matrix times a
    vector of weights, and `others` are left to the compiler. `offset` has the known terms.

    `variables` are the names that are unknown. Any other name must have a value when the design is
    made, and so must the arguments of any piece.
    """

    def __init__(self, value: Sum, variables: Container[str], pieces: Pieces) -> None:
        picks: dict[Entry, list[Term]] = {}
        products: dict[tuple[Entry, Entry], list[Term]] = {}
        others: dict[Entry, list[Term]] = {}
        constants = []
        for term in (part for each in unshifted(value) for part in _by_rows(each)):
            if (entry := term.primal).name not in variables:
                constants.append(term)
            elif {*trees.indices_in(entry)}.isdisjoint(term.summed):
                picks.setdefault(entry, []).append(term.multiple)
            elif matrix := _matrix_of(term, entry):
                key = replace(entry, at=entry.at[:-1]), replace(matrix, at=matrix.at[:1])
                scale = replace(term.multiple.without(matrix), summed=())
                products.setdefault(key, []).append(scale)
            else:
                others.setdefault(replace(entry, at=()), []).append(term)
        self.offset = KnownSum(tuple(constants), pieces)
        self.picks = [(entry, KnownSum(tuple(own))) for entry, own in picks.items()]
        self.products = [(*key, KnownSum(tuple(own))) for key, own in products.items()]
        self.others = [(entry, terms.written(tuple(own))) for entry, own in others.items()]
        shifts = ((shift, term.without(shift)) for term in value if (shift := term.entry(SHIFT)))
        self.shifts = [(e, term, KnownSum((Term(term.scale, term.factors),))) for e, term in shifts]
        """Each shift in the sum, with its term and its factor there."""

    def design(self, cells: Cells, layout: Layout) -> Design:
        """Return the matrix of the sum's linear part, with a row for each cell."""
        picks = []
        for entry, scale in self.picks:
            at, own = cells.place(entry.at, layout.shapes[entry.name]), layout.columns(entry.name)
            picks.append(Pick(scale.each(cells), own if isinstance(at, slice) else at + own.start))
        products: dict[tuple[str, str], Product] = {}
        for entry, row, scale in self.products:
            matrix, shape = cells.bindings.arrays[row.name], layout.shapes[entry.name][:-1]
            pick = Pick(scale.each(cells), cells.place(row.at + entry.at, matrix.shape[:1] + shape))
            key, start = (entry.name, row.name), layout.columns(entry.name).start
            earlier = products[key].picks if key in products else ()
            products[key] = Product(Features.of(matrix), start, math.prod(shape), (*earlier, pick))
        for entry, node in self.others:
            whole = (Pick(np.ones(cells.size), slice(0, cells.size)),)
            matrix = _coefficients(entry, node, cells)
            products[entry.name, ""] = Product(matrix, layout.columns(entry.name).start, 1, whole)
        return Design((cells.size, layout.width), tuple(picks), tuple(products.values()))


def _matrix_of(term: Term, entry: Entry) -> Entry | None:
    """Return the entry `X[e, j]` of a data matrix, if the term is `w[..., j] * X[e, j]` summed over
    j, times factors that do not depend on j."""
    index, rest = term.summed[0], term.multiple
    if entry.at[-1:] != term.summed or not index.covers(entry.shape[-1]):
        return None
    using = [(base, power) for base, power in rest.factors if index in trees.indices_in(base)]
    match using:
        case [(Entry(at=(_, last)) as matrix, 1)] if last == index and matrix.symbol.kind == "data":
            is_alone = term.indices.count(index) == 2 and matrix.shape[-1] == entry.shape[-1]
            return matrix if is_alone else None
    return None


def _by_rows(term: Term) -> Sum:
    """Split a term with a factor such as `(X[i] - X[j])[k]` into a term for each row."""

    def rows(node: t.Expr | None, last: t.Expr) -> Sum | None:
        match node:
            case t.Index(t.Name(name, axes=(_, _)) as matrix, (t.Expr() as row, *rest)):
                entry = Entry(name, (row, last), matrix.axes, symbol=matrix.symbol)
                return None if any(rest) else terms.single(entry)
            case t.Binary("+" | "-" as operator, left, right):
                first, second = rows(left, last), rows(right, last)
                if first and second:
                    return first + terms.scaled(second, 1 if operator == "+" else -1)
        return None

    for base, power in term.factors if term.unknown else ():
        match base, power:
            case Entry(at=(last,), array=array), 1 if parts := rows(array, last):
                return terms.times((term.without(base),), parts)
    return (term,)


def _coefficients(entry: Entry, node: t.Expr, cells: Cells) -> Features:
    """Compile an expression that is linear in one variable, and return its matrix."""
    evaluator, (frame, rows) = copy(cells.bindings.evaluator), cells.frame
    labels = evaluator.labels(entry.shape)
    unknown = Expression.of(entry.name, math.prod(each.size for each in labels))
    evaluator.values = {**evaluator.values, entry.name: Value.stored(unknown, labels, labels)}
    lowered = lower(evaluator.value(node, frame), rows)
    if lowered.linear.keys() != {entry.name}:
        raise NotRisk("a term has no plain matrix of coefficients")
    matrix = lowered.linear[entry.name]
    return Features.of(matrix.dense() if matrix.is_dense else matrix.sparse())
