"""`f if condition else g`, where the condition is on an unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from svmdsl.atoms.max import MAX
from svmdsl.atoms.piecewise import Piecewise
from svmdsl.compiler.arithmetic import aligned
from svmdsl.compiler.calls import Call
from svmdsl.compiler.helpers import Helpers
from svmdsl.compiler.labels import Labels, union
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.values import Value
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree
from svmdsl.language.compositions import alike, opened
from svmdsl.language.pieces import formula, is_step, refusal, tested_side
from svmdsl.language.polynomials import Pieces, convex_pieces
from svmdsl.language.walk import children, walk
from svmdsl.problem import Array, Diagonal, Expression
from svmdsl.problem.expression import proportion

if TYPE_CHECKING:
    from svmdsl.compiler.evaluator import Evaluator, Frame


def piecewise(evaluator: Evaluator, node: tree.Conditional, frame: Frame) -> Value:
    evaluator.helpers.allow_curved()

    def varies(each: tree.Node) -> bool:
        symbols = (named.symbol for named in walk(each) if isinstance(named, tree.Named))
        return any(frame.values[s].degree if s in frame.values else not s.is_known for s in symbols)

    def is_affine(each: tree.Node) -> bool:
        """In whatever unknowns and other functions of them it holds."""
        assert isinstance(each, tree.Expr)
        if not varies(each) or not is_step(each := opened(each, evaluator.given)):
            return True
        match each:
            case tree.Binary("+" | "-") | tree.Negate():
                pass
            case tree.Binary("*" | "/" as operator, left, right):
                if varies(right) and (operator == "/" or varies(left)):
                    return False
            case _:
                return False
        return all(map(is_affine, children(each)))

    try:
        return _of_leaves(evaluator, frame, *formula(node, is_affine, evaluator.given))
    except SvmError as error:
        # What the condition tests may have pieces or products of its own, as max(e, f) has.
        tested = tested_side(node, varies)
        shape = formula(node, lambda e: alike(e, tested) or is_affine(e), evaluator.given)
        try:
            return _of_leaves(evaluator, frame, *shape)
        except SvmError:
            raise error from None


def _of_leaves(
    evaluator: Evaluator, frame: Frame, shape: tree.Expr, leaves: list[tree.Expr]
) -> Value:
    call = Call(evaluator.helpers, shape.span)
    values = aligned(*(call.affine(evaluator.value(each, frame)) for each in leaves))
    rows = union(*(each.labels for each in values))
    parts = [lower(each, rows).simplified() for each in values]
    base = next((each for each in parts if each.degree), parts[0])
    if not base.size:
        return Value.number(0).over(values[0].axes)
    lines = np.array([_line(base, e, leaf.span) for e, leaf in zip(parts, leaves, strict=True)])
    lines = lines[..., :1] if np.all(lines == lines[..., :1]) else lines
    found = convex_pieces(shape, list(lines))
    whole = _from_hinges(found, base, evaluator.helpers, rows, shape.span)
    if whole is None:
        atom = Piecewise(found.knots, found.pieces, is_smooth=not found.kinks.any())
        whole = evaluator.helpers.define(atom, [(base, np.arange(base.size))], rows, shape.span)
    return Value.stored(whole.scaled(found.sign).simplified(), rows, values[0].axes)


def _line(base: Expression, part: Expression, span: Span) -> tuple[Array, Array]:
    """The level and slope of the part, as a function of the base."""
    if not part.degree:
        return part.constant, np.zeros(part.size)
    first, second = (each.without_constant() for each in (base, part))
    for sign, at_any_cost in ((1.0, False), (-1.0, False), (1.0, True)):
        if (ratio := proportion(first, second.scaled(sign), at_any_cost)) is not None:
            return part.constant - sign * ratio * base.constant, sign * ratio
    cause = "this choice depends on more than one unknown expression"
    raise refusal(cause, span, "this is not a multiple of what the condition tests")


def _from_hinges(
    found: Pieces, e: Expression, helpers: Helpers, rows: Labels, span: Span
) -> Expression | None:
    """One piece, plus hinges and squared hinges, which need no cone. That can be done where the
    curvature never falls on the way out from the flattest piece."""
    sizes, each = abs(found.pieces).max(axis=2), np.arange(e.size)
    middle = int(np.lexsort((sizes[:, 1], sizes[:, 2]))[0])
    outwards = np.where(np.arange(len(found.knots)) < middle, -1.0, 1.0)
    bends = outwards[:, None] * np.diff(found.pieces[:, 2], axis=0)
    if np.any(bends < 0):
        return None

    def polynomial(base: Expression, slope: Array, bend: Array) -> Expression:
        slope, bend = (np.broadcast_to(one, e.size).copy() for one in (slope, bend))
        return base.scaled(slope) + Expression.product(base, base, Diagonal(bend))

    whole = polynomial(e, *found.pieces[middle, 1:]) + found.pieces[middle, 0]
    for way, knot, kink, bend in zip(outwards, found.knots, found.kinks, bends, strict=True):
        parts = [(Expression(np.zeros(e.size)), each), ((e + -knot).scaled(way), each)]
        whole += polynomial(helpers.define(MAX, parts, rows, span), kink, bend)
    return whole
