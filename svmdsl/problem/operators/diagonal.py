"""A square matrix that is zero off its diagonal."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from svmdsl.problem.limits import reserve
from svmdsl.problem.operators.base import Array, Operator, is_one
from svmdsl.problem.operators.sparse import Sparse


@dataclass(frozen=True, eq=False)
class Diagonal(Operator):
    values: Array

    @staticmethod
    def identity(size: int) -> Diagonal:
        return Diagonal(np.ones(size))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), len(self.values)

    @property
    def stored(self) -> int:
        return len(self.values)

    def dot(self, x: Array) -> Array:
        return self.values * x

    def tdot(self, y: Array) -> Array:
        return self.values * y

    def take(self, rows: Array | slice) -> Sparse:
        picked = np.arange(len(self.values))[rows] if isinstance(rows, slice) else rows
        return Sparse.selecting(picked, len(self.values)).scaled(self.values[picked])

    def scaled(self, by: Array | float) -> Diagonal:
        return self if is_one(by) else Diagonal(self.values * by)

    def scaled_columns(self, by: Array) -> Diagonal:
        return self.scaled(by)

    def transposed(self) -> Diagonal:
        return self

    def mapped(self, function: Callable[[Array], Array]) -> Diagonal:
        return Diagonal(function(self.values))

    def diagonal(self) -> Array:
        return self.values

    def as_diagonal(self) -> Array:
        return self.values

    def dense(self) -> Array:
        reserve(len(self.values) ** 2)
        return np.diag(self.values)

    def sparse(self) -> csr_array:
        places = np.arange(len(self.values) + 1)
        return csr_array((self.values.copy(), places[:-1].copy(), places), self.shape)

    def __matmul__(self, other: Operator) -> Operator:
        return other.scaled(self.values)

    def __add__(self, other: Operator) -> Operator:
        values = other.as_diagonal()
        return other + self if values is None else Diagonal(self.values + values)

    def row_range(self) -> tuple[Array, Array]:
        return np.minimum(self.values, 0), np.maximum(self.values, 0)

    def is_zero(self) -> bool:
        return not self.values.any()

    def is_definite(self, scale: Array, lift: float) -> bool:
        return bool(np.all(self.values * scale**2 + lift > 0))
