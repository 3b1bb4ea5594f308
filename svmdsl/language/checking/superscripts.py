"""The error for `X^i`, which is row i in many papers, but a power in a model."""

from collections.abc import Callable

from svmdsl.errors import Edit, Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.walk import walk


def raised_to_index(
    statement: t.Statement, symbol_of: Callable[[str], t.Symbol | None]
) -> SvmError | None:
    """Make the error for a statement that raises an array to an index over its first axis."""
    nodes = list(walk(statement))
    loops = (each for each in nodes if isinstance(each, t.Loop))
    axes = {e.name: e.over if isinstance(e.over, str) else e.over.last.span.text for e in loops}
    edits = []
    for node in nodes:
        match node:
            case t.Binary("^", t.Name(name) as base, t.Name(index) as raised) if index in axes:
                symbol = symbol_of(name) or symbol_of(name.upper())
                if symbol and symbol.axes[:1] == (axes[index],):
                    span = Span(node.span.source, base.span.start, raised.span.end)
                    edits.append(Edit(span, f"{symbol.name}[{index}]"))
    if not edits:
        return None
    span, meant = edits[0].span, edits[0].text
    message = f"`{span.text}` raises every entry to a power"
    return SvmError(message, span, help=f"an index is written {meant}", edits=tuple(edits))
