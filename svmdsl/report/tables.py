"""A study's tables: of its runs, of one score over a grid or over data sets, and of angles."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from string import ascii_uppercase

from svmdsl.report.columns import Column, MetricColumns, columns, figure, ranking_metric
from svmdsl.report.text import NOTHING, Table, duration, number, percent
from svmdsl.results.validation import UNFINISHED
from svmdsl.study import Run, Study
from svmdsl.study.grids import Grid
from svmdsl.study.ranks import Ranking
from svmdsl.wording import short_numbers

PARTS = {"train": "training", "test": "test", "cv": "cross-validated"}
SHORT = 4
"""The most characters of a value in a heading, before it is better written as a power."""
ALL_PAIRS = 8
"""The most hyperplanes for which the angle of every pair is shown."""
PARALLEL = 1e-4
"""An angle of fewer degrees than this is the solvers' rounding."""

Shown = dict[Column, list[str]]
"""Columns, each with its heading and then its cells."""


def listed(study: Study) -> list[Run]:
    """Give the rows to list one by one: those that are in no summary, and the best of a grid."""
    summarised = {run for grid in study.grids for row in grid.runs for run in row} - {*study.marked}
    return [] if study.ranking else [row for row in study.rows if row not in summarised]


def of_rows(study: Study, rows: Sequence[Run]) -> Table | None:
    return _table(_shown(study, rows), lambda column: True) if rows else None


def of_scores(study: Study) -> Table:
    """Tabulate the runs without their times; and without the figures of the solves, if the runs
    have scores."""
    shown = _shown(study, listed(study))
    has_scores = not all(each.key or each.of_solve or each.show is duration for each in shown)
    return _table(shown, lambda each: not (each.show is duration or has_scores and each.of_solve))


def fitted_to(study: Study, width: int) -> list[Table]:
    """Tabulate the runs, apart as the solves and the scores if one table would be too wide."""
    if not (rows := listed(study)):
        return []
    shown, runs = _shown(study, rows), sum(not row.baseline for row in rows)
    whole, scores = _table(shown, lambda c: True), _table(shown, lambda c: not c.of_solve)
    solves = _table(shown, lambda column: column.key or column.of_solve)
    solves = replace(solves, rows=solves.rows[: 1 + runs])
    can_part = runs and solves.fits(width) and len(scores.rows[0]) > scores.keys
    return [solves, scores] if can_part and not whole.fits(width) else [whole]


def legend(study: Study) -> dict[str, list[str]]:
    """Say what the columns mean, for a reader who has the page and not the manual."""
    return {cells[0]: [c.meaning] for c, cells in _shown(study, study.rows).items() if c.meaning}


def _shown(study: Study, rows: Sequence[Run]) -> Shown:
    found = {}
    for each in columns(study):
        if each.heading:
            cells = [None if value is None else each.show(value) for value in map(each.value, rows)]
            if any(cells):
                found[each] = [each.heading, *(cell or NOTHING for cell in cells)]
    return found


def _table(shown: Shown, is_kept: Callable[[Column], bool]) -> Table:
    kept = [*filter(is_kept, shown)]
    lines = [list(line) for line in zip(*(shown[each] for each in kept), strict=True)]
    words = frozenset(k for k, each in enumerate(kept) if each.show is str)
    return Table(lines, sum(each.key for each in kept), words, "The runs, side by side")


def summaries(study: Study) -> list[Table]:
    """Tabulate the score that ranks: over the data sets, or else over each large grid."""
    if study.ranking:
        return [over_datasets(study, study.ranking), *_p_values(study.ranked)]
    return [of_grid(study, grid) for grid in study.grids]


def quantity(study: Study) -> str:
    """Name the score that ranks, as in "cross-validated accuracy"."""
    return f"{PARTS[study.part]} {ranking_metric(study).title}"


def headings(values: Sequence[float]) -> list[str]:
    """Write a parameter's distinct values: as powers of 2 or 10 if they all are and some are
    long."""
    plain = list(short_numbers(values).values())
    if min(values) > 0 and max(map(len, plain)) > SHORT:
        for base in (10, 2):
            exponents = [round(math.log(value, base), 2) for value in values]
            if all(map(math.isclose, values, (base**each for each in exponents))):
                return [f"{base}^{number(each)}" for each in exponents]
    return plain


