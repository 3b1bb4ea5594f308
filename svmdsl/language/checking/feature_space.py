"""What may be done with vectors over a kernel's axis, which has no length and no entries.

They may be added, scaled, summed over other indices, equated, dotted and put in a 2-norm. A model
that does no more sees them only through dot products, and the kernel gives those.
"""

from dataclasses import replace

from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.walk import children, literal

ALLOWED = "its vectors may be added, scaled, summed over other indices, dotted and put in a 2-norm"
_TITLES = {t.Conditional: "this choice", t.ListOf: "this list", t.Constraint: "this constraint"}


def space_of(*nodes: t.Node | t.Symbol) -> t.FeatureAxis | None:
    """Return the kernel's axis that the first such node's value, or what it declares, lies over."""
    axes = (axis for node in nodes for axis in getattr(node, "axes", None) or ())
    return next((axis for axis in axes if isinstance(axis, t.FeatureAxis)), None)


def single_entries(what: str, axis: str, span: Span) -> SvmError:
    """Make the error for something that needs the entries of a vector in a feature space."""
    message = f"{what} looks at single features, and the feature space {axis} has none"
    return SvmError(message, span, help=ALLOWED)


def as_inner_products(node: t.Node) -> t.Expr | None:
    """Rewrite a sum over a feature space in inner products, or return None if it is no such sum.

    `sum(u^2 / 2 + u * v)` becomes `⟨u, u⟩ / 2 + ⟨u, v⟩`. The operator `⟨` takes two arrays over
    the same axes, and adds up the products of all their entries.
    """
    is_sum = isinstance(node, t.Call) and node.function == "sum" and space_of(*node.arguments)
    return _summed(children(node)[0]) if is_sum else None


def _summed(node: t.Node) -> t.Expr | None:
    """Write the sum of the node's entries in inner products, if that can be done."""
    match node:
        case t.Binary("^", t.Call("abs", (base,)) | base, exponent) if literal(exponent) == 2:
            return t.Binary("⟨", base, base, span=node.span) if space_of(base) else None
        case t.Binary("*", left, right) if space_of(left) and space_of(right):
            return t.Binary("⟨", left, right, span=node.span)
        case t.Binary("+" | "-", left, right):
            first, second = _summed(left), _summed(right)
            return first and second and replace(node, left=first, right=second, axes=())
        case t.Binary("*" | "/", left, right) if not right.axes and (total := _summed(left)):
            return replace(node, left=total, axes=())
        case t.Binary("*", left, right) if not left.axes and (total := _summed(right)):
            return replace(node, right=total, axes=())
        case t.Negate(operand) if total := _summed(operand):
            return replace(node, operand=total, axes=())
    return None


def check_feature_space(node: t.Node) -> None:
    """Refuse the first place that needs more of a feature space than its dot products."""
    node = as_inner_products(node) or node
    for part in (parts := children(node)):
        check_feature_space(part)
    if not (axis := space_of(node, *parts)):
        return
    if sum(isinstance(each, t.FeatureAxis) for each in getattr(node, "axes", None) or ()) > 1:
        message = "an array cannot have two axes in a feature space"
        raise SvmError(message, node.span, help="take the dot product first, as in (φ(X) @ w)^2")
    if isinstance(node, t.Var) and node.domain:
        raise single_entries("a domain", axis, node.domain.span)
    if not _is_allowed(node):
        raise single_entries(_title(node), axis, node.span)


def _is_allowed(node: t.Node) -> bool:
    """Say whether a node may have a value, or a part, over a kernel's axis."""
    match node:
        case t.Var() | t.Parameter() | t.Let() | t.Function() | t.Name() | t.Dual() | t.Binary("⟨"):
            return True
        case t.Negate() | t.Transpose() | t.Index() | t.Comprehension() | t.Reduce("sum" | "mean"):
            return True
        case t.Mapped(_, argument):
            return not space_of(argument)
        case t.Binary("+" | "-", left, right):
            return bool(space_of(left) and space_of(right))
        case t.Binary("*" | "/" as operator, left, right):
            return not right.axes or (operator == "*" and not left.axes)
        case t.Binary("@", left, right):
            ends = left.axes[-1], right.axes[0]
            return ends[0] == ends[1] or not any(isinstance(each, t.FeatureAxis) for each in ends)
        case t.Call("norm", (_, *order)):
            return all(literal(each) == 2 for each in order)
        case t.Apply(_, arguments):
            return all(space_of(a) == space_of(b) for a, b in node.symbol.bound(arguments).items())
        case t.Conditional(then, test, otherwise):
            return not test.axes and _are_vectors(then, otherwise)
        case t.ListOf(items):
            return _are_vectors(*items)
        case t.Constraint(_, sides, operators):
            return set(operators) == {"=="} and _are_vectors(*sides)
    return False


def _title(node: t.Node) -> str:
    """Name a node that is not allowed, for the message."""
    match node:
        case t.Call("norm", (_, order)):
            return f"the {literal(order):g}-norm" if literal(order) is not None else "this norm"
        case t.Call(name) | t.Apply(name) | t.Mapped(name):
            return f"`{name}`"
        case t.Binary(operator):
            return f"this `{operator}`"
    return _TITLES.get(type(node), "this")


def _are_vectors(*nodes: t.Expr) -> bool:
    return all(space_of(each) or literal(each) == 0 for each in nodes)
