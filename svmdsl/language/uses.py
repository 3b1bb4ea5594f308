"""Which symbols a part of a model depends on, and putting other things in their place."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import Any

from svmdsl.language import tree as t
from svmdsl.language.walk import children, mapped, walk


def is_known(node: t.Node) -> bool:
    """Say whether the node has a value before the solve, given that any parameters in it have."""
    return all(each.symbol.is_known for each in walk(node) if isinstance(each, t.Named))


def free_locals(node: t.Node) -> list[t.Symbol]:
    """List the indices and parameters that the node uses, but does not itself declare."""
    nodes = list(walk(node))
    own = {each.symbol for each in nodes if isinstance(each, t.Loop)}
    used = (each.symbol for each in nodes if isinstance(each, t.Name) and each.symbol.is_local)
    return [symbol for symbol in dict.fromkeys(used) if symbol not in own]


def substituted(node: Any, values: Mapping[t.Symbol, t.Expr | t.Symbol]) -> Any:
    """Put these values in place of the names of their symbols. Each loop gets a new symbol for its
    index, so that the result may be nested in another copy of the node."""
    if isinstance(node, t.Name):
        value = values.get(node.symbol, node)
        return replace(node, symbol=value) if isinstance(value, t.Symbol) else value
    if not isinstance(node, t.Reduce | t.Comprehension):
        return mapped(node, lambda child: substituted(child, values))
    loops = []
    for loop in node.loops:
        new = substituted(loop, values)
        loops.append(replace(new, symbol=replace(loop.symbol, over=new.over)))
        values = {**values, loop.symbol: loops[-1].symbol}
    inside = mapped(replace(node, loops=()), lambda child: substituted(child, values))
    return replace(inside, loops=tuple(loops))


def inlined(call: t.Apply) -> t.Expr:
    """Return the body of the function that is called, with the call's arguments in it."""
    return substituted(call.symbol.body, call.symbol.bound(call.arguments))


def alike(first: t.Node, second: t.Node, own: Mapping[t.Symbol, t.Symbol] = {}) -> bool:
    """Say whether two nodes are written alike, but for the names of their own indices, and each
    other name has one symbol in both. `own` pairs the indices of the loops round them."""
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
    """Find the declared names that a node needs, also through its lets and functions, unless those
    are `given`.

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


def decision_uses(program: t.Program, given: Iterable[str] = ()) -> set[str]:
    """Find what the decision `uses`, if there is one. The caller must not change the set."""
    return program.once(_decision_uses, frozenset(given))


def _decision_uses(program: t.Program, given: frozenset[str]) -> set[str]:
    return uses(program, program.decision, given) if program.decision else set()


def axes_named(*statements: t.Statement) -> set[str]:
    """Find the names that stand for an axis of a var, a parameter or a loop."""
    nodes = list(walk(*statements))
    axes = [axis for each in nodes if isinstance(each, t.Var | t.Parameter) for axis in each.axes]
    overs = [each.over for each in nodes if isinstance(each, t.Loop)]
    return {str(each) for each in (*axes, *overs) if isinstance(each, str)}
