"""`diag`, `trace`, `concat` and lists of values, and arrays that leave out some entries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler.arithmetic import Selection, aligned, gathered, summed
from svmdsl.compiler.known import Known, Leaf, evaluate, positions, scalar
from svmdsl.compiler.labels import Label, Labels, common_label, shape_of, union, volume
from svmdsl.compiler.operations import apply
from svmdsl.compiler.symbolic import end_to_end, varies
from svmdsl.compiler.values import Term, Value
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve
from svmdsl.shifted import stack_columns


def diag(value: Value) -> Value:
    """Return the diagonal of a matrix, or the matrix that has a vector on its diagonal."""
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
    """Return vectors and numbers end to end, as one vector."""
    owns = [part.axes[0].fresh() if part.axes else Label(1) for part in parts]
    return joined([part.over((own,)) for part, own in zip(parts, owns, strict=True)])


def listed(*items: Value) -> Value:
    """Return the value of the list `[e, f, ...]`."""
    return joined([Value((Label(1), *item.axes), item.terms) for item in aligned(*items)])


def joined(parts: list[Value]) -> Value:
    """Return the values end to end along their first axes. They share any others."""
    if varies(*parts):
        return end_to_end([part for part in parts if part.shape[0]] or parts[:1])
    sizes = [part.shape[0] for part in parts]
    whole, rest = Label(sum(sizes)), parts[0].axes[1:]
    if not any(part.degree for part in parts):
        return Value.of(_known_joined(parts, (whole, *rest)), (whole, *rest))
    terms: tuple[Term, ...] = ()
    for part, start in zip(parts, np.cumsum([0, *sizes]), strict=False):
        own = part.axes[0]
        places = Leaf(start + np.arange(own.size), (own,))
        terms += gathered(part, Selection(own, {whole: places}), (whole,)).terms
    return Value((whole, *rest), terms)


def _known_joined(parts: list[Value], axes: Labels) -> Leaf:
    """Join known values along their first axes. Rows of a sparse matrix stay sparse."""
    loops = union(*(part.loops for part in parts))
    labels = loops + axes
    if len(loops) == len(axes) == 1 and any(e.known.is_sparse and e.labels[1:] for e in parts):
        return Leaf(stack_columns([_as_sparse(e.known, loops + e.axes) for e in parts]), labels)
    reserve(volume(labels))
    arrays = [evaluate(part.known, loops + part.axes) for part in parts]
    return Leaf(np.concatenate(arrays, axis=len(loops)), labels)


def _as_sparse(node: Known, order: Labels) -> Any:
    found = node.compressed_matrix()
    return found[0] if found and found[1:] == order else sparse.csr_array(evaluate(node, order))


def scattered(values: Array, places: Array, labels: Labels) -> Leaf:
    """Return the array with these values at these flat places, which ascend, and 0 elsewhere."""
    shape = shape_of(labels)
    if len(shape) == 2:
        return Leaf(sparse.csr_array((values, np.unravel_index(places, shape)), shape), labels)
    return Leaf(_Lookup(np.append(values, 0), np.append(places, volume(labels)), shape), labels)


@dataclass(frozen=True, eq=False)
class _Lookup:
    """A sparse array of any rank, which takes slices or arrays as indices. The last of its `places`
    is past the end, and holds the 0 of every entry that is left out."""

    values: Array
    places: Array
    shape: tuple[int, ...]

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        steps = [np.arange(size) for size in self.shape]
        given = [steps[axis][at] if isinstance(at, slice) else at for axis, at in enumerate(key)]
        if any(isinstance(at, slice) for at in key):  # Only the first can then be an array.
            first = given[0].shape
            box = np.ix_(*map(np.ravel, given))
            return self[box].reshape(first + tuple(map(len, given[1:])))
        wanted = np.ravel_multi_index(given, self.shape)
        found = np.searchsorted(self.places, wanted)
        return self.values[np.where(self.places[found] == wanted, found, -1)]
