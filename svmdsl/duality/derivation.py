"""The derivation of a dual in the steps of a lecture, as text or in LaTeX."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from svmdsl.duality import notation, writing
from svmdsl.duality.elimination import Dual, eliminate, slope_of
from svmdsl.duality.kernel_form import in_multipliers, with_kernels, with_squares
from svmdsl.duality.lagrangian import Lagrangian, Relation
from svmdsl.duality.pricing import lagrangian, price_bound
from svmdsl.duality.recovery import Recovery, SupportRow, recoveries
from svmdsl.language import Program, unparse
from svmdsl.language import tree as t
from svmdsl.language.lengths import ONE
from svmdsl.language.printing import latex, prose
from svmdsl.language.printing.latex_expressions import Writer
from svmdsl.language.printing.latex_names import Letters
from svmdsl.language.printing.latex_text import escaped
from svmdsl.language.printing.prose import listed
from svmdsl.normal.pieces import Unreadable
from svmdsl.normal.terms import Entry, Sum, minus, scaled, single, times
from svmdsl.normal.trees import Guards
from svmdsl.wording import joined

_ONCE = t.Range(ONE, ONE)
_WHY = {
    "dual": "By complementary slackness, an equation holds at each row whose multiplier is strictly"
    " within its bounds.",
    "primal": "The multiplier of a bound is 0 away from that bound, so stationarity is an equation"
    " at each row whose variable is strictly within its bounds.",
}
"""Why a support row gives an equation, by the role of the unknown that chooses the row."""


@dataclass(frozen=True)
class Line:
    """One line of a derivation. A relation with a single side gives the Lagrangian's value."""

    relation: t.Constraint
    is_gradient: bool = False
    """The first side is the variable that the Lagrangian is differentiated by."""
    follows: bool = False
    """Whether the line follows from the one above."""
    is_assumed: bool = False
    """Whether the line, with its condition, chooses the row that the next lines speak of."""
    of_one_row: bool = False
    """Whether the line speaks of a chosen row, so that its loops are not shown."""


@dataclass(frozen=True)
class Step:
    """One numbered part of a derivation."""

    title: str
    words: str
    """The step's sentences, with their mathematics in the language, between backticks."""
    lines: tuple[Line, ...] = ()
    program: Program | None = None
    """The model or the dual, in the two steps that show one of those and have no lines."""
    prose: str = ""
    """The sentences with their mathematics as `$...$`. The rest is plain text."""
    formulas: tuple[str, ...] = ()
    """The LaTeX of each line, or of the program, to display one under another."""


@dataclass(frozen=True, repr=False)
class Derivation:
    """The steps from a model to its dual. `print` shows them as text, and a notebook typesets
    them."""

    primal: Program
    steps: tuple[Step, ...]
    dual: Program
    names: Program
    """A program that declares all that the steps use."""
    quoted: tuple[Program, ...]
    """The programs whose expressions the sentences may hold."""

    def __repr__(self) -> str:
        shown = t.Kernel | t.Var | t.Let | t.Function | t.Objective | t.Constraint
        statements = tuple(each for each in self.primal.statements if isinstance(each, shown))
        model = unparse(replace(self.primal, description="", statements=statements))
        programs, parts = iter([model, self.dual.source.text.split("\n\n", 1)[1]]), []
        for place, step in enumerate(self.steps, 1):
            body = "\n".join(map(_text, step.lines)) or next(programs)
            words = textwrap.fill(prose.plain(step.words), writing.WIDTH, break_on_hyphens=False)
            parts += [f"{place}. {step.title}", words, textwrap.indent(body.rstrip(), "    ")]
        return "\n\n".join(filter(None, parts))

    def latex(self) -> str:
        """Return the steps as paragraphs and displays, which need amsmath and amssymb."""
        writer, parts = Writer(Letters(self.names, unicode=False)), []
        for place, step in enumerate(self.steps, 1):
            body = latex.display([_typeset(line, writer) for line in step.lines])
            body = latex.for_paper(step.program, place == 1) if step.program else body
            words = prose.typeset(step.words, writer, self.quoted, escaped) or "~"
            parts.append(f"\\paragraph{{{place}. {step.title}}}\n{words}\n{body}")
        return "\n\n".join(parts)

    def _repr_markdown_(self) -> str:
        parts = []
        for place, step in enumerate(self.steps, 1):
            body = step.formulas[0] if step.program else latex.stacked(step.formulas)
            parts += [f"**{place}. {step.title}**", step.prose, f"$$\n{body}\n$$"]
        return "\n\n".join(filter(None, parts))


