"""Whether a model depends on which of its classes comes before which."""

from svmdsl.language import tree as t
from svmdsl.language.walk import children, unindexed, walk


def orders_classes(program: t.Program) -> bool:
    """Whether a class is used for more than an index and a test of equality.

    `p < q` between two indices only lists each pair once, unless just one stands for a row's label.
    """
    if program.class_axis is None:
        return False
    nodes = list(walk(*program.statements))
    labels, indices = _classes(nodes, program.symbols[program.class_axis])
    equal = (n for n in nodes if isinstance(n, t.Compare) and n.operator in ("==", "!="))
    pairs = [{_symbol(each.left), _symbol(each.right)} for each in equal]
    tied = {symbol for pair in pairs if pair & labels for symbol in pair}
    if tied - labels - indices:
        return True
    ranges = {id(part) for node in nodes if isinstance(node, t.Range) for part in walk(node)}
    for node in nodes:
        used = set(map(_symbol, children(node)))
        match node:
            case t.Index() | t.Transpose() | t.Let() | t.Apply() | t.Compare("==" | "!="):
                continue
            case t.Loop(over=t.Range() as ends):
                used = {*map(_symbol, walk(ends))} & (labels | indices)
                used |= {node.symbol} if used else set()
            case t.Compare():
                pass
            case _ if id(node) not in ranges and used & (labels | indices):
                return True
            case _:
                continue
        if used & labels or (used & tied and used - tied):
            return True
    return False


def _classes(nodes: list[t.Node], axis: t.Symbol) -> tuple[set[t.Symbol], set[t.Symbol]]:
    """The symbols that hold rows' labels, and the indices that run over the classes."""
    held = {n.symbol for n in nodes if isinstance(n, t.Named) and n.symbol.positions == axis.name}
    indices = {symbol for symbol in held if symbol.kind == "index"}
    labels, size = held - indices, 0
    while size < (size := len(labels) + len(indices)):
        for node in nodes:
            if isinstance(node, t.Loop) and isinstance(node.over, t.Range):
                if {*map(_symbol, walk(node.over))} & {axis, *labels, *indices}:
                    indices.add(node.symbol)
            elif isinstance(node, t.Apply):
                for parameter, given in zip(node.symbol.parameters, node.arguments, strict=True):
                    for kind in (labels, indices):
                        kind.update([parameter.symbol] if _symbol(given) in kind else [])
    return labels, indices


def _symbol(node: t.Node) -> t.Symbol:
    """The symbol whose values the node passes on unchanged, if there is one."""
    node = unindexed(node)
    return node.symbol if isinstance(node, t.Name) else t.UNRESOLVED
