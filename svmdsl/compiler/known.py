"""Arrays that are known before the solve, with a label on each axis.

A large array is lazy: it is a tree of operations, which is evaluated one window of entries at a
time.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, union, volume
from svmdsl.errors import OutOfMemory, Span, SvmError
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve
from svmdsl.problem.operators.pairwise.formula import GUARDED, checked, guarded
from svmdsl.shifted import Shifted, as_dense, is_compressed

WINDOW = 1 << 18
"""The number of entries that are evaluated at a time. A smaller array is evaluated at once."""

MAX_WORK = 10**11
"""The most terms in any one sum."""

IDENTITY = {"add": 0.0, "maximum": -np.inf, "minimum": np.inf, "logaddexp": -np.inf}
"""The functions that reduce an array, each with its value on no entries."""

Window: TypeAlias = Mapping[Label, slice]
"""A box of entries, as a slice of each label."""
Substitution: TypeAlias = "Mapping[Label, Label | Leaf]"
"""For each label, a new label to replace it, or the positions at which to index it."""


class Known(ABC):
    """An array that is known before the solve, with an axis for each of its labels."""

    operands: tuple[Known, ...]
    labels: Labels
    is_sparse: bool
    """Whether the array is a sparse matrix, or is worked out entry by entry from one."""
    is_deferred = False
    """Whether the array is worked out from a kernel that has not been formed."""

    @abstractmethod
    def in_window(self, order: Labels, window: Window, strict: bool = True) -> Array:
        """Return the entries in the window, with length 1 on each label that the array does not
        use. An entry that has no value is an error if `strict`, and otherwise is not finite."""

    @abstractmethod
    def substituted(self, changes: Substitution) -> Known:
        """Return the array with its labels renamed or indexed, all at once. No data is copied."""

    def walk(self) -> Iterator[Known]:
        """Yield this node and every node below it."""
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def leaves(self) -> list[Leaf]:
        return [each for each in self.walk() if isinstance(each, Leaf)]

    def factors(self) -> list[Known]:
        """Return the arrays whose product this array is, leaving out the constant 1."""
        if isinstance(self, Operation) and self.function == "multiply":
            return [factor for operand in self.operands for factor in operand.factors()]
        return [] if self is ONE else [self]

    def flat(self, order: Labels) -> Array:
        """Return all the entries as one vector, with the labels running in this order."""
        return evaluate(self, order).ravel()

    def settled(self) -> Leaf:
        """Evaluate the array, and return it as a leaf."""
        return Leaf(evaluate(self, self.labels), self.labels)

    def reduced(self, function: str, over: Labels) -> Leaf:
        """Reduce the array along these labels by a function of `IDENTITY`, a window at a time."""
        kept = minus(self.labels, over)
        order = kept + over
        reserve(volume(kept))
        if volume(order) > MAX_WORK:
            raise SvmError(f"this takes {volume(order):,} steps, and the limit is {MAX_WORK:,}")
        ufunc, result = getattr(np, function), np.full(shape_of(kept), IDENTITY[function])
        for window in windows(order):
            part = ufunc.reduce(self.in_window(order, window), tuple(range(len(kept), len(order))))
            place = tuple(window[label] for label in kept)
            result[place] = ufunc(result[place], part)
        return Leaf(result, kept)

    def compressed_matrix(self) -> tuple[Any, Label, Label] | None:
        """Return the array as a sparse or `Shifted` matrix, with the labels of its rows and
        columns. Return None if it is no such matrix."""
        if not (isinstance(self, Leaf) and self.is_sparse and len(self.labels) == 2):
            return None
        (rows, columns), (down, across) = self.indices, self.labels
        if columns is not across or isinstance(rows, Leaf) and rows.labels != (down,):
            return None
        picked = self.array if isinstance(rows, Label) else self.array[rows.flat((down,))]
        return picked, down, across

    def sparse_matrix(self) -> tuple[Any, Label, Label] | None:
        """Return the array as a sparse matrix, with the labels of its rows and columns. Return None
        if it is no such matrix."""
        return None if is_shifted(self) else self.compressed_matrix()


@dataclass(eq=False)
class Leaf(Known):
    """A stored array with an index for each of its axes, which stands for `array[indices]`. An
    index is a label, or a leaf of positions that depend on other labels."""

    array: Any
    indices: tuple[Label | Leaf, ...] = ()

    operands = ()

    def __post_init__(self) -> None:
        self.labels = union(*[(i,) if isinstance(i, Label) else i.labels for i in self.indices])
        self.is_sparse = type(self.array) is not np.ndarray and is_compressed(self.array)
        self.is_plain = self.indices == self.labels
        """Whether each axis of the stored array has a label of its own as its index."""

    def without_shift(self) -> tuple[Leaf, Leaf]:
        """Return the sparse matrix and the shift of a leaf that `is_shifted`, indexed as it is."""
        return Leaf(self.array.matrix, self.indices), Leaf(self.array.shift, self.indices[1:])

    def unchosen(self, over: Labels) -> tuple[Leaf, dict[Label, Leaf]]:
        """Replace each computed index that does not vary along `over` by a label for the whole
        axis, so that `W[y[i], j]` becomes `W[c, j]`. Return that leaf, and the index that each new
        label replaces."""
        indices, chosen = list(self.indices), {}
        for axis, index in enumerate(self.indices):
            if isinstance(index, Leaf) and index.labels and set(index.labels).isdisjoint(over):
                indices[axis] = label = Label(self.array.shape[axis])
                chosen[label] = index
        return Leaf(self.array, tuple(indices)), chosen

    def substituted(self, changes: Substitution) -> Leaf:
        if changes.keys().isdisjoint(self.labels):
            return self
        indices = tuple(
            changes.get(index, index) if isinstance(index, Label) else index.substituted(changes)
            for index in self.indices
        )
        return Leaf(self.array, indices)

    def in_window(self, order: Labels, window: Window, strict: bool = True) -> Array:
        if self.is_plain and not window and type(self.array) is np.ndarray:
            return self._aligned(self.array, order)
        cuts = tuple([window.get(label, slice(None)) for label in self.labels])
        if self.is_plain:
            return self._aligned(np.asarray(as_dense(self.array[cuts])), order)
        first, rest = self.indices[0], self.indices[1:]
        if isinstance(first, Leaf) and rest and self.labels == first.labels + rest:
            # Whole rows are picked, which is far quicker than picking entries.
            picked, cuts = first.in_window(first.labels, window), cuts[len(first.labels) :]
            if not self.is_sparse:
                return self._aligned(self.array[(picked, *cuts)], order)
            rows = self.array[picked.ravel()][:, cuts[0]].toarray()
            return self._aligned(rows.reshape(picked.shape + rows.shape[1:]), order)
        indices = (positions((i,)) if isinstance(i, Label) else i for i in self.indices)
        places = tuple(index.in_window(order, window) for index in indices)
        if not self.is_sparse:
            return np.asarray(self.array[places])
        rows, columns = np.broadcast_arrays(*places)
        entries = self.array[rows.flatten(), columns.flatten()] if rows.size else ()
        return np.asarray(entries).reshape(rows.shape)

    def _aligned(self, part: Array, order: Labels) -> Array:
        """Transpose a part of the array from the order of the leaf's labels to `order`, with length
        1 on each label that the leaf does not use."""
        if order == self.labels:
            return part
        part = part.transpose([self.labels.index(each) for each in order if each in self.labels])
        return part[tuple([slice(None) if each in self.labels else None for each in order])]


class Counter(Leaf):
    """The values of a loop's index, which count up from the start of its label."""


