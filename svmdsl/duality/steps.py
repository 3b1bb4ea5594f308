"""The derivation of a dual, in the steps of a lecture."""

from __future__ import annotations

from dataclasses import dataclass, replace

from svmdsl.duality import notation, writing
from svmdsl.duality.elimination import Dual
from svmdsl.duality.lagrangian import Guards, Lagrangian, Multiplier, Relation, Variable
from svmdsl.duality.pricing import bound_names
from svmdsl.language import Program, unparse
from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.terms import Sum, minus, scaled, single, times, total
from svmdsl.normal.trees import Ix
from svmdsl.wording import joined


@dataclass(frozen=True)
class Line:
    """Sides with a relation between each two. A single side is the Lagrangian's value."""

    relation: t.Constraint
    is_gradient: bool = False
    """The first side is the variable that the Lagrangian is differentiated by."""
    follows: bool = False
    """Whether the line follows from the one above."""


@dataclass(frozen=True)
class Step:
    title: str
    prose: str
    lines: tuple[Line, ...] = ()


def steps(dual: Dual) -> tuple[list[Step], Program]:
    """The steps between the model and its dual, and a program that declares all their names."""
    found = dual.lagrangian
    prices = {
        name: _price(found, variable)
        for name, variable in found.variables.items()
        if variable.bounds
    }
    written = [
        _lagrangian(found, prices),
        _stationarity(dual, prices),
        _slackness(found, prices),
        _substitution(dual),
    ]
    return _checked(dual, prices, [step for step in written if step.lines])


@dataclass(frozen=True)
class _Price:
    """The multiplier of a bound, which is gone again before the dual is written."""

    multiplier: Multiplier
    side: int
    room: Sum

    @property
    def product(self) -> Sum:
        at = self.multiplier.at
        return times(single(self.multiplier.entry), notation.bracketed(self.room, at))


def _price(found: Lagrangian, variable: Variable) -> _Price:
    ((side, bound),) = variable.bounds.items()
    title, purpose = bound_names(variable.entry.name, side)
    entry = replace(variable.entry, name=found.names.multiplier(title), role="dual")
    room = scaled(minus(single(variable.entry), bound), side)
    return _Price(Multiplier(entry, purpose, (), guards=variable.guards), side, room)


def _lagrangian(found: Lagrangian, prices: dict[str, _Price]) -> Step:
    value = tuple(found.written)
    for price in prices.values():
        value += total(scaled(price.product, -1), price.multiplier.at, price.multiplier.guards)
    multipliers = [*found.multipliers.values(), *(each.multiplier for each in prices.values())]
    lines = [_value(notation.scalar(scaled(value, found.sense), in_order=True))]
    for each in multipliers:
        own = single(each.entry)
        if each.lower is not None and each.upper is not None:
            lines.append(_line([each.lower, own, each.upper], ["<=", "<="], each.at, each.guards))
        elif (bound := each.upper if each.lower is None else each.lower) is not None:
            operator = "<=" if each.lower is None else ">="
            lines.append(_line([own, bound], [operator], each.at, each.guards))
    meanings = [
        f"{each.entry.name} for {each.purpose}" + f" ({each.entry.name} is too)" * each.psd
        for each in multipliers
    ]
    prose = f"Take a multiplier {joined(meanings)}."
    if found.is_conjugated:
        prose += (
            " A convex function is the largest of its tangents, so one that has a multiplier is"
            " written as the tangent that this picks."
        )
    return Step("The Lagrangian", prose, (*lines, *map(_related, found.relations)))


def _stationarity(dual: Dual, prices: dict[str, _Price]) -> Step:
    found, lines = dual.lagrangian, []
    for name, variable in found.variables.items():
        gradient = times(scaled(variable.square, 2), variable.distance("primal"))
        gradient += dual.slopes[name]
        if price := prices.get(name):
            gradient += scaled(single(price.multiplier.entry), -price.side)
        sides = [single(variable.entry), scaled(gradient, found.sense), ()]
        as_arrays = bool(variable.square)
        line = _line(sides, ["==", "=="], variable.at, variable.guards, as_arrays)
        lines.append(replace(line, is_gradient=True))
        lines += [replace(_related(e, as_arrays), follows=True) for e in dual.outcomes[name]]
    extreme = "least" if found.sense == 1 else "greatest"
    prose = f"Where L is {extreme} over {joined(found.variables)}, its derivatives are 0."
    if names := [each.multiplier.entry.name for each in prices.values()]:
        verb = (
            "is never negative, it leaves" if len(names) == 1 else "are never negative, each leaves"
        )
        prose += f" As {joined(names)} {verb} an inequality."
    return Step("Stationarity", prose, tuple(lines))


