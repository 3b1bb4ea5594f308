"""Encoding columns to a matrix: numbers, one-hot categories and standardising."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from svmdsl.data.arrays import Array
from svmdsl.data.cells import folded, number, refuse_lookalikes, spelling
from svmdsl.data.labels import distinct
from svmdsl.data.loaded import Column
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted

MAX_CATEGORIES = 200

_BAND = 2048
_SHARE = 32 * _BAND
_RANGE = re.compile(r"\d{1,3}-\d{1,3}|[<>]=?\d+|\d+\+")
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DATE = re.compile(rf"(\d+\W*{_MONTH}|{_MONTH}\W*\d)[\d\W]*", re.IGNORECASE)
_DRESSED_NUMBER = re.compile(r"\W*\d[\d\W]*(T[\d\W]+Z?)?|[-+]?\d+([.,]\d+ ?| )[^\W\d]{1,3}")


@dataclass(frozen=True)
class Encoding:
    """A column that is one feature, or one for each of its categories."""

    column: str
    categories: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={word}" for word in self.categories) or (self.column,)


@dataclass(frozen=True, eq=False)
class Scaler:
    """Each feature becomes (x - mean) / scale. Sparse data has mean 0, so that it stays sparse."""

    mean: np.ndarray
    scale: np.ndarray

    def apply(self, matrix: Array) -> Array:
        if not isinstance(matrix, np.ndarray) and not self.mean.any():
            scaled = matrix.copy()
            scaled.data /= self.scale[scaled.indices]
            return scaled
        centred = (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()) - self.mean
        centred /= self.scale
        return centred

    def undo(self, w: np.ndarray, b: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The weights and intercept that give, on raw features, what w and b give on scaled."""
        weights = w / self.scale
        return weights, b - weights @ self.mean


def learn_scaling(matrix: Array) -> Scaler:
    if isinstance(matrix, np.ndarray):
        shift = mean = matrix.mean(axis=0)
        spread = matrix.std(axis=0)
    else:
        from sklearn.utils.sparsefuncs import mean_variance_axis

        mean, variance = mean_variance_axis(matrix, axis=0)
        shift, spread = np.zeros_like(mean), np.sqrt(variance)
    constant = spread <= matrix.shape[0] * np.finfo(float).eps * np.abs(mean)
    return Scaler(shift, np.where(constant, 1.0, spread))


def learn_feature(column: Column, rows: np.ndarray, source: str) -> Encoding:
    if not column.is_text:
        return Encoding(column.name)
    words, where = distinct(column.values)
    if _mostly_numeric(words, where):
        as_numbers(column, rows, source)  # passes if the rows with words have been left out
        return Encoding(column.name)
    place = f"{source}: {column.title}"
    size = len(words)
    if size > MAX_CATEGORIES or size > max(10, len(where) / 2) or size == len(where) > 3:
        raise SvmError(
            f"{place} is free text, not categories: {size} different values "
            f"in {len(where)} rows, such as {quoted(column.values[0])}",
            help=f"leave it out with {_drop(column)}",
        )
    refuse_lookalikes(words.tolist(), place)
    return Encoding(column.name, tuple(words.tolist()))


def could_be_classes(column: Column) -> bool:
    """Whether a text column holds words, and is not just measurements with a fault among them."""
    present = column.present()
    if not len(present):
        return False
    words, where = distinct(present)
    return len(words) <= 3 or not _mostly_numeric(words, where)


def _mostly_numeric(words: np.ndarray, where: np.ndarray) -> bool:
    numeric = np.array([_is_numeric(word) for word in words])
    return bool(2 * numeric[where].sum() >= len(where))


def _is_numeric(word: str) -> bool:
    """Whether a word is a number, or a date or an amount, which must not become a category."""
    dressed = _DRESSED_NUMBER.fullmatch(word) and not _RANGE.fullmatch(word)
    return bool(dressed or _DATE.fullmatch(word)) or number(word) is not None


