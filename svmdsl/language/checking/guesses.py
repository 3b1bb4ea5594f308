"""What was meant by a name that is not declared, or by a power that looks like an index."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import replace

from svmdsl.atoms import FUNCTIONS
from svmdsl.errors import Edit, Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.syntax.habits import OTHER_SPELLINGS
from svmdsl.language.syntax.syntax_errors import TRANSPOSE_HELP
from svmdsl.language.walk import walk
from svmdsl.wording import closest

Guess = tuple[str, tuple[Edit, ...]]
"""The advice, and the edits that carry it out."""

BUILT_IN = {name: atom.usage for name, atom in FUNCTIONS.items()}
"""How each built-in function is called."""
BUILT_IN |= {"diag": "diag(v) or diag(A)", "trace": "trace(A)", "concat": "concat(x, 1)"}
BUILT_IN |= {"dual": "dual(constraint)"}
_ADVICE = {
    r"(transpose|T) ": TRANSPOSE_HELP,
    r"(len|size|length|numel) ": "an axis's name is its length, as in sum(t) / n",
    r"(ones|zeros) ": "a single number fits any array; or write [1 for i in n]",
    r"(eye|identity) ": "write I, or diag([1 for i in n])",
    r"pinv ": "there is no pseudo-inverse; write inv(A), or declare a var z with A @ z == v",
    r"(ord|keepdims) ": "arguments have no names: write norm(w, 1)",
    r"logistic ": "write log(1 + exp(e)) for the loss, or 1 / (1 + exp(-e)) for the sigmoid",
    r"argmax ": "give `decision` a score for each class, and the largest is predicted",
    r"outer ": "write [u[p] * v[q] for p in d, q in d]",
    r"pi ": "declare it, as in param pi = 3.14159",
    r"e (\^|\*\*)": "for a power of e, write exp(...)",
    r"(Σ\w{0,4}|sum_\w?) [(\[]": "write sum(e for i in n)",
    r"\S+ \(\w+(\[\w+\])?\) *=[^=]": "to define it, write let f(p[d]) = e or decision(x[d]) = e",
}
"""Advice for each pattern of a name, a space, and the text that follows the name."""
_FORMULAS = {
    **dict.fromkeys(("pos", "relu"), "max(0, {e})"),
    **dict.fromkeys(("dot", "inner", "matmul", "vdot"), "({e} @ {f})"),
    **dict.fromkeys(("pow", "power"), "{e}^{f}"),
    **dict.fromkeys(("sum_squares", "sumsqr"), "sum({e}^2)"),
    "softplus": "log(1 + exp({e}))",
    **dict.fromkeys(("log_sum_exp", "logsumexp"), "log(sum(exp({e})))"),
    **dict.fromkeys(("sigmoid", "expit"), "(1 / (1 + exp(-{e})))"),
    **dict.fromkeys(("norm_nuc", "normNuc"), "norm({e}, nuc)"),
    **dict.fromkeys(("log_det", "logdet"), "log(det({e}))"),
    "neg": "max(0, -{e})",
    "hinge": "max(0, 1 - {e})",
    **dict.fromkeys(("square", "sqr"), "{e}^2"),
    "multiply": "({e} * {f})",
    "norm1": "norm({e}, 1)",
    "norm_inf": "norm({e}, inf)",
    "quad_form": "({e} @ {f} @ {e})",
    "quad_over_lin": "(sum({e}^2) / {f})",
    "inv_pos": "(1 / {e})",
    "entr": "(-{e} * log({e}))",
    "log1p": "log(1 + {e})",
}
"""Other languages' functions, written out."""


