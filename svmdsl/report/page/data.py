"""What a study read. Models may read the same file differently, and then each way is told."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from typing import TypeVar

import numpy as np

from svmdsl.data import Dataset
from svmdsl.data.reading import IN_MEMORY
from svmdsl.options import SCALES
from svmdsl.report import remarks
from svmdsl.report.columns import figure
from svmdsl.report.text import NOTHING, Table
from svmdsl.study import Study
from svmdsl.wording import count, listing

MOST_NAMES = 100
"""The most features, and the most classes, that are listed."""
FIRST_FEATURES = 20
"""Of more features than `MOST_NAMES`, only this many are listed."""
_TERMS = ("source", "rows", "features", "scaling", "label", "arrays", "test data", "notes")

T = TypeVar("T", bound=Hashable)


def facts(study: Study) -> dict[str, list[str]]:
    """Give the lines about the data, by their term."""
    found: dict[str, list[str]] = {term: [] for term in _TERMS}
    for (term, line), whose in _shared(study, _facts):
        found[term].append(line + whose)
    return {term: lines for term, lines in found.items() if lines}


def class_tables(study: Study) -> list[tuple[str, Table]]:
    return [
        (f"Rows by class{whose}", Table(rows)) for rows, whose in _shared(study, _rows_by_class)
    ]


def _shared(
    study: Study, tell: Callable[[Dataset, Dataset | None], Iterable[T]]
) -> Iterator[tuple[T, str]]:
    """Give each distinct remark on the data, with the runs that it is for unless it is for all."""
    once = cache(lambda train, test: list(tell(train, test)))
    return remarks.said_once(study, lambda run: once(run.result.data, run.result.test))


def _facts(data: Dataset, test: Dataset | None) -> Iterator[tuple[str, str]]:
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
        yield "scaling", f"{SCALES[schema.scaling.kind]}, by the rows that each fit was given"
    labelled = target in data.arrays and schema.label is not None
    if labelled:
        yield "label", _label(data)
    for name, array in data.arrays.items():
        if name != data.features and not (labelled and name == target):
            yield "arrays", f"{name}[{', '.join(map(str, array.shape))}]".removesuffix("[]")
    if test and test.features:
        yield "test data", count(test.arrays[test.features].shape[0], "row")
    yield from (("notes", note) for note in data.notes + (test.notes if test else ()))


def _label(data: Dataset) -> str:
    schema = data.schema
    if schema.classes:
        return f"{schema.label}: {count(len(schema.classes), 'class')}"
    values = data.arrays[schema.request.target or ""]
    low, high, mean = (figure(each) for each in (values.min(), values.max(), values.mean()))
    return f"{schema.label}: from {low} to {high}, with mean {mean}"


def _rows_by_class(data: Dataset, test: Dataset | None) -> Iterator[tuple[tuple[str, ...], ...]]:
    coding = data.schema.coding
    if coding is None:
        return
    target, size = data.schema.request.target or "", len(coding.names)
    columns = {
        "class": coding.names,
        "coded as": ("-1", "+1") if coding.binary else range(1, size + 1),
    }
    for heading, each in (("training rows", data), ("test rows", test)):
        if each and (labels := each.arrays.get(target)) is not None:
            places = labels[labels != 0] > 0 if coding.binary else labels[labels != 0] - 1
            columns[heading] = np.bincount(places.astype(np.intp), minlength=size).tolist()
    rows = list(zip(*columns.values(), strict=True))
    if size > MOST_NAMES:
        rest = [sum(column) for column in list(zip(*rows[MOST_NAMES:], strict=True))[2:]]
        rows[MOST_NAMES:] = [(f"{size - MOST_NAMES} more", NOTHING, *rest)]
    yield tuple(tuple(map(str, row)) for row in [tuple(columns), *rows])
