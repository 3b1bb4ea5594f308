"""A model's expressions as sums of monomials.

Each monomial holds at most one unknown. A square or an atom of unknowns stands in it as
a new unknown, a `Piece`.
"""

import math
from dataclasses import replace
from fractions import Fraction

from svmdsl.atoms.abs import ABS
from svmdsl.atoms.norm import NORM
from svmdsl.atoms.quadratic import SQUARE
from svmdsl.errors import Span, SvmError
from svmdsl.language import Program, unparse
from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of, is_named
from svmdsl.language.entries import entry as entry_of
from svmdsl.language.entries import filled
from svmdsl.language.lengths import length, range_length, size_of
from svmdsl.language.spellings.applications import Application, application
from svmdsl.language.spellings.compositions import regrouped
from svmdsl.language.uses import is_known
from svmdsl.language.walk import literal, walk
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Call, Operand, Piece, Pieces, Unreadable, listed
from svmdsl.normal.piecewise import piecewise
from svmdsl.normal.terms import Entry, Sum, Term, scaled, single, total
from svmdsl.normal.trees import Ix, fresh

_Exprs = tuple[t.Expr, ...]


class Expander:
    """Expands the expressions of one program, and gathers their pieces."""

    writes_out_lets = True
    """Whether lets and calls are written out before `expand`. If not, a subclass expands them."""

    def __init__(self, program: Program, pieces: Pieces) -> None:
        self.pieces = pieces
        self.paired: set[tuple[t.Axis | None, t.Axis]] = set()
        """The axes that were taken to be equally long, which only the data can confirm."""
        self._shapes = program.shapes
        self._let_at = {each.value.span: each.name for each in program.all(t.Let)}

    def whole(self, node: t.Expr, at: _Exprs = ()) -> Sum:
        """Expand the entry `at` of an expression as the model writes it, outside any loop."""
        return terms.collected(self.expand(trees.inlined(node, {}, self.writes_out_lets), at))

    def constant(self, node: t.Expr) -> float | None:
        """Return the number that a known expression is taken to be, if any."""
        return literal(node)

    def axis(self, loop: t.Loop) -> t.Axis:
        """Return an axis with one position for each iteration of the loop, counted from 1."""
        axis, over = axis_of(loop), loop.over
        if isinstance(over, str) or is_named(axis) or isinstance(axis, int):
            return axis
        if trees.indices_in(over):
            fix = "run over a whole axis with a filter, as in for j in n if j <= i"
            raise Unreadable("this range depends on an index", loop.span, help=fix)
        if literal(over.first) == 1:
            return t.Length(over.last, unparse(over.last))
        return range_length(over)

    def entered(self, loops: tuple[t.Loop, ...]) -> tuple[tuple[Ix, ...], dict[str, t.Expr]]:
        """Return a new index for each loop, and each loop's own index in terms of the new one."""
        at = tuple(fresh(self.axis(loop)) for loop in loops)
        return at, _counted(loops, at)

    def across(self, axes: tuple[t.Axis, ...], span: Span) -> tuple[Ix, ...]:
        """Return a new index for each axis of an array."""
        if any(".." in str(axis) for axis in axes):
            fix = "build the array over a whole axis, as in [e if i > 1 else 0 for i in n]"
            raise Unreadable("this array runs over part of an axis", span, help=fix)
        return tuple(fresh(axis, whole=True) for axis in axes)

    def expand(self, node: t.Expr, at: _Exprs = (), guards: _Exprs = ()) -> Sum:
        """Expand the entry `at` of an inlined expression, which is used only where the guards
        hold."""
        at = at if node.axes else ()
        for index, axis in zip(at, node.axes, strict=False):
            if isinstance(index, Ix) and index.whole:
                own = length(axis.value) if isinstance(axis, t.RangeAxis) else axis
                self.paired.add((index.axis, own))
        known = is_known(node)
        if not known and (meant := regrouped(node, weigh="log")):
            logs = (e for e in walk(meant) if isinstance(e, t.Call) and e.function == "log")
            weights = [each.arguments[0] for each in logs if each.span == node.span]
            if all(is_known(e) and self.pieces.signs.of_node(e)[1] >= 0 for e in weights):
                return self.expand(trees.inlined(meant, {}, deep=False), at, guards)
        found = application(node)
        is_operator = found and isinstance(node, t.Binary) and not found.atom.conjugate
        if found and not is_operator and not known:
            return terms.collected(self._call(found, at, guards, node.span))
        match node:
            case t.Number(value) if math.isfinite(value):
                return (Term(Fraction(repr(value))),) if value else ()
            case t.Name(name) if not isinstance(node, Ix):
                role = "known" if node.symbol.is_known else "primal"
                entry = Entry(name, at, node.symbol.axes, role, symbol=node.symbol, span=node.span)
                return self.pieces.noted(single(entry), guards)
            case t.Negate(operand):
                return scaled(self.expand(operand, at, guards), -1)
            case t.Transpose(operand):
                return self.expand(operand, at[::-1], guards)
            case t.Index(base, indices):
                picks = tuple(map(_picked, indices, base.axes))
                return self.expand(base, filled(picks, at), guards)
            case t.Binary("+" | "-" as operator, left, right):
                second = scaled(self.expand(right, at, guards), 1 if operator == "+" else -1)
                return self.expand(left, at, guards) + second
            case t.Binary("*", left, right):
                sides = self._factor(left, at, guards), self._factor(right, at, guards)
                return self.pieces.product(*sides, guards, node.span)
            case t.Binary("/", left, right) if is_known(right):
                if not (divisor := self._factor(right, at, guards)):
                    fix = "divide by something else"
                    raise Unreadable("this divisor is 0", right.span, help=fix)
                return self.pieces.quotient(self._factor(left, at, guards), divisor, guards)
        if known:
            return self.pieces.noted(terms.known(node, at), guards)
        return terms.collected(self._with_unknowns(node, at, guards))

    def _factor(self, node: t.Expr, at: _Exprs, guards: _Exprs) -> Sum:
        """Expand one side of a product. A known sum stays in brackets, so that it is not multiplied
        out."""
        before = len(self.pieces.factors)
        found = terms.collected(self.expand(node, at, guards))
        if len(found) < 2 or not is_known(node):
            return found
        del self.pieces.factors[before:]
        return self.pieces.noted(terms.known(node, at), guards)

    def _with_unknowns(self, node: t.Expr, at: _Exprs, guards: _Exprs) -> Sum:
        """Expand the operations that are looked into only when they hold an unknown."""
        match node:
            case t.Binary("@", left, right):
                axis = left.axes[-1] if isinstance(left.axes[-1], str) else right.axes[0]
                inner, split = self.across((axis,), node.span), len(left.axes) - 1
                first = self._factor(left, at[:split] + inner, guards)
                second = self._factor(right, inner + at[split:], guards)
                return total(self.pieces.product(first, second, guards, node.span), inner)
            case t.Binary("^", base, exponent) if literal(exponent) == 2:
                return self._squared(base, at, guards, node.span)
            case t.Binary("^" | "/") if found := application(node):
                return self._call(found, at, guards, node.span)
            case t.Conditional(_, condition) if not is_known(condition):
                return piecewise(node, lambda e: self.expand(e, at, guards), self.pieces, guards)
            case t.Conditional(then, condition, otherwise):
                yes = entry_of(condition, at)
                no = trees.opposite(yes)
                first = total(self.expand(then, at, (*guards, yes)), (), (yes,))
                return first + total(self.expand(otherwise, at, (*guards, no)), (), (no,))
            case t.Comprehension(body, loops):
                values = _counted(loops, at)
                return self.expand(trees.substituted(body, values), at[len(loops) :], guards)
            case t.Rearranged("trace", (matrix,)):
                inner = self.across(matrix.axes[:1], node.span)
                return total(self.expand(matrix, inner * 2, guards), inner)
            case t.Rearranged("diag", (matrix,)) if len(matrix.axes) == 2:
                return self.expand(matrix, at * 2, guards)
            case t.Slice() | t.Rearranged():
                fix = "write its entries with indices, or give each part a variable of its own"
                cause = "this picks or places the entries of unknowns"
                raise Unreadable(cause, node.span, help=fix)
            case t.ListOf(items):
                self.pieces.noted(single(Entry("", at[:1], node.axes[:1], "primal")), guards)
                return listed([self.expand(each, at[1:], guards) for each in items], at[0])
        raise Unreadable("this is not a number", node.span)

    def _call(self, found: Application, at: _Exprs, guards: _Exprs, span: Span) -> Sum:
        """Expand the arguments of an atom, and let the atom build its value from them."""
        atom, arguments, call = found.atom, found.arguments, Call(self.pieces, guards, span)
        if found.over:
            (indices, new), test = self.entered(found.over.loops), found.over.condition
            among = (trees.substituted(test, new),) if test else ()
            arguments = tuple(trees.substituted(each, new) for each in arguments)
            call = replace(call, over=indices, among=among)
        elif atom.is_reduction(len(arguments)):
            at = over = self.across(arguments[0].axes, arguments[0].span)
            call = replace(call, over=over)
        if atom is NORM and call.over and arguments[1:] and self.constant(arguments[1]) is None:
            body, order = arguments
            return call.across(NORM, Operand(self.expand(body, at, guards)), order=order).terms
        values = []
        for place, each in enumerate(arguments):
            setting = atom.settings.get(place)
            if setting and not setting.may_vary and self.constant(each) is None:
                fix = "write a number"
                raise Unreadable(f"{setting.what} is not written as a number", each.span, help=fix)
            value = self.expand(each, at, guards + call.among)
            values.append(Operand(value, self.constant(each), self.pieces.degree(value)))
        try:
            return atom.build(call, values).terms
        except SvmError as error:
            raise type(error)(error.message, error.span or span, error.label, error.help) from None

    def _squared(self, base: t.Expr, at: _Exprs, guards: _Exprs, span: Span) -> Sum:
        """Expand `base^2`. The square of a norm becomes the sum of its entries' squares."""
        found = application(base)
        over: tuple[Ix, ...] = ()
        if found and found.atom is ABS:
            return self._squared(found.arguments[0], at, guards, span)
        if found and found.is_norm and found.over:
            body = found.over.body
            each = t.Binary("^", body, trees.number(2), span=span, axes=body.axes)
            return self.expand(replace(found.over, function="sum", body=each), at, guards)
        if found and found.is_norm:
            base = found.arguments[0]
            at = over = self.across(base.axes, base.span)
        square = self.pieces.new(Piece(SQUARE, (self.expand(base, at, guards),), guards, span))
        if square and (entry := square[0].entry("primal")) and entry.at == at and not guards:
            let = self._let_at.get(base.span)
            if let and self._shapes[let] == entry.shape:
                self.pieces[entry.name] = replace(self.pieces[entry.name], let=let)
        return total(square, over)


def _picked(index: t.Expr | None, axis: t.Axis) -> t.Expr | None:
    """Return a written index into this axis. In `[w[j] for j in 1..2]`, j runs over the whole of
    the new array but only part of w, so it becomes `j + 0`, which covers no axis."""
    is_partial = isinstance(index, Ix) and index.whole and index.axis != axis
    return trees.join("+", index, trees.number(0)) if index and is_partial else index


def _counted(loops: tuple[t.Loop, ...], at: _Exprs) -> dict[str, t.Expr]:
    """Return the value of each loop's index at the iterations `at`, which are counted from 1."""
    values = {}
    for loop, turn in zip(loops, at, strict=False):
        first = trees.number(1) if isinstance(loop.over, str) else loop.over.first
        before = 0 if literal(first) == 1 else length(trees.join("-", first, trees.number(1)))
        values[loop.name] = trees.join("+", turn, size_of(before)) if before else turn
        if loop.members:
            values[loop.name] = loop.member(turn)
    return values
