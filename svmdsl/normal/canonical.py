"""A description of a model that does not depend on how it is spelt.

Each part is written as a text in which indices and variables have numbers in place of names, known
values are multiplied out, and terms are sorted. A text says all that its part does, so two models
with the same texts are the same model. Two with different texts may still be.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import chain, islice, permutations, product
from typing import Any, NamedTuple

from svmdsl.atoms.abs import ABS
from svmdsl.atoms.max import MAX
from svmdsl.atoms.norm import NORM
from svmdsl.atoms.quadratic import PRODUCT, SQUARE
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking.expressions import is_condition
from svmdsl.language.entries import entry as entry_of
from svmdsl.language.spellings.applications import application
from svmdsl.language.uses import uses
from svmdsl.language.walk import children, literal, mapped
from svmdsl.normal import terms, trees
from svmdsl.normal.expansion import Expander
from svmdsl.normal.pieces import Piece, Pieces
from svmdsl.normal.problem import Expanded, Relation, expanded
from svmdsl.normal.signs import Signs
from svmdsl.normal.slacks import without_slacks
from svmdsl.normal.terms import Entry, Sum, Term, single, times, total
from svmdsl.normal.trees import Guards, Ix

MOST_ORDERS = 24
"""How many ways of numbering the variables, or the indices of one sum, are tried."""
MOST_TERMS = 200
"""A product of known sums with more terms than this is not multiplied out."""
_Scope = tuple[str, ...]
"""The names of the indices round a place, from the outside in."""
_Weights = dict[str, Fraction]
"""A sum, as the text of each term with its scale."""


class Part(NamedTuple):
    """One part of a model as canonical text, with the place where the model says it."""

    text: str
    span: Span


@dataclass(frozen=True, order=True)
class Canonical:
    """A model's description. Two are equal only if their models have the same fits, for all data
    and parameters."""

    texts: tuple[str, ...]
    parts: tuple[Part, ...] = field(compare=False)

    def not_in(self, other: Canonical) -> list[Part]:
        """Return the parts of this model that the other lacks, in the order of the text."""
        lacking = (each for each in self.parts if each.text not in other.texts)
        return sorted(lacking, key=lambda each: each.span.start)


def canonical(program: t.Program, names: Mapping[str, str] | None = None) -> Canonical | None:
    """Return the model's description, or None if part of the model cannot be expanded.

    Data and params go by their own names, or by those that `names` gives them. Scores and the
    defaults of params are left out.
    """
    expander = Expander(program, Pieces(Signs(program)))
    problems = [expanded(program, place, expander) for place in range(len(program.stages))]
    if any(each.unread for each in problems):
        return None
    kept = uses(program, program.decision) if program.decision else set()
    if problems[1:] or any(name.startswith("dual(") for name in kept):
        kept = set(program.symbols)
    writer = _Writer(program, names or {}, [without_slacks(each, kept) for each in problems])
    found = (tuple(writer.parts(labels)) for labels in islice(writer.numberings(), MOST_ORDERS))
    with suppress(SvmError):
        return min(Canonical(tuple(sorted(e.text for e in parts)), parts) for parts in found)
    return None


def have_one_value(program: t.Program, first: t.Expr, second: t.Expr) -> bool:
    """Whether two known factors of a term can be seen to be equal at all their indices."""
    writer = _Writer(program, {}, [])
    scope = tuple(each.name for each in trees.indices_in(first) + trees.indices_in(second))
    return writer.sum(single(first), scope) == writer.sum(single(second), scope)


class _KnownExpander(Expander):
    """An expander that looks into lets, functions, sums and products of known values."""

    def expand(self, node: t.Expr, at: tuple[t.Expr, ...] = (), guards: Any = ()) -> Sum:
        found, at = application(node), at if node.axes else ()
        if isinstance(node, t.Name | t.Apply) and node.symbol.body:
            return self.expand(trees.definition(node), at)
        with suppress(SvmError):
            match node:
                case t.Mapped(_, point) if at[1:]:
                    row = t.Index(point, at[:-1], axes=point.axes[-1:])
                    return terms.known(replace(node, argument=row, axes=node.axes[-1:]), at[-1:])
                case t.Binary("@") | t.Comprehension():
                    return self._with_unknowns(node, at, ())
                case t.Binary("^", base, power) if literal(power) == 2:
                    inner = application(base)
                    if inner and inner.is_norm and not inner.over:
                        over = self.across(inner.arguments[0].axes, node.span)
                        return total(times(*[self._factor(inner.arguments[0], over, ())] * 2), over)
                    return times(*[self._factor(base, at, ())] * 2)
                case _ if found and found.atom.curvature == "affine":
                    return self._call(found, at, (), node.span)
        return super().expand(node, at)

    def _factor(self, node: t.Expr, at: tuple[t.Expr, ...], guards: Any) -> Sum:
        found = terms.collected(self.expand(node, at))
        return found if len(found) ** 2 <= MOST_TERMS else terms.known(node, at)


def _as_known(node: Any) -> Any:
    """Mark every name in the node as known, as it is after the solve."""
    node = mapped(node, _as_known)
    if isinstance(node, t.Named) and not node.symbol.is_known:
        return replace(node, symbol=replace(node.symbol, is_known=True))
    return node


def _text(weights: _Weights, unit: Fraction | int = 1, is_even: bool = False) -> str:
    """Write a sum in these units. With `is_even`, the sum and its negative have one text."""
    texts = (f"{weights[term] / unit} {term}" for term in sorted(weights))
    return min(" + ".join(texts), _text(weights, -unit)) if is_even else " + ".join(texts)


def _unit(*sums: _Weights) -> Fraction:
    """Return the largest absolute scale in these sums."""
    return max((abs(scale) for each in sums for scale in each.values()), default=Fraction(1))


class _Writer:
    """Writes the parts of one model as canonical text."""

    def __init__(self, program: t.Program, names: Mapping[str, str], problems: list[Expanded]):
        self._program, self._problems = program, problems
        self._known = _KnownExpander(program, Pieces(Signs(program)))
        self._pieces = problems[0].pieces if problems else self._known.pieces
        self._data = sorted(program.all(t.Data), key=lambda each: names.get(each.name, each.name))
        inputs: list[t.Data | t.Param] = [*self._data, *program.all(t.Param)]
        self._names = {each.name: repr(names.get(each.name, each.name)) for each in inputs}
        axes = replace(program, statements=tuple(self._data)).axes
        self._names |= {axis: f"axis{place}" for place, axis in enumerate(axes)}
        for place, kernel in enumerate(program.all(t.Kernel)):
            self._names[kernel.name] = f"map{place}"

    def numberings(self) -> Iterator[dict[str, str]]:
        """Yield each way of labelling the variables. Only those of one problem with the same axes
        can exchange labels."""
        groups: dict[str, list[str]] = {}
        for place, problem in enumerate(self._problems):
            for name, each in problem.variables.items():
                axes = [self._names.get(str(axis), "length") for axis in each.entry.shape]
                groups.setdefault(f"var{place}{axes}", []).append(name)
        labels = [f"{kind}{place}" for kind, own in groups.items() for place in range(len(own))]
        for orders in product(*(islice(permutations(e), MOST_ORDERS) for e in groups.values())):
            yield dict(zip(chain(*orders), labels, strict=True))

    def parts(self, labels: Mapping[str, str]) -> Iterator[Part]:
        """Yield the model's parts, with these labels for its variables."""
        program = self._program
        self._names |= labels
        for data in self._data:
            domain = data.domain or t.Domain()
            kind = domain.members, domain.missing, self._names.get(domain.classes or "")
            value = data.value and self._array(trees.inlined(data.value, {}), ())
            text = f"{self._names[data.name]}{[*map(self._axis, data.axes)]} {kind} {value}"
            yield Part(text, data.span)
        for kernel in program.all(t.Kernel):
            yield Part(f"{self._names[kernel.name]} {self._function(kernel)}", kernel.span)
        for place, (stage, problem) in enumerate(zip(program.stages, self._problems, strict=True)):
            for name, v in problem.variables.items():
                head = self._entered(v.at, v.guards, ())[1], v.integer, v.domain.members
                text = f"{self._names[name]} {head} {v.psd} {v.symmetric}"
                yield Part(text, program.symbols[name].span)
            if stage.objective:
                text = f"minimise{place} {_text(self.sum(problem.objective, ()))}"
                yield Part(text, stage.objective.span)
            for row in problem.relations:
                orders = islice(permutations(row.at), MOST_ORDERS)
                yield Part(f"{place} {min(self._relation(row, at) for at in orders)}", row.span)
        if decision := program.decision:
            roles = [program.target, program.label_matrix, program.matrix and program.matrix.name]
            given = [self._names.get(e or "") for e in roles + [e.name for e in decision.further]]
            yield Part(f"decision {program.task} {given} {self._function(decision)}", decision.span)

    def _function(self, function: t.Kernel | t.Decision) -> str:
        local = {}
        for place, each in enumerate(function.parameters):
            own = replace(each.symbol, name=f"argument {place}")
            local[each.symbol] = t.Name(own.name, symbol=own, axes=own.axes)
        return self._array(_as_known(trees.inlined(function.body, local)), ())

    def _relation(self, row: Relation, at: tuple[Ix, ...], is_exact: bool = False) -> str:
        """Write a relation with its indices in this order. Unless `is_exact`, the text is that of
        every relation with the same solutions that is a multiple of it."""
        scope, head = self._entered(at, row.guards, ())
        weights, is_even = self.sum(row.body, scope), row.operator == "=="
        text = _text(weights) if is_exact else _text(weights, _unit(weights), is_even)
        return f"{head}: {text} {row.operator} 0"

    def _entered(self, at: tuple[Ix, ...], tests: Guards, scope: _Scope) -> tuple[_Scope, str]:
        """Return the scope inside these indices, and a text for their axes and their filter."""
        scope, axes = (*scope, *(each.name for each in at)), [self._axis(e.axis) for e in at]
        return scope, f"for({', '.join(axes)}) if({', '.join(self._tests(tests, scope))})"

    def _tests(self, tests: Guards, scope: _Scope) -> list[str]:
        """Write conditions that must all hold, split at each `and` and sorted. A comparison is
        written as that of a difference with 0."""
        texts: set[str] = set()
        for test in tests:
            match test:
                case t.Name() | t.Apply() if test.symbol.body and not test.axes:
                    texts.update(self._tests((trees.definition(test),), scope))
                case t.Logical("and", left, right) if not test.axes:
                    texts.update(self._tests((left, right), scope))
                case t.Compare(operator, left, right) if not (left.axes or right.axes):
                    gap = self.sum(self._known.expand(trees.join("-", left, right)), scope)
                    text = _text(gap, -1 if "<" in operator else 1, operator in ("==", "!="))
                    texts.add(f"({text} {operator.replace('<', '>')} 0)")
                case _:
                    texts.add(self._node(test, scope))
        return sorted(texts)

    def _axis(self, axis: t.Axis | None) -> str:
        if isinstance(axis, t.Length):
            return self._array(trees.inlined(axis.value, {}), ())
        return self._names.get(str(axis), str(axis))

    def sum(self, value: Sum, scope: _Scope) -> _Weights:
        """Multiply a sum out, and return the scale of each term under the term's text."""
        weights: _Weights = {}
        for term in (each for whole in value for each in self._multiplied_out(whole)):
            orders = islice(permutations(term.summed), MOST_ORDERS)
            text, scale = min(self._term(replace(term, summed=each), scope) for each in orders)
            weights[text] = weights.get(text, 0) + scale
        return {text: scale for text, scale in weights.items() if scale}

    def _multiplied_out(self, term: Term) -> Sum:
        """Expand a term's known factors, as far as `MOST_TERMS` allows, and write out a piece that
        is the largest of just one sum, as a slack is."""
        entry, piece, known = term.entry("primal"), self._pieces.of(term), term.multiple.factors
        found = self._known.expand(terms.written((Term(factors=known),)))
        found = times((replace(term, factors=()),), found)
        if piece and piece.lines == (piece.body,) and not piece.over:
            return tuple(e for own in times(found, piece.body) for e in self._multiplied_out(own))
        return times(found, single(entry)) if entry else found

    def _term(self, term: Term, scope: _Scope) -> tuple[str, Fraction]:
        scope, head = self._entered(term.summed, term.guards, scope)
        scale, factors = term.scale, []
        for base, power in term.factors:
            if isinstance(base, Entry) and base.name in self._pieces:
                text, unit = self._piece(self._pieces[base.name].at(base), scope)
                scale *= unit
            else:
                text = self._node(base, scope)
            factors.append(f"{text}^{power}")
        return f"({head} {' '.join(sorted(factors))})", scale

    def _piece(self, piece: Piece, scope: _Scope) -> tuple[str, Fraction]:
        """Return a piece's text, and the positive factor that was taken out of it."""
        scope, head = self._entered(piece.over, piece.among, scope)
        atom = MAX if piece.lines else piece.atom
        sums = [self.sum(each, scope) for each in piece.lines or piece.arguments]
        degree = 2 if atom in (SQUARE, PRODUCT) else 1 if atom in (MAX, NORM) else 0
        unit = _unit(*sums) if degree else Fraction(1)
        is_even = atom.way(0) == "with size" and not atom.domain
        texts = [_text(each, unit, is_even) for each in sums]
        texts = sorted(set(texts)) if atom is MAX else sorted(texts) if atom is PRODUCT else texts
        settings = {key: e for key, e in vars(atom).items() if isinstance(e, float | int)}
        order = piece.order and self._array(piece.order, scope)
        return f"{atom.name}({settings} {order} {head} {'; '.join(texts)})", unit**degree

    def _array(self, node: t.Expr, scope: _Scope, by_size: bool = False) -> str:
        """Write a known expression at new indices. With `by_size`, its sign makes no difference."""
        at = tuple(trees.fresh(axis, whole=True) for axis in node.axes)
        scope, head = self._entered(at, (), scope)
        return f"[{head} {_text(self.sum(self._known.expand(node, at), scope), 1, by_size)}]"

    def _node(self, node: t.Node, scope: _Scope) -> str:
        """Write a known node that has no expansion, with each of its arguments multiplied out."""
        match node:
            case Ix(name):
                return f"i{len(scope) - scope[::-1].index(name)}"
            case Entry(array=t.Expr() as array):
                return self._node(entry_of(array, node.at), scope)
            case Entry() if node.symbol.body:
                return self._array(terms.named(node), scope)
            case Entry(name, at):
                indices = ", ".join(self._array(each, scope) for each in at)
                return f"{self._names.get(name, name)}[{indices}]"
            case t.Name() | t.Apply() if node.symbol.body:
                return self._node(trees.definition(node), scope)
            case t.Name(name) | t.Loop(_, str(name)):
                return self._names.get(name, name)
            case t.Binary("+" | "-"):
                return self._array(node, scope)
            case t.Dual(name):
                # A dual depends on the scale, sides and axes of its row, and on the model's sense.
                rows = ((e, p.sense) for p in self._problems for e in p.relations if e.name == name)
                return f"dual{[(self._relation(e, e.at, True), e.flipped, way) for e, way in rows]}"
        scope = (*scope, *(each.name for each in getattr(node, "loops", ())))
        own = [
            self._names[value] if isinstance(node, t.Mapped) else repr(value)
            for key, value in vars(node).items()
            if key in ("operator", "function", "word", "value", "place")
        ]
        own += [str(each is None) for each in getattr(node, "indices", ())]
        found = application(node) if isinstance(node, t.Call | t.Reduce) else None
        atom = found.atom if found else None
        for child in children(node):
            if not isinstance(child, t.Expr) or child is getattr(node, "base", None):
                own.append(self._node(child, scope))
            elif is_condition(child):
                own.append(" and ".join(self._tests((child,), scope)))
            else:
                own.append(self._array(child, scope, atom in (ABS, NORM) and not own[1:]))
        own = sorted(own) if isinstance(node, t.Call) and node.function in ("min", "max") else own
        return f"{type(node).__name__}{len(getattr(node, 'axes', ()))}({', '.join(own)})"
