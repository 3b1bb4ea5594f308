"""The Lagrangian of a model, with every piece that is not affine replaced by its conjugate.

For a model that minimises f, it is f - Σ u·g over the rows g >= 0 and g == 0. With a weight p >= 0,

    p·f(e) = max of u·e - p·cost(u / p)   over u / p in the domain of the atom's conjugate
    p·e²   = max of p·(2u·e - u²)         over every u

so each piece brings a multiplier, and leaves terms that are affine in the model's variables. Only
the square of a whole variable is kept, since that variable can then be solved for.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction

from svmdsl.atoms.abs import ABS
from svmdsl.atoms.max import HINGE
from svmdsl.atoms.signs import NOT_NEGATIVE, POSITIVE
from svmdsl.duality import terms, trees
from svmdsl.duality.expansion import Expander
from svmdsl.duality.names import Names
from svmdsl.duality.notation import scalar
from svmdsl.duality.pieces import Piece, refusal
from svmdsl.duality.signs import Signs
from svmdsl.duality.terms import Entry, Sum, has, minus, scaled, shape_of, single, times, total
from svmdsl.duality.trees import Ix
from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.applications import application, template


@dataclass
class Multiplier:
    """A variable of the dual. A bound of None is no bound, and an empty sum is 0."""

    entry: Entry
    at: tuple[Ix, ...]
    lower: Sum | None = None
    upper: Sum | None = None
    row: Sum | None = None
    """The body of its row, if that has no filter."""


@dataclass(frozen=True)
class Relation:
    """A constraint of the dual, for each value of `at` that passes the guards."""

    name: str
    left: Sum
    operator: str
    right: Sum
    at: tuple[Ix, ...]
    guards: tuple[t.Expr, ...] = ()


@dataclass
class Lagrangian:
    program: Program
    names: Names
    signs: Signs
    expander: Expander
    sense: int
    """1 if the model minimises. If it maximises, -1, and this is the Lagrangian of its negative."""
    norm: t.Expr | None = None
    """The objective as written, if half its square took its place."""
    parts: dict[str | None, list[terms.Term]] = field(default_factory=lambda: defaultdict(list))
    """The terms that hold each unknown, and under None those that hold none."""
    squares: dict[str, Sum] = field(default_factory=dict)
    """The weight of each squared variable, at the indices of its entry in `variables`."""
    variables: dict[str, Entry] = field(default_factory=dict)
    multipliers: dict[str, Multiplier] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)
    duals: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each named constraint, the sign and the multiplier that make its `dual`."""
    notes: list[str] = field(default_factory=list)

    def add(self, more: Sum) -> None:
        for term in more:
            entry = term.entry("primal")
            self.parts[entry.name if entry else None].append(term)

    def multiplier(self, name: str, at: tuple[Ix, ...], signed: bool) -> Multiplier:
        entry = Entry(name, at, shape_of(at), "dual")
        self.multipliers[name] = Multiplier(entry, at, () if signed else None)
        if signed:
            self.signs.declare(name, NOT_NEGATIVE)
        return self.multipliers[name]

    def add_row(
        self, name: str, body: Sum, at: tuple[Ix, ...], signed: bool, test: t.Expr | None = None
    ) -> None:
        new = self.multiplier(name, at, signed)
        guards: tuple[t.Expr, ...] = ()
        if test is None:
            new.row = body
        else:
            unused, left_out = self.names.new(f"{name}_unused"), (trees.opposite(test),)
            self.relations.append(Relation(unused, single(new.entry), "==", (), at, left_out))
            guards = () if all(map(_is_safe_anywhere, body)) and _picks(test) else (test,)
        self.add(total(times(single(new.entry), scaled(body, -1)), at, guards))