def compact(metric: MetricColumns) -> Callable[[float], str]:
    """Give the function that writes a metric in a grid's cell, where there is no room for %."""
    if metric.show is percent:
        return lambda share: percent(share).removesuffix("%")
    return figure


def of_grid(study: Study, grid: Grid) -> Table:
    metric = ranking_metric(study)
    lines, best = [[f"{grid.down} \\ {grid.across}", *headings(grid.columns)]], set()
    for heading, runs in zip(headings(grid.rows), grid.runs, strict=True):
        scores = map(study.score, runs)
        lines.append([heading, *(NOTHING if s is None else compact(metric)(s) for s in scores)])
        best |= {(len(lines) - 1, k) for k, run in enumerate(runs, 1) if run in study.marked}
    caption = f"{grid.title}: {quantity(study)}" + ", in %" * (metric.show is percent)
    return Table(lines, caption=caption, best=frozenset(best))


def over_datasets(study: Study, ranking: Ranking) -> Table:
    rows = {(row.dataset, row.label): row for row in study.rows}
    lines, best, metric = [["data", *ranking.methods]], set(), ranking_metric(study)
    for name, scores in ranking.scores.items():
        lines.append([name, *(_score(study, metric, rows.get((name, m))) for m in scores)])
        leaders = ranking.criterion.best(scores) if study.ranked else []
        best |= {(len(lines) - 1, 1 + ranking.methods.index(method)) for method in leaders}
    if study.ranked and ranking.complete:
        lines.append(["mean rank", *(f"{rank:.2f}" for rank in ranking.mean_ranks.values())])
    return Table(lines, caption=quantity(study), best=frozenset(best))


def _score(study: Study, metric: MetricColumns, row: Run | None) -> str:
    """Write a method's cell for one data set. A method with no row there was interrupted."""
    if row is None:
        return UNFINISHED
    if (score := study.score(row)) is None and not row.result.solved:
        return row.status
    return metric.over_folds(row) or metric.show(score)


def _p_values(ranking: Ranking | None) -> Iterator[Table]:
    if ranking and ranking.wilcoxon and len(ranking.methods) > 2:
        found, names = ranking.wilcoxon, ranking.methods
        lines = [
            [name, *(number(found[k, name], 3) if (k, name) in found else "" for k in names[:-1])]
            for name in names[1:]
        ]
        caption = "p-values of Wilcoxon's signed-rank test, with Holm's correction"
        yield Table([["", *names[:-1]], *lines], caption=caption)


def angles(study: Study) -> Table | None:
    """Tabulate the angles between the distinct hyperplanes. Two need only a sentence."""
    if study.is_summarised or len(study.hyperplanes) < 3:
        return None
    names, firsts = names_of_hyperplanes(study), [group[0] for group in study.hyperplanes]

    def cell(a: int, b: int) -> str:
        return degrees(study.angle(firsts[a], firsts[b])) if 0 <= b < a else ""

    if len(names) > ALL_PAIRS:
        heading = ["to the first", "to the one above"]
        rows = [[name, cell(k, 0), cell(k, k - 1)] for k, name in enumerate(names)]
    else:
        heading = list(ascii_uppercase[: len(names) - 1])
        names = [f"{letter}  {name}" for letter, name in zip(ascii_uppercase, names, strict=False)]
        rows = [[name, *(cell(k, j) for j in range(len(heading)))] for k, name in enumerate(names)]
    rows.insert(0, ["angle between hyperplanes", *heading])
    return Table(rows, caption="The distinct hyperplanes")


def names_of_hyperplanes(study: Study) -> list[str]:
    """Name each hyperplane after the first run that found it."""
    return [study.briefly(group, whole_models=False)[0] for group in study.hyperplanes]


def degrees(angle: float | None) -> str:
    if angle is None:
        return NOTHING
    if angle < PARALLEL:
        return "0°"
    if angle < 0.01:
        return "<0.01°"
    return f"{angle:.1f}°" if angle >= 1 else f"{angle:.2f}°"
