"""Lark's parse tree to our own.

A rule of the grammar is built by its entry in `_NODES` or by its method of `_Builder`. A rule that
has neither gives the tuple of its parts. A part that is a token comes as its plain text.
"""

import math
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from lark import Tree

from svmdsl.errors import Source, Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.lengths import length
from svmdsl.language.printing.printer import unparse
from svmdsl.language.sums import add_up
from svmdsl.language.syntax.layout import plain
from svmdsl.language.walk import literal

_NODES: dict[str, Callable[..., t.Node]] = {
    "let": t.Let,
    "function": t.Function,
    "then": t.Then,
    "score": t.Score,
    "range": t.Range,
    "integer": partial(t.Domain, integer=True),
    "psd": partial(t.Domain, psd=True),
    "symmetric": partial(t.Domain, symmetric=True),
    "conditional": t.Conditional,
    "negated": t.Not,
    "scaled": partial(t.Binary, "*"),
    "contracted": partial(t.Binary, "@"),
    "raised": partial(t.Binary, "^"),
    "inner_product": partial(t.Binary, "⟨"),
    "transposed": t.Transpose,
    "pasted": partial(t.Transpose, pasted=True),
    "name": t.Name,
    "call": t.Apply,
    "decided": t.Decided,
    "reduction": t.Reduce,
    "group": replace,
    "list_of": lambda *items, span: t.ListOf(items, span=span),
    "norm": lambda inner, order, span: t.Call("norm", (inner, *order), bars=True, span=span),
    "classes": lambda axis, span: t.Domain(classes=axis, span=span),
    "parameter": lambda name, axes, span: t.Parameter(name, axes or (), span=span),
    "decision": lambda given, body, span: t.Decision(given[0], body, further=given[1:], span=span),
}
"""The rules that make one node from their parts, and can have no fault."""


def build(source: Source, root: Tree[Any], start: int) -> t.Statement | None:
    """Build one statement, or None for `subject to`, with no recursion however deep it is. The
    tree's places count from `start`."""
    builder = _Builder()
    built: dict[int, Any] = {}
    for tree in root.iter_subtrees():
        parts = [built[id(e)] if isinstance(e, Tree) else e and plain(e) for e in tree.children]
        meta = tree.meta
        span = t.NOWHERE
        if not meta.empty:
            span = Span(source, start + meta.start_pos, start + meta.end_pos)
        if tree.data in _NODES:
            built[id(tree)] = _NODES[tree.data](*parts, span=span)
        else:
            method = getattr(builder, tree.data, None)
            built[id(tree)] = method(span, *parts) if method else tuple(parts)
    return built[id(root)] or None


