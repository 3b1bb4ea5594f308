"""Turning an affine sum of the normal form into a design matrix and an offset."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Layout:
    """The place of each of the model's variables in the risk's vector x."""

    starts: Mapping[str, int]
    shapes: Mapping[str, tuple[int, ...]]
    width: int

    @staticmethod
    def of(shapes: Mapping[str, tuple[int, ...]]) -> Layout:
        """Lay out variables of these shapes end to end."""
        ends = [0, *accumulate(map(math.prod, shapes.values()))]
        return Layout(dict(zip(shapes, ends, strict=False)), shapes, ends[-1])

    def columns(self, name: str) -> slice:
        return slice(self.starts[name], self.starts[name] + math.prod(self.shapes[name]))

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
            entry = term.entry("primal")
            if entry is None or entry.name not in variables:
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
        self.shifts = [term for term in value if term.entry(SHIFT)]

    def design(self, cells: Cells, layout: Layout) -> Design:
        """Return the matrix of the sum's linear part, with a row for each cell."""
        picks = []
        for entry, scale in self.picks:
            index = cells.place(entry.at, layout.shapes[entry.name])
            picks.append(Pick(scale.each(cells), _moved(index, layout.starts[entry.name])))
        products: dict[tuple[str, str], Product] = {}
        for entry, row, scale in self.products:
            matrix, shape = cells.bindings.arrays[row.name], layout.shapes[entry.name][:-1]
            index = cells.place(row.at + entry.at, (matrix.shape[0], *shape))
            pick = Pick(scale.each(cells), index)
            key = entry.name, row.name
            first = Product(Features.of(matrix), layout.starts[entry.name], math.prod(shape), ())
            products[key] = replace(first, picks=(*products.get(key, first).picks, pick))
        for entry, node in self.others:
            whole = (Pick(np.ones(cells.size), slice(0, cells.size)),)
            matrix = _coefficients(entry, node, cells)
            products[entry.name, ""] = Product(matrix, layout.starts[entry.name], 1, whole)
        return Design((cells.size, layout.width), tuple(picks), tuple(products.values()))

    def shift_slopes(self, cells: Cells, u: Array) -> Iterator[tuple[Entry, Cells, Array]]:
        """Yield each shift in the sum: its entry, its cells, and the derivative of `u @ scores`
        with respect to it in each of those cells."""
        for term in self.shifts:
            entry = term.entry(SHIFT)
            own = cells.bindings.cells(cells.at + term.summed, cells.guards + term.guards)
            assert entry is not None
            scale = KnownSum((replace(term.without(entry), summed=(), guards=()),)).at(own)
            yield entry, own, scale * u[own.within(cells)]


def _moved(index: Array | int | slice, start: int) -> Array | int | slice:
    if isinstance(index, slice):
        return slice(index.start + start, index.stop + start)
    return index + start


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
