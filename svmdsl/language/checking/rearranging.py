"""The axes of what picks or places the entries of arrays: a slice, `diag`, `trace` and `concat`."""

from collections.abc import Sequence
from functools import reduce

from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import Axes, common, describe, remark
from svmdsl.language.lengths import length, size_of
from svmdsl.language.walk import literal, walk

USAGE = {"diag": "diag(v) or diag(A)", "trace": "trace(A)", "concat": "concat(x, 1)"}


def rearranged_axes(function: str, arguments: Sequence[t.Expr], span: Span) -> Axes:
    if function == "concat":
        return (_joined(arguments),)
    axes = arguments[0].axes
    if function == "diag" and len(axes) == 1:
        return axes * 2
    diagonal = common(axes[:1], axes[1:]) if len(axes) == 2 else None
    if diagonal is None:
        takes = "a vector or a square matrix" if function == "diag" else "a square matrix"
        message = f"`{function}` takes {takes}, not {describe(axes)}"
        raise SvmError(message, span, remark(arguments[0]), f"write {USAGE[function]}")
    return diagonal if function == "diag" else ()


def _joined(parts: Sequence[t.Expr]) -> t.Axis:
    for part in parts:
        if len(part.axes) > 1:
            fix = "join each row by itself, as in [concat(X[i], 1) for i in n]"
            message = f"`concat` joins vectors and numbers, not {describe(part.axes)}"
            raise SvmError(message, part.span, remark(part), fix)
    sizes = [size_of(part.axes[0] if part.axes else 1) for part in parts]
    return length(reduce(lambda left, right: t.Binary("+", left, right), sizes))


def sliced_axes(base: t.Expr, place: int, over: t.Range) -> Axes:
    if place >= len(base.axes):
        raise SvmError(f"too many indices for {describe(base.axes)}", over.span, remark(base))
    axis, first, last = base.axes[place], literal(over.first), literal(over.last)
    if first is not None and first < 1:
        raise SvmError(f"index {first:g} is out of range: indices start at 1", over.first.span)
    if last is not None and isinstance(axis, int) and last > axis:
        raise SvmError(f"index {last:g} is out of range", over.last.span, remark(base))
    width = length(t.Binary("+", t.Binary("-", over.last, over.first), t.Number(1)))
    if isinstance(width, int) and width < 1:
        raise SvmError("this slice has no entries", over.span, help="the first index comes first")
    if any(isinstance(e, t.Name) and e.symbol.kind == "index" for e in walk(size_of(width))):
        fix = "run over the entries instead, as in sum(w[j] for j in 1..i)"
        raise SvmError("a slice's length cannot depend on an index", over.span, help=fix)
    return (*base.axes[:place], width, *base.axes[place + 1 :])
