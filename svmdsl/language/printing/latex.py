"""A model typeset as in a paper. It needs only amsmath and amssymb, or MathJax or KaTeX."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from svmdsl.language import tree as t
from svmdsl.language.checking.feature_space import space_of
from svmdsl.language.entries import entry, is_entrywise
from svmdsl.language.printing.latex_expressions import RELATIONS, Writer
from svmdsl.language.printing.latex_names import Letters, is_letter
from svmdsl.language.walk import literal, names_in, walk

_LINE = 46
"""About the number of symbols after which a row goes on to another line."""
_MOST_WRITTEN = 100
"""Data with more entries than this is shown by its shape alone."""
_TOKEN = re.compile(r"\\(?:begin|end|[lr][vV]ert|[A-Za-z]+|.)| [-+] |, |.")
_SMALL = re.compile(r"[_^]\{[^{}]*\}|\\(?:begin|end)\{\w+\}")
_OPENS = {"{", "(", "[", r"\{", r"\begin", r"\lvert", r"\lVert"}
_CLOSES = {"}", ")", "]", r"\}", r"\end", r"\rvert", r"\rVert"}
_UNSEEN = {*"{}_^ ", r"\mathrm", r"\mathbb", r"\text", r"\left", r"\right", r"\frac", r"\,"}


def for_paper(program: t.Program, given: bool = True) -> str:
    """Write the model as one display, for pdflatex. Comments above it say what each stand-in name
    is for. Without `given`, the data and parameters are left out."""
    letters = Letters(program, unicode=False)
    display = _aligned(program, Writer(letters), given)
    notes = [f"% {symbol} stands for {name}\n" for name, symbol in letters.stand_ins.items()]
    return "".join(notes) + f"\\[\n{display}\n\\]"


def for_notebook(program: t.Program) -> str:
    """Write the model as one display, for MathJax or KaTeX."""
    return f"$$\n{_aligned(program, Writer(Letters(program, unicode=True)))}\n$$"


def for_mathml(program: t.Program, given: bool = True) -> str:
    """Write the model as one formula for latex2mathml, which reads neither `aligned` nor a gap
    between rows."""
    text = _aligned(program, Writer(Letters(program, unicode=True)), given)
    return text.replace("{aligned}", "{align*}").replace(r"\\[1ex]", r"\\")


def display(rows: list[str]) -> str:
    """Display rows of mathematics, one under another."""
    return f"\\[\n{stacked(rows)}\n\\]"


def stacked(rows: Iterable[str]) -> str:
    """Write rows of mathematics as one formula, and break those that are long."""
    body = " \\\\[0.5ex]\n".join("& " + " \\\\\n& ".join(_wrapped(row)) for row in rows)
    return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"


def _aligned(program: t.Program, writer: Writer, given: bool = True) -> str:
    cited = {n.constraint for n in walk(*program.statements) if isinstance(n, t.Dual)}
    blocks: list[tuple[str, list[str]]] = []
    for stage, statements in zip(program.stages, t.problems(program.statements), strict=True):
        variables, then = stage.variables, r"\text{then }" * bool(blocks)
        limits = [relation(e, writer, e.name in cited) for e in stage.constraints.values()]
        limits += [row for each in variables for row in _domain(each, writer)]
        defined = [_kernel(each, writer) for each in statements if isinstance(each, t.Kernel)]
        defined += [_definition(s, writer) for s in statements if isinstance(s, t.Let | t.Function)]
        shapes = [", \\ ".join(_shape(each, writer) for each in variables)]
        heading, goal = _goal(stage, writer) if stage.objective else (r"\text{find}", shapes)
        where = defined + (shapes if stage.objective else [])
        blocks += [(then + heading, goal), (r"\text{subject to}", limits), (r"\text{where}", where)]
    if decision := program.decision:
        used = set(names_in(decision, *program.all(t.Score)))
        name = writer.letters.unused(["f", "g", "h"], used)
        writer = replace(writer, decision=name)
        row = _function(name, decision.parameters, decision.body, writer)
        blocks.append((r"\text{decision}", [row]))
    scores = [f"{writer.letters[s.name]} = {writer.text(s.value)}" for s in program.all(t.Score)]
    blocks += [(r"\text{score}", scores), (r"\text{given}", _given(program, writer) * given)]
    paragraphs = []
    for heading, rows in blocks:
        if lines := [line for row in rows for line in _wrapped(row)]:
            paragraphs.append(f"& {heading} && " + " \\\\\n& && ".join(lines))
    return "\\begin{aligned}\n" + " \\\\[1ex]\n".join(paragraphs) + "\n\\end{aligned}"


def _goal(stage: t.Stage, writer: Writer) -> tuple[str, list[str]]:
    """Write an objective: its heading, with the variables under it, and its one row."""
    assert stage.objective
    names = [writer.letters[each.name] for each in stage.variables]
    below = r",\, ".join(names if len(names) <= 6 else [*names[:3], r"\dots", names[-1]])
    heading = rf"\underset{{{below}}}{{\text{{{stage.objective.sense}}}}}"
    return heading, [writer.text(stage.objective.value)]


def relation(node: t.Constraint, writer: Writer, named: bool = False) -> str:
    """Write a constraint as one row. An inequality between arrays is written for each entry, and so
    is an equality that matrix notation cannot say. If `named`, the constraint's name follows."""
    sides, loops = node.sides, node.loops
    nonzero = [side for side in sides if literal(side) != 0]
    is_plain = set(node.operators) == {"=="} and all(
        s.axes and not is_entrywise(s) for s in nonzero
    )
    if not (is_plain or node.is_semidefinite):
        shapes = [side.axes for side in sides if side.axes]
        axes = max(shapes, key=lambda axes: sum(isinstance(a, str) for a in axes), default=())
        added, at = writer.spread(axes, node)
        if added:
            sides, loops = tuple(entry(side, at) for side in sides), loops + added
    writer = writer.inside(loops)
    row = writer.side(sides[0])
    for operator, side in zip(node.operators, sides[1:], strict=True):
        row += f" {RELATIONS[operator]} {writer.side(side)}"
    row += _quantifiers(loops, writer)
    if node.condition:
        row += rf" \ \text{{ {'with' if loops else 'if'} }} {writer.text(node.condition)}"
    return row + (rf" \qquad ({writer.letters[node.name]})" if named and node.name else "")