class _Builder:
    """The rules that take more than one call, each a method with the name of its rule."""

    # Statements

    def declaration(self, span: Span, kind: str, name: str, axes: Any, *rest: Any) -> t.Statement:
        before, value, after = rest
        parts = before + (after or ())
        domain = reduce(_merged, parts) if parts else None
        loops: tuple[t.Loop, ...] = ()
        test = None
        if isinstance(axes, t.Var):
            if kind != "var":
                fix = f"write its axes alone, as in data {name}[n, d]"
                raise SvmError("only a var's axes take indices and a filter", axes.span, help=fix)
            loops, test, axes = axes.loops, axes.condition, tuple(map(_whole_axis, axes.loops))
        if kind == "data":
            return t.Data(name, axes or (), domain, value, span=span)
        if kind == "var":
            if value is not None:
                fix = f"to name an expression, write let {name} = ...; to fix it, add a constraint"
                raise SvmError("a var takes no value: the solver finds it", value.span, help=fix)
            return t.Var(name, axes or (), domain, loops=loops, condition=test, span=span)
        if axes:
            fix = f"for an array, write data{span.text.removeprefix('param')}"
            raise SvmError("a param is a single number", span, help=fix)
        if value is None:
            raise SvmError(f"`{name}` needs a default", span, help=f"write param {name} = 1")
        return t.Param(name, value, domain, span=span)

    def entries(self, span: Span, *parts: Any) -> t.Var:
        """Build `[i in n, j in n if condition]` as a var that has no name or axes yet."""
        return t.Var("", (), None, loops=parts[:-1], condition=parts[-1], span=span)

    def kernel(self, span: Span, left: Any, dot: str, right: Any, body: t.Expr) -> t.Kernel:
        (name, p), (other, q) = left, right
        if dot not in "@·" or name != other or p.axes != q.axes or len(p.axes) != 1:
            fix = f"write kernel {name}(p[d]) @ {name}(q[d]) = ..."
            place = replace(span, end=q.span.end + 1)
            raise SvmError("a kernel is the dot product of one map at two rows", place, help=fix)
        return t.Kernel(name, (p, q), body, span=span)

    def objective(self, span: Span, sense: str, value: t.Expr) -> t.Objective:
        return t.Objective("minimize" if sense.startswith("min") else "maximize", value, span=span)

    def constraint(self, span: Span, name: str | None, *parts: Any) -> t.Constraint:
        relation, loops, test = parts
        return t.Constraint(name, relation[::2], relation[1::2], loops or (), test, span=span)

    def axes(self, _: Span, *written: t.Expr) -> tuple[t.Axis, ...]:
        return tuple(map(_axis, written))

    def steps(self, span: Span, first: t.Expr, second: t.Expr | None, last: t.Expr) -> t.Range:
        if second and length(t.Binary("-", second, first)) != 1:
            fix = "leave entries out with a filter, as in for i = 1..n if i != 2"
            raise SvmError("a range goes up by 1", second.span, help=fix)
        return t.Range(first, last, span=span)

    def listed(self, span: Span, *items: t.Expr) -> t.Range:
        for item in items:
            if literal(item) is None:
                fix = "for other values, run over a range and index a list, as in [a, b][j]"
                raise SvmError("a set lists only written numbers", item.span, help=fix)
        _require_distinct([*map(literal, items)], span)
        return t.Range(t.Number(1.0), t.Number(float(len(items))), items, span=span)

    def loop(self, span: Span, name: str, over: t.Expr | t.Range) -> t.Loop:
        if not isinstance(over, t.Name | t.Range):
            fix = f"write {name} in n for an axis n, or {name} in 1..n for a range"
            raise SvmError("an index runs over an axis or a range", over.span, help=fix)
        return t.Loop(name, over.name if isinstance(over, t.Name) else over, span=span)

    # Domains

    def bound(self, span: Span, symbol: str, value: t.Expr) -> t.Domain:
        if symbol in (">", ">="):
            return t.Domain(lower=value, lower_strict=symbol == ">", span=span)
        if symbol in ("<", "<="):
            return t.Domain(upper=value, upper_strict=symbol == "<", span=span)
        if symbol == ">>" and literal(value) == 0:
            return t.Domain(psd=True, span=span)
        fix = "a domain is a bound (>= 0), an interval (in [0, 1]) or a set (in {0, 1})"
        raise SvmError(f"`{symbol}` cannot be part of a domain", span, help=fix)

    def interval(self, span: Span, left: Any, lower: t.Expr, upper: t.Expr, right: Any) -> t.Domain:
        return t.Domain(lower, upper, left == ("(",), right == (")",), span=span)

    def members(self, span: Span, *written: tuple[str | None, t.Number]) -> t.Domain:
        members = [0.0 - size.value if sign == "-" else size.value for sign, size in written]
        _require_distinct(members, span)
        return t.Domain(members=tuple(sorted(members)), span=span)

    def missing(self, span: Span, _: str, word: str) -> t.Domain:
        if word != "missing":
            fix = "only `or missing` may follow, as in data y[n] in {-1, 1} or missing"
            raise SvmError("a domain has no alternatives", span, help=fix)
        return t.Domain(missing=True, span=span)

    # Expressions

    def binary(self, span: Span, left: t.Expr, operator: str, right: t.Expr) -> t.Expr:
        return (t.Logical if operator.isalpha() else t.Binary)(operator, left, right, span=span)

    def comparator(self, _: Span, symbol: str) -> str:
        return "==" if symbol == "=" else symbol

    def comparison(self, span: Span, *parts: Any) -> t.Expr:
        if not t.SEMIDEFINITE.isdisjoint(parts[1::2]):
            fix = "put it below `subject to`; a condition compares with >=, <= or =="
            raise SvmError(
                "only a constraint can say that a matrix is semidefinite", span, help=fix
            )
        triples = zip(parts[1::2], parts[::2], parts[2::2], strict=False)
        links: list[t.Expr] = [t.Compare(*each, span=span) for each in triples]
        return reduce(partial(t.Logical, "and", span=span), links)

    def sum(self, _: Span, first: t.Expr, *rest: Any) -> t.Expr:
        return add_up(first, list(zip(rest[::2], rest[1::2], strict=True)))

    def sign(self, span: Span, symbol: str, operand: t.Expr) -> t.Expr:
        return replace(operand, span=span) if symbol == "+" else t.Negate(operand, span=span)

    def indexed(self, span: Span, base: t.Expr, *indices: Any) -> t.Expr:
        """Build `base[indices]` as one `Index` for the single indices, and then a `Slice` for each
        range. A colon comes as an empty tuple."""
        single = [each if isinstance(each, t.Expr) else None for each in indices]
        kept = [each for each in indices if not isinstance(each, t.Expr)]
        while single and isinstance(indices[len(single) - 1], t.Range):
            single.pop()
        if any(single) or (single and len(single) == len(indices)):
            base = t.Index(base, tuple(single), span=span)
        for place, each in enumerate(kept):
            base = t.Slice(base, place, each, span=span) if each else base
        return base

    def number(self, span: Span, text: str) -> t.Expr:
        digits = unicodedata.normalize("NFKC", text)
        value = unicodedata.numeric(text) if "\N{FRACTION SLASH}" in digits else float(digits)
        if math.isinf(value) and text != "inf":
            raise SvmError("this number is too large", span, help="the largest is about 1.8e308")
        return t.Number(value, span=span)

    def order(self, span: Span, bars: str) -> tuple[t.Expr, ...]:
        """Read the number that follows a norm's closing bars, if one does."""
        subscript = unicodedata.normalize("NFKC", bars).strip("|‖∥_{}")
        digits = subscript if subscript == "inf" else subscript.replace("inf", "0")
        return (t.Number(float(digits), span=span),) if digits else ()

    def comprehension(self, span: Span, body: t.Expr, loops: Any, test: t.Expr | None) -> t.Expr:
        if test is not None:
            message = "an array in square brackets takes no filter: it has an entry for every index"
            fix = "write [e if condition else 0 for i in n], or filter inside sum(...)"
            raise SvmError(message, test.span, help=fix)
        return t.Comprehension(body, loops, span=span)