def _drop(column: Column) -> str:
    name = column.name if column.named else column.name.split()[-1]
    return f"--drop {name if name.isalnum() else quoted(name)}"


def as_numbers(column: Column, rows: np.ndarray, source: str) -> np.ndarray:
    if not column.is_text:
        return column.values.astype(np.float64, copy=False)
    words, where = distinct(column.values)
    numbers = [number(word, column.decimal) for word in words]
    bad = np.array([value is None or np.isinf(value) for value in numbers])[where]
    if bad.any():
        first = bad.argmax()
        example = f"-1234{column.decimal}5"
        raise SvmError(
            f"{source}: row {rows[first]}, {column.title}: "
            f"{quoted(column.values[first])} is not a number",
            help=f"write plain numbers, such as {example}, with no thousands marks, units or "
            f"dates; or leave the column out with {_drop(column)}",
        )
    return np.array(numbers, dtype=float)[where]


def encode(
    features: Sequence[Encoding], columns: Sequence[Column], rows: np.ndarray, source: str
) -> tuple[np.ndarray, list[str]]:
    """The matrix, and a warning for each column with categories that training did not see."""
    vectors: list[np.ndarray] = []
    warnings = []
    for feature, column in zip(features, columns, strict=True):
        if not feature.categories:
            vectors.append(as_numbers(column, rows, source) if column.is_text else column.values)
            continue
        values, where = distinct(column.values)
        known = {folded(word): k for k, word in enumerate(feature.categories)}
        places = np.array([known.get(folded(spelling(value)), -1) for value in values])
        codes = places[where]
        vectors += [codes == k for k in range(len(feature.categories))]
        if (places < 0).any():
            warnings.append(
                f"{count((codes < 0).sum(), 'row')} in {column.title} fit none of the training "
                f"data's categories: {listing(map(quoted, values[places < 0]))}"
            )
    return _side_by_side(vectors, len(rows)), warnings


def _side_by_side(vectors: Sequence[np.ndarray], size: int) -> np.ndarray:
    """As `np.column_stack`, in bands of rows that stay in the cache, on several threads."""
    matrix = np.empty((size, len(vectors)))

    def fill(start: int) -> None:
        for first in range(start, min(start + _SHARE, size), _BAND):
            band = slice(first, first + _BAND)
            matrix[band] = np.array([vector[band] for vector in vectors], dtype=float).T

    if size <= _SHARE:
        fill(0)
    else:
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            list(pool.map(fill, range(0, size, _SHARE)))
    return matrix


def hints(columns: Sequence[Column], standardized: bool) -> list[str]:
    """Columns that look like row identifiers, and scales that are far apart."""
    numeric = [column for column in columns if column.values.dtype.kind in "iuf"]
    found = [
        f"{column.title} looks like an identifier; if it is one, use {_drop(column)}"
        for column in numeric
        if not column.named and column.values.dtype.kind != "f" and _nearly_distinct(column.values)
    ]
    spans = {c.title: float(c.values.max()) - float(c.values.min()) for c in numeric}
    varying = sorted((title for title in spans if spans[title] > 0), key=spans.__getitem__)
    if varying and not standardized and spans[varying[-1]] > 1000 * spans[varying[0]]:
        found.append(
            f"{varying[-1]} spans over 1000 times the range of {varying[0]}; "
            "--standardize puts the features on one scale"
        )
    return found


def leaks(columns: Sequence[Column], label: Column) -> list[str]:
    """Features that give the answer away."""
    return [
        f"{column.title} is a copy of the labels; leave it out with {_drop(column)}"
        for column in columns
        if column.values[:100].tolist() == label.values[:100].tolist()
        and np.array_equal(column.values, label.values)
    ]


def _nearly_distinct(values: np.ndarray) -> bool:
    head = values[:10_000]
    return len(head) >= 20 and len(np.unique(head)) > 0.9 * len(head)
