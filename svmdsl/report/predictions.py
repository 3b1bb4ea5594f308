"""A saved fit's predictions as CSV, as JSON and in words."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from svmdsl.data.cells import spelling
from svmdsl.report import scores, text
from svmdsl.report.arrays import Part
from svmdsl.report.plain import parts_of, plain
from svmdsl.report.spreadsheet import csv_text, inert
from svmdsl.results import Predictions, Predictor
from svmdsl.results.applying import Application
from svmdsl.wording import count, listing, quoted


def _aligned(found: Predictions, values: list[Any], gap: Any) -> list[Any]:
    """Put `gap` among the values for each row of the data that has no prediction."""
    if len(values) == found.size:
        return values
    whole = [gap] * found.size
    for row, value in zip(found.rows.tolist(), values, strict=True):
        whole[row - 1] = value
    return whole


def as_csv(saved: Predictor, found: Predictions, with_heading: bool = True) -> str:
    """Write a line for each row, which begins with its `kept` cells. It is built a column at a
    time, since there may be millions of rows."""
    decisions, heading, kept = found.decisions + 0.0, ["prediction", "decision"], found.kept
    if saved.task == "multilabel":
        heading = [f"{word}_{k + 1}" for word in heading for k in range(decisions.shape[1])]
    elif saved.vote:
        decisions = decisions[range(len(decisions)), saved.vote.winners(decisions)]
    elif decisions.ndim > 1:
        decisions = decisions.max(axis=1)
    if saved.task in ("regression", "multilabel"):
        columns = _numbers(found.predictions + 0)
    else:
        cells = {each: csv_text([spelling(each)], [])[:-1] for each in saved.classes or (-1, 1)}
        columns = [map(cells.__getitem__, found.predictions.tolist())]
    columns += _numbers(decisions)
    if found.probabilities is not None:
        heading += [f"p({spelling(each)})" for each in saved.classes]
        columns += _numbers(found.probabilities)
    lines = _aligned(found, [*map(",".join, zip(*columns, strict=True))], "," * (len(heading) - 1))
    if kept:
        # A row of one empty cell would be quoted, so each row is given a last cell to end it.
        starts = (csv_text([*cells, ""], [])[:-1] for cells in zip(*kept.values(), strict=True))
        lines = [*map(str.__add__, starts, lines)]
    names = [f"{name} (kept)" if name in heading else name for name in kept]
    return csv_text(names + heading, []) * with_heading + "\n".join(lines)


def _numbers(values: Any) -> list[Iterable[str]]:
    """Give the cells of a vector, or of each column of a matrix."""
    return [map(repr, column) for column in np.atleast_2d(values.T).tolist()]


def record(saved: Predictor, found: Predictions) -> dict[str, Any]:
    predictions, chances = found.predictions.tolist(), found.probabilities
    names = {each: spelling(each) for each in saved.classes}
    if names:
        predictions = list(map(names.__getitem__, predictions))
    return {
        **plain(parts_of(saved, "model", "kernel", "params", "task")),
        "classes": list(names.values()) or None,
        "rows": found.size,
        **plain(parts_of(found, "notes", "warnings", "scores")),
        "kept": found.kept or None,
        "prediction": _aligned(found, predictions, None),
        "decision": _aligned(found, found.decisions.tolist(), None),
        "probability": None if chances is None else _aligned(found, chances.tolist(), None),
    }


def summary(saved: Predictor, found: Application, output: str | None, width: int) -> str:
    names = [spelling(each) for each in saved.classes]
    entries = list(_given(saved, found, names))
    if found.scores is None:
        entries.append(("score", "none: there are no labels to score on"))
    else:
        entries += scores.entries(found.scores, "row", scores.scored_classes(saved.program, names))
    entries += [("wrote", output)] if output else []
    parts = Part(entries=entries), scores.confusion(found.scores, names, "row")
    return text.paragraphs(*(part.as_text(width) for part in parts if part))


def _given(saved: Predictor, found: Application, names: list[str]) -> Iterator[tuple[str, str]]:
    yield "model", saved.model + (f" ({text.assignments(saved.params)})" if saved.params else "")
    if saved.kernel:
        yield "kernel", saved.kernel
    gaps = found.size - found.predicted
    empty = f", {gaps} of them with empty cells for no prediction" if gaps else ""
    yield "data", f"{found.data}: {count(found.size, 'row')}{empty}"
    yield from (("note", note) for note in found.notes)
    if marked := [quoted(name) for name in names if inert(name) != name]:
        yield "note", f"an apostrophe keeps a spreadsheet from running {listing(marked)}"
    yield from (("warning", warning) for warning in found.warnings)