def _require_distinct(members: Sequence[float | None], span: Span) -> None:
    if len(set(members)) < len(members):
        raise SvmError("this set lists a number twice", span, help="list each number once")


def _axis(written: t.Expr) -> t.Axis:
    if isinstance(written, t.Name):
        return written.name
    value = literal(written)
    if value is None:
        return t.Length(written, unparse(written))
    if value < 1 or not float(value).is_integer():
        raise SvmError("a length is a whole number, 1 or more", written.span)
    return int(value)


def _whole_axis(loop: t.Loop) -> t.Axis:
    """Return the axis that a loop in a var's brackets runs over."""
    if isinstance(loop.over, str):
        return loop.over
    if loop.members or literal(loop.over.first) != 1:
        fix = "run over the whole axis with a filter, as in var t[i in n, j in n if i < j]"
        raise SvmError("a var's entries are counted from 1", loop.over.span, help=fix)
    axis = _axis(loop.over.last)
    return t.Length(loop.over.last, axis) if isinstance(axis, str) else axis


def _merged(whole: t.Domain, part: t.Domain) -> t.Domain:
    """Join two parts of a domain, such as those of `integer >= 0 <= 9`."""
    if not part.missing and any(each.members or each.classes for each in (whole, part)):
        fix = "keep the set or the classes, and drop the rest"
        raise SvmError("a set or a class axis is a whole domain by itself", part.span, help=fix)
    if (whole.lower and part.lower) or (whole.upper and part.upper):
        fix = "write both ends as in [lower, upper]"
        raise SvmError("this domain has two bounds on the same side", part.span, help=fix)
    given = {name: value for name, value in vars(part).items() if value and name != "span"}
    return replace(whole, **given, span=replace(whole.span, end=part.span.end))
