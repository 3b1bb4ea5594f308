"""The derivation of a dual in the steps of a lecture, as text or in LaTeX."""

import textwrap
from dataclasses import dataclass, replace

from svmdsl.duality import notation, writing
from svmdsl.duality.elimination import Dual, eliminate, slope_of
from svmdsl.duality.lagrangian import Lagrangian, Relation
from svmdsl.duality.pricing import lagrangian, price_bound
from svmdsl.language import Program, unparse
from svmdsl.language import tree as t
from svmdsl.language.lengths import ONE
from svmdsl.language.printing import latex
from svmdsl.language.printing.latex_expressions import Writer
from svmdsl.language.printing.latex_names import Letters
from svmdsl.language.printing.latex_text import escaped
from svmdsl.normal.terms import scaled, single, times
from svmdsl.wording import joined

_ONCE = t.Range(ONE, ONE)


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


@dataclass(frozen=True, repr=False)
class Derivation:
    """The steps from a model to its dual. `print` shows them as text."""

    primal: Program
    steps: tuple[Step, ...]
    """The first step shows the model and the last its dual, so those two have no lines."""
    dual: Program
    names: Program
    """A program that declares all that the steps use."""

    def __repr__(self) -> str:
        shown = t.Kernel | t.Var | t.Let | t.Function | t.Objective | t.Constraint
        statements = tuple(each for each in self.primal.statements if isinstance(each, shown))
        model = unparse(replace(self.primal, description="", statements=statements))
        bodies = ["\n".join(map(_text, step.lines)) for step in self.steps]
        bodies[0], bodies[-1], parts = model, self.dual.source.text.split("\n\n", 1)[1], []
        for place, (step, body) in enumerate(zip(self.steps, bodies, strict=True), 1):
            prose = textwrap.fill(step.prose, writing.WIDTH, break_on_hyphens=False)
            parts += [f"{place}. {step.title}", prose, textwrap.indent(body.rstrip(), "    ")]
        return "\n\n".join(filter(None, parts))

    def latex(self) -> str:
        """Return the steps as paragraphs and displays, which need amsmath and amssymb."""
        writer = Writer(Letters(self.names, unicode=False))
        bodies = [latex.display([_typeset(e, writer) for e in step.lines]) for step in self.steps]
        bodies[0], bodies[-1] = latex.for_paper(self.primal), latex.for_paper(self.dual, False)
        return "\n\n".join(
            f"\\paragraph{{{place}. {step.title}}}\n{escaped(step.prose) or '~'}\n{body}"
            for place, (step, body) in enumerate(zip(self.steps, bodies, strict=True), 1)
        )


def derivation(program: Program, name: str) -> Derivation:
    """Derive the dual of the model that goes by this name, step by step."""
    found = lagrangian(program, greek=True)
    written = writing.written(dual := eliminate(found), name)
    # The dual needs no multiplier for a variable's last bound, but a lecture shows one.
    prices = [price_bound(found, e, side) for e in found.variables.values() for side in [*e.bounds]]
    prose = "At an optimum, each inequality is tight or its multiplier is 0."
    slackness = Step("Complementary slackness", prose, tuple(map(_related, found.slackness)))
    steps = [_lagrangian(found), _stationarity(dual, prices), slackness, _substitution(dual)]
    steps, names = _checked(dual, [step for step in steps if step.lines])
    sense = "Maximise" if found.sense == 1 else "Minimise"
    first = Step("The model", " ".join(writing.premises(found)))
    prose = f"{sense} that over the multipliers, subject to what was found for them."
    return Derivation(found.program, (first, *steps, Step("The dual", prose)), written, names)


def _lagrangian(found: Lagrangian) -> Step:
    lines, meanings = [_value(notation.in_order(scaled(tuple(found.written), found.sense)))], []
    for name, each in found.multipliers.items():
        ends = each.bounds.get(1), single(each.entry), each.bounds.get(-1)
        chain, sign = [end for end in ends if end is not None], "<=" if -1 in each.bounds else ">="
        if signs := [sign] * len(each.bounds):
            chain = chain if sign == "<=" else chain[::-1]
            lines.append(Line(notation.constraint(chain, signs, each.at, each.guards, False)))
        meanings.append(f"{name} for {each.purpose}" + f" ({name} is too)" * each.psd)
    prose = f"Take a multiplier {joined(meanings)}."
    if {e.quoted for e in found.pieces.values()} & {e.purpose for e in found.multipliers.values()}:
        prose += (
            " A convex function is the largest of its tangents, so one that has a multiplier is"
            " written as the tangent that this picks."
        )
    return Step("The Lagrangian", prose, (*lines, *map(_related, found.relations.values())))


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


def _substitution(dual: Dual) -> Step:
    variables = dual.lagrangian.variables
    solved = [name for name, each in variables.items() if each.square]
    linear = [name for name in variables if name not in solved]
    prose = [f"By stationarity, the terms in {joined(linear)} drop out."] if linear else []
    prose += [f"Put in the value of {joined(solved)}."] if solved else []
    lines = [_value(writing.objective(dual, dual.norms))]
    if dual.squares != dual.norms:
        lines.append(_value(writing.objective(dual, dual.squares)))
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
    unknowns = [each.entry for each in (*found.variables.values(), *found.multipliers.values())]
    statements: list[t.Statement] = [t.Var(e.name, e.shape, None) for e in unknowns]
    for row in [found.names.spelled(line.relation) for step in written for line in step.lines]:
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


def _text(line: Line) -> str:
    """Write a line as plain text."""
    if not (row := line.relation).operators:
        return _broken(f"L = {unparse(row.sides[0])}")
    row = replace(row, operators=tuple(each.replace("==", "=") for each in row.operators))
    return _broken("∂L/∂" * line.is_gradient + "  so " * line.follows + unparse(row))


def _typeset(line: Line, writer: Writer) -> str:
    """Write a line in LaTeX."""
    if not (row := line.relation).operators:
        return rf"\mathcal{{L}} = {writer.inside(row.loops).text(row.sides[0])}"
    if line.is_gradient:
        by, _, rest = latex.relation(row, writer).partition(" = ")
        return rf"\frac{{\partial \mathcal{{L}}}}{{\partial {by}}} = {rest}"
    return r"\qquad \Rightarrow \; " * line.follows + latex.relation(row, writer)


def _broken(text: str) -> str:
    """Break a long line before a sign or a `for` that is outside all brackets."""
    parts, depth = [""], 0
    for place, character in enumerate(text):
        if not depth and text.startswith((" + ", " - ", "  for "), place):
            parts.append("")
        depth += (character in "([") - (character in ")]")
        parts[-1] += character
    lines = parts[:1]
    for part in parts[1:]:
        if len(lines[-1] + part) > writing.WIDTH - 4:
            lines.append("    " + part.lstrip())
        else:
            lines[-1] += part
    return "\n".join(lines)
