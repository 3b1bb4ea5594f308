"""The page's data: a sample's name, or a small table that the browser holds."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from svmdsl.data import DataOptions, prepare, read
from svmdsl.data.catalog import BUNDLED, read_bundled, sample_path, samples
from svmdsl.data.cells import as_integers
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.errors import SvmError
from svmdsl.model import Model, parse
from svmdsl.shifted import as_dense

FILE = "points.csv"
"""The name under which a table is taken away, and by which the commands know it."""
MOST_CELLS, MOST_BYTES = 200_000, 5 << 20
_TOO_LARGE = "for more, use svmdsl compare on the command line"
_READERS = [f"data X[n, d]\ndata y[n] {labels}\nvar b\nminimize b^2" for labels in ("in k", "")]
"""Models that ask for any classes and for any numbers, by which a file's label is found."""


@dataclass(frozen=True)
class Points:
    """Data as a request gives it. Equal points are equal, so that a fit to them can be reused."""

    sample: str | None
    headings: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]
    label: str | None
    standardize: bool

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        standardize = bool(given.get("standardize"))
        if (sample := given.get("sample")) is not None:
            return cls(sample, (), (), None, standardize)
        headings, rows = tuple(map(str, given["headings"])), tuple(map(tuple, given["rows"]))
        _check_size(len(rows), len(headings))
        return cls(None, headings, rows, given.get("label"), standardize)

    def given_to(self, model: Model) -> Self:
        """Give these points, or no data at all if the model declares none."""
        return self if model.request.arrays else type(self)(None, (), (), None, False)

    @property
    def name(self) -> str | None:
        """The name that `--data` takes, if there is any data."""
        return self.sample or (FILE if self.headings else None)

    @property
    def options(self) -> dict[str, Any]:
        return {"label": self.label, "standardize": self.standardize}

    @cached_property
    def loaded(self) -> Loaded:
        if self.sample is not None:
            return sample(self.sample)
        if not self.headings:
            return read(None)
        if not self.rows:
            raise SvmError("there are no points", help="click in a picture to add some")
        cells = zip(self.headings, zip(*self.rows, strict=True), strict=True)
        columns = (_column(place, *each) for place, each in enumerate(cells))
        return Loaded(FILE, Table.of(columns, len(self.rows)))


def _column(place: int, name: str, cells: tuple[Any, ...]) -> Column:
    is_numeric = {*map(type, cells)} <= {int, float}
    column = Column.at(place, name, np.array(cells, dtype=float if is_numeric else object))
    return replace(column, values=as_integers(column.values))


@cache
def sample(name: str) -> Loaded:
    """Read a sample. Unlike `--data`, this never takes the name for that of a file."""
    if name not in samples():
        raise SvmError(f"there is no sample named {name!r}")
    loaded = read_bundled(name) if name in BUNDLED else read(sample_path(name))
    return replace(loaded, name=name, paths=())


def uploaded(content: bytes) -> dict[str, Any]:
    """Read a file's bytes as a table for the page. The readers need a path, so they get a private
    copy, which is gone when this returns."""
    if len(content) > MOST_BYTES:
        raise SvmError(
            f"the file has more than the limit of {MOST_BYTES >> 20} MB", help=_TOO_LARGE
        )
    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(content)
        try:
            return for_page(replace(read(path), name="the file"))
        except SvmError as error:
            raise SvmError(error.brief.replace(str(path), "the file")) from None


def for_page(loaded: Loaded) -> dict[str, Any]:
    """Give data as headings and rows, with its label in the last column if that can be found. If
    not, the page lets the user choose."""
    dataset, errors = None, []
    for text in _READERS:
        try:
            dataset = dataset or prepare(loaded, parse(text).request, DataOptions())
        except SvmError as error:
            errors.append(error)
    label = dataset and dataset.schema.label
    if isinstance(table := loaded.content, Table):
        _check_size(len(table.rows), len(table.columns))
        columns = sorted(table.columns, key=lambda column: column.name == label)
    elif dataset:
        _check_size(*dataset.arrays["X"].shape)
        label, labels = label or "y", dataset.schema.decode(dataset.arrays["y"])
        values = [*np.transpose(as_dense(dataset.arrays["X"])), labels]
        columns = [*map(Column, [*dataset.schema.feature_names, label], values)]
    else:
        raise errors[0]
    rows = list(zip(*map(_cells, columns), strict=True))
    found = {"headings": [column.name for column in columns], "rows": rows, "label": label}
    return {**found, "notes": loaded.notes}


def _cells(column: Column) -> list[Any]:
    """List a column's cells as JSON can hold them: None if missing, and text if infinite."""
    cells = [
        str(v) if v in (np.inf, -np.inf) or isinstance(v, bool) else v
        for v in column.values.tolist()
    ]
    return [None if gap else cell for cell, gap in zip(cells, column.missing(), strict=True)]


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        message = f"the data has {rows * columns:,} cells, and the limit is {MOST_CELLS:,}"
        raise SvmError(message, help=_TOO_LARGE)
