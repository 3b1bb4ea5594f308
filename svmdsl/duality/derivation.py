"""A dual's derivation, as text or in LaTeX."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, replace

from svmdsl.duality import writing
from svmdsl.duality.elimination import eliminate
from svmdsl.duality.pricing import lagrangian
from svmdsl.duality.steps import Line, Step, steps
from svmdsl.language import Program, unparse
from svmdsl.language import tree as t
from svmdsl.language.printing import latex
from svmdsl.language.printing.latex_expressions import Writer
from svmdsl.language.printing.latex_names import Letters
from svmdsl.language.printing.latex_text import escaped


def derivation(program: Program, name: str) -> Derivation:
    """Derive the dual of the model that goes by this name, step by step."""
    found = eliminate(lagrangian(program, greek=True))
    dual = writing.written(found, name)
    between, names = steps(found)
    premises = " ".join(writing.premises(found.lagrangian))
    return Derivation(found.lagrangian.program, premises, tuple(between), dual, names)


@dataclass(frozen=True, repr=False)
class Derivation:
    """The steps from a model to its dual. `print` shows them as text."""

    primal: Program
    premises: str
    steps: tuple[Step, ...]
    dual: Program
    names: Program
    """A program that declares all that the steps use."""

    def __repr__(self) -> str:
        shown = t.Kernel | t.Var | t.Let | t.Function | t.Objective | t.Constraint
        statements = tuple(each for each in self.primal.statements if isinstance(each, shown))
        model = unparse(replace(self.primal, description="", statements=statements))
        dual = self.dual.source.text.split("\n\n", 1)[1]
        bodies = [model, *("\n".join(map(self._text, step.lines)) for step in self.steps), dual]
        parts = []
        for place, (step, body) in enumerate(zip(self._all(), bodies, strict=True), 1):
            prose = textwrap.fill(step.prose, writing.WIDTH, break_on_hyphens=False)
            parts += [f"{place}. {step.title}", prose, textwrap.indent(body.rstrip(), "    ")]
        return "\n\n".join(filter(None, parts))

    def latex(self) -> str:
        """Return the steps as paragraphs and displays, which need amsmath and amssymb."""
        writer = Writer(Letters(self.names, unicode=False))
        displays = [latex.display(self._rows(step, writer)) for step in self.steps]
        model, dual = (latex.for_paper(e, given=e is self.primal) for e in (self.primal, self.dual))
        pairs = enumerate(zip(self._all(), [model, *displays, dual], strict=True), 1)
        return "\n\n".join(
            f"\\paragraph{{{place}. {step.title}}}\n{escaped(step.prose) or '~'}\n{body}"
            for place, (step, body) in pairs
        )

    def _all(self) -> list[Step]:
        """Return the steps, with one for the model before them and one for the dual after."""
        assert self.dual.objective is not None
        sense = self.dual.objective.sense.replace("ize", "ise").capitalize()
        prose = f"{sense} that over the multipliers, subject to what was found for them."
        return [Step("The model", self.premises), *self.steps, Step("The dual", prose)]

    def _text(self, line: Line) -> str:
        row = line.relation
        if not row.operators:
            return _broken(f"L = {unparse(row.sides[0])}")
        if line.is_gradient:
            rest = replace(row, sides=row.sides[1:], operators=row.operators[1:])
            return _broken(f"∂L/∂{unparse(row.sides[0])} = {_equation(rest)}")
        return _broken("  so " * line.follows + _equation(row))

    def _rows(self, step: Step, writer: Writer) -> list[str]:
        rows = []
        for line in step.lines:
            row, inside = line.relation, writer.inside(line.relation.loops)
            if not row.operators:
                rows.append(rf"\mathcal{{L}} = {inside.text(row.sides[0])}")
            elif line.is_gradient:
                by, _, rest = latex.relation(row, writer).partition(" = ")
                rows.append(rf"\frac{{\partial \mathcal{{L}}}}{{\partial {by}}} = {rest}")
            else:
                rows.append(r"\qquad \Rightarrow \; " * line.follows + latex.relation(row, writer))
        return rows


def _equation(row: t.Constraint) -> str:
    return unparse(replace(row, operators=tuple(e.replace("==", "=") for e in row.operators)))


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
