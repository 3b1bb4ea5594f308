"""The score on each held-out fold."""

from __future__ import annotations

from svmdsl.report.comparison import DIGITS
from svmdsl.report.text import Table, number, percent
from svmdsl.results import Fold
from svmdsl.study import Study

ACROSS = 10
MOST = 50
"""The most folds that are shown, `ACROSS` to a table."""

_SCORES = {"regression": "RMSE", "outlier": "Share of outliers"}


def tables(study: Study) -> list[tuple[str, Table]]:
    """Captioned tables. A score of another kind gets tables of its own."""
    entrants = [(run.name, run.result.program.task, run.result.cv) for run in study.runs]
    entrants += [
        (each.name, None if each.data.schema.classes else "regression", each.cv)
        for each in study.baselines
    ]
    scored: dict[str, list[list[str]]] = {}
    for name, task, cv in entrants:
        if cv:
            row = [name, *map(_cell, cv.folds[:MOST])]
            scored.setdefault(_SCORES.get(task or "", "Accuracy"), []).append(row)
    found, folds = [], study.cv and study.cv.folds
    for score, rows in scored.items():
        shown = len(rows[0]) - 1
        whole = Table([["model", *(f"fold {k + 1}" for k in range(shown))], *rows])
        for first in range(1, shown + 1, ACROSS):
            last = min(first + ACROSS - 1, shown)
            which = "each held-out fold"
            if shown > ACROSS:
                which = f"held-out fold{f's {first} to' * (last > first)} {last} of {folds}"
            found.append((f"{score} on {which}", whole.columns(first, last + 1)))
    return found


def _cell(fold: Fold) -> str:
    scores = fold.scores
    if scores is None:
        return str(fold.status)
    if scores.rmse is not None:
        return number(scores.rmse, DIGITS)
    return percent(scores.outlier_share if scores.accuracy is None else scores.accuracy)
