"""A description of a model that does not depend on how it is spelt.

Each part is written as a text in which indices and variables have numbers in place of names, known
values are multiplied out, and terms are sorted. A text says all that its part does, so two models
with the same texts are the same model. Two with different texts may still be.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce
from itertools import chain, islice, permutations, product
from typing import Any

from svmdsl.atoms.abs import ABS
from svmdsl.atoms.max import MAX
from svmdsl.atoms.norm import NORM
from svmdsl.atoms.quadratic import PRODUCT, SQUARE
from svmdsl.errors import Span, SvmError
from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.checking.expressions import is_condition
from svmdsl.language.entries import entry as entry_of
from svmdsl.language.spellings.applications import application
from svmdsl.language.uses import uses
from svmdsl.language.walk import children, literal, mapped
from svmdsl.normal import terms, trees
from svmdsl.normal.expansion import Expander
from svmdsl.normal.pieces import Piece, Pieces
from svmdsl.normal.problem import Expanded, Relation, Variable, expanded
from svmdsl.normal.signs import Signs
from svmdsl.normal.slacks import without_slacks
from svmdsl.normal.terms import Entry, Sum, Term, single, times, total
from svmdsl.normal.trees import Ix

MOST_ORDERS = 24
"""How many ways of numbering the variables, or the indices of one sum, are tried."""
MOST_TERMS = 200
"""A product of known sums with more terms than this is not multiplied out."""
_Scope = tuple[str, ...]
"""The names of the indices round a place, from the outside in."""
_Weights = dict[str, Fraction]
"""A sum, as the text of each term with its scale."""


@dataclass(frozen=True, order=True)
class Part:
    """One part of a model as canonical text, with the place where the model says it."""

    kind: str
    """One of data, variable, bound, objective, constraint and decision."""
    text: str
    span: Span = field(compare=False)


@dataclass(frozen=True)
class Canonical:
    """A model's description. Two are equal only if their models have the same fits, for all data
    and parameters."""

    texts: tuple[str, ...]
    parts: tuple[Part, ...] = field(compare=False)

    def not_in(self, other: Canonical) -> list[Part]:
        """Return the parts of this model that the other lacks, in the order of the text."""
        lacking = (each for each in self.parts if each.text not in other.texts)
        return sorted(lacking, key=lambda each: each.span.start)


def canonical(program: Program, names: Mapping[str, str] | None = None) -> Canonical | None:
    """Return the model's description, or None if part of the model cannot be expanded.

    Data and params go by their own names, or by those that `names` gives them. Scores and the
    defaults of params are left out.
    """
    problems = [expanded(program, place) for place in range(len(program.stages))]
    if any(each.unread for each in problems):
        return None
    kept = uses(program, program.decision) if program.decision else set()
    if problems[1:] or any(name.startswith("dual(") for name in kept):
        kept = set(program.symbols)
    writer = _Writer(program, names or {}, [without_slacks(each, kept) for each in problems])
    found = (tuple(writer.parts(labels)) for labels in islice(writer.numberings(), MOST_ORDERS))
    described = (Canonical(tuple(sorted(e.text for e in parts)), parts) for parts in found)
    with suppress(SvmError):
        return min(described, key=lambda each: each.texts)
    return None


def have_one_value(program: Program, first: t.Expr, second: t.Expr) -> bool:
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


def _text(weights: _Weights, scale: Fraction | int = 1) -> str:
    return " + ".join(f"{weights[term] * scale} {term}" for term in sorted(weights))


def _either_sign(weights: _Weights, scale: Fraction | int = 1) -> str:
    """Return one text for a sum and its negative."""
    return min(_text(weights, scale), _text(weights, -scale))


def _unit(*sums: _Weights) -> Fraction:
    """Return the largest absolute scale in these sums."""
    return max((abs(scale) for each in sums for scale in each.values()), default=Fraction(1))


class _Writer:
    """Writes the parts of one model as canonical text."""

    def __init__(self, program: Program, names: Mapping[str, str], problems: list[Expanded]):
        self._program, self._problems = program, problems
        self._known = _KnownExpander(program, Pieces(Signs(program)))
        self._pieces = self._known.pieces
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
            yield Part("data", text, data.span)
        for kernel in program.all(t.Kernel):
            text = self._function(kernel.parameters, kernel.body)
            yield Part("data", f"{self._names[kernel.name]} {text}", kernel.span)
        for place, (stage, problem) in enumerate(zip(program.stages, self._problems, strict=True)):
            self._pieces = problem.pieces
            for name, variable in problem.variables.items():
                yield Part("variable", self._variable(variable), program.symbols[name].span)
            if stage.objective:
                text = f"minimise{place} {_text(self.sum(problem.objective, ()))}"
                yield Part("objective", text, stage.objective.span)
            for row in problem.relations:
                text = f"{place} {self._relation(row)}"
                yield Part("constraint" if row.name else "bound", text, row.span)
        if decision := program.decision:
            roles = [program.target, program.label_matrix, program.matrix and program.matrix.name]
            roles += [each.name for each in decision.further]
            given = [self._names.get(each or "") for each in roles]
            text = self._function(decision.parameters, decision.body)
            yield Part("decision", f"decision {program.task} {given} {text}", decision.span)

    def _function(self, parameters: Iterable[t.Parameter], body: t.Expr) -> str:
        local = {}
        for place, each in enumerate(parameters):
            own = replace(each.symbol, name=f"argument {place}")
            local[each.symbol] = t.Name(own.name, symbol=own, axes=own.axes)
        return self._array(_as_known(trees.inlined(body, local)), ())

    def _variable(self, variable: Variable) -> str:
        _, head = self._entered(variable.at, variable.guards, ())
        domain = variable.domain
        kind = domain.integer, domain.members, domain.psd
        return f"{self._names[variable.entry.name]} {head} {kind}"

    def _relation(self, row: Relation) -> str:
        """Write a relation, divided by its largest scale, in the order of indices that gives the
        first text."""

        def written(at: tuple[Ix, ...]) -> str:
            scope, head = self._entered(at, row.guards, ())
            weights = self.sum(row.body, scope)
            write = _either_sign if row.operator == "==" else _text
            return f"{head}: {write(weights, 1 / _unit(weights))} {row.operator} 0"

        return min(map(written, islice(permutations(row.at), MOST_ORDERS)))

    def _dual(self, name: str) -> str:
        """Write `dual(name)`, which depends on the constraint's scale, sides and order of axes, and
        on the objective's sense."""
        outer = self._pieces
        for problem in self._problems:
            for row in (each for each in problem.relations if each.name == name):
                self._pieces = problem.pieces
                scope, head = self._entered(row.at, row.guards, ())
                text = f"dual({head}: {_text(self.sum(row.body, scope))} {row.operator}"
                text += f" {row.flipped} {problem.sense})"
        self._pieces = outer
        return text

    def _entered(
        self, indices: tuple[Ix, ...], guards: tuple[t.Expr, ...], scope: _Scope
    ) -> tuple[_Scope, str]:
        """Return the scope inside these indices, and a text for their axes and their filter."""
        scope = (*scope, *(each.name for each in indices))
        tests = sorted({text for guard in guards for text in self._tests(guard, scope)})
        axes = [self._axis(each.axis) for each in indices]
        return scope, f"for({', '.join(axes)}) if({', '.join(tests)})"

    def _axis(self, axis: t.Axis | None) -> str:
        if isinstance(axis, t.Length):
            return self._array(trees.inlined(axis.value, {}), ())
        return self._names.get(str(axis), str(axis))

    def _tests(self, test: t.Expr, scope: _Scope) -> list[str]:
        """Split a condition at each `and`, and write each part."""
        match test:
            case t.Name() | t.Apply() if test.symbol.body and not test.axes:
                return self._tests(trees.definition(test), scope)
            case t.Logical("and", left, right) if not test.axes:
                return self._tests(left, scope) + self._tests(right, scope)
            case t.Compare(operator, left, right) if not (left.axes or right.axes):
                left, right = (right, left) if "<" in operator else (left, right)
                gap = self.sum(self._known.expand(trees.join("-", left, right)), scope)
                write = _either_sign if operator in ("==", "!=") else _text
                return [f"({write(gap)} {operator.replace('<', '>')} 0)"]
        return [self._node(test, scope)]

    def sum(self, value: Sum, scope: _Scope) -> _Weights:
        """Multiply a sum out, and return the scale of each term under the term's text."""
        weights: _Weights = {}
        for term in (each for whole in value for each in self._multiplied_out(whole)):
            orders = islice(permutations(term.summed), MOST_ORDERS)
            text, scale = min(self._term(replace(term, summed=each), scope) for each in orders)
            weights[text] = weights.get(text, 0) + scale
        return {text: scale for text, scale in weights.items() if scale}

    def _multiplied_out(self, term: Term) -> Sum:
        """Expand a term's known factors, as far as `MOST_TERMS` allows."""
        found: Sum = (replace(term, factors=()),)
        for base, power in term.factors:
            own = single(base, power)
            if getattr(base, "role", "known") == "known":
                node = terms.named(base) if isinstance(base, Entry) else base
                inner = terms.collected(self._known.expand(node))
                if power < 0 and len(inner) == 1 and inner[0].is_plain:
                    inner, power = (inner[0].inverse(),), -power
                if power > 0 and len(found) * len(inner) ** power <= MOST_TERMS:
                    own = reduce(times, [inner] * power)
            found = times(found, own)
        return found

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
        texts = [(_either_sign if is_even else _text)(each, 1 / unit) for each in sums]
        texts = sorted(set(texts)) if atom is MAX else sorted(texts) if atom is PRODUCT else texts
        settings = {key: e for key, e in vars(atom).items() if isinstance(e, float | int)}
        order = piece.order and self._array(piece.order, scope)
        return f"{atom.name}({settings} {order} {head} {'; '.join(texts)})", unit**degree

    def _array(self, node: t.Expr, scope: _Scope, by_size: bool = False) -> str:
        """Write a known expression at new indices. With `by_size`, its sign makes no difference."""
        at = tuple(trees.fresh(axis, whole=True) for axis in node.axes)
        scope, head = self._entered(at, (), scope)
        write = _either_sign if by_size else _text
        return f"[{head} {write(self.sum(self._known.expand(node, at), scope))}]"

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
                return self._dual(name)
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
                own.append(" and ".join(sorted(self._tests(child, scope))))
            else:
                own.append(self._array(child, scope, atom in (ABS, NORM) and not own[1:]))
        own = sorted(own) if isinstance(node, t.Call) and node.function in ("min", "max") else own
        return f"{type(node).__name__}{len(getattr(node, 'axes', ()))}({', '.join(own)})"
