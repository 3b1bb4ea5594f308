"""The built-in functions: evaluated on known values, and given helper variables on unknown ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from svmdsl.compiler.arithmetic import EVERYTHING, Selection, aligned, gathered, multiply, summed
from svmdsl.compiler.contraction import fold
from svmdsl.compiler.helpers import Helpers
from svmdsl.compiler.known import Label, Labels, apply, minus, scalar, union, volume
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.values import Value
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Array, Definition, Diagonal, Expression, Sparse
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.problem.squares import square_roots


class Functions:
    """The functions, as called at one place in the model."""

    def __init__(self, helpers: Helpers, span: Span) -> None:
        self.helpers = helpers
        self.span = span

    def call(self, name: str, arguments: list[Value]) -> Value:
        table: dict[str, Callable[..., Value]] = {
            "sum": lambda value: summed(value, value.axes),
            "mean": self._mean,
            "max": self._max,
            "min": lambda *values: self._max(*(v.negated() for v in values)).negated(),
            "abs": self._abs,
            "norm": self._norm,
            "sqrt": self._sqrt,
        }
        return table.get(name, partial(self._on_known, name))(*arguments)

    def power(self, base: Value, exponent: Value) -> Value:
        number = exponent.constant
        base, exponent = aligned(base, exponent)
        if not (base.degree or exponent.degree):
            if number == 2:
                return self._on_known("square", base)
            return self._on_known("power", base, exponent)
        if number == 2:
            return multiply(base, base, self.span)
        if number == 1:
            return base
        if number == 0:
            return Value.number(1).over(base.axes)
        if number == -1:
            return self._reciprocal(base)
        if number == 0.5:
            return self._sqrt(base)
        raise SvmError("an unknown can be squared, but not raised to this power")

    def divide(self, above: Value, below: Value) -> Value:
        above, below = aligned(above, below)
        if below.degree:
            return multiply(above, self._reciprocal(below), self.span)
        if not (above.degree or above.known.is_sparse):
            return self._on_known("divide", above, below)
        return above.scaled(apply("divide", scalar(1), below.known, span=self.span), self.span)

    def largest(
        self, value: Value, over: Labels, selection: Selection = EVERYTHING, onto: Labels = ()
    ) -> Value:
        """The maximum over some labels, and over the selected entries at each place of `onto`."""
        if not volume(over):
            raise SvmError("there are no entries to take the largest or smallest of")
        axes, over = minus(value.axes, over), minus(over, minus(over, value.labels))
        if not value.degree:
            result = Value.of(fold("maximum", value.known, over), axes)
            return (
                result if selection is EVERYTHING else gathered(result, selection, onto, "maximum")
            )
        others = minus(value.labels, (selection.label, *over))
        rows, kept = (selection.label, *others, *over), onto + others
        part = lower(value, rows), selection.owners(rows, kept)
        return self._defined(Definition("max", (part,)), kept, axes)

    def _on_known(self, function: str, *values: Value) -> Value:
        if any(value.degree for value in values):
            raise SvmError(f"{function} can be taken of known values only")
        return Value.of(apply(function, *(v.known for v in values), span=self.span), values[0].axes)

    def _mean(self, value: Value) -> Value:
        if not volume(value.axes):
            raise SvmError("there are no entries to take the mean of")
        return self.divide(summed(value, value.axes), Value.number(volume(value.axes)))

    def _max(self, *values: Value) -> Value:
        if len(values) == 1:
            return self.largest(values[0], values[0].axes)
        matched = aligned(*values)
        if not any(value.degree for value in matched):
            return reduce(partial(self._on_known, "maximum"), matched)
        rows = union(*(value.labels for value in matched))
        parts = tuple((lower(value, rows), np.arange(volume(rows))) for value in matched)
        return self._defined(Definition("max", parts), rows, matched[0].axes)

    def _abs(self, value: Value) -> Value:
        if not value.degree:
            return self._on_known("abs", value)
        inner, each = lower(value, value.labels), np.arange(volume(value.labels))
        parts = ((inner, each), (-inner, each), (Expression(np.zeros(inner.size)), each))
        squared = Expression.product(inner, inner, Diagonal.identity(inner.size))
        definition = Definition("max", parts)
        return self._defined(
            definition, value.labels, value.axes, None if inner.products else squared
        )

    def _norm(self, value: Value, order: Value | None = None) -> Value:
        p = 2 if order is None else order.constant
        if p == 1 or (p == np.inf and not volume(value.axes)):
            return summed(self._abs(value), value.axes)
        if p == np.inf:
            if not value.degree:
                return self.largest(self._abs(value), value.axes)
            kept = minus(value.labels, value.axes)
            inner, owners = self._grouped(value, kept)
            floor = Expression(np.zeros(volume(kept))), np.arange(volume(kept))
            return self._defined(
                Definition("max", ((inner, owners), (-inner, owners), floor)), kept, ()
            )
        if p != 2:
            raise SvmError("a norm's order must be 1, 2 or inf")
        if not value.degree:
            return self._sqrt(summed(self._on_known("square", value), value.axes))
        kept = minus(value.labels, value.axes)
        return self._euclidean(*self._grouped(value, kept), kept, ())

    def _grouped(self, value: Value, kept: Labels) -> tuple[Expression, Array]:
        owners = np.repeat(np.arange(volume(kept)), volume(value.axes))
        return lower(value, kept + value.axes), owners

    def _euclidean(self, inner: Expression, owners: Array, kept: Labels, axes: Labels) -> Value:
        if inner.products:
            raise SvmError("the norm of a quadratic expression is outside the models that solve")
        squared = Expression.product(
            inner, inner, Sparse.selecting(owners, volume(kept)).transposed()
        )
        return self._defined(Definition("norm", ((inner, owners),)), kept, axes, squared)

    def _sqrt(self, value: Value) -> Value:
        """The root of a sum of squares is a norm."""
        if not value.degree:
            return self._on_known("sqrt", value)
        inner = lower(value, value.labels).simplified()
        if inner.linear or np.any(inner.constant < 0) or not is_sum_of_squares(inner):
            raise SvmError("sqrt can be taken of known values and of sums of squares only")
        ones = Expression(np.ones(inner.size))
        inner += Expression.product(ones, ones, Diagonal(inner.constant))
        return self._euclidean(*square_roots(inner), value.labels, value.axes)

    def _reciprocal(self, value: Value) -> Value:
        inner = lower(value, value.labels)
        if inner.products:
            raise SvmError(
                "dividing by a quadratic expression is outside the models that solve",
                help="to make 1 / e large, minimize e",
            )
        definition = Definition("reciprocal", ((inner, np.arange(inner.size)),))
        return self._defined(definition, value.labels, value.axes)

    def _defined(
        self,
        definition: Definition,
        rows: Labels,
        axes: tuple[Label, ...],
        squared: Expression | None = None,
    ) -> Value:
        return Value.stored(self.helpers.define(definition, rows, self.span), rows, axes, squared)
