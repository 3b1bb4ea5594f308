"""Index sets, and the evaluation of known sums over them.

A cell is one tuple of values of some indices, such as a row i or a pair (i, j). A loss has one term
for each of its cells, and a constraint has one row for each.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import proxy

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.evaluator import TOP, Evaluator, Frame
from svmdsl.compiler.filters import passing
from svmdsl.compiler.known import evaluate
from svmdsl.compiler.labels import Labels, volume
from svmdsl.language import tree as t
from svmdsl.normal import as_array, trees
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.terms import Entry, Sum, single
from svmdsl.normal.trees import Guards, Ix
from svmdsl.problem import Array, Grid
from svmdsl.problem.limits import reserve


class NotRisk(Exception):
    """A model, or a model with this data, is not a penalty plus a loss. The argument says why."""


class KnownSum:
    """A sum with no unknowns, as products of expressions that are evaluated over cells."""

    def __init__(self, value: Sum, pieces: Pieces | None = None) -> None:
        self.terms = []
        for term in value:
            plain = term if term.is_plain else single(as_array((term,), (), pieces))[0]
            factors = [(as_array(single(e), (), pieces), power) for e, power in plain.factors]
            self.terms.append((float(plain.scale), factors))

    def at(self, cells: Cells) -> Any:
        """Return the sum's value in each cell, or one number if it does not depend on the cell."""
        total: Any = 0.0
        for product, factors in self.terms:
            for node, power in factors:
                value = cells.evaluated(node)
                product = product * (value if power == 1 else value ** float(power))
            total = total + product if len(self.terms) > 1 else product
        if not (math.isfinite(total) if isinstance(total, float) else np.isfinite(total).all()):
            raise NotRisk("a coefficient is not finite")
        return total

    def each(self, cells: Cells) -> Array:
        """Return the sum's value in each cell, always as an array."""
        values = self.at(cells)
        return values if getattr(values, "ndim", 0) else np.full(cells.size, values)


class Bindings:
    """The value of each name: a stage's data and parameters, and any variables that are solved."""

    def __init__(self, inputs: Inputs, values: Mapping[str, Any] | None = None) -> None:
        self.inputs, self.values = inputs, dict(values or {})
        self.arrays = {**inputs.named, **self.values}
        self._cells: dict[tuple[tuple[str, ...], Guards], Cells] = {}

    @cached_property
    def evaluator(self) -> Evaluator:
        return self.inputs.evaluator(self.values)

    def given(self, values: Mapping[str, Any]) -> Bindings:
        """Return the bindings with these variables in place of their own. The cells carry over,
        since no guard depends on a variable."""
        other = Bindings(self.inputs, values)
        for key, cells in self._cells.items():
            vars(other._cells.setdefault(key, copy(cells)))["bindings"] = proxy(other)
        return other

    def shape(self, axes: tuple[t.Axis | None, ...]) -> tuple[int, ...]:
        """Return the lengths of these axes."""
        lengths = self.inputs.lengths
        return tuple([lengths[a] if a in lengths else self.evaluator.length(a) for a in axes])  # type: ignore[arg-type, index]

    def cells(self, at: tuple[Ix, ...] = (), guards: Guards = ()) -> Cells:
        """Return the cells of these indices that pass the guards. Equal requests get the same
        object. With no indices there is a single cell."""
        key = tuple([each.name for each in at]), guards and tuple(dict.fromkeys(guards))
        if key not in self._cells:
            self._cells[key] = Cells(proxy(self), at, key[1])
        return self._cells[key]