def derivation(program: Program, name: str) -> Derivation:
    """Derive the dual of the model that goes by this name, step by step."""
    found = lagrangian(program, greek=True)
    dual, ways = eliminate(found), recoveries(found)
    for kernel in found.program.all(t.Kernel):
        dual.kernel(kernel.name)
    written = writing.written(dual, name, partial(with_kernels, dual))
    # The dual needs no multiplier for a variable's last bound, but a lecture shows one.
    prices = [price_bound(found, e, side) for e in found.variables.values() for side in [*e.bounds]]
    words = "At an optimum, each inequality is tight or its multiplier is 0."
    slackness = Step("Complementary slackness", words, tuple(map(_related, found.slackness)))
    sense = "Maximise" if found.sense == 1 else "Minimise"
    words = f"{sense} that over the multipliers, subject to what was found for them."
    steps = [
        Step("The model", " ".join(writing.premises(found)), program=found.program),
        *(_lagrangian(found), _stationarity(dual, prices), slackness, _substitution(dual)),
        Step("The dual", words, program=written),
        _recovery(dual, ways),
    ]
    steps, names = _checked(dual, [step for step in steps if step.lines or step.program], ways)
    writer, quoted = Writer(Letters(names, unicode=True)), (written, found.program, program)

    def typeset(step: Step) -> Step:
        formulas = [_typeset(line, writer) for line in step.lines]
        if step.program:
            formulas = [latex.for_mathml(step.program, step.program is not written)]
        words = prose.typeset(step.words, writer, quoted)
        return replace(step, prose=words, formulas=tuple(formulas))

    return Derivation(found.program, tuple(map(typeset, steps)), written, names, quoted)


def _lagrangian(found: Lagrangian) -> Step:
    lines, meanings = [_value(notation.in_order(scaled(tuple(found.written), found.sense)))], []
    for name, each in found.multipliers.items():
        ends = each.bounds.get(1), single(each.entry), each.bounds.get(-1)
        chain, sign = [end for end in ends if end is not None], "<=" if -1 in each.bounds else ">="
        if signs := [sign] * len(each.bounds):
            chain = chain if sign == "<=" else chain[::-1]
            lines.append(Line(notation.constraint(chain, signs, each.at, each.guards, False)))
        meanings.append(f"`{name}` for {each.purpose}" + f" (`{name}` is too)" * each.psd)
    words = f"Take a multiplier {joined(meanings)}."
    purposes = {each.purpose for each in found.multipliers.values()}
    if any(f"`{each.quoted}`" in purposes for each in found.pieces.values()):
        words += (
            " A convex function is the largest of its tangents, so one that has a multiplier is"
            " written as the tangent that this picks."
        )
    return Step("The Lagrangian", words, (*lines, *map(_related, found.relations.values())))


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
    over = listed(found.variables)
    words = f"Where `{prose.LAGRANGIAN}` is {extreme} over {over}, its derivatives are 0."
    if prices[1:]:
        words += f" As {listed(prices)} are never negative, each leaves an inequality."
    elif prices:
        words += f" As `{prices[0]}` is never negative, it leaves an inequality."
    return Step("Stationarity", words, tuple(lines))


def _substitution(dual: Dual) -> Step:
    variables = dual.lagrangian.variables
    solved = [name for name, each in variables.items() if each.square]
    linear = [name for name in variables if name not in solved]
    words = [f"By stationarity, the terms in {listed(linear)} drop out."] if linear else []
    words += [f"Put in the value of {listed(solved)}."] if solved else []
    lines = [_value(writing.objective(dual, dual.norms))]
    if dual.squares != dual.norms:
        lines.append(_value(writing.objective(dual, dual.squares)))
        words.append("The rows then meet only in dot products.")
    for kernel in dual.lagrangian.program.all(t.Kernel):
        p, q = (each.name for each in kernel.parameters)
        words.append(
            f"The kernel `{dual.kernel(kernel.name)}({p}, {q})` gives the dot product"
            f" `{kernel.name}({p}) @ {kernel.name}({q})`, so no row is ever mapped."
        )
    return Step("Substitution", " ".join(words), tuple(lines))


