"""A function of two rows, as a tree that is evaluated a tile of pairs at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial, reduce
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy import sparse

from svmdsl.errors import Span, SvmError
from svmdsl.problem.operators.base import Array, chunks
from svmdsl.shifted import Shifted, as_dense

RowIndex: TypeAlias = Array | slice
Tiles: TypeAlias = Callable[[RowIndex], Any]
"""A function from some rows to their values against columns that are already fixed. A value that
does not vary along the rows or the columns has length 1 there."""

TERMS = 1 << 15
"""The size of an array over features, rows and columns. The few such arrays that exist at once then
stay in the cache."""

GUARDED = "guarded"
"""The name under which the function `guarded` is applied."""

MOST_SQUARINGS = 64
"""The largest whole power that is taken by multiplying, which is many times quicker than
`np.power`."""


class Pairwise(ABC):
    """A function f(i, j) of row i of one set and row j of another. Each kind is a frozen dataclass.

    Inside a `Reduced` node, the function has a value for each feature. The features run along the
    first axis of a tile, and along the last axis of the result of `paired`.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    operands: tuple[Pairwise, ...] = ()

    @abstractmethod
    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        """Return the function that gives tiles against these columns. Work that depends only on the
        columns is done now, once."""

    @abstractmethod
    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        """Return f(rows[k], columns[k]) for each k."""

    def transposed(self) -> Pairwise:
        """Return the function f(j, i). A node that holds rows overrides this."""
        operands = tuple(each.transposed() for each in self.operands)
        return replace(self, operands=operands) if operands else self

    def fresh(self) -> Pairwise:
        """Return an equal formula that holds nothing that was worked out from its rows."""
        operands = tuple([each.fresh() for each in self.operands])
        return replace(self, operands=operands) if operands else replace(self)

    def walk(self) -> Iterator[Pairwise]:
        """Yield this node and every node below it."""
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def equals(self, other: Pairwise) -> bool:
        """Return whether the two do the same operations, in the same order, on equal numbers."""
        compared = (each.name for each in fields(self) if each.compare)
        return type(self) is type(other) and all(
            equal(getattr(self, name), getattr(other, name)) for name in compared
        )


def equal(a: Any, b: Any) -> bool:
    """Return whether two fields of formulas are equal. They may be formulas, tuples or arrays of
    any storage."""
    if a is b:
        return True
    if hasattr(a, "equals"):  # a formula, or the `Gram` in a root
        return a.equals(b)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(equal, a, b))
    if isinstance(a, Shifted) or isinstance(b, Shifted):
        return type(a) is type(b) and equal((a.shift, a.matrix), (b.shift, b.matrix))
    if sparse.issparse(a) or sparse.issparse(b):
        return type(a) is type(b) and a.shape == b.shape and not (a != b).nnz
    return np.array_equal(a, b) if isinstance(a, np.ndarray) else bool(a == b)


@dataclass(frozen=True, eq=False)
class Constant(Pairwise):
    """A value that depends on neither row: one number, or a number for each feature."""

    value: Array

    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        value = np.asarray(self.value[:, None, None] if self.value.ndim else self.value, dtype)
        return lambda rows: value

    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        return self.value


@dataclass(frozen=True, eq=False)
class Side(Pairwise):
    """A value that depends on one row: `values[i]` if `axis` is 0, and `values[j]` if it is 1. The
    values may be sparse rows."""

    values: Any
    axis: int

    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        if self.axis == 0:
            return lambda rows: np.ascontiguousarray(self._at(rows).T, dtype)[..., None]
        fixed = np.ascontiguousarray(self._at(columns).T, dtype)[..., None, :]
        return lambda rows: fixed

    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        return self._at(columns if self.axis else rows)

    def transposed(self) -> Side:
        return Side(self.values, 1 - self.axis)

    def _at(self, rows: RowIndex) -> Array:
        return as_dense(self.values[rows])


