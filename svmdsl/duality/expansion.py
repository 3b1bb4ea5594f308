"""A model's expressions as sums of monomials.

Each monomial holds at most one unknown. A square, `abs`, `max` or `min` of unknowns stands in it as
a new unknown, a `Piece`, which the Lagrangian later replaces.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from svmdsl.duality import terms, trees
from svmdsl.duality.terms import Entry, Sum, Term, has, minus, scaled, single, times, total
from svmdsl.duality.trees import Ix, fresh
from svmdsl.errors import Span, SvmError
from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of, is_named
from svmdsl.language.entries import entry as entry_of
from svmdsl.language.entries import filled
from svmdsl.language.uses import is_known
from svmdsl.language.walk import literal, mapped

_Exprs = tuple[t.Expr, ...]
_FORMS = "a dual is derived from affine terms, weighted squares, abs, max and min"


@dataclass(frozen=True)
class Piece:
    """The `square`, `abs` or `hinge` of the body, or its `peak` across the indices `over`."""

    kind: str
    entry: Entry
    body: Sum
    guards: _Exprs
    span: Span
    over: tuple[Ix, ...] = ()
    among: _Exprs = ()
    """The filter on `over`."""
    let: str | None = None
    """The let that the body is the whole of."""


def refusal(what: str, span: Span, fix: str = _FORMS) -> SvmError:
    return SvmError(f"cannot derive the dual: {what}", span, help=fix)


class Expander:
    def __init__(self, program: Program) -> None:
        self.pieces: dict[str, Piece] = {}
        self._shapes = program.shapes
        self._let_at = {each.value.span: each.name for each in program.all(t.Let)}

    def inlined(self, node: Any, local: Mapping[t.Symbol, t.Expr]) -> Any:
        """The node with fresh indices, and with whatever hides an unknown written out."""
        match node:
            case t.Name(symbol=symbol) if symbol in local:
                return local[symbol]
            case t.Name(symbol=symbol) if symbol.body and not symbol.is_known:
                return self.inlined(symbol.body, {})
            case t.Apply(symbol=symbol):
                call = mapped(node, lambda each: self.inlined(each, local))
                given = zip(
                    (each.symbol for each in symbol.parameters), call.arguments, strict=True
                )
                return call if is_known(call) else self.inlined(symbol.body, dict(given))
            case t.Reduce() | t.Comprehension() | t.Constraint():
                loops = []
                for loop in node.loops:
                    index = fresh(loop.over if isinstance(loop.over, str) else None)
                    loops.append(replace(self.inlined(loop, local), name=index.name))
                    local = {**local, loop.symbol: index}
                inside = mapped(replace(node, loops=()), lambda e: self.inlined(e, local))
                return replace(inside, loops=tuple(loops))
        return mapped(node, lambda child: self.inlined(child, local))

    def axis(self, loop: t.Loop) -> t.Axis:
        axis, starts = axis_of(loop), isinstance(loop.over, str) or literal(loop.over.first) == 1
        if starts and (is_named(axis) or isinstance(axis, int)):
            return axis
        fix = "run over a whole axis with a filter, as in for i in n if i > 1"
        raise refusal("this range is not a whole axis", loop.span, fix)

    def entered(self, loops: tuple[t.Loop, ...]) -> dict[str, Ix]:
        return {loop.name: fresh(self.axis(loop)) for loop in loops}

    def across(self, axes: tuple[t.Axis, ...], span: Span) -> tuple[Ix, ...]:
        if any(".." in str(axis) for axis in axes):
            fix = "build the array over a whole axis, as in [e if i > 1 else 0 for i in n]"
            raise refusal("this array runs over part of an axis", span, fix)
        return tuple(fresh(axis, whole=True) for axis in axes)

    def expand(self, node: t.Expr, at: _Exprs = (), guards: _Exprs = ()) -> Sum:
        """The entry `at` of an inlined expression, which is used only where the guards hold."""
        at = at if node.axes else ()
        match node:
            case t.Number(value) if math.isfinite(value):
                return (Term(Fraction(repr(value))),) if value else ()
            case t.Name(name) if not isinstance(node, Ix):
                role = "known" if node.symbol.is_known else "primal"
                return single(Entry(name, at, node.symbol.axes, role))
            case t.Negate(operand):
                return scaled(self.expand(operand, at, guards), -1)
            case t.Transpose(operand):
                return self.expand(operand, at[::-1], guards)
            case t.Index(base, indices):
                return self.expand(base, filled(indices, at), guards)
            case t.Binary("+" | "-" as operator, left, right):
                second = scaled(self.expand(right, at, guards), 1 if operator == "+" else -1)
                return self.expand(left, at, guards) + second
            case t.Binary("*", left, right):
                sides = self._factor(left, at, guards), self._factor(right, at, guards)
                return self._product(*sides, guards, node)
            case t.Binary("/", left, right):
                return times(self._factor(left, at, guards), self._reciprocal(right, at))
        if is_known(node):
            return terms.known(node, at)
        return terms.collected(self._with_unknowns(node, at, guards))

    def _factor(self, node: t.Expr, at: _Exprs, guards: _Exprs) -> Sum:
        """A known sum stays in its brackets, so that products do not multiply out."""
        found = terms.collected(self.expand(node, at, guards))
        if len(found) > 1 and is_known(node):
            return terms.known(node, at)
        return found

    def _reciprocal(self, node: t.Expr, at: _Exprs) -> Sum:
        if not is_known(node):
            raise refusal("this divides by an unknown", node.span)
        found = self._factor(node, at, ())
        if not found:
            raise refusal("this divisor is 0", node.span, "divide by something else")
        return (found[0].inverse(),)

    def _with_unknowns(self, node: t.Expr, at: _Exprs, guards: _Exprs) -> Sum:
        match node:
            case t.Binary("@", left, right):
                axis = left.axes[-1] if isinstance(left.axes[-1], str) else right.axes[0]
                inner, split = self.across((axis,), node.span), len(left.axes) - 1
                first = self._factor(left, at[:split] + inner, guards)
                second = self._factor(right, inner + at[split:], guards)
                return total(self._product(first, second, guards, node), inner)
            case t.Binary("^", base, exponent) if literal(exponent) == 1:
                return self.expand(base, at, guards)
            case t.Binary("^", base, exponent) if literal(exponent) == 2:
                return self._squared(base, at, guards, node.span)
            case t.Binary("^", _, exponent):
                raise refusal("an unknown is raised to a power other than 2", exponent.span)
            case t.Conditional(then, condition, otherwise):
                yes = entry_of(condition, at)
                branches = ((then, yes), (otherwise, trees.opposite(yes)))
                return tuple(
                    term
                    for branch, test in branches
                    for term in total(self.expand(branch, at, (*guards, test)), (), (test,))
                )
            case t.Comprehension(body, loops):
                values = dict(zip(self.entered(loops), at, strict=False))
                return self.expand(trees.substituted(body, values), at[len(loops) :], guards)
            case t.ListOf(items):
                return _listed([self.expand(each, at[1:], guards) for each in items], at[0])
            case t.Reduce(function, body, loops, condition):
                new = self.entered(loops)
                among = (trees.substituted(condition, new),) if condition else ()
                each = self.expand(trees.substituted(body, new), at, guards + among)
                return self._reduced(function, each, tuple(new.values()), among, guards, node.span)
        assert isinstance(node, t.Call)
        return self._call(node, at, guards)

    def _call(self, node: t.Call, at: _Exprs, guards: _Exprs) -> Sum:
        function, (first, *others), span = node.function, node.arguments, node.span
        if function == "abs":
            return self._piece("abs", self.expand(first, at, guards), guards, span)
        if function in ("max", "min") and others:
            sign = 1 if function == "max" else -1
            choices = [scaled(self.expand(each, at, guards), sign) for each in node.arguments]
            return scaled(self._largest(choices, guards, span), sign)
        if function == "sqrt" or euclidean(node):
            fix = "a 2-norm may be the whole of `minimize`; elsewhere, only its square is taken"
            raise refusal("this norm is not squared", span, fix)
        over = self.across(first.axes, first.span)
        body = self.expand(first, over, guards)
        if function == "norm":
            if (order := literal(others[0])) is None:
                raise refusal("this order is not a number", others[0].span, "write 1, 2 or inf")
            body, function = self._piece("abs", body, guards, span), "sum" if order == 1 else "max"
        return self._reduced(function, body, over, (), guards, span)

    def _largest(self, choices: list[Sum], guards: _Exprs, span: Span) -> Sum:
        """By max(e, f) = f + max(0, e - f), unless that would hide the sign of a piece in f."""

        def has_piece(choice: Sum) -> bool:
            return any((e := term.entry("primal")) and e.name in self.pieces for term in choice)

        best, *rest = sorted(choices, key=lambda e: (not has_piece(e), not has(e, "primal")))
        if any(map(has_piece, rest)):
            index = fresh(len(choices))
            return self._piece("peak", _listed(choices, index), guards, span, (index,))
        for each in rest:
            best = each + self._piece("hinge", minus(best, each), guards, span)
        return best

    def _reduced(
        self, how: str, body: Sum, over: tuple[Ix, ...], among: _Exprs, guards: _Exprs, span: Span
    ) -> Sum:
        if how in ("max", "min") and over:
            sign = 1 if how == "max" else -1
            peak = self._piece("peak", scaled(body, sign), guards, span, over, among)
            return scaled(peak, sign)
        if how == "mean" and among:
            rows = Term(summed=over, guards=among).renewed()
            loops, test = trees.loops(rows.summed), trees.all_of(rows.guards)
            body = times(body, single(t.Reduce("sum", trees.number(1), loops, test, span=span), -1))
        elif how == "mean":
            for index in over:
                body = times(body, (length(index).inverse(),))
        return total(body, over, among)

    def _squared(self, base: t.Expr, at: _Exprs, guards: _Exprs, span: Span) -> Sum:
        if isinstance(base, t.Call) and base.function == "sqrt":
            return self.expand(base.arguments[0], at, guards)
        over: tuple[Ix, ...] = ()
        if isinstance(base, t.Call) and euclidean(base):
            base = base.arguments[0]
            at = over = self.across(base.axes, base.span)
        square = self._piece("square", self.expand(base, at, guards), guards, span)
        if square and (entry := square[0].entry("primal")) and entry.at == at and not guards:
            let = self._let_at.get(base.span)
            if let and self._shapes[let] == entry.shape:
                self.pieces[entry.name] = replace(self.pieces[entry.name], let=let)
        return total(square, over)

    def _product(self, left: Sum, right: Sum, guards: _Exprs, node: t.Expr) -> Sum:
        """Unknowns may meet only where one side is a known multiple of the other."""
        if not (has(left, "primal") and has(right, "primal")):
            return times(left, right)
        for one, other in ((left, right), (right, left)):
            known = _unsummed(next(term for term in other if term.entry("primal")))
            for term in one:
                ratio = times((_unsummed(term),), (known.inverse(),))
                if not has(ratio, "primal") and not minus(one, times(ratio, other)):
                    return times(ratio, self._piece("square", other, guards, node.span))
        fix = "write a quadratic as a weighted sum of squares, as in norm(A @ x)^2"
        raise refusal("this multiplies two different unknowns", node.span, fix)

    def _piece(
        self,
        kind: str,
        body: Sum,
        guards: _Exprs,
        span: Span,
        over: tuple[Ix, ...] = (),
        among: _Exprs = (),
    ) -> Sum:
        if not (body := terms.collected(body)):
            return ()
        used = terms.free_indices((Term(guards=guards + among), *body))
        at = tuple(each for each in used if each not in over)
        entry = Entry(f"#{len(self.pieces)}", at, shape_of(at), "primal")
        self.pieces[entry.name] = Piece(kind, entry, body, guards, span, over, among)
        return single(entry)


def euclidean(node: t.Call) -> bool:
    return node.function == "norm" and all(literal(each) == 2 for each in node.arguments[1:])


def shape_of(indices: tuple[Ix, ...]) -> tuple[t.Axis, ...]:
    return tuple(each.axis for each in indices if each.axis is not None)


def length(index: Ix) -> Term:
    if isinstance(index.axis, str):
        return single(Entry(index.axis, (), ()))[0]
    return Term(Fraction(index.axis or 0))


def _listed(items: list[Sum], index: t.Expr) -> Sum:
    """The item that the index picks."""
    found: Sum = ()
    for place, item in enumerate(items, 1):
        found += total(item, (), (t.Compare("==", trees.number(place), index),))
    return terms.placed(found, {})


def _unsummed(term: Term) -> Term:
    """The scale, and the factors that stand outside the term's sum."""
    outside = (f for f in term.factors if not set(trees.indices_in(f[0])) & set(term.summed))
    return Term(term.scale, tuple(outside))
