"""A study's tables as LaTeX, for the package booktabs. It is ASCII, and names stay text."""

import re

from svmdsl.language.printing.latex_text import escaped
from svmdsl.report import findings, remarks, tables
from svmdsl.report.text import NOTHING, Table
from svmdsl.study import Study

_POWER = re.compile(r"(\d+)\^(-?[\d.]+)")


def of_study(study: Study) -> str:
    floats = [(table, bool(study.grids)) for table in tables.summaries(study)]
    floats += [(tables.of_scores(study), False)] if tables.listed(study) else []
    method = (_capitalised(re.sub("^cv:", "scores:", line)) for line in remarks.method(study))
    notes = [*method, *findings.best(study), *findings.tests(study)]
    has_ranks = bool(study.ranked and study.ranked.complete)
    return "% It needs \\usepackage{booktabs}.\n" + "\n".join(
        _float(table, [] if place else notes, has_ranks and not place, is_grid)
        for place, (table, is_grid) in enumerate(floats)
    )


def _float(table: Table, notes: list[str], has_ranks: bool, is_grid: bool) -> str:
    """Write one table. A grid's headings, such as 2^5, are numbers, and its caption begins with
    a model's name, which keeps its case."""

    def cell(words: str, row: int, column: int) -> str:
        if is_grid and (power := _POWER.fullmatch(words)):
            return f"${power[1]}^{{{power[2]}}}$"
        if words == NOTHING:
            return "--"
        text = escaped(words)
        if row and column not in table.words:
            text = escaped(" ".join(words.split())).replace("-{}", "$-$")
        return rf"\textbf{{{text}}}" if (row, column) in table.best else text

    cells = ([cell(text, r, c) for c, text in enumerate(row)] for r, row in enumerate(table.rows))
    rows = [" & ".join(row) + r" \\" for row in cells]
    rows.insert(1, r"\midrule")
    rows[-1:] = [r"\midrule"] * has_ranks + rows[-1:]
    sides = "".join("l" if k in table.words else "r" for k in range(len(table.rows[0])))
    caption = table.caption if is_grid else _capitalised(table.caption)
    sentences = [caption, *["The best is in bold"] * bool(table.best), *notes]
    title = rf"\caption{{{escaped(' '.join(each.removesuffix('.') + '.' for each in sentences))}}}"
    size = r"\small\setlength{\tabcolsep}{3pt}" * (len(sides) > 4)
    tabular = _environment("tabular", f"{{{sides}}}", r"\toprule", *rows, r"\bottomrule")
    return _environment("table", "", rf"\centering{size}", title, tabular) + "\n"


def _environment(name: str, arguments: str, *lines: str) -> str:
    return "\n".join([rf"\begin{{{name}}}{arguments}", *lines, rf"\end{{{name}}}"])


def _capitalised(words: str) -> str:
    return words[0].upper() + words[1:]
