"""A study as text: what was read, a row a run, and what the rows have in common."""

from collections.abc import Sequence

from svmdsl.report import angles, remarks, text
from svmdsl.report.columns import ReportColumn, columns
from svmdsl.report.summaries import summaries
from svmdsl.report.text import NOTHING, Table
from svmdsl.study import Row, Run, Study

Shown = list[tuple[ReportColumn, list[str]]]
"""Columns, each with its heading and then its cells."""


def tabulate(study: Study, width: int) -> str:
    between = angles.table(study)
    return text.paragraphs(
        "\n".join(text.wrapped(line, width) for line in remarks.preamble(study)),
        *(f"{text.wrapped(e.caption, width)}\n{e.starred.grid(width)}" for e in summaries(study)),
        *(part.grid(width) for part in (_fitted_to(study, width) if listed(study) else ())),
        between.grid(width) if between else "",
        "\n".join(text.wrapped(line, width) for line in remarks.findings(study)),
    )


def listed(study: Study) -> list[Row]:
    """The rows that no summary stands for, and the best of a grid."""
    if study.ranking:
        return []
    summarised = {run for grid in study.grids for run in grid.cells.values()} - {*study.marked}
    return [row for row in study.rows if row not in summarised]


def table(study: Study, rows: Sequence[Row]) -> Table | None:
    return _table(_shown(study, rows)) if rows else None


def scores(study: Study) -> Table:
    """Tabulate the runs without their times; and without the figures of the solves, if the runs
    have scores."""
    shown = [pair for pair in _shown(study, listed(study)) if pair[0].show is not text.duration]
    kept = [pair for pair in shown if not pair[0].of_solve]
    return _table(shown if all(each.key for each, _ in kept) else kept)


def legend(study: Study) -> dict[str, list[str]]:
    """What the table's columns mean, for a reader who has the page and not the manual."""
    return {cells[0]: [each.meaning] for each, cells in _shown(study, study.rows) if each.meaning}


def _shown(study: Study, rows: Sequence[Row]) -> Shown:
    found: Shown = []
    for each in columns(study):
        if each.heading:
            values = [each.value(row, study) for row in rows]
            if each.name == "model" or any(value is not None for value in values):
                cells = (NOTHING if value is None else each.show(value) for value in values)
                found.append((each, [each.heading, *cells]))
    return found


def _table(shown: Shown, rows: int | None = None) -> Table:
    """Make a table of the columns, with only so many of the first `rows` if that is given."""
    lines = [list(line) for line in zip(*(cells for _, cells in shown), strict=True)]
    words = frozenset(k for k, (each, _) in enumerate(shown) if each.show is str)
    return Table(lines[: rows and rows + 1], sum(each.key for each, _ in shown), words)


def _fitted_to(study: Study, width: int) -> list[Table]:
    """A table that is too wide parts into the solves and the scores."""
    shown = _shown(study, rows := listed(study))
    whole, runs = _table(shown), sum(isinstance(row, Run) for row in rows)
    solves = _table([pair for pair in shown if pair[0].key or pair[0].of_solve], runs)
    scores = _table([pair for pair in shown if not pair[0].of_solve])
    can_part = runs and solves.fits(width) and len(scores.rows[0]) > scores.keys
    return [solves, scores] if can_part and not whole.fits(width) else [whole]
