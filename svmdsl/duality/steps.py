"""The derivation of a dual, in the steps of a lecture."""

from dataclasses import dataclass, replace

from svmdsl.duality import notation, writing
from svmdsl.duality.elimination import Dual, slope_of
from svmdsl.duality.lagrangian import Lagrangian, Relation
from svmdsl.duality.pricing import price_bound
from svmdsl.language import Program, unparse
from svmdsl.language import tree as t
from svmdsl.normal import trees
from svmdsl.normal.terms import scaled, single, times
from svmdsl.wording import joined


@dataclass(frozen=True)
class Line:
    """One line of a derivation. A relation with a single side gives the Lagrangian's value."""

    relation: t.Constraint
    is_gradient: bool = False
    """The first side is the variable that the Lagrangian is differentiated by."""
    follows: bool = False
    """Whether the line follows from the one above."""


@dataclass(frozen=True)
class Step:
    """One numbered part of a derivation."""

    title: str
    prose: str
    lines: tuple[Line, ...] = ()


def steps(dual: Dual) -> tuple[list[Step], Program]:
    """Return the steps between the model and its dual, and a program that declares all their names.

    This adds the remaining bounds to the dual's Lagrangian, so the dual must be written first.
    """
    found = dual.lagrangian
    # The dual needs no multiplier for a variable's last bound, but a lecture shows one.
    bounded = [(each, side) for each in found.variables.values() for side in each.bounds]
    prices = [price_bound(found, variable, side) for variable, side in bounded]
    written = [_lagrangian(found), _stationarity(dual, prices)]
    written += [_slackness(found), _substitution(dual)]
    return _checked(dual, [step for step in written if step.lines])


def _lagrangian(found: Lagrangian) -> Step:
    multipliers = found.multipliers.values()
    lines = [_value(notation.in_order(scaled(tuple(found.written), found.sense)))]
    for each in multipliers:
        chain = [e for e in (each.lower, single(each.entry), each.upper) if e is not None]
        signs = ["<="] * (len(chain) - 1)
        if each.upper is None:
            chain, signs = chain[::-1], [">="] * len(signs)
        if signs:
            lines.append(Line(notation.constraint(chain, signs, each.at, each.guards, False)))
    meanings = [
        f"{each.entry.name} for {each.purpose}" + f" ({each.entry.name} is too)" * each.psd
        for each in multipliers
    ]
    prose = f"Take a multiplier {joined(meanings)}."
    if {piece.quoted for piece in found.pieces.values()} & {e.purpose for e in multipliers}:
        prose += (
            " A convex function is the largest of its tangents, so one that has a multiplier is"
            " written as the tangent that this picks."
        )
    return Step("The Lagrangian", prose, (*lines, *map(_related, found.relations)))


def _stationarity(dual: Dual, prices: list[str]) -> Step:
    found, lines = dual.lagrangian, []
    for name, variable in found.variables.items():
        gradient = times(scaled(variable.square, 2), variable.distance("primal"))
        gradient += slope_of(found, variable)
        sides = [single(variable.entry), scaled(gradient, found.sense), ()]
        as_arrays = bool(variable.square)
        row = notation.constraint(sides, ["==", "=="], variable.at, variable.guards, as_arrays)
        lines.append(Line(row, is_gradient=True))
        lines += [Line(each.written(as_arrays), follows=True) for each in dual.outcomes[name]]
    extreme = "least" if found.sense == 1 else "greatest"
    prose = f"Where L is {extreme} over {joined(found.variables)}, its derivatives are 0."
    if prices[1:]:
        prose += f" As {joined(prices)} are never negative, each leaves an inequality."
    elif prices:
        prose += f" As {prices[0]} is never negative, it leaves an inequality."
    return Step("Stationarity", prose, tuple(lines))


def _slackness(found: Lagrangian) -> Step:
    prose = "At an optimum, each inequality is tight or its multiplier is 0."
    return Step("Complementary slackness", prose, tuple(map(_related, found.slackness)))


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


def _related(relation: Relation) -> Line:
    return Line(relation.written(as_arrays=False))


def _checked(dual: Dual, written: list[Step]) -> tuple[list[Step], Program]:
    """Return the steps with checked expressions, and the program that they were checked in.

    LaTeX needs the axes of each part, so each side goes through the checker as the sum in a let.
    """
    found = dual.lagrangian
    unknowns = [each.entry for each in found.variables.values()]
    unknowns += [each.entry for each in found.multipliers.values()]
    statements: list[t.Statement] = [t.Var(e.name, e.shape, None) for e in unknowns]
    relations = [found.names.spelled(line.relation) for step in written for line in step.lines]
    for row in relations:
        # A sum needs a loop, so each gets one of a single turn after its own.
        loops = (*row.loops, t.Loop(found.names.new(f"once{len(statements)}"), _ONCE))
        for side in row.sides:
            name = found.names.new(f"side{len(statements)}")
            statements.append(t.Let(name, t.Reduce("sum", side, loops, row.condition)))
    text = "\n".join([*writing.inputs(dual), *map(unparse, statements)])
    program = writing.checked(text, "derivation")
    lets = program.statements[len(unknowns) - len(statements) :]
    sums = (e.value for e in lets if isinstance(e, t.Let) and isinstance(e.value, t.Reduce))

    def typed(line: Line) -> Line:
        own = [next(sums) for _ in line.relation.sides]
        sides, loops, test = tuple(each.body for each in own), own[0].loops[:-1], own[0].condition
        row = replace(line.relation, sides=sides, loops=loops, condition=test)
        return replace(line, relation=row)

    return [replace(step, lines=tuple(map(typed, step.lines))) for step in written], program


_ONCE = t.Range(trees.number(1), trees.number(1))
