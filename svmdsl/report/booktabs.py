"""A study's tables as LaTeX, for the package booktabs. It is ASCII, and names stay text."""

from __future__ import annotations

import re
import unicodedata

from svmdsl.language.latex_names import greek
from svmdsl.report import choices, comparison, remarks
from svmdsl.report.summaries import Summary, summaries
from svmdsl.report.text import NOTHING
from svmdsl.study import Study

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
_POWER = re.compile(r"(\d+)\^(-?[\d.]+)")


def of_study(study: Study) -> str:
    tables = summaries(study)
    if not study.ranking and comparison.listed(study):
        tables.append(Summary("The runs, side by side", comparison.scores(study)))
    notes = [*remarks.method(study), *choices.best(study), *choices.tests(study)]
    return "% It needs \\usepackage{booktabs}.\n" + "\n".join(
        _float(each, [] if place else notes, ranked=not place and _has_ranks(study))
        for place, each in enumerate(tables)
    )


def _has_ranks(study: Study) -> bool:
    return bool(study.is_ranked and study.ranking and study.ranking.complete)


def _float(summary: Summary, notes: list[str], ranked: bool) -> str:
    table = summary.table
    rows = [
        " & ".join(_cell(summary, r, c) for c in range(len(row))) + r" \\"
        for r, row in enumerate(table.rows)
    ]
    rows.insert(1, r"\midrule")
    rows[-1:] = [r"\midrule"] * ranked + rows[-1:]
    sides = "".join("l" if k in table.words else "r" for k in range(len(table.rows[0])))
    sentences = [summary.caption, *["the best is in bold"] * bool(summary.best), *notes]
    caption = " ".join(map(_sentence, sentences))
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering" + r"\small\setlength{\tabcolsep}{3pt}" * (len(sides) > 4),
            rf"\caption{{{escaped(caption)}}}",
            rf"\begin{{tabular}}{{{sides}}}",
            r"\toprule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )


def _sentence(words: str) -> str:
    """A grid's caption begins with a user's name, which keeps its case."""
    words = re.sub("^cv:", "scores:", words)
    is_ours = re.match(r"(scores|tuned):|(the|p-values|cross-validated|test|training) ", words)
    return (words[0].upper() + words[1:] if is_ours else words).removesuffix(".") + "."


def _cell(summary: Summary, row: int, column: int) -> str:
    words = summary.table.rows[row][column]
    if summary.has_powers and (power := _POWER.fullmatch(words)):
        return f"${power[1]}^{{{power[2]}}}$"
    if words == NOTHING:
        return "--"
    if row and column not in summary.table.words:
        text = escaped(" ".join(words.split())).replace("-{}", "$-$")
    else:
        text = escaped(words)
    return rf"\textbf{{{text}}}" if (row, column) in summary.best else text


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
    return f"{{[}}U+{ord(sign):04X}{{]}}"
