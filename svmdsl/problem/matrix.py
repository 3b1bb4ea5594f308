"""All of a problem's rows as one matrix over the flat vector of its variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem.expression import Expression
from svmdsl.problem.operators import Array, Dense, Sparse

PANEL_WIDTH = 4
"""A dense block with fewer rows or columns than this is cheaper to hold as sparse."""


@dataclass(frozen=True, eq=False)
class Panel:
    """A dense block of the matrix, which is not copied, and the rows and columns that it covers."""

    rows: slice
    columns: slice
    block: Dense


@dataclass(frozen=True, eq=False)
class Matrix:
    """The sum of a sparse matrix and some dense panels. No entry is in two of them."""

    rest: sparse.csr_array
    panels: tuple[Panel, ...] = ()

    @staticmethod
    def stacking(bodies: Sequence[Expression], columns: Mapping[str, slice]) -> Matrix:
        """Return the linear parts of these expressions, one below the other."""
        width = max((place.stop for place in columns.values()), default=0)
        strips, panels, top = [sparse.csr_array((0, width))], [], 0
        for body in bodies:
            strip = sparse.csr_array((body.size, width))
            for name, block in body.linear.items():
                block = block.formed()
                if isinstance(block, Dense) and min(block.shape) >= PANEL_WIDTH:
                    panels.append(Panel(slice(top, top + body.size), columns[name], block))
                else:
                    part = block.sparse()
                    shifted = (part.data, part.indices + columns[name].start, part.indptr)
                    strip = strip + sparse.csr_array(shifted, shape=strip.shape)
            strips.append(strip)
            top += body.size
        return Matrix(sparse.vstack(strips, format="csr"), tuple(panels))

    @property
    def shape(self) -> tuple[int, int]:
        return self.rest.shape

    @property
    def entries(self) -> int:
        """The number of stored entries."""
        return self.rest.nnz + sum(panel.block.matrix.size for panel in self.panels)

    @cached_property
    def _transposed(self) -> Any:
        return self.rest.T

    def dot(self, x: Array) -> Array:
        total = self.rest @ x
        for panel in self.panels:
            total[panel.rows] += panel.block.dot(x[panel.columns])
        return total

    def tdot(self, y: Array) -> Array:
        total = self._transposed @ y
        for panel in self.panels:
            total[panel.columns] += panel.block.tdot(y[panel.rows])
        return total

    def absolute_dot(self, x: Array) -> Array:
        """Return `|A| @ |x|`."""
        total = Sparse(self.rest).absolute_dot(x)
        for panel in self.panels:
            total[panel.rows] += panel.block.absolute_dot(x[panel.columns])
        return total

    def power_tdot(self, y: Array, power: int = 1) -> Array:
        """Return `(|A|^power).T @ y`; a power of 0 counts the non-zero entries."""
        total = Sparse(self.rest).power_tdot(y, power)
        for panel in self.panels:
            total[panel.columns] += panel.block.power_tdot(y[panel.rows], power)
        return total

    def take(self, rows: Array) -> Matrix:
        """Return the matrix of these rows, which must ascend."""
        panels = []
        for panel in self.panels:
            first, last = np.searchsorted(rows, (panel.rows.start, panel.rows.stop))
            if last > first:
                block = panel.block.take(rows[first:last] - panel.rows.start)
                panels.append(Panel(slice(first, last), panel.columns, block))
        return Matrix(self.rest[rows], tuple(panels))

    def dense(self, columns: Array) -> Array:
        """Return a dense array of these columns, which must ascend."""
        part = Sparse(self.rest[:, columns]).dense()
        for panel in self.panels:
            first, last = np.searchsorted(columns, (panel.columns.start, panel.columns.stop))
            source = panel.block.matrix
            if last - first < source.shape[1]:
                source = source[:, columns[first:last] - panel.columns.start]
            np.multiply(source, panel.block.scale[:, None], out=part[panel.rows, first:last])
        return part

    def sparse(self, columns: Array | None = None) -> sparse.csr_array:
        """Return a sparse array of these columns, which must ascend, or else of all of them."""
        wanted = np.arange(self.shape[1]) if columns is None else columns
        whole = self.rest if columns is None else self.rest[:, columns]
        for panel in self.panels:
            first, last = np.searchsorted(wanted, (panel.columns.start, panel.columns.stop))
            if last > first:
                inside = panel.block.matrix[:, wanted[first:last] - panel.columns.start]
                part = Dense(inside, panel.block.scale).sparse()
                margins = panel.rows.start, self.shape[0] - panel.rows.stop
                placed = part.data, part.indices + first, np.pad(part.indptr, margins, "edge")
                whole = whole + sparse.csr_array(placed, whole.shape)
        return whole
