"""`diag`, `trace` and `concat` of values, and arrays that hold only some of their entries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler.arithmetic import Selection, common_label, gathered, summed
from svmdsl.compiler.known import Known, Leaf, apply, compressed_matrix, evaluate, positions, scalar
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, union, volume
from svmdsl.compiler.values import Term, Value
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve
from svmdsl.shifted import stack_columns


def diag(value: Value) -> Value:
    if len(value.axes) == 2:
        along = common_label(value.axes)
        return value.substituted(dict.fromkeys(value.axes, along), (along,))
    axes = value.axes[0], value.axes[0].fresh()
    on_diagonal = apply("equal", positions(axes[:1]), positions(axes[1:]))
    if value.degree:
        return Value(axes, value.scaled(on_diagonal).terms)
    return Value.of(apply("where", on_diagonal, value.known, scalar(0)), axes)


def trace(matrix: Value) -> Value:
    diagonal = diag(matrix)
    return summed(diagonal, diagonal.axes)


def concat(*parts: Value) -> Value:
    owns = [part.axes[0].fresh() if part.axes else Label(1) for part in parts]
    parts = tuple(part.over((own,)) for part, own in zip(parts, owns, strict=True))
    whole = Label(sum(shape_of(owns)))
    if not any(part.degree for part in parts):
        return Value.of(_side_by_side(parts, whole), (whole,))
    terms: tuple[Term, ...] = ()
    start = 0
    for part, own in zip(parts, owns, strict=True):
        places = Leaf(start + np.arange(own.size), (own,))
        terms += gathered(part, Selection(own, {whole: places}), (whole,)).terms
        start += own.size
    return Value((whole,), terms)


def _side_by_side(parts: Sequence[Value], whole: Label) -> Leaf:
    loops = union(*(minus(part.labels, part.axes) for part in parts))
    if len(loops) == 1 and any(part.known.is_sparse for part in parts):
        blocks = [_as_sparse(part.known, loops + part.axes) for part in parts]
        return Leaf(stack_columns(blocks), (*loops, whole))
    reserve(volume(loops) * whole.size)
    arrays = [evaluate(part.known, loops + part.axes) for part in parts]
    return Leaf(np.concatenate(arrays, axis=-1), (*loops, whole))


def _as_sparse(node: Known, order: Labels) -> Any:
    found = compressed_matrix(node)
    return found[0] if found and found[1:] == order else sparse.csr_array(evaluate(node, order))


REARRANGEMENTS: dict[str, Any] = {"diag": diag, "trace": trace, "concat": concat}


def scattered(values: Array, places: Array, labels: Labels) -> Leaf:
    """The array with these values at these flat places, which ascend, and 0 elsewhere."""
    shape = shape_of(labels)
    if len(shape) == 2:
        return Leaf(sparse.csr_array((values, np.unravel_index(places, shape)), shape), labels)
    return Leaf(_Lookup(np.append(values, 0), np.append(places, volume(labels)), shape), labels)


@dataclass(frozen=True, eq=False)
class _Lookup:
    """Indexed as an array is, with slices or with arrays. Its last place is past the end."""

    values: Array
    places: Array
    shape: tuple[int, ...]

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        steps = [np.arange(size) for size in self.shape]
        given = [
            step[at] if isinstance(at, slice) else at for step, at in zip(steps, key, strict=True)
        ]
        if any(isinstance(at, slice) for at in key):  # Only the first can then be an array.
            first = given[0].shape
            box = np.ix_(*map(np.ravel, given))
            return self[box].reshape(first + tuple(map(len, given[1:])))
        wanted = np.ravel_multi_index(given, self.shape)
        found = np.searchsorted(self.places, wanted)
        return self.values[np.where(self.places[found] == wanted, found, -1)]
