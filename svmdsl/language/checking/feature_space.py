"""What may be done with vectors over a kernel's axis, which has no length and no entries.

They may be added, scaled, summed over other indices, equated, dotted and put in a 2-norm. A model
that does no more sees them only through dot products, and the kernel gives those.
"""

from collections.abc import Iterable
from dataclasses import replace

from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.walk import children, literal

ALLOWED = "its vectors may be added, scaled, summed over other indices, dotted and put in a 2-norm"


def feature_axis(axes: Iterable[t.Axis]) -> t.FeatureAxis | None:
    return next((axis for axis in axes if isinstance(axis, t.FeatureAxis)), None)


def space_of(node: t.Node) -> t.FeatureAxis | None:
    """The kernel's axis that the node's value, or what it declares, lies over."""
    return feature_axis(getattr(node, "axes", None) or ())


def single_entries(what: str, axis: str, span: Span) -> SvmError:
    message = f"{what} looks at single features, and the feature space {axis} has none"
    return SvmError(message, span, help=ALLOWED)


def summed_product(node: t.Node) -> tuple[t.Expr, t.Expr] | None:
    """u and v, where the node spells their dot product as `sum(u * v)` or `sum(u^2)`."""
    is_sum = isinstance(node, t.Call) and node.function == "sum"
    return _factors(children(node)[0]) if is_sum else None


def _factors(node: t.Node) -> tuple[t.Expr, t.Expr] | None:
    """The two vectors that the node multiplies element by element, with any number in the first."""
    match node:
        case t.Binary("^", t.Call("abs", (base,)) | base, exponent) if literal(exponent) == 2:
            return (base, base) if space_of(base) else None
        case t.Binary("*", left, right) if space_of(left) and space_of(right):
            return left, right
        case t.Binary("*" | "/", left, right) if not right.axes and (pair := _factors(left)):
            return replace(node, left=pair[0]), pair[1]
        case t.Binary("*", left, right) if not left.axes and (pair := _factors(right)):
            return replace(node, right=pair[0]), pair[1]
    return None


def check_feature_space(node: t.Node) -> None:
    """Refuse the first place that needs more of a feature space than its dot products."""
    parts = summed_product(node) or tuple(children(node))
    for part in parts:
        check_feature_space(part)
    if not (axis := space_of(node) or next(filter(None, map(space_of, parts)), None)):
        return
    if sum(isinstance(each, t.FeatureAxis) for each in getattr(node, "axes", None) or ()) > 1:
        message = "an array cannot have two axes in a feature space"
        raise SvmError(message, node.span, help="take the dot product first, as in (φ(X) @ w)^2")
    if isinstance(node, t.Var) and node.domain:
        raise single_entries("a domain", axis, node.domain.span)
    if what := _fault(node):
        raise single_entries(what, axis, node.span)


def _fault(node: t.Node) -> str | None:
    """What to call the node, if it is not allowed."""
    match node:
        case t.Var() | t.Parameter() | t.Let() | t.Function() | t.Name() | t.Dual():
            return None
        case t.Negate() | t.Transpose() | t.Index() | t.Comprehension() | t.Reduce("sum" | "mean"):
            return None
        case t.Mapped(_, argument):
            return "a map" if space_of(argument) else None
        case t.Binary():
            return _binary_fault(node)
        case t.Call("norm", (_, order)) if literal(order) != 2:
            return f"the {literal(order):g}-norm" if literal(order) else "this norm"
        case t.Call(name):
            return None if name == "norm" or summed_product(node) else f"`{name}`"
        case t.Apply(name, arguments):
            pairs = zip(node.symbol.parameters, arguments, strict=True)
            return None if all(space_of(a) == space_of(b) for a, b in pairs) else f"`{name}`"
        case t.Conditional(then, test, otherwise) if not test.axes:
            return None if _are_vectors(then, otherwise) else "this choice"
        case t.ListOf(items):
            return None if _are_vectors(*items) else "this list"
        case t.Constraint(_, sides, operators):
            return None if set(operators) == {"=="} and _are_vectors(*sides) else "this constraint"
    return "this"


def _binary_fault(node: t.Binary) -> str | None:
    left, right = node.left, node.right
    is_allowed = {
        **dict.fromkeys("+-", space_of(left) and space_of(right)),
        "*": not (left.axes and right.axes),
        "/": not right.axes,
        "@": feature_axis(left.axes[-1:]) == feature_axis(right.axes[:1]),
    }
    return None if is_allowed.get(node.operator) else f"this `{node.operator}`"


def _are_vectors(*nodes: t.Expr) -> bool:
    return all(space_of(each) or literal(each) == 0 for each in nodes)
