"""Giving a linear model one of the usual kernels, by editing its text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count

from svmdsl import language
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.parser import written_names
from svmdsl.language.walk import children, walk
from svmdsl.wording import suggest

_SCALED_GAMMA = (
    ("let", "{variance} = mean(({X} - mean({X}))^2)"),
    ("param", "{gamma} = 1 / ({d} * {variance}) in (0, inf)"),
)
KERNELS: dict[str, tuple[tuple[str, str], ...]] = {
    "linear": (),
    "rbf": (*_SCALED_GAMMA, ("kernel", "{dot} = exp(-{gamma} * {norm}^2)")),
    "poly": (
        *_SCALED_GAMMA,
        ("param", "{degree} = 3 integer >= 1"),
        ("param", "{coef0} = 0"),
        ("kernel", "{dot} = ({gamma} * {p} @ {q} + {coef0})^{degree}"),
    ),
    "laplace": (
        ("param", "{gamma} = 1/{d} in (0, inf)"),
        ("kernel", "{dot} = exp(-{gamma} * {norm_1})"),
    ),
}
"""The statements that each adds. The defaults are those of scikit-learn."""


@dataclass(frozen=True, order=True)
class _Edit:
    start: int
    end: int
    text: str


def with_kernel(program: t.Program, name: str) -> t.Program:
    """The model with its rows mapped, and its unknowns over the features in the feature space."""
    if not isinstance(name, str) or name not in KERNELS:
        help = suggest(str(name), KERNELS, "kernels")
        raise SvmError(f"there is no kernel named {name}", help=help)
    if not KERNELS[name]:
        return program
    matrix = _matrix(program)
    _require_no_kernel(program, matrix.axes[1])
    names = _new_names(program, matrix)
    edits = [*_mappings(program, matrix, names["φ"]), _declarations(program, matrix, name, names)]
    edits.sort()
    source, text = program.source, program.source.text
    for edit in reversed(edits):
        text = text[: edit.start] + edit.text + text[edit.end :]
    try:
        return language.parse(text, f"{source.name} with the {name} kernel", source.path)
    except SvmError as error:
        ends = error.span and (_before(edits, error.span.start), _before(edits, error.span.end))
        span = ends and Span(source, *ends)
        message = f"this model cannot take the {name} kernel: {error.message}"
        raise SvmError(message, span, help=error.help) from None


def _matrix(program: t.Program) -> t.Data:
    """The first data with a row for each point."""
    features = program.decision.parameter.axes if program.decision else None
    for data in program.all(t.Data):
        match data.axes:
            case (rows, str(axis)) if rows != axis and features in (None, (axis,)):
                return data
    message = f"{program.source.name} has no rows of features for a kernel to map"
    raise SvmError(message, help="declare them as in data X[n, d]")


def _require_no_kernel(program: t.Program, axis: t.Axis) -> None:
    """A second kernel would be put on top of the first, which no one means."""
    for each in program.statements:
        match each:
            case t.Function(_, _, t.Binary("@", t.Name(), t.Name())):
                continue
            case t.Function(name, (p, q)) | t.Kernel(name, (p, q)) if p.axes == q.axes == (axis,):
                if program.symbols[name].is_known:
                    fix = "edit this line, or give the kernel to a linear model such as soft_margin"
                    raise SvmError("this model has a kernel already", each.span, help=fix)


def _new_names(program: t.Program, matrix: t.Data) -> dict[str, str]:
    """What to write for each blank in `KERNELS`, with no name that the model uses."""
    taken = {name for _, name in written_names(program.source)}

    def free(*wishes: str) -> str:
        numbered = (f"{wishes[0]}{number}" for number in count(2))
        return next(each for each in chain(wishes, numbered) if each not in taken)

    names = {w: free(w, f"kernel_{w}") for w in ("gamma", "degree", "coef0", "variance")}
    phi, p, q, d = free("φ", "ψ"), free("p", "u"), free("q", "v"), str(matrix.axes[1])
    return names | {
        "φ": phi,
        "p": p,
        "q": q,
        "d": d,
        "X": matrix.name,
        "dot": f"{phi}({p}[{d}]) @ {phi}({q}[{d}])",
        "norm": f"‖{p} - {q}‖" if "norm" in program.symbols else f"norm({p} - {q})",
        "norm_1": f"‖{p} - {q}‖₁" if "norm" in program.symbols else f"norm({p} - {q}, 1)",
    }


def _mappings(program: t.Program, matrix: t.Data, phi: str) -> Iterator[_Edit]:
    axis = matrix.axes[1]
    x = program.decision.parameter.symbol if program.decision else None

    def is_points(node: t.Node) -> bool:
        if not isinstance(node, t.Name):
            return False
        is_rows = node.symbol.kind == "data" and node.axes[1:] == (axis,) and node.axes[0] != axis
        return is_rows or node.symbol is x

    def edits(node: t.Node) -> Iterator[_Edit]:
        is_row = isinstance(node, t.Index) and is_points(node.base) and node.axes == (axis,)
        if is_row or is_points(node):
            yield _Edit(node.span.start, node.span.start, f"{phi}(")
            yield _Edit(node.span.end, node.span.end, ")")
            return
        if isinstance(node, t.Name) and node.symbol.kind == "data" and axis in node.axes:
            message = f"`{node.name}` is about single features, so this model cannot take a kernel"
            raise SvmError(message, node.span, help="a kernel maps rows, as those of data X[n, d]")
        if isinstance(node, t.Var) or (isinstance(node, t.Parameter) and node.symbol is not x):
            yield from renamed(node)
        for child in children(node):
            yield from edits(child)

    def renamed(node: t.Var | t.Parameter) -> Iterator[_Edit]:
        close = node.span.start + node.span.text.find("]")
        for span, name in written:
            if name == axis and node.span.start <= span.start < close and axis in node.axes:
                yield _Edit(span.start, span.end, phi)

    written = written_names(program.source)
    for statement in program.statements:
        if not isinstance(statement, t.Score):  # It hands rows to the decision, which maps them.
            yield from edits(statement)


def _declarations(program: t.Program, matrix: t.Data, kernel: str, names: dict[str, str]) -> _Edit:
    """They close the opening run of data and params, unless one of those needs the map."""
    last: t.Statement = matrix
    for each in program.statements[program.statements.index(matrix) + 1 :]:
        used = (n for n in walk(each) if isinstance(n, t.Name) and matrix.axes[1] in n.axes)
        if not isinstance(each, t.Data | t.Param) or any(used):
            break
        last = each
    text = program.source.text
    end = (text + "\n").index("\n", last.span.end)
    indent = text[matrix.span.start - matrix.span.column + 1 : matrix.span.start]
    opening = re.match(r"data\s+", matrix.span.text)
    width = opening.end() - 1 if opening else 0
    lines = (f"\n{indent}{word:{width}} {rest.format_map(names)}" for word, rest in KERNELS[kernel])
    return _Edit(end, end, "".join(lines))


def _before(edits: list[_Edit], position: int) -> int:
    """Where a place in the edited text was."""
    for edit in edits:
        if position <= edit.start:
            break
        position = max(edit.start, position - len(edit.text) + edit.end - edit.start)
    return position
