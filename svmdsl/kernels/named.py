"""Giving a linear model one of the usual kernels."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from itertools import chain, count
from typing import Any

from svmdsl import language
from svmdsl.errors import Source, SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking.checker import check
from svmdsl.language.entries import over_whole
from svmdsl.language.syntax.parser import parse_statements, written_names
from svmdsl.language.walk import mapped, walk
from svmdsl.wording import suggest

_OPENING = re.compile(r"^(?:(?:data|param|var|let|m..imi[sz]e)|\S+:) +")
"""A statement's keyword or name, with the spaces after it."""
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
"""The statements that each kernel adds. The defaults are those of scikit-learn."""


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
    mapping = partial(_mapped, program=program, axis=matrix.axes[1], phi=names["φ"])
    # A score hands rows to the decision, which maps them.
    changed = [each if isinstance(each, t.Score) else mapping(each) for each in program.statements]
    place = _place(program, matrix)
    added = [(word, rest.format_map(names)) for word, rest in KERNELS[name]]
    declared = parse_statements(Source("<kernel>", "\n".join(map(" ".join, added))))
    source, text = program.source, _text(program, changed, place, added)
    try:
        # The tree is checked for its errors, which point into the user's own text.
        check(source, "", [*changed[: place + 1], *declared, *changed[place + 1 :]])
    except SvmError as error:
        message = f"this model cannot take the {name} kernel: {error.message}"
        raise SvmError(message, error.span, help=error.help) from None
    return language.parse(text, f"{source.name} with the {name} kernel", source.path)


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


def _mapped(node: Any, program: t.Program, axis: t.Axis, phi: str) -> Any:
    """The node with each row mapped, and with the feature space in place of the features."""
    x = program.decision.parameter.symbol if program.decision else None
    node = over_whole(node, axis) or node
    points = node.base if isinstance(node, t.Index) and node.axes == (axis,) else node
    if isinstance(points, t.Name):
        is_data = points.symbol.kind == "data" and axis in points.axes
        if points.symbol is x or (is_data and points.axes[1:] == (axis,) != points.axes[:1]):
            return t.Apply(phi, (node,), span=node.span)
        if is_data:
            message = (
                f"`{points.name}` is about single features, so this model cannot take a kernel"
            )
            raise SvmError(
                message, points.span, help="a kernel maps rows, as those of data X[n, d]"
            )
    if isinstance(node, t.Dual):  # Its axes may change, so it goes back to how it was written.
        return t.Apply("dual", (t.Name(node.constraint, span=node.span),), span=node.span)
    if isinstance(node, t.Var) or (isinstance(node, t.Parameter) and node.symbol is not x):
        node = replace(node, axes=tuple(phi if each == axis else each for each in node.axes))
    return mapped(node, lambda child: _mapped(child, program, axis, phi))


def _place(program: t.Program, matrix: t.Data) -> int:
    """The last of the opening run of data and params that do not need the map."""
    place = program.statements.index(matrix)
    for each in program.statements[place + 1 :]:
        used = (n for n in walk(each) if isinstance(n, t.Name) and matrix.axes[1] in n.axes)
        if not isinstance(each, t.Data | t.Param) or any(used):
            break
        place += 1
    return place


def _text(
    program: t.Program, changed: list[t.Statement], place: int, added: list[tuple[str, str]]
) -> str:
    """The model's text, with the changed statements printed anew and the added ones after that at
    `place`. Comments between statements and the alignment of their first words are kept."""
    text, pairs = program.source.text, list(zip(program.statements, changed, strict=True))
    first = _OPENING.match(program.all(t.Data)[0].span.text)
    width = first.end() - 1 if first else 0
    for at, (old, new) in reversed(list(enumerate(pairs))):
        span, opening = old.span, _OPENING.match(old.span.text)
        if at == place:
            end = (text + "\n").index("\n", span.end)
            indent = text[span.start - span.column + 1 : span.start]
            lines = "".join(f"\n{indent}{word:{width}} {rest}" for word, rest in added)
            text = text[:end] + lines + text[end:]
        if (line := language.unparse(new)) != language.unparse(old):
            own = _OPENING.match(line)
            line = opening[0] + line[own.end() :] if opening and own else line
            text = text[: span.start] + line + text[span.end :]
    return text
