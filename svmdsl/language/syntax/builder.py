"""Lark's parse tree to our own: one method for each rule of the grammar."""

from __future__ import annotations

import math
import unicodedata
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from lark import Token, Tree

from svmdsl.errors import Source, Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.lengths import length
from svmdsl.language.printing.printer import unparse
from svmdsl.language.sums import add_up
from svmdsl.language.walk import literal

_PLAIN = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "∗": "*", "⋅": "·", "′": "'", "’": "'", "∞": "inf"}
    | {"≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=", "≠": "!=", "∑": "sum"}
)

_Relation = tuple[tuple[t.Expr, ...], tuple[str, ...]]
_Generator = tuple[t.Expr, tuple[t.Loop, ...], t.Expr | None]


@dataclass(frozen=True)
class _Entries:
    """`[i in n, j in n if condition]`."""

    span: Span
    loops: tuple[t.Loop, ...]
    condition: t.Expr | None


def plain(token: str) -> str:
    """The token with pasted signs as the keyboard has them."""
    return token.translate(_PLAIN)


def build(source: Source, root: Tree[Token], start: int) -> t.Statement | None:
    """One statement, or None for `subject to`. The tree's places are counted from `start`. It does
    not recurse, however deep the tree."""
    builder = _Builder(source, start)
    built: dict[int, Any] = {}
    for tree in root.iter_subtrees():
        parts = [built.pop(id(each)) if isinstance(each, Tree) else each for each in tree.children]
        span = Span(source, 0, 0)
        if not tree.meta.empty:
            span = Span(source, start + tree.meta.start_pos, start + tree.meta.end_pos)
        built[id(tree)] = getattr(builder, tree.data)(span, *parts)
    return built[id(root)]


