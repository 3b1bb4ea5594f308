"""A saved fit's predictions as CSV, as JSON and in words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from svmdsl.data.cells import spelling
from svmdsl.report import scores, text
from svmdsl.report.arrays import Part
from svmdsl.report.plain import plain
from svmdsl.report.result import TERM_WIDTH
from svmdsl.report.spreadsheet import csv_text, inert
from svmdsl.results import Predictions, Predictor
from svmdsl.wording import count, listing, quoted


def _aligned(found: Predictions, values: list[Any], gap: Any) -> list[Any]:
    """With `gap` for each row of the data that has no prediction."""
    if len(values) == found.size:
        return values
    whole = [gap] * found.size
    for row, value in zip(found.rows.tolist(), values, strict=True):
        whole[row - 1] = value
    return whole


def as_csv(saved: Predictor, found: Predictions) -> str:
    """Each class's cell is made once, since a million rows may share a few."""
    if saved.task == "multilabel":
        return _label_columns(found)
    decisions = found.decisions
    if saved.vote:
        decisions = decisions[range(len(decisions)), saved.vote.winners(decisions)]
    elif decisions.ndim > 1:
        decisions = decisions.max(axis=1)
    numbers = list(map(repr, (decisions + 0.0).tolist()))
    predictions: Iterable[str] = numbers
    if saved.task != "regression":
        cells = {each: csv_text([spelling(each)], [])[:-1] for each in saved.classes or (-1, 1)}
        predictions = map(cells.__getitem__, found.predictions.tolist())
    heading, columns = ["prediction", "decision"], [predictions, numbers]
    if found.probabilities is not None:
        heading += [f"p({spelling(each)})" for each in saved.classes]
        columns += [map(repr, each) for each in found.probabilities.T.tolist()]
    lines = list(map(",".join, zip(*columns, strict=True)))
    return "\n".join(
        [csv_text(heading, [])[:-1], *_aligned(found, lines, "," * (len(heading) - 1))]
    )


def _label_columns(found: Predictions) -> str:
    places = range(1, found.decisions.shape[1] + 1)
    heading = [f"{word}_{k}" for word in ("prediction", "decision") for k in places]
    pairs = zip(found.predictions.tolist(), (found.decisions + 0.0).tolist(), strict=True)
    lines = [",".join(map(repr, labels + numbers)) for labels, numbers in pairs]
    return "\n".join([",".join(heading), *_aligned(found, lines, "," * (len(heading) - 1))])


def record(saved: Predictor, found: Predictions) -> dict[str, Any]:
    predictions = found.predictions.tolist()
    names = {each: spelling(each) for each in saved.classes}
    if names:
        predictions = list(map(names.__getitem__, predictions))
    return {
        "model": saved.model,
        "kernel": saved.kernel,
        "params": plain(saved.params),
        "task": saved.task,
        "classes": list(names.values()) or None,
        "rows": found.size,
        "notes": found.notes,
        "warnings": found.warnings,
        "scores": plain(found.scores),
        "prediction": _aligned(found, predictions, None),
        "decision": _aligned(found, found.decisions.tolist(), None),
        "probability": None
        if found.probabilities is None
        else _aligned(found, found.probabilities.tolist(), None),
    }


def summary(saved: Predictor, found: Predictions, output: str | None, width: int) -> str:
    names = [spelling(each) for each in saved.classes]
    entries = list(_given(saved, found, names))
    if found.scores is None:
        entries.append(("score", "none: there are no labels to score on"))
    else:
        entries += scores.entries(found.scores, "row")
    entries += [("wrote", output)] if output else []
    parts = Part(entries=entries), scores.confusion(found.scores, names, "row")
    return text.paragraphs(*(part.as_text(width, TERM_WIDTH) for part in parts if part))


def _given(saved: Predictor, found: Predictions, names: list[str]) -> Iterator[tuple[str, str]]:
    yield "model", saved.model + (f" ({text.assignments(saved.params)})" if saved.params else "")
    if saved.kernel:
        yield "kernel", saved.kernel
    gaps = found.size - len(found.rows)
    empty = f", {gaps} of them with empty cells for no prediction" if gaps else ""
    yield "data", f"{found.data}: {count(found.size, 'row')}{empty}"
    yield from (("note", note) for note in found.notes)
    if marked := [quoted(name) for name in names if inert(name) != name]:
        yield "note", f"an apostrophe keeps a spreadsheet from running {listing(marked)}"
    yield from (("warning", warning) for warning in found.warnings)
