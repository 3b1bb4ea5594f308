"""Whether a model depends on which of its classes comes before which."""

from collections.abc import Iterator
from functools import lru_cache

from svmdsl.language import tree as t
from svmdsl.language.uses import inlined
from svmdsl.language.walk import children, unindexed, walk


def orders_classes(program: t.Program) -> bool:
    """Say whether a class is used for more than an index and a test of equality.

    A class is a row's label, or an index that runs over the classes. An index is *tied* if it is
    tested for equality with a label. `p < q` between two indices only lists each pair once, unless
    just one of them is tied.
    """
    if (axis := program.class_axis) is None:
        return False
    nodes = list(_with_calls(*program.statements))
    symbols = (each.symbol for each in nodes if isinstance(each, t.Named))
    classes = {each for each in symbols if _is_class(each, axis)}
    labels = {each for each in classes if each.kind != "index"}
    equal = (e for e in nodes if isinstance(e, t.Compare) and e.operator in ("==", "!="))
    pairs = [{_symbol(each.left), _symbol(each.right)} for each in equal]
    tied = {symbol for pair in pairs if pair & labels for symbol in pair}
    in_ranges = {id(part) for node in nodes if isinstance(node, t.Range) for part in walk(node)}

    def orders(node: t.Node) -> bool:
        used = set(map(_symbol, children(node)))
        match node:
            case t.Index() | t.Transpose() | t.Let() | t.Apply() | t.Compare("==" | "!="):
                return False
            case t.Loop():  # A range compares its index with each class in its ends.
                used = {*map(_symbol, walk(node))} & classes
                used |= {node.symbol} if used else set()
            case _ if not isinstance(node, t.Compare):
                return id(node) not in in_ranges and bool(used & classes)
        return bool(used & labels or (used & tied and used - tied))

    return bool(tied - classes) or any(map(orders, nodes))


def _with_calls(*nodes: t.Node) -> Iterator[t.Node]:
    """Yield every node, and those of each function's body with the arguments of each call."""
    for node in walk(*nodes):
        yield node
        if isinstance(node, t.Apply):
            yield from _with_calls(inlined(node))


@lru_cache
def _is_class(symbol: t.Symbol, axis: str) -> bool:
    """Say whether a symbol holds classes. An index over a range does if an end names a class, or
    the axis of the classes."""
    ends = map(_symbol, walk(symbol.over)) if isinstance(symbol.over, t.Range) else ()
    return symbol.positions == axis or any(e.name == axis or _is_class(e, axis) for e in ends)


def _symbol(node: t.Node) -> t.Symbol:
    """Return the symbol whose values the node passes on unchanged, if there is one."""
    node = unindexed(node)
    return node.symbol if isinstance(node, t.Name) else t.UNRESOLVED