class _Builder:
    def __init__(self, source: Source, offset: int) -> None:
        self.source, self.offset = source, offset

    def _span(self, token: Token) -> Span:
        start, end = token.start_pos or 0, token.end_pos or 0
        return Span(self.source, self.offset + start, self.offset + end)

    # Statements

    def start(self, _: Span, statement: t.Statement | None) -> t.Statement | None:
        return statement

    def section(self, _: Span) -> None:
        return None

    def declaration(
        self,
        span: Span,
        kind: Token,
        token: Token,
        axes: tuple[t.Axis, ...] | _Entries | None,
        before: list[t.Domain],
        value: t.Expr | None,
        after: list[t.Domain] | None,
    ) -> t.Statement:
        name, domain = plain(token), _merge(before + (after or []))
        entries = _Entries(span, (), None)
        if isinstance(axes, _Entries):
            if kind != "var":
                fix = f"write its axes alone, as in data {name}[n, d]"
                raise SvmError("only a var's axes take indices and a filter", axes.span, help=fix)
            entries, axes = axes, tuple(map(_whole_axis, axes.loops))
        if kind == "data":
            return t.Data(name, axes or (), domain, value, span=span)
        if kind == "var":
            if value is not None:
                fix = f"to name an expression, write let {name} = ...; to fix it, add a constraint"
                raise SvmError("a var takes no value: the solver finds it", value.span, help=fix)
            var = t.Var(name, axes or (), domain, span=span)
            return replace(var, loops=entries.loops, condition=entries.condition)
        if axes:
            fix = f"for an array, write data{span.text.removeprefix('param')}"
            raise SvmError("a param is a single number", span, help=fix)
        if value is None:
            raise SvmError(f"`{name}` needs a default", span, help=f"write param {name} = 1")
        return t.Param(name, value, domain, span=span)

    def let(self, span: Span, name: Token, value: t.Expr) -> t.Let:
        return t.Let(plain(name), value, span=span)

    def function(self, span: Span, name: Token, *parts: Any) -> t.Function:
        return t.Function(plain(name), parts[:-1], parts[-1], span=span)

    def kernel(self, span: Span, left: Any, dot: Token, right: Any, body: t.Expr) -> t.Kernel:
        (name, p), (other, q) = left, right
        if plain(dot) not in "@·" or name != other or p.axes != q.axes or len(p.axes) != 1:
            fix = f"write kernel {name}(p[d]) @ {name}(q[d]) = ..."
            place = replace(span, end=q.span.end + 1)
            raise SvmError("a kernel is the dot product of one map at two rows", place, help=fix)
        return t.Kernel(name, (p, q), body, span=span)

    def mapped(self, _: Span, name: Token, parameter: t.Parameter) -> tuple[str, t.Parameter]:
        return plain(name), parameter

    def objective(self, span: Span, sense: Token, value: t.Expr) -> t.Objective:
        return t.Objective("minimize" if sense.startswith("min") else "maximize", value, span=span)

    def constraint(
        self,
        span: Span,
        name: Token | None,
        relation: _Relation,
        loops: tuple[t.Loop, ...] | None,
        condition: t.Expr | None,
    ) -> t.Constraint:
        return t.Constraint(name and plain(name), *relation, loops or (), condition, span=span)

    def decision(self, span: Span, parameter: t.Parameter, *parts: Any) -> t.Decision:
        return t.Decision(parameter, parts[-1], further=parts[:-1], span=span)

    def then(self, span: Span) -> t.Then:
        return t.Then(span=span)

    def score(self, span: Span, name: Token, value: t.Expr) -> t.Score:
        return t.Score(plain(name), value, span=span)

    def relation(self, _: Span, *parts: Any) -> _Relation:
        return parts[::2], parts[1::2]

    def parameter(self, span: Span, name: Token, axes: tuple[t.Axis, ...] | None) -> t.Parameter:
        return t.Parameter(plain(name), axes or (), span=span)

    def axes(self, _: Span, *written: t.Expr) -> tuple[t.Axis, ...]:
        return tuple(each.name if isinstance(each, t.Name) else _length(each) for each in written)

    def entries(self, span: Span, *parts: Any) -> _Entries:
        return _Entries(span, parts[:-1], parts[-1])

    def loops(self, _: Span, *loops: t.Loop) -> tuple[t.Loop, ...]:
        return loops

    def range(self, span: Span, first: t.Expr, last: t.Expr) -> t.Range:
        return t.Range(first, last, span=span)

    def steps(self, span: Span, first: t.Expr, second: t.Expr | None, last: t.Expr) -> t.Range:
        if second and length(t.Binary("-", second, first)) != 1:
            fix = "leave entries out with a filter, as in for i = 1..n if i != 2"
            raise SvmError("a range goes up by 1", second.span, help=fix)
        return t.Range(first, last, span=span)

    def loop(self, span: Span, name: Token, first: t.Expr | t.Range) -> t.Loop:
        if isinstance(first, t.Range):
            return t.Loop(plain(name), first, span=span)
        if not isinstance(first, t.Name):
            fix = f"write {name} in n for an axis n, or {name} in 1..n for a range"
            raise SvmError("an index runs over an axis or a range", first.span, help=fix)
        return t.Loop(plain(name), first.name, span=span)

    # Domains

    def domain(self, _: Span, *parts: t.Domain) -> list[t.Domain]:
        return list(parts)

    def integer(self, span: Span) -> t.Domain:
        return t.Domain(integer=True, span=span)

    def psd(self, span: Span) -> t.Domain:
        return t.Domain(psd=True, span=span)

    def bound(self, span: Span, token: Token, value: t.Expr) -> t.Domain:
        symbol = plain(token)
        if symbol in (">", ">="):
            return t.Domain(lower=value, lower_strict=symbol == ">", span=span)
        if symbol in ("<", "<="):
            return t.Domain(upper=value, upper_strict=symbol == "<", span=span)
        fix = "a domain is a bound (>= 0), an interval (in [0, 1]) or a set (in {0, 1})"
        raise SvmError(f"`{token}` cannot be part of a domain", span, help=fix)

    def interval(self, span: Span, left: str, lower: t.Expr, upper: t.Expr, right: str) -> t.Domain:
        return t.Domain(lower, upper, left == "(", right == ")", span=span)

    def left_end(self, _: Span, bracket: Token) -> str:
        return str(bracket)

    right_end = left_end

    def members(self, span: Span, *members: float) -> t.Domain:
        if len(set(members)) < len(members):
            raise SvmError("this set lists a number twice", span, help="list each number once")
        return t.Domain(members=tuple(sorted(members)), span=span)

    def member(self, _: Span, sign: Token | None, number: Token) -> float:
        return self._value(number) if sign in (None, "+") else 0.0 - self._value(number)

    def missing(self, span: Span, _: Token, word: Token) -> t.Domain:
        if word != "missing":
            fix = "only `or missing` may follow, as in data y[n] in {-1, 1} or missing"
            raise SvmError("a domain has no alternatives", span, help=fix)
        return t.Domain(missing=True, span=span)

    def classes(self, span: Span, axis: Token) -> t.Domain:
        return t.Domain(classes=plain(axis), span=span)

    # Expressions

    def conditional(self, span: Span, then: t.Expr, test: t.Expr, otherwise: t.Expr) -> t.Expr:
        return t.Conditional(then, test, otherwise, span=span)

    def logical(self, span: Span, left: t.Expr, word: Token, right: t.Expr) -> t.Expr:
        return t.Logical(str(word), left, right, span=span)

    def negated(self, span: Span, operand: t.Expr) -> t.Expr:
        return t.Not(operand, span=span)

    def comparator(self, _: Span, token: Token) -> str:
        return "==" if token == "=" else plain(token)

    def comparison(self, span: Span, *parts: Any) -> t.Expr:
        links: list[t.Expr] = [
            t.Compare(parts[place], parts[place - 1], parts[place + 1], span=span)
            for place in range(1, len(parts), 2)
        ]
        return reduce(lambda left, right: t.Logical("and", left, right, span=span), links)

    def sum(self, _: Span, first: t.Expr, *rest: Any) -> t.Expr:
        return add_up(first, list(zip(map(plain, rest[::2]), rest[1::2], strict=True)))

    def multiplied(self, span: Span, left: t.Expr, symbol: Token, right: t.Expr) -> t.Expr:
        return t.Binary(plain(symbol), left, right, span=span)

    def contracted(self, span: Span, left: t.Expr, right: t.Expr) -> t.Expr:
        return t.Binary("@", left, right, span=span)

    def inner_product(self, span: Span, left: t.Expr, right: t.Expr) -> t.Expr:
        return t.Binary("⟨", left, right, span=span)

    def sign(self, span: Span, symbol: Token, operand: t.Expr) -> t.Expr:
        return replace(operand, span=span) if symbol == "+" else t.Negate(operand, span=span)

    def scaled(self, span: Span, fraction: Token, operand: t.Expr) -> t.Expr:
        factor = t.Number(unicodedata.numeric(fraction), span=self._span(fraction))
        return t.Binary("*", factor, operand, span=span)

    def raised(self, span: Span, base: t.Expr, exponent: t.Expr) -> t.Expr:
        return t.Binary("^", base, exponent, span=span)

    def superscript(self, span: Span, base: t.Expr, digits: Token) -> t.Expr:
        exponent = t.Number(self._value(digits), span=self._span(digits))
        return t.Binary("^", base, exponent, span=span)

    def indexed(self, span: Span, base: t.Expr, *indices: t.Expr | t.Range | None) -> t.Expr:
        single = [None if isinstance(each, t.Range) else each for each in indices]
        kept = [each for each in indices if not isinstance(each, t.Expr)]
        while single and isinstance(indices[len(single) - 1], t.Range):
            single.pop()
        if any(single) or (single and len(single) == len(indices)):
            base = t.Index(base, tuple(single), span=span)
        for place, each in enumerate(kept):
            base = t.Slice(base, place, each, span=span) if each else base
        return base

    def whole(self, _: Span) -> None:
        return None

    def transposed(self, span: Span, operand: t.Expr, pasted: Token | None = None) -> t.Expr:
        return t.Transpose(operand, bool(pasted), span=span)

    def number(self, span: Span, token: Token) -> t.Expr:
        if token.type == "FRACTION":
            return t.Number(unicodedata.numeric(token), span=span)
        return t.Number(math.inf if token.type == "INF" else self._value(token), span=span)

    def name(self, span: Span, token: Token) -> t.Expr:
        return t.Name(plain(token), span=span)

    def group(self, span: Span, inner: t.Expr) -> t.Expr:
        return replace(inner, span=span)

    def norm(self, span: Span, inner: t.Expr, bars: Token) -> t.Expr:
        subscript = unicodedata.normalize("NFKC", plain(bars)).strip("|‖∥_{}")
        if not subscript:
            return t.Call("norm", (inner,), bars=True, span=span)
        order = math.inf if subscript == "inf" else float(subscript.replace("inf", "0"))
        arguments = (inner, t.Number(order, span=self._span(bars)))
        return t.Call("norm", arguments, bars=True, span=span)

    def call(self, span: Span, name: Token, *arguments: t.Expr) -> t.Expr:
        return t.Apply(plain(name), arguments, span=span)

    def decided(self, span: Span, *arguments: t.Expr) -> t.Expr:
        return t.Decided(arguments, span=span)

    def generator(
        self, _: Span, body: t.Expr, loops: tuple[t.Loop, ...], condition: t.Expr | None
    ) -> _Generator:
        return body, loops, condition

    def reduction(self, span: Span, name: Token, generator: _Generator) -> t.Expr:
        return t.Reduce(plain(name), *generator, span=span)

    def list_of(self, span: Span, *items: t.Expr) -> t.Expr:
        return t.ListOf(items, span=span)

    def comprehension(self, span: Span, generator: _Generator) -> t.Expr:
        body, loops, condition = generator
        if condition is not None:
            raise SvmError(
                "an array in square brackets takes no filter: it has an entry for every index",
                condition.span,
                help="write [e if condition else 0 for i in n], or filter inside sum(...)",
            )
        return t.Comprehension(body, loops, span=span)

    def _value(self, token: Token) -> float:
        value = float(unicodedata.normalize("NFKC", plain(token)))
        if math.isinf(value):
            span = self._span(token)
            raise SvmError("this number is too large", span, help="the largest is about 1.8e308")
        return value


