"""The axes of the identity `I` and of a matrix of blocks, which come from what stands beside
them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import Axes, common, describe, is_named, remark
from svmdsl.language.lengths import ONE, length, size_of
from svmdsl.language.walk import literal, mapped, walk

OPEN: Axes = ("any axis", "any axis")
"""The axes of `I`, and of its multiples, until they meet another array."""


def identity(span: Span) -> t.Expr:
    return t.Rearranged("I", (), span=span, axes=OPEN)


def is_open(node: t.Node) -> bool:
    """Say whether the node is made of `I`, and has met no other array yet."""
    return getattr(node, "axes", None) == OPEN


def is_square(axes: Axes) -> bool:
    return len(axes) == 2 and common(axes[:1], axes[1:]) is not None


def sized(node: t.Expr, axes: Axes) -> t.Expr:
    """Give these axes to a node that `is_open`. Return any other node as it is."""
    if not is_open(node) or not axes or axes == OPEN:
        return node
    if not is_square(axes):
        raise SvmError(f"`I` is a square matrix, but it meets {describe(axes)}", node.span)
    if not (isinstance(node, t.Rearranged) and node.function == "I"):
        return replace(mapped(node, lambda part: sized(part, axes)), axes=axes)
    over = str(axes[0]) if is_named(axes[0]) else t.Range(ONE, size_of(axes[0]))
    loop = t.Loop("i", over, symbol=t.Symbol("i", "index", t.NOWHERE, over=over))
    return replace(node, arguments=(t.Comprehension(ONE, (loop,), axes=axes[:1]),), axes=axes)


def together(*nodes: t.Expr) -> tuple[t.Expr, ...]:
    """Give any `I` among the operands of an element-wise operation the axes of the others."""
    axes = next((each.axes for each in nodes if each.axes and not is_open(each)), ())
    return tuple([sized(each, axes) for each in nodes])


def require_sized(*nodes: t.Node) -> None:
    """Refuse an `I` that has met no array."""
    for node in walk(*nodes):
        if isinstance(node, t.Rearranged) and not node.arguments:
            raise no_axes(node.span)


def no_axes(span: Span) -> SvmError:
    fix = "add it to a matrix, as in K + I; or write diag([1 for i in n])"
    return SvmError("`I` meets no array here, so it has no axes", span, help=fix)


def blocks(rows: Sequence[Sequence[t.Expr]], span: Span) -> t.Expr:
    """Check a square matrix of blocks. A vector is a row or a column, as its place needs."""
    count = len(rows)
    if any(len(row) != count for row in rows):
        fix = "give as many blocks in each row as there are rows, as in [[G, v], [vᵀ, t]]"
        raise SvmError("these blocks do not form a square", span, help=fix)
    cells = {(r, c): rows[r][c] for r, c in product(range(count), repeat=2)}
    # A row or column of blocks lies along an axis if it has a matrix, and else is a single line.
    wide = {side for at, block in cells.items() if len(block.axes) > 1 for side in at}
    sides = {at: [side for side in at if side in wide] for at in cells}
    found: dict[int, t.Axis] = {}
    for at, block in sorted(cells.items(), key=lambda cell: is_open(cell[1])):
        known = [found[side] for side in at if side in found]
        axes = tuple(known[:1] * 2) if is_open(block) else block.axes
        if len(axes) == len(sides[at]):
            found = dict(zip(sides[at], axes, strict=True)) | found
    if not wide <= found.keys():
        require_sized(*cells.values())
    items = []
    for at, block in cells.items():
        axes = tuple(found[side] for side in sides[at] if side in found)
        block = sized(block, axes)
        if literal(block) != 0 and common(axes, block.axes) is None:
            message = f"this block is {describe(block.axes)}, but its place needs {describe(axes)}"
            fix = "only 0 fills a whole block; for a diagonal, multiply by I"
            raise SvmError(message, block.span, help=None if block.axes else fix)
        items.append(block)
    sizes = (size_of(found.get(side, 1)) for side in range(count))
    whole = length(reduce(lambda left, right: t.Binary("+", left, right), sizes))
    return t.Rearranged("blocks", tuple(items), span=span, axes=(whole, whole))


def require_matrices(constraint: t.Constraint, sides: Sequence[t.Expr]) -> None:
    """Refuse a semidefinite constraint unless it orders square matrices and 0, all one way."""
    require_sized(*sides)
    if len(set(constraint.operators)) > 1:
        fix = "write it as in 0 ⪯ A ⪯ I, or as two constraints"
        raise SvmError("a chain of matrices must have one sign", constraint.span, help=fix)
    has_matrix = any(side.axes for side in sides)
    for side in sides:
        if not (is_square(side.axes) or (has_matrix and literal(side) == 0)):
            fix = "to compare entry by entry, write >= or <="
            if has_matrix and not side.axes:
                fix = "for a multiple of the identity, write c * I"
            message = "a semidefinite constraint compares square matrices, or one with 0"
            raise SvmError(message, side.span, remark(side), fix)
