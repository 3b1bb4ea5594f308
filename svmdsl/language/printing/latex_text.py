"""Any words as LaTeX text. It is ASCII, and nothing in the words becomes a command."""

import re
import unicodedata

from svmdsl.language.printing.latex_names import ACCENTS, GREEK

_LIGATURES = "ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"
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
    **{letter: "{\\" + name + "}" for letter, name in zip("ßæÆœŒøØłŁ", _LIGATURES, strict=True)},
}


def escaped(words: str) -> str:
    """Write any words so that LaTeX prints them as they are."""
    text = "".join(map(_character, unicodedata.normalize("NFC", words)))
    return re.sub(r"(?<=[-'!?])\{\}(?=[A-Za-z ])", "", text)


def _character(sign: str) -> str:
    """Write one character. If pdflatex has no glyph for it, it is spelt out, as in [U+4E2D]."""
    if sign in _SIGNS:
        return _SIGNS[sign]
    if sign.isspace() or (sign.isascii() and sign.isprintable()):
        return " " if sign.isspace() else sign
    if name := GREEK.get(sign):
        return f"$\\{name}$"
    base, *marks = list(unicodedata.normalize("NFD", sign))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]][0]}{{{base}}}"
    if (plain := unicodedata.normalize("NFKC", sign)) != sign:  # a subscript, or a bold letter
        return "".join(map(_character, plain))
    return f"{{[}}U+{ord(sign):04X}{{]}}"
