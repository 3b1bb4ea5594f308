"""Any words as LaTeX text. It is ASCII, and nothing in the words becomes a command."""

from __future__ import annotations

import re
import unicodedata

from svmdsl.language.printing.latex_names import greek

_SIGNS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after \\ they would be its arguments
    **{sign: sign + "{}" for sign in "-'!?"},  # no ligature
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "±": r"$\pm$",
    "²": r"$^2$",
    "‖": r"$\|$",
    "ᵀ": r"$^\top$",
    "·": r"$\cdot$",
    "\u2212": "$-$",
    "½": "1/2",
    **{
        letter: f"{{\\{name}}}"
        for letter, name in zip(
            "ßæÆœŒøØłŁ", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"], strict=True
        )
    },
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def escaped(words: str) -> str:
    text = "".join(map(_character, unicodedata.normalize("NFC", words)))
    return re.sub(r"(?<=[-'!?])\{\}(?=[A-Za-z ])", "", text)


def _character(sign: str) -> str:
    """One that pdflatex has no glyph for is spelt out, as in [U+4E2D]."""
    if sign in _SIGNS:
        return _SIGNS[sign]
    if sign.isspace() or (sign.isascii() and sign.isprintable()):
        return " " if sign.isspace() else sign
    if name := greek(sign):
        return f"$\\{name}$"
    base, *marks = list(unicodedata.normalize("NFD", sign))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    if (plain := unicodedata.normalize("NFKC", sign)) != sign:  # a subscript, or a bold letter
        return "".join(map(_character, plain))
    return f"{{[}}U+{ord(sign):04X}{{]}}"
