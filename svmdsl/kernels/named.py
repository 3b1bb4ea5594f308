"""Giving a linear model one of the usual kernels.

The model's tree is changed: rows are mapped, and unknowns over the features move to the feature
space. Whether the model can take that is left to the checker, as for a `kernel` line of the
user's own. If it cannot as it is written, its sums over the features are first restated as dot
products. The changed statements are then printed into the user's text.
"""

import re
from dataclasses import replace
from itertools import chain, count
from typing import Any

from svmdsl import language
from svmdsl.errors import Source, Span, SvmError
from svmdsl.kernels.dot_products import in_dot_products
from svmdsl.language import tree as t
from svmdsl.language.checking.checker import check
from svmdsl.language.checking.feature_space import single_entries
from svmdsl.language.syntax.parser import parse_statements
from svmdsl.language.walk import mapped, names_in, walk
from svmdsl.wording import suggest

_OPENING = re.compile(r"^(?:(?:data|param|var|let|m..imi[sz]e)|\S+:) +")
"""A statement's keyword or name, with the spaces after it."""
_SCALED_GAMMA = (
    "let {variance} = mean(({X} - mean({X}))^2)",
    "param {gamma} = (1 / ({d} * {variance}) if {variance} > 0 else 1) in (0, inf)",
)
PRECOMPUTED = "precomputed"
KERNELS: dict[str, tuple[str, ...]] = {
    "linear": (),
    "rbf": (*_SCALED_GAMMA, "kernel {dot} = exp(-{gamma} * {norm}^2)"),
    "poly": (
        *_SCALED_GAMMA,
        "param {degree} = 3 integer >= 1",
        "param {coef0} = 0",
        "kernel {dot} = ({gamma} * {p} @ {q} + {coef0})^{degree}",
    ),
    "laplace": ("param {gamma} = 1/{d} in (0, inf)", "kernel {dot} = exp(-{gamma} * {norm_1})"),
    PRECOMPUTED: ("kernel {φ}({p}[{n}]) @ {φ}({q}[{n}]) = {p} @ inv({X}) @ {q}",),
}
"""The statements that each kernel adds. The defaults are those of scikit-learn."""


def with_kernel(program: t.Program, name: str) -> t.Program:
    """Return the model with its rows mapped by the named kernel."""
    if not isinstance(name, str) or name not in KERNELS:
        raise SvmError(f"there is no kernel named {name}", help=suggest(name, KERNELS, "kernels"))
    if not KERNELS[name] or (name == PRECOMPUTED and _takes_gram(program)):
        return program
    source, matrix = program.source, _matrix(program)
    _require_no_kernel(program, matrix.axes[1])
    names = _new_names(program, matrix)
    names["width"] = names["n" if name == PRECOMPUTED else "d"]
    added = [each.format_map(names) for each in KERNELS[name]]
    try:
        changed = _changed(program, names, added)
    except SvmError as first:
        try:
            changed = _changed(in_dot_products(program, names["d"]), names, added)
        except SvmError as second:
            error = second if second.span and second.span.source == source else first
            message = f"this model cannot take the {name} kernel: {error.message}"
            raise SvmError(message, error.span, help=error.help) from None
    text = _text(program, changed, added)
    return language.parse(text, f"{source.name} with the {name} kernel", source.path)


def _changed(program: t.Program, names: dict[str, str], added: list[str]) -> dict[Span, t.Node]:
    """Map the rows in each statement, and return the statements by their spans. They are checked
    as a tree, so that any error points into the user's own text."""
    x, end = program.decision.parameter.symbol if program.decision else None, _place(program) + 1
    changed = [_mapped(each, x, names["d"], names["φ"]) for each in program.statements]
    changed = [_with_width(each, names["d"], names["width"]) for each in changed]
    declared = parse_statements(Source("<kernel>", "\n".join(added)))
    check(program.source, "", [*changed[:end], *declared, *changed[end:]])
    return {each.span: each for each in changed}


def _with_width(node: Any, axis: str, width: str) -> Any:
    """Give the rows of data, or the decision's row, the axis `width` in place of the features'."""
    if isinstance(node, t.Decision):
        return replace(node, parameter=_with_width(node.parameter, axis, width))
    if isinstance(node, t.Data | t.Parameter):
        return replace(node, axes=tuple(width if each == axis else each for each in node.axes))
    return node


def _takes_gram(program: t.Program) -> bool:
    """Say whether the model is written for a Gram matrix already."""
    return bool(program.matrix and program.matrix.axes == (program.row_axis,) * 2)


def _matrix(program: t.Program) -> t.Data:
    """Find the first data that has a row of features for each point."""
    features = program.decision.parameter.axes if program.decision else None
    for data in program.all(t.Data):
        match data.axes:
            case (rows, str(axis)) if rows != axis and features in (None, (axis,)):
                return data
    message = f"{program.source.name} has no rows of features for a kernel to map"
    raise SvmError(message, help="declare them as in data X[n, d]")