@dataclass(frozen=True, eq=False)
class Cells:
    """The tuples of values of the indices `at` that pass the guards, in row-major order."""

    bindings: Bindings
    """A weak reference, since a cycle would keep a dropped fit's data in memory. So the cells are
    of use only while their bindings are held."""
    at: tuple[Ix, ...]
    guards: Guards

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The length of each index's axis, whatever the guards leave out."""
        return self.bindings.shape(tuple(each.axis for each in self.at))

    @cached_property
    def frame(self) -> tuple[Frame, Labels]:
        """The evaluator's frame in which the indices are bound, and the labels that run over the
        cells."""
        evaluator = self.bindings.evaluator
        frame, labels, inside = evaluator.loops(trees.loops(self.at), TOP)
        if not self.guards:
            return frame, labels
        selection = passing(evaluator, trees.all_of(self.guards), inside, frame, labels)
        return frame.within(selection), (selection.label,)

    @cached_property
    def size(self) -> int:
        size = volume(self.frame[1]) if self.guards else math.prod(self.shape)
        reserve(size)
        return size

    @cached_property
    def _positions(self) -> dict[str, Array]:
        """Each index's value in every cell, counted from 0."""
        if self.guards:
            return {e.name: np.full(self.size, self.evaluated(e) - 1, np.intp) for e in self.at}
        places = np.indices(self.shape).reshape(len(self.shape), self.size)
        return {each.name: own for each, own in zip(self.at, places, strict=True)}

    def evaluated(self, node: t.Expr) -> Any:
        """Return a known expression's value in each cell, or one number if it uses no index. A
        number or a vector of the inputs is looked up, and the rest is left to the compiler."""
        arrays = self.bindings.arrays
        if isinstance(node, t.Name) and node.name in arrays:
            return np.float64(arrays[node.name])
        match node:
            case t.Index(t.Name(name), (t.Expr() as index,)) if name in arrays:
                return arrays[name][self.place((index,), arrays[name].shape)]
        frame, labels = self.frame
        known = self.bindings.evaluator.known(node, frame).known
        return evaluate(known, labels).ravel() if known.labels else evaluate(known, ())[()]

    def place(self, indices: tuple[t.Expr, ...], shape: tuple[int, ...]) -> Array | int | slice:
        """Return, for each cell, the flat position of these indices in an array of this shape. The
        result is a slice if the cells run over the whole array, and a number if all agree."""
        if indices and not self.guards and indices == self.at and shape == self.shape:
            return slice(0, self.size)
        flat: Any = 0
        for index, length in zip(indices, shape, strict=True):
            exact = self._positions[index.name] if type(index) is Ix else self.evaluated(index) - 1
            own = exact.astype(np.intp, copy=False)
            if own is not exact and np.any(own != exact):
                raise NotRisk("an index is not a whole number")
            if self.size and not 0 <= own.min() <= own.max() < length:
                raise NotRisk("an index is out of range")
            flat = flat * length + own
        return flat if getattr(flat, "ndim", 0) else int(flat)

    def positions(self, indices: tuple[t.Expr, ...], shape: tuple[int, ...]) -> Array:
        """Return the positions that `place` gives, always as an array."""
        place = self.place(indices, shape)
        return np.arange(self.size) if isinstance(place, slice) else np.full(self.size, place)

    def within(self, other: Cells, indices: tuple[t.Expr, ...] | None = None) -> Array:
        """Return, for each of these cells, the number of the cell of `other` that the indices
        pick."""
        flat = self.positions(other.at if indices is None else indices, other.shape)
        return np.searchsorted(other.grid.positions, flat) if other.guards else flat

    @cached_property
    def grid(self) -> Grid:
        """The cells' layout in an array, by which a value for each cell is reported."""
        axes = tuple(each.axis if isinstance(each.axis, str) else None for each in self.at)
        kept = self.positions(self.at, self.shape) if self.guards else None
        return Grid(self.shape, axes, (1,) * len(axes), kept)

    def rows(self, axis: t.Axis | None, body: Sum = ()) -> list[Array]:
        """Return each cell's position on this axis, once for every index that runs over the axis.
        If none does, as in a loop over `5..n`, the positions are those at which `body` reads."""
        if whole := [self._positions[each.name] for each in self.at if each.axis == axis]:
            return whole
        entries = (e for term in body for e, _ in term.factors if isinstance(e, Entry))
        picks = {i: None for e in entries for i, a in zip(e.at, e.shape, strict=False) if a == axis}
        own = (each for each in picks if set() < set(trees.indices_in(each)) <= set(self.at))
        return [self.positions((each,), self.bindings.shape((axis,))) for each in own]