def _quantifiers(loops: tuple[t.Loop, ...], writer: Writer) -> str:
    return r", \quad " + r", \ ".join(map(writer.quantifier, loops)) if loops else ""


def _domain(node: t.Var | t.Data | t.Param, writer: Writer) -> Iterator[str]:
    """Yield the rows for a declaration's filter and bounds, if it has any."""
    domain = node.domain or t.Domain()
    name: t.Expr = t.Name(node.name, axes=getattr(node, "axes", ()))
    lower = None if literal(domain.lower) == -math.inf else domain.lower
    upper = None if literal(domain.upper) == math.inf else domain.upper
    below, above = "<" if domain.lower_strict else "<=", "<" if domain.upper_strict else "<="
    loops, test = (node.loops, node.condition) if isinstance(node, t.Var) else ((), None)
    if loops:
        at = tuple(t.Name(each.name) for each in loops)
        name, lower, upper = entry(name, at), lower and entry(lower, at), upper and entry(upper, at)
    if test:
        zero = t.Constraint(None, (name, t.Number(0)), ("==",), (), None)
        yield relation(zero, writer) + rf" \ \text{{ unless }} {writer.inside(loops).text(test)}"
    if lower and upper:
        chain = t.Constraint(None, (lower, name, upper), (below, above), loops, test)
        yield relation(chain, writer)
    elif bound := lower or upper:
        sign = below.replace("<", ">") if lower else above
        yield relation(t.Constraint(None, (name, bound), (sign,), loops, test), writer)


