"""Which symbols a part of a model depends on, and where each is written."""

from bisect import bisect_left
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

from svmdsl.errors import Span
from svmdsl.language import tree as t
from svmdsl.language.walk import children, mapped, walk


def is_known(node: t.Node) -> bool:
    """Whether the node has a value before the solve, given that any parameters in it have."""
    return all(each.symbol.is_known for each in walk(node) if isinstance(each, t.Named))


def free_locals(node: t.Node) -> list[t.Symbol]:
    """The indices and parameters that the node takes from around it."""
    nodes = list(walk(node))
    own = {each.symbol for each in nodes if isinstance(each, t.Loop)}
    used = (each.symbol for each in nodes if isinstance(each, t.Name) and each.symbol.is_local)
    return [symbol for symbol in dict.fromkeys(used) if symbol not in own]


def substituted(node: Any, values: Mapping[t.Symbol, t.Expr]) -> Any:
    """Put these values in place of the names of their symbols."""
    if isinstance(node, t.Name):
        return values.get(node.symbol, node)
    return mapped(node, lambda child: substituted(child, values))


def alike(first: t.Node, second: t.Node, own: Mapping[t.Symbol, t.Symbol] = {}) -> bool:
    """Whether two nodes are written alike but for the names of their own indices, with no name in
    one hidden in the other. `own` pairs the indices of the loops round them."""
    if type(first) is not type(second):
        return False
    if isinstance(first, t.Name | t.Loop) and isinstance(second, t.Name | t.Loop):
        if own.get(first.symbol, first.symbol) is not second.symbol:
            return False
        first = replace(first, name=second.name) if first.symbol in own else first
    loops = zip(getattr(first, "loops", ()), getattr(second, "loops", ()), strict=False)
    own = {**own, **{a.symbol: b.symbol for a, b in loops}}
    shells = [mapped(each, lambda _: t.Node()) for each in (first, second)]
    pairs = zip(children(first), children(second), strict=True)
    return shells[0] == shells[1] and all(alike(a, b, own) for a, b in pairs)


def uses(program: t.Program, node: t.Node, given: Container[str] = ()) -> set[str]:
    """The declared names that the node needs, through any lets and functions that are not `given`.

    A dual appears as `dual(name)`.
    """
    found: set[str] = set()
    pending = [node]
    while pending:
        for each in walk(pending.pop()):
            match each:
                case t.Name(name) | t.Apply(name) | t.Mapped(name):
                    if each.symbol.is_local or name in found:
                        continue
                    found.add(name)
                    if (body := program.symbols[name].body) and name not in given:
                        pending.append(body)
                case t.Dual(constraint):
                    found.add(f"dual({constraint})")
    return found


def axes_named(*statements: t.Statement) -> set[str]:
    """Find the names that stand for an axis of a var, a parameter or a loop."""
    axes: list[object] = []
    for node in walk(*statements):
        axes += node.axes if isinstance(node, t.Var | t.Parameter) else ()
        axes += [node.over] if isinstance(node, t.Loop) else ()
    return {str(each) for each in axes if isinstance(each, str)}


def resolved(
    written: Sequence[tuple[Span, str]],
    statements: Sequence[t.Statement],
    symbols: Mapping[str, t.Symbol],
) -> dict[Span, t.Symbol]:
    """The symbols of the names that are written in some checked statements."""
    starts = [span.start for span, _ in written]
    constraints = {each.name: each.symbol for each in statements if isinstance(each, t.Constraint)}
    # A name that no node claims is a declaration's own, or an axis, which nothing can hide.
    meanings = [symbols.get(name) for _, name in written]
    for node in walk(*statements):
        first = bisect_left(starts, node.span.start)
        match node:
            case t.Dual():
                meanings[first : first + 2] = None, constraints.get(node.constraint)
            case t.Score():
                meanings[first] = None
            case t.Domain(missing=True):
                meanings[bisect_left(starts, node.span.end) - 1] = None
            case t.Call(bars=False) | t.Reduce() | t.Rearranged():
                meanings[first] = None
            case t.Named(symbol=symbol) if symbol.name:
                # Below a `then`, a solved name has a second symbol.
                is_global = not symbol.is_local and symbol.kind != "constraint"
                meanings[first] = symbols[symbol.name] if is_global else symbol
    return {span: each for (span, _), each in zip(written, meanings, strict=True) if each}