def guess(name: str, span: Span, known: Mapping[str, t.Symbol]) -> Guess:
    """Advise on a name that is not declared. `known` has the names that could have stood there."""
    after = span.source.text[span.end : span.end + 100]
    if name.endswith("'") and name.rstrip("'") in known:
        return f"a prime is part of a name; {TRANSPOSE_HELP}", ()
    if entry := _entry(unicodedata.normalize("NFKC", name), known):
        return f"for an entry of {entry.partition('[')[0]}, write {entry}", (Edit(span, entry),)
    for pattern, advice in _ADVICE.items():
        if re.match(pattern, f"{name} {after}"):
            return advice, ()
    for left, right in ((name[:place], name[place:]) for place in range(1, min(len(name), 9))):
        implied = f"a product is never implied: write {left}"
        if left in known and right in known and len(name) < 4:
            return f"{implied} {'@' if known[left].axes and known[right].axes else '*'} {right}", ()
        if left in known and right in FUNCTIONS and len(right) > 2:
            return f"{implied} * {right}", (Edit(span, f"{left} * {right}"),)
    is_call = after.startswith("(")
    names = [n for n, each in known.items() if (each.kind in ("function", "kernel")) == is_call]
    names += [each for each in BUILT_IN if is_call and _may_be_slip(name.lower(), each)]
    if meant := OTHER_SPELLINGS.get(name) or closest(name, names):
        return f"did you mean `{meant}`?", (Edit(span, meant),)
    if is_call:
        return f"define it above with let, from the functions {', '.join(sorted(BUILT_IN))}", ()
    return "declare it above with data, param, var or let", ()


def _may_be_slip(name: str, function: str) -> bool:
    """Say whether a name could be a built-in function's with letters swapped, doubled or left out.
    One with other letters, as `log2` and `median` have, is more likely another function, and so is
    one that Python's mathematics has, such as `sin`."""
    return name == function or (set(name) <= set(function) and not hasattr(math, name))


def written_out(call: t.Node) -> Guess | None:
    """Write a call of another language's function in the model's own terms."""
    if not isinstance(call, t.Apply) or call.function not in _FORMULAS:
        return None
    formula = _FORMULAS[call.function]
    if len(call.arguments) != 1 + ("{f}" in formula):
        return None
    for letter, argument in zip("ef", call.arguments, strict=False):
        text = " ".join(argument.span.text.split())
        is_alone = any(f"{a}{{{letter}}}{b}" in formula for a, b in ("()", "(,", (", ", ")")))
        if isinstance(argument, t.Binary | t.Negate | t.Conditional) and not is_alone:
            text = f"({text})"
        formula = formula.replace(f"{{{letter}}}", text)
    bare = formula[1:-1] if _FORMULAS[call.function].startswith("(") else formula
    is_bracketed = call.span.text.startswith("(")  # A span takes in the brackets round its node.
    return f"write {bare}", (Edit(call.span, f"({bare})" if is_bracketed else formula),)


def name_in(span: Span, name: str) -> Span:
    """Find the place of a name that begins a node, whose span may take in brackets."""
    start = span.start + max(0, span.text.find(name))
    return replace(span, start=start, end=min(span.end, start + len(name)))


def _entry(name: str, known: Mapping[str, t.Symbol]) -> str | None:
    """Write `X[i, j]` for `X_ij`, `x_ij` or `Xij`. In a textbook, `w_0` is no entry of w."""
    base, _, subscript = name.rpartition("_")
    letters = {each for each in known if known[each].kind == "index"}
    for array, indices in [(base, subscript), (name[:-1], name[-1:]), (name[:-2], name[-2:])]:
        symbol = known.get(array) or known.get(array.upper())
        if symbol and symbol.axes and indices not in ("", "0") and array != name:
            are_indices = letters.issuperset(indices) and len(indices) <= len(symbol.axes)
            if are_indices or (array == base and (len(indices) == 1 or indices.isdecimal())):
                return f"{symbol.name}[{', '.join(indices) if are_indices else indices}]"
    return None


def raised_to_index(
    statement: t.Statement, symbol_of: Callable[[str], t.Symbol | None]
) -> SvmError | None:
    """Make the error for a statement that raises an array to an index over its first axis. `X^i` is
    row i in many papers, but a power in a model."""
    nodes = list(walk(statement))
    loops = (each for each in nodes if isinstance(each, t.Loop))
    axes = {e.name: e.over if isinstance(e.over, str) else e.over.last.span.text for e in loops}
    edits = []
    for node in nodes:
        match node:
            case t.Binary("^", t.Name(name) as base, t.Name(index) as raised) if index in axes:
                symbol = symbol_of(name) or symbol_of(name.upper())
                if symbol and symbol.axes[:1] == (axes[index],):
                    span = Span(node.span.source, base.span.start, raised.span.end)
                    edits.append(Edit(span, f"{symbol.name}[{index}]"))
    if not edits:
        return None
    span, meant = edits[0].span, edits[0].text
    message = f"`{span.text}` raises every entry to a power"
    return SvmError(message, span, help=f"an index is written {meant}", edits=tuple(edits))