@dataclass(frozen=True, eq=False)
class Applied(Pairwise):
    """A function of its operands, entry by entry. `name` is NumPy's, if NumPy has it."""

    name: str
    operands: tuple[Pairwise, ...]
    function: Callable[..., Array] | None = field(default=None, compare=False)
    span: Span | None = field(default=None, compare=False)
    undefined: str | None = field(default=None, compare=False)
    """The error message for an entry that has no value. With None, such entries are left for an
    enclosing guard to discard."""

    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        parts = [each.against(columns, dtype) for each in self.operands]
        return lambda rows: self._of([part(rows) for part in parts], dtype)

    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        return self._of([each.paired(rows, columns) for each in self.operands], float)

    @cached_property
    def exponent(self) -> float | None:
        """The constant power to which the node raises its first operand, or None if it is no such
        power."""
        last = self.operands[-1]
        if self.name == "power" and isinstance(last, Constant) and not last.value.ndim:
            return float(last.value)
        return {"square": 2.0, "sqrt": 0.5}.get(self.name)

    def _of(self, values: list[Array], dtype: Any) -> Array:
        function, power = self.function or getattr(np, self.name), self.exponent
        if power and power.is_integer() and 0 < power <= MOST_SQUARINGS:
            function, values = partial(_raised, power=int(power)), values[:1]
        elif isinstance(function, np.ufunc) and len(values) > function.nin:
            function, values = partial(reduce, function), [values]  # type: ignore[list-item]
        return np.asarray(checked(function, values, self.undefined, self.span), dtype)


def checked(
    function: Callable[..., Array], values: list[Array], undefined: str | None, span: Span | None
) -> Array:
    """Apply the function to these values. If an entry has no value, raise an error with the message
    `undefined`. If that is None, leave such entries infinite or NaN."""
    try:
        with np.errstate(all="raise" if undefined else "ignore", under="ignore"):
            return function(*values)
    except FloatingPointError as error:
        large = "overflow" in str(error)
        message = "this value is too large to hold in a number" if large else undefined
        raise SvmError(str(message), span) from None


def _raised(base: Array, power: int) -> Array:
    """Raise an array to a positive whole power, by repeated squaring."""
    if power == 1:
        return base
    half = _raised(base, power // 2)
    result = half * half
    if power % 2:
        result *= base
    return result


def guarded(holds: Array, body: Array, span: Span | None) -> Array:
    """Return the body where the condition holds, and 0 elsewhere. The body need have no value at
    those other entries."""
    values = np.where(holds != 0, body, 0)
    if not np.isfinite(values).all():
        raise SvmError("this has no value on some entries where its condition holds", span)
    return values


@dataclass(frozen=True, eq=False)
class Reduced(Pairwise):
    """The sum or the maximum of one operand over `width` features. `name` is "add" or "maximum"."""

    name: str
    width: int
    operands: tuple[Pairwise]

    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        across = self._places(columns, 1)
        strips = list(chunks(len(across), self.width, TERMS))

        def tile(rows: RowIndex) -> Array:
            down = self._places(rows, 0)
            values = np.empty((len(down), len(across)), dtype)
            for strip in strips:
                body = self.operands[0].against(across[strip], dtype)
                for part in chunks(len(down), (strip.stop - strip.start) * self.width, TERMS):
                    values[part, strip] = getattr(np, self.name).reduce(body(down[part]), axis=0)
            return values

        return tile

    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        down, across = self._places(rows, 0), self._places(columns, 1)
        values = np.empty(len(down))
        for part in chunks(len(down), self.width):
            terms = self.operands[0].paired(down[part], across[part])
            values[part] = getattr(np, self.name).reduce(terms, axis=-1)
        return values

    def _places(self, rows: RowIndex, axis: int) -> Array:
        side = next(each for each in self.walk() if isinstance(each, Side) and each.axis == axis)
        return places(rows, side.values.shape[0])


def places(rows: RowIndex, size: int) -> Array:
    """Return a slice or an array of rows as an array of positions, on an axis of this size."""
    return np.arange(*rows.indices(size)) if isinstance(rows, slice) else rows