@dataclass(eq=False)
class Operation(Known):
    """A function of other known arrays, entry by entry, which has not been evaluated yet. The
    function is an atom, or the name of a NumPy function."""

    function: Atom | str
    operands: tuple[Known, ...]
    span: Span | None

    def __post_init__(self) -> None:
        self.labels = union(*[each.labels for each in self.operands])
        self.is_sparse = any(each.is_sparse for each in self.operands)
        self.is_deferred = any(each.is_deferred for each in self.operands)

    @property
    def undefined(self) -> str:
        """The message for an entry that has no value."""
        return (self.function if isinstance(self.function, Atom) else Atom).undefined

    def substituted(self, changes: Substitution) -> Known:
        if changes.keys().isdisjoint(self.labels):
            return self
        return replace(self, operands=tuple([each.substituted(changes) for each in self.operands]))

    def in_window(self, order: Labels, window: Window, strict: bool = True) -> Array:
        if self.function == GUARDED:
            holds, body = self.operands
            values = [holds.in_window(order, window), body.in_window(order, window, False)]
            return guarded(values[0], values[1], self.span)
        own, values = self.function, [e.in_window(order, window, strict) for e in self.operands]
        function = own.value if isinstance(own, Atom) else getattr(np, own)
        undefined = self.undefined if strict else None
        return np.asarray(checked(function, values, undefined, self.span), dtype=float)