def _length(written: t.Expr) -> t.Axis:
    value = literal(written)
    if value is None:
        return t.Length(written, unparse(written))
    if value < 1 or not float(value).is_integer():
        raise SvmError("a length is a whole number, 1 or more", written.span)
    return int(value)


def _whole_axis(loop: t.Loop) -> t.Axis:
    if isinstance(loop.over, str):
        return loop.over
    if literal(loop.over.first) != 1:
        fix = "run over the whole axis with a filter, as in var t[i in n, j in n if i < j]"
        raise SvmError("a var's entries are counted from 1", loop.over.span, help=fix)
    last = loop.over.last
    return last.name if isinstance(last, t.Name) else _length(last)


def _merge(parts: list[t.Domain]) -> t.Domain | None:
    """One domain from the parts of `integer >= 0 <= 9`."""
    if not parts:
        return None
    whole = parts[0]
    for part in parts[1:]:
        if part.missing:
            whole = replace(whole, missing=True, span=replace(whole.span, end=part.span.end))
            continue
        if any(each.members or each.classes for each in (whole, part)):
            fix = "keep the set or the classes, and drop the rest"
            raise SvmError("a set or a class axis is a whole domain by itself", part.span, help=fix)
        if (whole.lower and part.lower) or (whole.upper and part.upper):
            fix = "write both ends as in [lower, upper]"
            raise SvmError("this domain has two bounds on the same side", part.span, help=fix)
        whole = t.Domain(
            whole.lower or part.lower,
            whole.upper or part.upper,
            whole.lower_strict or part.lower_strict,
            whole.upper_strict or part.upper_strict,
            whole.integer or part.integer,
            psd=whole.psd or part.psd,
            missing=whole.missing,
            span=replace(whole.span, end=part.span.end),
        )
    return whole
