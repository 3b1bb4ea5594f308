"""The axes of `diag`, `trace` and `concat`, which pick or place the entries of arrays."""

from collections.abc import Sequence
from functools import reduce

from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import Axes, common, describe, remark
from svmdsl.language.lengths import length, size_of

USAGE = {"diag": "diag(v) or diag(A)", "trace": "trace(A)", "concat": "concat(x, 1)"}


def rearranged_axes(function: str, arguments: Sequence[t.Expr], span: Span) -> Axes:
    """Find the axes of a call of one of the functions in `USAGE`, or refuse its arguments."""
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
