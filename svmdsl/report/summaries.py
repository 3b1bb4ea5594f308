"""Tables of one score: over a grid of parameters, or over several data sets."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from svmdsl.report.columns import MetricColumns, figure, ranking_metric
from svmdsl.report.text import NOTHING, Table, number, percent
from svmdsl.results.validation import UNFINISHED
from svmdsl.study import Row, Run, Study
from svmdsl.study.grids import Grid
from svmdsl.wording import short_numbers

PARTS = {"train": "training", "test": "test", "cv": "cross-validated"}
SHORT = 4
"""The most characters of a value in a heading, before it is better written as a power."""


@dataclass(frozen=True)
class Summary:
    caption: str
    table: Table
    best: frozenset[tuple[int, int]] = frozenset()
    """Cells to be marked, by row and column."""
    has_powers: bool = False
    """Whether a heading such as 2^5 is a number, and no name."""

    @property
    def starred(self) -> Table:
        def cell(text: str, row: int, column: int) -> str:
            return text + ("*" if (row, column) in self.best else " " * bool(column and self.best))

        rows = enumerate(self.table.rows)
        return replace(self.table, rows=[[cell(t, r, c) for c, t in enumerate(x)] for r, x in rows])


def summaries(study: Study) -> list[Summary]:
    if study.ranking:
        return [_over_datasets(study), *_pairs(study)]
    return [_of_grid(study, grid) for grid in study.grids]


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
    if metric.show is percent:
        return lambda share: percent(share).removesuffix("%")
    return figure


def _of_grid(study: Study, grid: Grid) -> Summary:
    metric, rows, columns = ranking_metric(study), grid.rows, grid.columns

    def cell(run: Run | None) -> str:
        score = None if run is None else study.score(run)
        return NOTHING if score is None else compact(metric)(score)

    lines = [[f"{grid.down} \\ {grid.across}", *headings(columns)]]
    for heading, row in zip(headings(rows), rows, strict=True):
        lines.append([heading, *(cell(grid.cells.get((row, column))) for column in columns)])
    best = frozenset(
        (1 + rows.index(row), 1 + columns.index(column))
        for (row, column), run in grid.cells.items()
        if run in study.marked
    )
    caption = f"{grid.title}: {quantity(study)}" + ", in %" * (metric.show is percent)
    return Summary(caption, Table(lines), best, has_powers=True)


def _over_datasets(study: Study) -> Summary:
    ranking, rows = study.ranking, {(row.dataset, row.label): row for row in study.rows}
    assert ranking is not None
    lines, best, metric = [["data", *ranking.methods]], set(), ranking_metric(study)
    for name, scores in ranking.scores.items():
        lines.append([name, *(_score(study, metric, rows.get((name, m))) for m in scores)])
        merits = [None if s is None else ranking.criterion.merit(s) for s in scores.values()]
        if study.is_ranked and (known := [merit for merit in merits if merit is not None]):
            best |= {(len(lines) - 1, k) for k, m in enumerate(merits, 1) if m == max(known)}
    if study.is_ranked and ranking.complete:
        lines.append(["mean rank", *(f"{rank:.2f}" for rank in ranking.mean_ranks.values())])
    return Summary(quantity(study), Table(lines), frozenset(best))


def _score(study: Study, metric: MetricColumns, row: Row | None) -> str:
    """Write a method's cell for one data set. A method with no row there was interrupted."""
    if row is None:
        return UNFINISHED
    if (score := study.score(row)) is None and isinstance(row, Run) and not row.result.solved:
        return row.status
    return metric.over_folds(row) or metric.show(score)


def _pairs(study: Study) -> Iterator[Summary]:
    ranking = study.ranking
    if ranking and study.is_ranked and ranking.wilcoxon and len(ranking.methods) > 2:
        found, names = ranking.wilcoxon, ranking.methods
        lines = [
            [name, *(number(found[k, name], 3) if (k, name) in found else "" for k in names[:-1])]
            for name in names[1:]
        ]
        caption = "p-values of Wilcoxon's signed-rank test, with Holm's correction"
        yield Summary(caption, Table([["", *names[:-1]], *lines]))