def _require_no_kernel(program: t.Program, axis: t.Axis) -> None:
    """Refuse a model that has a known function of two rows, other than their dot product. A second
    kernel would be put on top of that one, which no one means."""
    for each in program.statements:
        match each:
            case t.Function(_, _, t.Binary("@", t.Name(), t.Name())):
                continue
            case t.Function(name, (p, q)) | t.Kernel(name, (p, q)) if p.axes == q.axes == (axis,):
                if program.symbols[name].is_known:
                    fix = "edit this line, or give the kernel to a linear model such as soft_margin"
                    raise SvmError("this model has a kernel already", each.span, help=fix)


def _new_names(program: t.Program, matrix: t.Data) -> dict[str, str]:
    """Choose the text for each blank in `KERNELS`, with no name that the model uses."""
    taken = {*program.symbols, *names_in(*program.statements)}

    def free(*wishes: str) -> str:
        numbered = (f"{wishes[0]}{number}" for number in count(2))
        return next(each for each in chain(wishes, numbered) if each not in taken)

    names = {w: free(w, f"kernel_{w}") for w in ("gamma", "degree", "coef0", "variance")}
    phi, p, q, d = free("φ", "ψ"), free("p", "u"), free("q", "v"), str(matrix.axes[1])
    names |= {"φ": phi, "p": p, "q": q, "d": d, "n": str(matrix.axes[0]), "X": matrix.name}
    return names | {
        "dot": f"{phi}({p}[{d}]) @ {phi}({q}[{d}])",
        "norm": f"‖{p} - {q}‖" if "norm" in program.symbols else f"norm({p} - {q})",
        "norm_1": f"‖{p} - {q}‖₁" if "norm" in program.symbols else f"norm({p} - {q}, 1)",
    }


def _mapped(node: Any, x: t.Symbol | None, axis: str, phi: str) -> Any:
    """Map each row in the node by `phi`, and put that feature space in place of the features'
    `axis`. `x` is the decision's parameter, which stays a plain row."""
    match node.base if isinstance(node, t.Index) and node.axes == (axis,) else node:
        case t.Score():  # A score hands rows to the decision, which maps them.
            return node
        case t.Name(name, symbol=symbol) as rows if symbol is x or symbol.kind == "data":
            if symbol is x or rows.axes[1:] == (axis,) != rows.axes[:1]:
                return t.Apply(phi, (node,), span=node.span)
            if axis in rows.axes:
                fix = "a kernel maps rows, as those of data X[n, d]"
                raise SvmError(f"`{name}` is about single features", rows.span, help=fix)
        case t.Dual(constraint):  # Its axes may change, so it goes back to how it was written.
            return t.Apply("dual", (t.Name(constraint, span=node.span),), span=node.span)
        case t.Var(loops=(_, *_)) if axis in node.axes:
            if node.condition:
                raise single_entries("a filter", phi, node.condition.span)
            return _mapped(replace(node, loops=()), x, axis, phi)
        case t.Var() | t.Parameter() if x is None or getattr(node, "symbol", None) is not x:
            node = replace(node, axes=tuple(phi if each == axis else each for each in node.axes))
    return mapped(node, lambda child: _mapped(child, x, axis, phi))


def _place(program: t.Program) -> int:
    """Find the statement after which the kernel is declared. It is the last of the data and params
    that follow the matrix and do not need the map."""
    place = program.statements.index(matrix := _matrix(program))
    for each in program.statements[place + 1 :]:
        used = (n for n in walk(each) if isinstance(n, t.Name) and matrix.axes[1] in n.axes)
        if not isinstance(each, t.Data | t.Param) or any(used):
            break
        place += 1
    return place


def _text(program: t.Program, changed: dict[Span, t.Node], added: list[str]) -> str:
    """Write the model's text, with the changed statements printed anew and the added ones in their
    place. Comments between statements and the alignment of their first words are kept."""
    text, place = program.source.text, _place(program)
    first = _OPENING.match(program.all(t.Data)[0].span.text)
    width = first.end() - 1 if first else 0
    for at, old in reversed(list(enumerate(program.statements))):
        span, opening = old.span, _OPENING.match(old.span.text)
        if at == place:
            end = (text + "\n").index("\n", span.end)
            indent = text[span.start - span.column + 1 : span.start]
            parts = (each.split(" ", 1) for each in added)
            lines = "".join(f"\n{indent}{word:{width}} {rest}" for word, rest in parts)
            text = text[:end] + lines + text[end:]
        line = language.unparse(changed[span]) if span in changed else ""
        if line != language.unparse(old):
            own = _OPENING.match(line)
            line = opening[0] + line[own.end() :] if opening and own else line
            text = text[: span.start] + line + text[span.end :]
    return text
