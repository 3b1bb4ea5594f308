"""The two matrices of a kernel that is restricted to landmarks. `kernels.landmarks` names them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from svmdsl.compiler.formulas import gram_of, is_pairwise
from svmdsl.compiler.known import evaluate
from svmdsl.compiler.labels import volume
from svmdsl.compiler.values import Value
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve
from svmdsl.problem.operators import Gram, chunks
from svmdsl.problem.operators.pairwise.cholesky import Factor
from svmdsl.problem.operators.pairwise.gram import is_semidefinite_matrix

DEPENDENT = 1e-12
"""A landmark gets no weight if its squared distance from the span of those chosen before it is
below this share of its squared norm, since rounding hides its own direction."""

PART = 1 << 21
"""So many entries are whitened at a time."""

_RECENT = deque[tuple[Array, Array]](maxlen=4)
"""The last few kernels of landmarks, each with its whitening. Pairs of classes, values of C and
blocks of rows all have the same one."""


def as_gram(kernel: Value) -> Gram | None:
    """Return a kernel between two sets of rows as a `Gram`, if its formula makes one."""
    node, labels = kernel.known, kernel.axes
    is_gram = {*node.labels} == {*labels} and is_pairwise(node, *labels)
    return gram_of(node, *labels) if is_gram else None


def kernel_values(kernel: Value) -> Array:
    """Evaluate a kernel between two sets of rows, as a new array."""
    reserve(volume(kernel.axes))
    if gram := as_gram(kernel):
        return gram.tile(slice(None), slice(None))
    return np.array(evaluate(kernel.known, kernel.axes), float)


def whitening_of(kernel: Array, span: Span) -> Array:
    """Return a square T for which `T' @ K @ T` is the identity, where K is the landmarks' kernel.

    If K is singular to within rounding, the last columns of T are 0, and so are its rows for the
    landmarks that depend on others.
    """
    for earlier, found in tuple(_RECENT):
        if np.array_equal(earlier, kernel):
            return found
    if not is_semidefinite_matrix(kernel):
        message = "--landmarks needs a semidefinite kernel, and on these rows this is not one"
        raise SvmError(message, span)
    factor, found = Factor.of(kernel, DEPENDENT), np.zeros(kernel.shape)
    if rank := len(factor.pivots):
        found[:, :rank] = factor.solve(np.eye(rank))
    _RECENT.append((kernel, found))
    return found


@dataclass(eq=False)
class Whitened:
    """The features `K @ T`, where K is the kernel between some rows and the landmarks.

    K is evaluated when it is first needed. A product with a vector goes through K and T in turn,
    until something has needed the features themselves, which then take K's place in memory.
    """

    evaluated: Callable[[], Array]
    """Gives K as a new array."""
    whitening: Array
    shape: tuple[int, ...]

    __array_ufunc__ = None  # So `u @ self` comes to `__rmatmul__`.

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def is_formed(self) -> bool:
        return "formed" in vars(self)

    @cached_property
    def kernel(self) -> Array:
        return self.evaluated()

    @cached_property
    def formed(self) -> Array:
        """The features, which overwrite the kernel."""
        rows = self.kernel
        del self.kernel
        for part in chunks(len(rows), len(self.whitening), PART):
            rows[part] = rows[part] @ self.whitening
        return rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.formed, dtype, copy=copy)

    def __getitem__(self, rows: Array | slice) -> Any:
        if self.is_formed:
            return self.formed[rows]
        taken = self.kernel[np.arange(self.shape[0])[rows]]
        return Whitened(partial(np.asarray, taken), self.whitening, taken.shape)

    def __matmul__(self, v: Array) -> Array:
        return self.formed @ v if self.is_formed else self.kernel @ (self.whitening @ v)

    def __rmatmul__(self, u: Array) -> Array:
        if self.is_formed:
            return u @ self.formed
        # A hinge has no slope at most rows, and a sparse product does not read those.
        return (csr_array(np.atleast_2d(u)) @ self.kernel @ self.whitening).reshape(
            *u.shape[:-1], -1
        )
