"""The parts of a manifest: the arrays that it names, and its entries, each checked as taken."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array, issparse

from svmdsl.data.guards import MAX_VALUES
from svmdsl.data.readers.archives import read_array
from svmdsl.results.saving.archive import MANIFEST, Damage, as_damage
from svmdsl.shifted import Shifted
from svmdsl.wording import quoted

T = TypeVar("T")

REAL = np.dtype("<f8")
WHOLE = np.dtype("<i8")
_KINDS = {str: "text", bool: "true or false", int: "a whole number", list: "a list", dict: "a map"}


class Members(dict[str, bytes]):
    """The files of an archive that is being written, by name."""

    def add(self, array: Any, dtype: np.dtype = REAL) -> Any:
        """Keep an array, and give what stands for it in the manifest."""
        if isinstance(array, Shifted):
            return {"matrix": self.add(array.matrix), "shift": self.add(array.shift)}
        if issparse(array):
            rows = array.tocsr()
            return {
                "shape": list(map(int, rows.shape)),
                "data": self.add(rows.data),
                "indices": self.add(rows.indices, WHOLE),
                "indptr": self.add(rows.indptr, WHOLE),
            }
        name, stream = f"{len(self)}.npy", io.BytesIO()
        np.lib.format.write_array(stream, np.asarray(array, dtype), (1, 0), allow_pickle=False)
        self[name] = stream.getvalue()
        return name

    def add_each(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.add(arrays[name]) for name in sorted(arrays)}


@dataclass(frozen=True)
class Entry:
    """A value in the manifest, with its `place` there and the archive's members, which it may name.

    Each method returns the value as one kind of thing, or raises `Damage`. A null entry is false.
    """

    value: Any
    members: Mapping[str, bytes]
    place: str = ""

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> Entry:
        self.require(key in self.of(dict), f"lacks {quoted(key)}")
        return replace(self, value=self.value[key], place=f"{self.place}.{key}".lstrip("."))

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            raise Damage(f"{quoted(self.place) if self.place else MANIFEST} {fault}")

    def of(self, kind: type[T]) -> T:
        self.require(type(self.value) is kind, f"is not {_KINDS[kind]}")
        return self.value

    def among(self, choices: Collection[str]) -> str:
        self.require(self.of(str) in choices, f"cannot be {quoted(self.value)}")
        return self.value

    def whole(self, least: int, most: int = MAX_VALUES) -> int:
        self.require(least <= self.of(int) <= most, f"is not from {least} to {most:,}")
        return self.value

    def number(self) -> float:
        infinite = self.value in ("inf", "-inf")
        plain = type(self.value) in (int, float) and abs(self.value) <= np.finfo(float).max.item()
        self.require(infinite or plain, "is not a number")
        return float(self.value)

    def each(self) -> list[Entry]:
        return [Entry(value, self.members, self.place) for value in self.of(list)]

    def texts(self) -> tuple[str, ...]:
        return tuple(entry.of(str) for entry in self.each())

    def named(self, names: Iterable[str]) -> dict[str, Entry]:
        """Return these entries of a map. Any others are ignored: version 1 stored a few more."""
        self.of(dict)
        return {key: self[key] for key in names}

    def array(self, shape: Sequence[int | None] | None, dtype: np.dtype = REAL) -> np.ndarray:
        """Read the array that this entry names. A length of None in `shape` allows any length, and
        a `shape` of None allows any shape."""
        self.require(self.of(str) in self.members, "names a member that is not there")
        content, name = self.members[self.value], quoted(self.value)
        with as_damage(f"{name} is no array of numbers, or does not have the size that it claims"):
            array = read_array(io.BytesIO(content), len(content), name)
        self.require(array.dtype == dtype, f"does not hold numbers of the type {dtype}")
        self._check_shape(array.shape, shape)
        self.require(not np.isnan(array).any(), "holds NaN")
        return array

    def finite(self, shape: Sequence[int | None]) -> np.ndarray:
        array = self.array(shape)
        self.require(np.isfinite(array).all(), "holds an infinity")
        return array

    def dense_or_sparse(self, shape: Sequence[int | None] | None) -> Any:
        if not isinstance(self.value, dict):
            return self.array(shape)
        if "shift" in self.value:
            matrix = self["matrix"]._sparse(shape)
            return Shifted(matrix, self["shift"].finite(matrix.shape[1:]))
        return self._sparse(shape)

    def _sparse(self, shape: Sequence[int | None] | None) -> csr_array:
        size = tuple(length.whole(1) for length in self["shape"].each())
        self._check_shape(size, shape)
        indices, starts = (self[key].array([None], WHOLE) for key in ("indices", "indptr"))
        with as_damage(f"{quoted(self.place)} is not a sparse matrix"):
            matrix = csr_array((self["data"].finite([None]), indices, starts), shape=size)
            matrix.check_format(full_check=True)
        self.require(matrix.ndim == 2 and (np.diff(starts) >= 0).all(), "is not a sparse matrix")
        return matrix

    def _check_shape(self, found: tuple[int, ...], shape: Sequence[int | None] | None) -> None:
        if shape is not None:
            pairs = zip(shape, found, strict=False)
            fits = len(found) == len(shape) and all(wanted in (None, n) for wanted, n in pairs)
            self.require(fits, f"has the shape {found}, which does not fit the rest")
