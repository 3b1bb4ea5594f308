"""What a study read. Models may read the same file differently, and then each way is told."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from svmdsl.data import Dataset
from svmdsl.data.reading import IN_MEMORY
from svmdsl.report import remarks
from svmdsl.report.comparison import DIGITS
from svmdsl.report.text import NOTHING, Table, number
from svmdsl.results import Scores
from svmdsl.study import Run, Study
from svmdsl.wording import count, listing

MOST_NAMES = 100
"""The most features, and the most classes, that are listed."""
FIRST_FEATURES = 20
"""Those that are listed when there are more."""
_TERMS = ("source", "rows", "features", "scaling", "label", "arrays", "test data", "notes")

T = TypeVar("T", bound=Hashable)


def facts(study: Study) -> dict[str, list[str]]:
    """Lines by their term."""
    found: dict[str, list[str]] = {term: [] for term in _TERMS}
    for (term, line), whose in _shared(study, _facts):
        found[term].append(line + whose)
    return {term: lines for term, lines in found.items() if lines}


def class_tables(study: Study) -> list[tuple[str, Table]]:
    return [
        (f"Rows by class{whose}", Table(rows)) for rows, whose in _shared(study, _rows_by_class)
    ]


def _shared(
    study: Study, tell: Callable[[Dataset, Scores | None], Iterable[T]]
) -> Iterator[tuple[T, str]]:
    """Each distinct thing told of the data, and which runs it is for unless it is for all."""
    readers: dict[Dataset, list[Run]] = {}
    for run in study.runs:
        readers.setdefault(run.result.data, []).append(run)
    told: dict[T, list[Run]] = {}
    for data, runs in readers.items():
        fits = (run.result.fit for run in runs)
        tests = [fit.test for fit in fits if fit]
        tests += [each.test for each in study.baselines if each.data is data]
        for thing in dict.fromkeys(tell(data, next(filter(None, tests), None))):
            told.setdefault(thing, []).extend(runs)
    for thing, runs in told.items():
        yield thing, remarks.whose(study, runs)


def _facts(data: Dataset, test: Scores | None) -> Iterator[tuple[str, str]]:
    schema, target = data.schema, data.schema.request.target
    if not data.arrays:
        yield "source", "none was read: any data is written in the model"
    else:
        yield "source", "given from Python" if data.name == IN_MEMORY else data.name
    if data.features is not None:
        rows, width = data.arrays[data.features].shape
        yield "rows", str(rows)
        most = MOST_NAMES if width <= MOST_NAMES else FIRST_FEATURES
        yield "features", f"{width}: {listing(schema.feature_names, most)}"
    if schema.scaling:
        yield "scaling", "standardized, by the rows that each fit was given"
    labelled = target in data.arrays and schema.label is not None
    if labelled:
        yield "label", _label(data)
    for name, array in data.arrays.items():
        if name != data.features and not (labelled and name == target):
            yield "arrays", f"{name}[{', '.join(map(str, array.shape))}]".removesuffix("[]")
    if test:
        yield "test data", count(test.rows, "row")
    yield from (("notes", note) for note in data.notes)


def _label(data: Dataset) -> str:
    schema = data.schema
    if schema.classes:
        return f"{schema.label}: {count(len(schema.classes), 'class')}"
    values = data.arrays[schema.request.target or ""]
    low, high, mean = (number(each, DIGITS) for each in (values.min(), values.max(), values.mean()))
    return f"{schema.label}: from {low} to {high}, with mean {mean}"


def _rows_by_class(data: Dataset, test: Scores | None) -> Iterator[tuple[tuple[str, ...], ...]]:
    coding = data.schema.coding
    if coding is None:
        return
    labels, size = data.arrays[data.schema.request.target or ""], len(coding.names)
    places = labels > 0 if coding.binary else labels - 1
    sizes = np.bincount(places.astype(np.intp), minlength=size)
    columns = {
        "class": coding.names,
        "coded as": ("-1", "+1") if coding.binary else range(1, size + 1),
        "training rows": sizes.tolist(),
    }
    if test and test.confusion:
        columns["test rows"] = [sum(row) for row in test.confusion]
    rows = list(zip(*columns.values(), strict=True))
    if size > MOST_NAMES:
        rest = [sum(column) for column in list(zip(*rows[MOST_NAMES:], strict=True))[2:]]
        rows[MOST_NAMES:] = [(f"{size - MOST_NAMES} more", NOTHING, *rest)]
    yield tuple(tuple(map(str, row)) for row in [tuple(columns), *rows])