def lagrangian(program: Program) -> Lagrangian:
    objective = program.objective
    for then in program.all(t.Then):
        fix = "put one problem in a file of its own, with what it needs from the others as data"
        raise refusal("the model has several problems", then.span, fix)
    for kernel in program.all(t.Kernel):
        fix = "take the dual of the linear model, and give the kernel to that"
        raise refusal("the model has a kernel statement", kernel.span, fix)
    for var in program.all(t.Var):
        if var.domain and (var.domain.integer or var.domain.members):
            fix = "for the dual of its relaxation, give it an interval such as in [0, 1]"
            raise refusal(f"`{var.name}` is not continuous", var.domain.span, fix)
        if var.condition:
            fix = "declare every entry, and leave the others out with the same filter"
            raise refusal(f"`{var.name}` has a filter", var.condition.span, fix)
        if var.domain and var.domain.psd:
            raise refusal(f"`{var.name}` is semidefinite", var.domain.span)
    if objective is None:
        first = next(iter(program.all(t.Constraint)), program.statements[-1])
        fix = "add `minimize 0`, and use >= or <= in every inequality"
        raise refusal("the model has no objective", first.span, fix)
    sense = 1 if objective.sense == "minimize" else -1
    found = Lagrangian(program, Names(program), Signs(program), Expander(program), sense)
    for var in program.all(t.Var):
        at = tuple(map(trees.fresh, var.axes))
        found.variables[var.name] = Entry(var.name, at, var.axes, "primal")
    _add_objective(found, objective.value)
    for place, constraint in enumerate(program.all(t.Constraint), 1):
        _add_constraint(found, constraint, place)
    for piece in reversed(found.expander.pieces.values()):
        if weight := terms.coefficient(found.parts.pop(piece.entry.name, ()), piece.entry):
            (_add_conjugate if piece.conjugate else _add_square)(found, piece, weight)
    return found


def _add_objective(found: Lagrangian, written: t.Expr) -> None:
    value = found.expander.inlined(written, {})
    outer = application(value)
    if outer and (outer.is_norm or outer.root_of == "argument") and found.sense == 1:
        found.norm = written
        square = t.Binary("^", value, trees.number(2), span=value.span)
        value = trees.join("/", square, trees.number(2))
    found.add(scaled(terms.collected(found.expander.expand(value)), found.sense))


def _add_constraint(found: Lagrangian, written: t.Constraint, place: int) -> None:
    if {"<", ">"} & set(written.operators):
        raise refusal("this inequality is strict", written.span, "write >= or <=")
    expander = found.expander
    constraint = expander.inlined(written, {})
    loops = expander.entered(constraint.loops)
    constraint = trees.substituted(constraint, loops)
    test = constraint.condition
    for link, operator in enumerate(constraint.operators):
        sides = constraint.sides[link : link + 2]
        axes = max((side.axes for side in sides), key=lambda axes: (len(axes), _named(axes)))
        inner = expander.across(axes, written.span)
        left, right = (expander.expand(side, inner, (test,) if test else ()) for side in sides)
        sign = {">=": 1, "<=": -1, "==": found.sense}[operator]
        wanted = written.name or f"u{place}"
        if len(constraint.operators) == 2 and "==" not in constraint.operators:
            wanted += "_lower" if (link == 0) == (operator == "<=") else "_upper"
        elif len(constraint.operators) > 1:
            wanted += f"_{link + 1}"
        name = found.names.new(wanted, own=written.name)
        found.duals[written.name or ""] = sign * found.sense, name
        body = scaled(minus(left, right), sign)
        found.add_row(name, body, (*loops.values(), *inner), operator != "==", test)


def _named(axes: tuple[t.Axis, ...]) -> int:
    return sum(isinstance(axis, str) for axis in axes)


def _picks(test: t.Expr) -> bool:
    """Whether a filter chooses by position, and so is not there to keep out an infinite value."""
    return isinstance(test, t.Compare) and any(isinstance(e, Ix) for e in (test.left, test.right))


def _is_safe_anywhere(term: terms.Term) -> bool:
    """Whether the term has a value even in the rows that a filter leaves out."""

    def is_position(index: t.Expr) -> bool:
        if isinstance(index, t.Index) and isinstance(index.base, t.Name):
            return all(isinstance(each, Ix) for each in index.indices)
        return isinstance(index, Ix)

    return not term.guards and all(
        isinstance(base, Entry)
        and power > 0
        and base.array is None
        and not base.name.startswith("#")
        and all(map(is_position, base.at))
        for base, power in term.factors
    )


