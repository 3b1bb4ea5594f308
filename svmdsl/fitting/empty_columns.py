"""Solving without the columns of a sparse matrix that have no entries.

A LIBSVM file with one very large index has millions of them. If a model treats all columns alike,
then one empty column can stand for the rest, so long as it ends with a weight of 0 at no cost.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.fitting.in_risk_form import PreparedRisk
from svmdsl.language import tree as t
from svmdsl.language.walk import children
from svmdsl.normal.problem import Expanded
from svmdsl.normal.terms import Entry
from svmdsl.normal.trees import Ix
from svmdsl.problem import Array
from svmdsl.results.solution import Solution, Values
from svmdsl.risk.losses import Largest

SPARE = 10
"""Empty columns are left out if the matrix has this many times more columns than entries."""


@dataclass(frozen=True, eq=False)
class UsedColumns:
    """The columns of the matrix `name` that have entries. They lie along `axis`."""

    problem: Expanded
    given: Inputs
    name: str
    axis: str
    used: Array

    @staticmethod
    def of(problem: Expanded, inputs: Inputs, data: Dataset) -> UsedColumns | None:
        """Find the used columns, if nearly all are empty and the model treats them all alike."""
        program, name = inputs.program, data.features or ""
        matrix: Any = inputs.arrays.get(name)
        is_sparse = sparse.issparse(matrix) and matrix.ndim == 2
        if not is_sparse or matrix.shape[1] < SPARE * (matrix.nnz + 10):
            return None
        axis = program.shapes[name][1]
        is_shared = [a for each in inputs.arrays for a in program.shapes[each]].count(axis) > 1
        if program.written or program.stages[1:] or problem.unread or is_shared:
            return None
        if isinstance(axis, str) and all(_is_alike(node, axis) for node in _nodes(problem)):
            return UsedColumns(problem, inputs, name, axis, np.unique(matrix.tocsr().indices))
        return None

    def inputs(self, empty: int) -> Inputs:
        """Return the inputs with only the used columns, followed by this many empty ones."""
        given, width = self.given, len(self.used) + empty
        matrix = given.arrays[self.name].tocsr()
        places = np.searchsorted(self.used, matrix.indices).astype(matrix.indptr.dtype)
        matrix = sparse.csr_array((matrix.data, places, matrix.indptr), (matrix.shape[0], width))
        arrays, lengths = {**given.arrays, self.name: matrix}, {**given.lengths, self.axis: width}
        return replace(given, arrays=arrays, lengths=lengths)

    def widened(self, found: Solution, *prepared: PreparedRisk) -> Solution | None:
        """Give all the columns to a solution that was found with one empty column.

        `prepared` are the risks with one empty column and with two. None if the other empty
        columns might change the answer: that one has a weight or a cost, or is in a `max`.
        """
        if found.status != "optimal":
            return None
        one, two = (each.solver.whole for each in prepared)
        shapes = {name: each.entry.shape for name, each in self.problem.variables.items()}
        places = {name: axes.index(self.axis) for name, axes in shapes.items() if self.axis in axes}
        solved, duals = found.values.solved, found.values.duals
        has_weight = any(np.take(solved[n], -1, at).any() for n, at in places.items())
        has_max = any(isinstance(c.loss, Largest) and not c.design.products for c in one.costs)
        is_free = np.isclose(one.at(np.zeros(one.width)), two.at(np.zeros(two.width)), 1e-14, 0)
        if has_weight or has_max or not is_free:
            return None
        axes = {each.name: tuple(i.axis for i in each.at) for each in self.problem.relations}
        wide = Values(self.given, self._padded(solved, shapes), self._padded(duals, axes))
        return found.restated(wide)

    def _padded(self, named: Mapping[str, Any], axes: Mapping[str, tuple]) -> dict[str, Any]:
        """Widen the arrays that `axes` names, with the last column's values in each empty one."""
        padded = {name: each for name, each in named.items() if name in axes}
        for name in padded:
            for place in (place for place, axis in enumerate(axes[name]) if axis == self.axis):
                narrow = np.moveaxis(padded[name], place, 0)
                # Zeros take no memory until they are written.
                wide = np.zeros((self.given.lengths[self.axis], *narrow.shape[1:]))
                if narrow[-1].any():
                    wide[:] = narrow[-1]
                wide[self.used] = narrow[:-1]
                padded[name] = np.moveaxis(wide, 0, place)
        return padded


def _nodes(problem: Expanded) -> Iterator[t.Node]:
    """Yield every factor and every filter in the problem's normal form."""
    for term in problem.all_terms():
        yield from (*(base for base, _ in term.factors), *term.guards)
    yield from (guard for each in problem.relations for guard in each.guards)
    yield from (guard for each in problem.variables.values() for guard in each.guards)
    yield from (guard for each in problem.pieces.values() for guard in each.guards + each.among)


def _is_alike(node: t.Node, axis: str) -> bool:
    """Whether the node says nothing of the axis's length, or of a column's place on it."""
    body = node.symbol.body if isinstance(node, Entry | t.Apply) else None
    if body and not _is_alike(body, axis):
        return False
    if isinstance(node, Entry) and node.array is None:
        return node.name != axis and all(
            isinstance(index, Ix) and index.covers(own) if own == axis else _is_alike(index, axis)
            for index, own in zip(node.at, node.shape, strict=True)
        )
    if isinstance(node, Ix):
        return node.axis != axis
    if isinstance(node, t.Name):
        return node.name != axis and axis not in node.axes and node.symbol.kind != "let"
    return not isinstance(node, t.Loop) and all(_is_alike(each, axis) for each in children(node))