def _shape(node: t.Var | t.Data | t.Param, writer: Writer) -> str:
    """Write the set that a declaration's value lies in, such as the real n × d matrices."""
    domain = node.domain or t.Domain()
    values = r"\mathbb{Z}" if domain.integer else r"\mathbb{R}"
    if domain.members:
        members = sorted(domain.members + (0,) * domain.missing)
        values = r"\{" + ", ".join(writer.text(t.Number(each)) for each in members) + r"\}"
    elif domain.classes:
        classes = writer.letters[domain.classes]
        values = rf"\{{1, \dots, {classes}\}}" if is_letter(domain.classes) else classes
    axes = getattr(node, "axes", ())
    if space := space_of(node):
        values = rf"\mathcal{{H}}_{{{writer.letters[space]}}}"
        axes = [axis for axis in axes if axis != space]
    if isinstance(node, t.Var) and domain.is_symmetric:
        side = writer.length(node.axes[0])
        whole = rf" \cap {values}^{{{side} \times {side}}}" * domain.integer
        return rf"{writer.letters[node.name]} \in \mathbb{{S}}{'_+' * domain.psd}^{{{side}}}{whole}"
    forms = ("({})" if isinstance(each, t.Length) and axes[1:] else "{}" for each in axes)
    size = r" \times ".join(forms).format(*map(writer.length, axes))
    return rf"{writer.letters[node.name]} \in {values}" + (f"^{{{size}}}" if size else "")


def _definition(node: t.Let | t.Function, writer: Writer) -> str:
    if isinstance(node, t.Function):
        return _function(node.name, node.parameters, node.body, writer)
    value, loops = node.value, tuple[t.Loop, ...]()
    if isinstance(value, t.Comprehension) and all(isinstance(x.over, str) for x in value.loops):
        loops, value = value.loops, value.body
    elif is_entrywise(value) and not space_of(value):
        loops, at = writer.spread(value.axes, node)
        value = entry(value, at) if loops else value
    indices = tuple(t.Name(each.name) for each in loops)
    name = t.Index(t.Name(node.name), indices) if loops else t.Name(node.name)
    return f"{writer.text(name)} = {writer.inside(loops).text(value)}{_quantifiers(loops, writer)}"


def _kernel(node: t.Kernel, writer: Writer) -> str:
    p, q = (t.Mapped(node.name, t.Name(e.name), axes=(node.name,)) for e in node.parameters)
    writer = writer.inside(node.parameters)
    return f"{writer.text(t.Binary('@', p, q))} = {writer.text(node.body)}"


def _function(name: str, parameters: tuple[t.Parameter, ...], body: t.Expr, writer: Writer) -> str:
    listed = ", ".join(writer.letters[each.name] for each in parameters)
    return f"{writer.letters[name]}({listed}) = {writer.inside(parameters).text(body)}"


def _given(program: t.Program, writer: Writer) -> list[str]:
    """Write the rows that describe the data and the params."""
    data = program.all(t.Data)
    rows = [", \\ ".join(_shape(each, writer) for each in data)] if data else []
    for each in data:
        rows += _domain(each, writer)
        lengths = [a for a in each.value.axes if isinstance(a, int)] if each.value else []
        if each.value and math.prod(lengths) <= _MOST_WRITTEN:
            rows.append(_definition(t.Let(each.name, each.value), writer))
    for param in program.all(t.Param):
        parts = list(_domain(param, writer))
        if not parts or (param.domain and (param.domain.integer or param.domain.members)):
            parts.insert(0, _shape(param, writer))
        default = rf", \quad \text{{by default }} {writer.text(param.default)}"
        rows.append(", \\ ".join(parts) + default)
    return rows


def _wrapped(row: str) -> Iterator[str]:
    """Break a row into lines, outside all brackets, at a sign or at a comma with a space."""
    parts = [""]
    depth = 0
    for token in _TOKEN.findall(re.sub("^-", "{-}", row)):
        if depth == 0 and token in (" + ", " - ", r"\ ", r"\quad"):
            parts.append("")
        depth += (token in _OPENS) - (token in _CLOSES)
        parts[-1] += token
    line, filled = "", 0
    for part in parts:
        width = _width(part)
        if line and filled + width > _LINE:
            yield line.rstrip()
            line, filled = r"\quad {}", 0
        line, filled = line + part, filled + width
    yield line


def _width(text: str) -> int:
    """Estimate a width in symbols. Scripts count for nothing, and a stack for its longest line."""
    lines = _SMALL.sub("", text).split(r"\\")
    return max(sum(token not in _UNSEEN for token in _TOKEN.findall(line)) for line in lines)
