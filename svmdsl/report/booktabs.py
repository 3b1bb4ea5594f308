"""A study's tables as LaTeX, for the package booktabs. It is ASCII, and names stay text."""

import re

from svmdsl.language.printing.latex_text import escaped
from svmdsl.report import choices, comparison, remarks
from svmdsl.report.summaries import Summary, summaries
from svmdsl.report.text import NOTHING
from svmdsl.study import Study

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
    size = r"\small\setlength{\tabcolsep}{3pt}" * (len(sides) > 4)
    tabular = _environment("tabular", f"{{{sides}}}", r"\toprule", *rows, r"\bottomrule")
    title = rf"\caption{{{escaped(caption)}}}"
    return _environment("table", "", rf"\centering{size}", title, tabular) + "\n"


def _environment(name: str, arguments: str, *lines: str) -> str:
    return "\n".join([rf"\begin{{{name}}}{arguments}", *lines, rf"\end{{{name}}}"])


def _sentence(words: str) -> str:
    """Make a sentence of a caption or a note. A grid's caption begins with a user's name, which
    keeps its case."""
    words = re.sub("^cv:", "scores:", words)
    is_ours = re.match(
        r"(scores|tuned|metrics):|(the|p-values|cross-validated|test|training) ", words
    )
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
