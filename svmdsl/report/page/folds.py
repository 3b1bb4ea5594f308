"""The score on each held-out fold."""

from svmdsl.report.columns import MetricColumns, metrics
from svmdsl.report.text import Table
from svmdsl.results import Fold
from svmdsl.study import Study

ACROSS = 10
MOST = 50
"""The most folds that are shown, `ACROSS` to a table."""


def tables(study: Study) -> list[tuple[str, Table]]:
    """Captioned tables, of each row's chief metric."""
    folds = study.cv.splits if study.cv else 0
    shown, found = min(folds, MOST), []
    for metric in metrics(study):
        rows = [
            [row.name, *(_cell(metric, fold) for fold in row.cv.folds[:shown])]
            for row in study.rows
            if row.cv and metric.is_chief(row)
        ]
        whole = Table([["model", *(f"fold {k + 1}" for k in range(shown))], *rows])
        for first in range(1, shown + 1, ACROSS) if rows else ():
            last = min(first + ACROSS - 1, shown)
            which = "each held-out fold"
            if shown > ACROSS:
                which = f"held-out fold{f's {first} to' * (last > first)} {last} of {folds}"
            found.append((f"{metric.meaning} on {which}", whole.columns(first, last + 1)))
    return found


def _cell(metric: MetricColumns, fold: Fold) -> str:
    return metric.show(metric.criterion.of_scores(fold.scores)) if fold.scores else str(fold.status)
