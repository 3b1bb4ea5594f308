"""What only the page says of a study: its data, its folds, its models and the software.

Models may read the same file differently, and then each way is told.
"""

import platform
from base64 import b64encode
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib import metadata
from typing import Any, TypeVar

from pygments.token import STANDARD_TYPES

from svmdsl import backends
from svmdsl.data import Dataset
from svmdsl.data.reading import IN_MEMORY
from svmdsl.data.weights import by_class
from svmdsl.errors import SvmError
from svmdsl.options import SCALES
from svmdsl.report import remarks
from svmdsl.report.columns import MetricColumns, figure, metrics
from svmdsl.report.text import NOTHING, Table
from svmdsl.results import Fold
from svmdsl.study import Study
from svmdsl.wording import count, listing

MOST_NAMES = 100
"""The most features, and the most classes, that are listed."""
FIRST_FEATURES = 20
"""Of more features than `MOST_NAMES`, only this many are listed."""
MOST_FOLDS, FOLDS_ACROSS = 50, 10
PIXELS_AN_INCH, PICTURE_DPI = 96, 140
_LIBRARIES = ("Pyomo", "NumPy", "SciPy", "scikit-learn", "matplotlib")

T = TypeVar("T", bound=Hashable)


def facts(study: Study) -> dict[str, list[str]]:
    """Give the lines about the data, by their term."""
    found: dict[str, list[str]] = {}
    for (term, line), whose in _shared(study, _facts):
        found.setdefault(term, []).append(line + whose)
    return found


def class_tables(study: Study) -> list[Table]:
    found = _shared(study, _rows_by_class)
    return [Table(rows, caption=f"Rows by class{whose}") for rows, whose in found]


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
        rows, width = data.size, data.arrays[data.features].shape[1]
        yield "rows", str(rows)
        most = MOST_NAMES if width <= MOST_NAMES else FIRST_FEATURES
        yield "features", f"{width}: {listing(schema.feature_names, most)}"
    if schema.scaling:
        yield "scaling", f"{SCALES[schema.scaling.kind]}, by the rows that each fit was given"
    labelled = target in data.arrays and schema.label is not None
    if labelled:
        yield "label", _label(data)
    for name, array in data.arrays.items():
        if name != data.features and not (labelled and name == target) and not data.blocks:
            yield "arrays", f"{name}[{', '.join(map(str, array.shape))}]".removesuffix("[]")
    if test and test.features:
        yield "test data", count(test.size, "row")
    yield from (("notes", note) for note in data.notes + (test.notes if test else ()))


def _label(data: Dataset) -> str:
    schema = data.schema
    if schema.classes:
        return f"{schema.label}: {count(len(schema.classes), 'class')}"
    if data.blocks:
        return f"{schema.label}"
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
        if each and target in each.arrays:
            columns[heading] = (each.blocks.sizes if each.blocks else by_class(each))[:-1].tolist()
    rows = list(zip(*columns.values(), strict=True))
    if size > MOST_NAMES:
        rest = [sum(column) for column in list(zip(*rows[MOST_NAMES:], strict=True))[2:]]
        rows[MOST_NAMES:] = [(f"{size - MOST_NAMES} more", NOTHING, *rest)]
    yield tuple(tuple(map(str, row)) for row in [tuple(columns), *rows])


def folds(study: Study) -> Iterator[Table]:
    """Tabulate each row's chief metric on each held-out fold."""
    folded = [(row, row.cv.folds) for row in study.rows if row.cv and not row.cv.is_pooled]
    total = min((len(own) for _, own in folded), default=0)
    shown = min(total, MOST_FOLDS)
    for metric in metrics(study):
        chosen = [(row.name, own) for row, own in folded if metric.is_chief(row)]
        rows = [[name, *(_cell(metric, fold) for fold in own[:shown])] for name, own in chosen]
        whole = Table([["model", *(f"fold {k + 1}" for k in range(shown))], *rows])
        for first in range(1, shown + 1, FOLDS_ACROSS) if rows else ():
            last, which = min(first + FOLDS_ACROSS - 1, shown), "each held-out fold"
            if shown > FOLDS_ACROSS:
                which = f"held-out fold{f's {first} to' * (last > first)} {last} of {total}"
            yield replace(whole.columns(first, last + 1), caption=f"{metric.meaning} on {which}")


def _cell(metric: MetricColumns, fold: Fold) -> str:
    return metric.show(metric.criterion.of_scores(fold.scores)) if fold.scores else str(fold.status)


def picture(study: Study) -> dict[str, Any] | None:
    """Draw the study as an image inside the page, or give None if there is nothing to draw."""
    from svmdsl.report import pictures

    try:
        figure = pictures.of_study(study)
    except SvmError:
        return None
    titles = (axes.get_title("left") or axes.get_title() for axes in figure.axes)
    panels = [" ".join(title.split()) for title in titles if title]
    alt = f"{count(len(panels), 'panel')}: {'; '.join(panels)}. The table above has the numbers."
    width, height = (round(PIXELS_AN_INCH * inches) for inches in figure.get_size_inches())
    encoded = b64encode(figure.png(PICTURE_DPI)).decode("ascii")
    return {"base64": encoded, "alt": alt, "width": width, "height": height}


def sources(study: Study) -> dict[str, list[tuple[str, str]]]:
    """Give each model's text by its name, in pieces that each have Pygments' short CSS class."""
    # Our own entry point: a search by name would load other packages' lexers, and might fail there.
    (entry,) = metadata.distribution("svmdsl").entry_points.select(group="pygments.lexers")
    tokens = entry.load()().get_tokens_unprocessed
    texts = {run.result.title: run.result.program.source.text for run in study.runs}
    return {
        name: [(STANDARD_TYPES[kind], word) for _, kind, word in tokens(text.strip("\r\n"))]
        for name, text in texts.items()
    }


def versions(study: Study) -> dict[str, list[str]]:
    """List the versions that are installed here. A cluster's workers may have others."""
    used = dict.fromkeys(run.result.solver for run in study.runs if not run.result.refused)
    solvers = [f"{name} {_of_solver(name)}" for name in used if name != "auto"]
    found = {
        "svmdsl": metadata.version("svmdsl"),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "solvers": ", ".join(solvers),
        "libraries": ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES),
    }
    return {term: [line] for term, line in found.items() if line}


def _of_solver(name: str) -> str | None:
    try:
        return backends.find(name).version()
    except SvmError:
        return "(not installed where this page was written)"