def _slackness(found: Lagrangian, prices: dict[str, _Price]) -> Step:
    lines = [*map(_related, found.slackness)]
    for each in prices.values():
        lines.append(_line([each.product, ()], ["=="], each.multiplier.at, each.multiplier.guards))
    prose = "At an optimum, each inequality is tight or its multiplier is 0."
    return Step("Complementary slackness", prose, tuple(lines))


def _substitution(dual: Dual) -> Step:
    variables = dual.lagrangian.variables
    solved = [name for name, each in variables.items() if each.square]
    linear = [name for name in variables if name not in solved]
    prose = [f"By stationarity, the terms in {joined(linear)} drop out."] if linear else []
    prose += [f"Put in the value of {joined(solved)}."] if solved else []
    by_norm, written = (tuple(e for pair in dual.squares for e in pair[side]) for side in (0, 1))
    lines = [_value(writing.objective(dual, by_norm))]
    if written != by_norm:
        lines.append(_value(writing.objective(dual, written)))
        prose.append("The rows then meet only in dot products.")
    for function in dual.kernels.values():
        prose.append(f"The kernel {function} gives those, so no row is ever mapped.")
    return Step("Substitution", " ".join(prose), tuple(lines))


def _value(node: t.Expr) -> Line:
    return Line(t.Constraint(None, (node,), (), (), None))


def _related(relation: Relation, as_arrays: bool = False) -> Line:
    sides = [relation.left, relation.right]
    return _line(sides, [relation.operator], relation.at, relation.guards, as_arrays)


def _line(
    values: list[Sum], signs: list[str], at: tuple[Ix, ...], guards: Guards, as_arrays: bool = False
) -> Line:
    if (as_arrays and not guards) or any(map(trees.is_feature, at)):
        sides, at = notation.together(values, at)
    else:
        sides = [notation.scalar(terms.collected(each)) for each in values]
    test = trees.all_of(guards)
    return Line(t.Constraint(None, tuple(sides), tuple(signs), trees.loops(at), test))


def _checked(
    dual: Dual, prices: dict[str, _Price], written: list[Step]
) -> tuple[list[Step], Program]:
    """Each side goes through the checker, as a let, which gives its parts their axes."""
    found = dual.lagrangian
    unknowns = [each.entry for each in found.variables.values()]
    unknowns += [each.entry for each in found.multipliers.values()]
    unknowns += [each.multiplier.entry for each in prices.values()]
    statements: list[t.Statement] = [t.Var(e.name, e.shape, None) for e in unknowns]
    relations = [found.names.spelled(line.relation) for step in written for line in step.lines]
    for row in relations:
        loops = row.loops or (t.Loop(found.names.new(f"once{len(statements)}"), _ONCE),)
        for side in row.sides:
            name = found.names.new(f"side{len(statements)}")
            statements.append(t.Let(name, t.Reduce("sum", side, loops, row.condition)))
    text = "\n".join([*writing.inputs(dual), *map(unparse, statements)])
    program = writing.checked(text, "derivation")
    lets = program.statements[len(unknowns) - len(statements) :]
    sums = (e.value for e in lets if isinstance(e, t.Let) and isinstance(e.value, t.Reduce))

    def typed(line: Line) -> Line:
        own = [next(sums) for _ in line.relation.sides]
        loops = own[0].loops if line.relation.loops else ()
        sides, test = tuple(each.body for each in own), own[0].condition
        return replace(
            line, relation=t.Constraint(None, sides, line.relation.operators, loops, test)
        )

    return [replace(step, lines=tuple(map(typed, step.lines))) for step in written], program


_ONCE = t.Range(trees.number(1), trees.number(1))