def _recovery(dual: Dual, ways: list[Recovery]) -> Step:
    """Tell how support rows give numbers such as b."""
    lines, words = list[Line](), ""
    for rows, values in ways:
        with suppress(Unreadable):
            lines += list(_recovered(dual, rows, values))
            words = _WHY[rows[0].entry.role] if rows[0].bounds else "An equation holds at each row."
            words += f" {'Two such rows give' if rows[1:] else 'Any one gives'} {listed(values)}."
            words += " If there is no such row, use the dual's own value." * bool(rows[0].bounds)
    return Step("Recovery from a support row", words, tuple(lines))


def _recovered(dual: Dual, rows: Sequence[SupportRow], values: dict[str, Sum]) -> Iterator[Line]:
    """Yield the rows' conditions and equations, and then each number's value: in the variables, and
    again in the multipliers if that reads well."""
    at = tuple(index for row in rows for index in row.entry.indices)

    def line(sides: list[Sum], sign: str, guards: Guards = ()) -> Line:
        sides = [with_squares(dual, side) for side in sides]
        row = notation.constraint(sides, [sign] * (len(sides) - 1), at, guards, False)
        return Line(row, follows=sign == "==", is_assumed=sign != "==", of_one_row=True)

    for row in rows:
        left = tuple(term for term in row.zero if term.unknown)
        sign = -1 if left[0].scale < 0 else 1
        equation = line([scaled(left, sign), scaled(minus(left, row.zero), sign)], "==")
        ends = row.bounds.get(1), single(row.entry), row.bounds.get(-1)
        yield from (line([end for end in ends if end is not None], "<", row.guards), equation)
    for name, value in values.items():
        own, expanded = single(Entry(name, (), ())), in_multipliers(dual, value)
        yield line([own, value], "==")
        if minus(expanded, value) and (dual.kernels or not dual.lagrangian.has_piece(value)):
            yield line([own, expanded], "==")


def _value(node: t.Expr) -> Line:
    return Line(t.Constraint(None, (node,), (), (), None))


def _related(relation: Relation) -> Line:
    return Line(relation.written(as_arrays=False))


def _checked(dual: Dual, written: list[Step], ways: list[Recovery]) -> tuple[list[Step], Program]:
    """Return the steps with checked expressions, and the program that they were checked in.

    LaTeX needs the axes of each part, so each side goes through the checker as the sum in a let.
    """
    found = dual.lagrangian
    unknowns = [each.entry for each in (*found.variables.values(), *found.multipliers.values())]
    recovered = {name for _, values in ways for name in values} - {e.name for e in unknowns}
    unknowns += [Entry(name, (), ()) for name in sorted(recovered)]
    statements: list[t.Statement] = [t.Var(e.name, e.shape, None) for e in unknowns]
    for line in (line for step in written for line in step.lines):
        row = found.names.spelled(with_kernels(dual, line.relation))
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
    row = replace(line.relation, loops=()) if line.of_one_row else line.relation
    if line.is_assumed:
        tests = [unparse(replace(row, condition=None))] if row.operators else []
        tests += [unparse(row.condition).replace("==", "=")] if row.condition else []
        return f"if {' and '.join(tests)}" if tests else "at any row"
    if not row.operators:
        return _broken(f"L = {unparse(row.sides[0])}")
    row = replace(row, operators=tuple(each.replace("==", "=") for each in row.operators))
    return _broken("∂L/∂" * line.is_gradient + "  so " * line.follows + unparse(row))


def _typeset(line: Line, writer: Writer) -> str:
    """Write a line in LaTeX."""
    row = line.relation
    if line.of_one_row:
        row, writer = replace(row, loops=()), writer.inside(row.loops)
    if line.is_assumed:
        tests = [latex.relation(replace(row, condition=None), writer)] if row.operators else []
        tests += [writer.text(row.condition)] if row.condition else []
        return r"\text{if } " + r" \text{ and } ".join(tests) if tests else r"\text{at any row}"
    if not row.operators:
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
