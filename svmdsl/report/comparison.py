"""A study as text: what was read, a row a run, and what the rows have in common."""

from __future__ import annotations

from svmdsl.report import angles, remarks, text
from svmdsl.report.columns import ReportColumn, columns
from svmdsl.report.text import NOTHING, Table
from svmdsl.study import Study

Shown = list[tuple[ReportColumn, list[str]]]
"""Columns, each with its heading and then its cells."""


def tabulate(study: Study, width: int) -> str:
    between = angles.table(study)
    return text.paragraphs(
        "\n".join(text.wrapped(line, width) for line in remarks.preamble(study)),
        *(part.grid(width) for part in _fitted_to(study, width)),
        between.grid(width) if between else "",
        "\n".join(text.wrapped(line, width) for line in remarks.findings(study)),
    )


def table(study: Study) -> Table:
    """The runs, then the baselines."""
    return _table(_shown(study))


def legend(study: Study) -> dict[str, list[str]]:
    """What the table's columns mean, for a reader who has the page and not the manual."""
    return {cells[0]: [each.meaning] for each, cells in _shown(study) if each.meaning}


def _shown(study: Study) -> Shown:
    found: Shown = []
    for each in columns(study):
        if each.heading:
            values = [each.value(row, study) for row in study.rows]
            if not found or any(value is not None for value in values):
                cells = (NOTHING if value is None else each.show(value) for value in values)
                found.append((each, [each.heading, *cells]))
    return found


def _table(shown: Shown, rows: int | None = None) -> Table:
    """Of only so many of the first rows, if that is given."""
    lines = [list(line) for line in zip(*(cells for _, cells in shown), strict=True)]
    words = frozenset(k for k, (each, _) in enumerate(shown) if each.show is str)
    return Table(lines[: rows and rows + 1], sum(each.key for each, _ in shown), words)


def _fitted_to(study: Study, width: int) -> list[Table]:
    """A table that is too wide parts into the solves and the scores."""
    shown = _shown(study)
    whole = _table(shown)
    solves = _table([pair for pair in shown if pair[0].key or pair[0].of_solve], len(study.runs))
    scores = _table([pair for pair in shown if not pair[0].of_solve])
    if whole.fits(width) or not solves.fits(width) or len(scores.rows[0]) == scores.keys:
        return [whole]
    return [solves, scores]
