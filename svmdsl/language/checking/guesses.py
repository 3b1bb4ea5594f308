"""What was meant by a name that is not declared."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

from svmdsl.atoms import FUNCTIONS
from svmdsl.errors import Edit, Span
from svmdsl.language import tree as t
from svmdsl.language.checking.rearranging import USAGE
from svmdsl.language.syntax.habits import OTHER_SPELLINGS
from svmdsl.language.syntax.syntax_errors import TRANSPOSE_HELP
from svmdsl.wording import closest

Guess = tuple[str, tuple[Edit, ...]]
"""The advice, and the edits that carry it out."""

BUILT_IN = (*FUNCTIONS, *USAGE, "dual")
_LENGTH = "an axis's name is its length, as in sum(t) / n"
_ADVICE = {
    **dict.fromkeys(("transpose", "T"), TRANSPOSE_HELP),
    **dict.fromkeys(("len", "size", "length", "numel"), _LENGTH),
    **dict.fromkeys(("ones", "zeros"), "a single number fits any array; or write [1 for i in n]"),
    **dict.fromkeys(("eye", "identity"), "write diag([1 for i in n])"),
    **dict.fromkeys(("inv", "pinv"), "there is no inverse; declare a var z, and write A @ z == v"),
    **dict.fromkeys(("ord", "keepdims"), "arguments have no names: write norm(w, 1)"),
    "logistic": "write log(1 + exp(e)) for the loss, or 1 / (1 + exp(-e)) for the sigmoid",
    "argmax": "give `decision` a score for each class, and the largest is predicted",
    "outer": "write [u[p] * v[q] for p in d, q in d]",
    "pi": "declare it, as in param pi = 3.14159",
}
_FORMULAS = {
    **dict.fromkeys(("pos", "relu"), "max(0, {e})"),
    **dict.fromkeys(("dot", "inner", "matmul", "vdot"), "({e} @ {f})"),
    **dict.fromkeys(("pow", "power"), "{e}^{f}"),
    **dict.fromkeys(("sum_squares", "sumsqr"), "sum({e}^2)"),
    "softplus": "log(1 + exp({e}))",
    **dict.fromkeys(("log_sum_exp", "logsumexp"), "log(sum(exp({e})))"),
    **dict.fromkeys(("sigmoid", "expit"), "(1 / (1 + exp(-{e})))"),
    **dict.fromkeys(("norm_nuc", "normNuc"), "norm({e}, nuc)"),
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

    def instead(text: str, advice: str) -> Guess:
        return advice, (Edit(span, text),)

    after = span.source.text[span.end : span.end + 100]
    if name.endswith("'") and name.rstrip("'") in known:
        return f"a prime is part of a name; {TRANSPOSE_HELP}", ()
    if entry := _entry(unicodedata.normalize("NFKC", name), known):
        return instead(entry, f"for an entry of {entry.partition('[')[0]}, write {entry}")
    if name in _ADVICE:
        return _ADVICE[name], ()
    if name.startswith(("Σ", "sum_")) and after.startswith(("(", "[")) and len(name) < 6:
        return "write sum(e for i in n)", ()
    if span.column == 1 and re.match(r"\(\w+(\[\w+\])?\) *=[^=]", after):
        return f"to define it, write let {name}(p[d]) = ..., or decision(x[d]) = ...", ()
    if name == "e" and after.startswith(("^", "**")):
        return "for a power of e, write exp(...)", ()
    for left, right in ((name[:place], name[place:]) for place in range(1, min(len(name), 9))):
        implied = f"a product is never implied: write {left}"
        if left in known and right in known and len(name) < 4:
            return f"{implied} {'@' if known[left].axes and known[right].axes else '*'} {right}", ()
        if left in known and right in FUNCTIONS and len(right) > 2:
            return instead(f"{left} * {right}", f"{implied} * {right}")
    is_call = after.startswith("(")
    names = [n for n, each in known.items() if (each.kind in ("function", "kernel")) == is_call]
    names += [each for each in BUILT_IN if is_call and _may_be_slip(name.lower(), each)]
    if meant := OTHER_SPELLINGS.get(name) or closest(name, names):
        return instead(meant, f"did you mean `{meant}`?")
    if is_call:
        return f"define it above with let, from the functions {', '.join(sorted(BUILT_IN))}", ()
    return "declare it above with data, param, var or let", ()


def _may_be_slip(name: str, function: str) -> bool:
    """Say whether a name could be a built-in function's with letters swapped, doubled or left out.
    One with other letters, as `log2` and `median` have, is more likely another function, and so is
    one that Python's mathematics has, such as `sin`."""
    return name == function or (set(name) <= set(function) and not hasattr(math, name))


def written_out(call: t.Apply) -> Guess | None:
    """Write a call of another language's function in the model's own terms."""
    formula = _FORMULAS.get(call.function, "")
    if not formula or len(call.arguments) != 1 + ("{f}" in formula):
        return None
    for letter, argument in zip("ef", call.arguments, strict=False):
        text = " ".join(argument.span.text.split())
        is_alone = any(f"{a}{{{letter}}}{b}" in formula for a, b in ("()", "(,", (", ", ")")))
        if isinstance(argument, t.Binary | t.Negate | t.Conditional) and not is_alone:
            text = f"({text})"
        formula = formula.replace(f"{{{letter}}}", text)
    if call.span.text.startswith("("):  # Its span takes in the brackets round it.
        formula = f"({_bare(formula)})"
    return f"write {_bare(formula)}", (Edit(call.span, formula),)


def name_in(span: Span, name: str) -> Span:
    """Find the place of a name that begins a node, whose span may take in brackets."""
    start = span.start + max(0, span.text.find(name))
    return replace(span, start=start, end=min(span.end, start + len(name)))


def _entry(name: str, known: Mapping[str, t.Symbol]) -> str | None:
    """Write `X[i, j]` for `X_ij`, `x_ij` or `Xij`. In a textbook, `w_0` is no entry of w."""
    base, _, subscript = name.rpartition("_")
    for array, indices in [(base, subscript), (name[:-1], name[-1:]), (name[:-2], name[-2:])]:
        symbol = known.get(array) or known.get(array.upper())
        if symbol and symbol.axes and indices not in ("", "0") and array != name:
            are_indices = _are_indices(indices, known) and len(indices) <= len(symbol.axes)
            if are_indices or (array == base and (len(indices) == 1 or indices.isdecimal())):
                return f"{symbol.name}[{', '.join(indices) if are_indices else indices}]"
    return None


def _are_indices(letters: Sequence[str], known: Mapping[str, t.Symbol]) -> bool:
    return all(each in known and known[each].kind == "index" for each in letters)


def _bare(formula: str) -> str:
    return formula[1:-1] if formula[0] + formula[-1] == "()" else formula
