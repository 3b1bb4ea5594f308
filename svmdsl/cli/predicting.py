"""The command that predicts with a saved fit."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from svmdsl.cli import console, outputs
from svmdsl.cli.options import DataFlags, Json
from svmdsl.cli.waiting import progress_shown
from svmdsl.files import replacing

if TYPE_CHECKING:
    from svmdsl.saving import Predictions, SavedFit

CLASSES = 15
"""The most for which the confusion matrix is shown."""
TERM_WIDTH = 10


def predict(
    fit: Annotated[str, Argument(metavar="FIT", help="A file that solve --save wrote.")],
    *,
    data: Annotated[
        list[str],
        Option(metavar="FILE", help="The rows to predict: a file, a sample, or - for a pipe."),
    ],
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the CSV to this file.")
    ] = None,
    label: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The labels to score on, if not where training had them."),
    ] = None,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Give a row with a missing feature empty cells.")
    ] = False,
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME=KEY", help="The key of the model's data in an .npz or .mat file."),
    ] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row holds names.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The data's encoding, if it is not UTF-8.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="A workbook's sheet: a name, or a number from 1.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Predict with a saved fit, as CSV with a line for each row."""
    flags = DataFlags(data=data, column=column)
    given = flags.keywords()
    output = None if output == "-" else output
    read = ["/dev/stdin" if path == "-" else os.path.expanduser(path) for path in flags.paths()]
    outputs.check({"-o": output}, [fit, *read])
    with progress_shown():
        from svmdsl.saving import load_fit

        saved = load_fit(fit)
        found = saved.apply(
            given["data"],
            arrays=given["arrays"],
            columns=given["columns"],
            label=label,
            drop_missing=drop_missing,
            header=header,
            encoding=encoding,
            sheet=sheet,
        )
        table = "" if as_json and output is None else _csv(saved, found)
    if output is not None:
        with replacing(output) as scratch:
            scratch.write_text(f"{table}\n", encoding="utf-8", newline="")
    if as_json:
        console.show_json(_record(saved, found))
    elif output is not None:
        console.show(_summary(saved, found, output))
    else:
        console.write(console.harmless(table) if sys.stdout.isatty() else table)
        console.remark(console.harmless(_summary(saved, found, None)))


def _aligned(found: Predictions, values: list[Any], gap: Any) -> list[Any]:
    """With `gap` for each row of the data that has no prediction."""
    if len(values) == found.size:
        return values
    whole = [gap] * found.size
    for row, value in zip(found.rows.tolist(), values, strict=True):
        whole[row - 1] = value
    return whole


def _csv(saved: SavedFit, found: Predictions) -> str:
    """Each class's cell is made once, since a million rows may share a few."""
    from svmdsl.data.cells import spelling
    from svmdsl.report.spreadsheet import csv_text

    decisions = found.decisions.max(axis=1) if found.decisions.ndim > 1 else found.decisions
    numbers = list(map(repr, (decisions + 0.0).tolist()))
    predictions: Iterable[str] = numbers
    if saved.task != "regression":
        cells = {each: csv_text([spelling(each)], [])[:-1] for each in saved.classes or (-1, 1)}
        predictions = map(cells.__getitem__, found.predictions.tolist())
    lines = list(map(",".join, zip(predictions, numbers, strict=True)))
    return "\n".join(["prediction,decision", *_aligned(found, lines, ",")])


def _record(saved: SavedFit, found: Predictions) -> dict[str, Any]:
    from svmdsl.data.cells import spelling

    predictions = found.predictions.tolist()
    names = {each: spelling(each) for each in saved.classes}
    if names:
        predictions = list(map(names.__getitem__, predictions))
    return {
        "model": saved.model,
        "params": _finite(saved.params),
        "task": saved.task,
        "classes": list(names.values()) or None,
        "rows": found.size,
        "notes": found.notes,
        "warnings": found.warnings,
        "scores": found.scores and _finite(asdict(found.scores)),
        "prediction": _aligned(found, predictions, None),
        "decision": _aligned(found, found.decisions.tolist(), None),
    }


def _finite(values: Any) -> dict[str, Any]:
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }


def _summary(saved: SavedFit, found: Predictions, output: str | None) -> str:
    from svmdsl.data.cells import spelling
    from svmdsl.report import text

    width, names = console.width(), [spelling(each) for each in saved.classes]
    entries = [*_given(saved, found, names), *_scores(found)]
    entries += [("wrote", output)] if output else []
    parts = [text.definitions(entries, width, TERM_WIDTH)]
    if found.scores and found.scores.confusion and len(names) > CLASSES:
        parts.append(f"rows by class: {len(names)} classes are too many to show; --json has all")
    elif found.scores and found.scores.confusion:
        counts = zip(names, found.scores.confusion, strict=True)
        rows = [["", *names], *([f"  {name}", *map(str, row)] for name, row in counts)]
        title = "rows by true class (down) and predicted class (across)"
        parts.append(f"{title}\n{text.grid(rows, width)}")
    return text.paragraphs(*parts)


def _given(saved: SavedFit, found: Predictions, names: list[str]) -> Iterator[tuple[str, str]]:
    from svmdsl.data.wording import count, listing, quoted
    from svmdsl.report import text
    from svmdsl.report.spreadsheet import inert

    yield "model", saved.model + (f" ({text.assignments(saved.params)})" if saved.params else "")
    gaps = found.size - len(found.rows)
    empty = f", {gaps} of them with empty cells for no prediction" if gaps else ""
    yield "data", f"{found.data}: {count(found.size, 'row')}{empty}"
    yield from (("note", note) for note in found.notes)
    if marked := [quoted(name) for name in names if inert(name) != name]:
        yield "note", f"an apostrophe keeps a spreadsheet from running {listing(marked)}"
    yield from (("warning", warning) for warning in found.warnings)


def _scores(found: Predictions) -> Iterator[tuple[str, str]]:
    from svmdsl.data.wording import count
    from svmdsl.report.text import number, percent

    scores = found.scores
    if scores is None:
        yield "score", "none: there are no labels to score on"
        return
    rows = count(scores.rows, "row")
    for term, share in (("accuracy", scores.accuracy), ("outliers", scores.outlier_share)):
        if share is not None:
            yield term, f"{percent(share)} ({round(share * scores.rows)} of {rows})"
    if scores.rmse is not None:
        explained = "" if scores.r2 is None else f", with R² {number(scores.r2, 4)}"
        yield "RMSE", f"{number(scores.rmse)} on {rows}{explained}"