def _require_convex(found: Lagrangian, piece: Piece, weight: Sum, strictly: bool = False) -> None:
    if found.signs.secure(weight, strictly):
        return
    if 1 not in found.signs.of(weight):
        fix = "minimise it or hold it below a bound; a concave term goes the other way round"
        raise refusal("this term makes the model non-convex", piece.span, fix)
    fix = "build its weight from params and data that are declared > 0"
    if has(weight, "dual"):
        fix = "give it a variable of its own, as in t >= e and t >= 0 for max(0, e)"
    raise refusal("the declarations do not show that this term is convex", piece.span, fix)


def _add_square(found: Lagrangian, piece: Piece, weight: Sum) -> None:
    if has(weight, "dual"):
        fix = "move it to the objective, with a weight"
        raise refusal("this square is in a constraint or inside another term", piece.span, fix)
    body, at, signed = piece.body, piece.entry.indices, False
    lone = body[0].entry("primal") if len(body) == 1 and body[0].is_plain else None
    whole = lone is not None and lone.name in found.variables and terms.runs_over(lone, at)
    _require_convex(found, piece, weight, strictly=whole)
    if lone and terms.runs_over(lone, at):
        rest = (body[0].without(lone),)
        folded = times(weight, times(rest, rest))
        if whole and found.signs.of(folded) == POSITIVE:
            own = _renaming(lone, found.variables[lone.name])
            before = found.squares.get(lone.name, ())
            found.squares[lone.name] = terms.collected(before + terms.placed(folded, own))
            return
        inner = found.expander.pieces.get(lone.name)
        if inner and inner.conjugate in (ABS.conjugate, HINGE):
            body = terms.placed(inner.body, _renaming(inner.entry, lone))
            weight, signed = folded, inner.conjugate == HINGE
    if piece.let and body is piece.body and found.signs.of(weight) == POSITIVE:
        name = found.names.new(piece.let, own=piece.let, replacing=True)
    else:
        name = found.names.new("residual")
    if name != piece.let:
        found.notes.append(f"{name} stands for what is squared in {_quoted(piece)}.")
    new = single(found.multiplier(name, at, signed).entry)
    found.add(total(times(weight, times(new, minus(scaled(body, 2), new))), at, piece.guards))


def _add_conjugate(found: Lagrangian, piece: Piece, weight: Sum) -> None:
    conjugate, at = piece.conjugate, piece.entry.indices
    assert conjugate is not None
    _require_convex(found, piece, weight, strictly=bool(conjugate.cost))
    name = found.names.new(conjugate.multiplier)
    found.notes.append(f"{name} is the multiplier of {_quoted(piece)}.")
    new = found.multiplier(name, at + piece.over, signed=conjugate.lower == 0)
    own = single(new.entry)
    for side, operator, given in (
        ("lower", ">=", conjugate.lower),
        ("upper", "<=", conjugate.upper),
    ):
        end = None if given is None else Fraction(repr(given))
        if end and has(weight, "dual"):
            title = found.names.new(f"{name}_{side}")
            found.relations.append(Relation(title, own, operator, scaled(weight, end), new.at))
        elif end is not None:
            setattr(new, side, scaled(weight, end) if end else ())
    if conjugate.sums_to_one:
        shared = total(own, piece.over, piece.among)
        found.relations.append(Relation(found.names.new(f"{name}_total"), shared, "==", weight, at))
    gain = times(own, piece.body)
    if conjugate.cost:
        if has(weight, "dual") or found.signs.of(weight) != POSITIVE:
            fix = "move it to the objective, with a weight that is declared > 0"
            raise refusal("this term has no known positive weight", piece.span, fix)
        share = trees.join("/", scalar(own), scalar(weight))
        cost = trees.substituted(template(conjugate.cost), {"u": share}, t.Name)
        gain += times(scaled(weight, -1), single(cost))
    found.add(total(gain, new.at, piece.guards + piece.among))


def _renaming(old: Entry, new: Entry) -> dict[str, t.Expr]:
    pairs = zip(old.at, new.at, strict=True)
    return {index.name: other for index, other in pairs if isinstance(index, Ix)}


def _quoted(piece: Piece) -> str:
    return " ".join(piece.span.text.split())