class located(np.errstate):
    """A context that gives this place to any error that has none yet. NumPy's warnings are not
    shown: a coefficient that overflows is refused once it is assembled."""

    def __init__(self, span: Span) -> None:
        super().__init__(all="ignore")
        self.span = span

    def __exit__(self, kind: Any, error: Any, trace: Any, /) -> None:
        super().__exit__(kind, error, trace)
        if isinstance(error, SvmError) and error.span is None:
            raise type(error)(error.message, self.span, error.label, error.help) from None
        if isinstance(error, MemoryError):
            message = "this needs more memory than the machine has free"
            raise OutOfMemory(message, self.span) from None


def scalar(value: float) -> Leaf:
    return Leaf(np.asarray(value, dtype=float))


ONE = scalar(1)


def positions(labels: Labels) -> Leaf:
    """Return the array that numbers the entries of these labels from 0, in row-major order."""
    reserve(volume(labels))
    return Leaf(np.arange(volume(labels)).reshape(shape_of(labels)), labels)


def is_shifted(node: Known) -> TypeGuard[Leaf]:
    """Return whether the node is a leaf of a `Shifted` matrix."""
    return isinstance(node, Leaf) and isinstance(node.array, Shifted)


def evaluate(node: Known, order: Labels) -> Array:
    """Return all the node's entries, with the axes in this order. The result may be a read-only
    view."""
    shape = shape_of(order)
    reserve(volume(order))
    if isinstance(node, Leaf) and node.is_plain or volume(node.labels) <= WINDOW:
        values = node.in_window(order, {})
        return values if values.shape == shape else np.broadcast_to(values, shape)
    whole = np.empty(shape, node.in_window(order, dict.fromkeys(order, slice(1))).dtype)
    for window in windows(order):
        whole[tuple(window[label] for label in order)] = node.in_window(order, window)
    return whole


def same_entries(a: Leaf, b: Leaf) -> bool:
    """Return whether two leaves have the same labels, and the same number at each place on them."""
    if a.array is b.array and a.indices == b.indices:
        return True
    same_labels = set(a.labels) == set(b.labels)
    return same_labels and np.array_equal(evaluate(a, a.labels), evaluate(b, a.labels))


def windows(order: Labels, room: int = WINDOW) -> Iterator[dict[Label, slice]]:
    """Yield boxes of about `room` entries that tile these labels. Earlier labels are cut first,
    so that a box is contiguous where it can be."""
    cuts = []
    for label in reversed(order):
        step = max(1, min(label.size, room))
        room = max(1, room // step)
        cuts.append([slice(at, min(at + step, label.size)) for at in range(0, label.size, step)])
    for box in itertools.product(*reversed(cuts)):
        yield dict(zip(order, box, strict=True))
