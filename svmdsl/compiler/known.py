"""Known arrays with labelled axes. Large ones are lazy, and evaluated a window at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from scipy import sparse

from svmdsl.atoms import Atom
from svmdsl.atoms.signs import ZERO
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, union, volume
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve
from svmdsl.problem.operators.pairwise.formula import guarded
from svmdsl.shifted import Shifted, is_compressed

WINDOW = 1 << 18
"""Numbers evaluated at a time. Anything smaller is evaluated at once."""

GUARDED = "guarded"
"""An operation: its second operand where its first holds, and 0 where that need have no value."""

Window: TypeAlias = Mapping[Label, slice]


@dataclass(frozen=True, eq=False)
class Leaf:
    """`array[indices]`. An index is a label, or positions that depend on other labels."""

    array: Any
    indices: tuple[Label | Leaf, ...] = ()

    is_deferred = False

    @cached_property
    def labels(self) -> Labels:
        return union(*((i,) if isinstance(i, Label) else i.labels for i in self.indices))

    @property
    def is_plain(self) -> bool:
        return self.indices == self.labels

    @property
    def is_sparse(self) -> bool:
        return is_compressed(self.array)

    def without_shift(self) -> tuple[Leaf, Leaf]:
        """The sparse matrix and the shift of a leaf that `is_shifted`, indexed as it is."""
        return Leaf(self.array.matrix, self.indices), Leaf(self.array.shift, self.indices[1:])


class Counter(Leaf):
    """The consecutive numbers of one label, from its start."""


@dataclass(frozen=True, eq=False)
class Total(Leaf):
    """A single number that was added up from terms that rounding may have moved by `error`."""

    error: Any = 0.0


@dataclass(frozen=True, eq=False)
class Operation:
    """An atom, or a NumPy function by name, of other known arrays, entry by entry."""

    function: Atom | str
    operands: tuple[Known, ...]
    span: Span | None

    @cached_property
    def labels(self) -> Labels:
        return union(*(operand.labels for operand in self.operands))

    @cached_property
    def is_sparse(self) -> bool:
        return any(operand.is_sparse for operand in self.operands)

    @cached_property
    def is_deferred(self) -> bool:
        return any(operand.is_deferred for operand in self.operands)

    def on(self, operands: tuple[Known, ...]) -> Operation:
        return replace(self, operands=operands)


@dataclass(frozen=True, eq=False)
class Deferred:
    """A sum or maximum over the features, for each pair of rows. It waits until its use is known,
    as a sum against it needs no array of all the pairs."""

    function: str
    operands: tuple[Known, ...]
    """The one array that is reduced, in a tuple as an `Operation` has its operands."""
    over: Label
    """No other node has this label."""
    compute: Callable[[Deferred], Known]

    is_sparse = False

    @cached_property
    def labels(self) -> Labels:
        return minus(self.operands[0].labels, (self.over,))

    @property
    def is_deferred(self) -> bool:
        """Whether it still runs over pairs of rows, which it does not once indexed as `K[i, i]`
        is."""
        return len(self.labels) == 2

    @cached_property
    def computed(self) -> Known:
        return self.compute(self)

    def on(self, operands: tuple[Known, ...]) -> Deferred:
        return replace(self, operands=operands)


Known: TypeAlias = Leaf | Operation | Deferred
Substitution: TypeAlias = Mapping[Label, Label | Leaf]


@contextmanager
def located(span: Span) -> Iterator[None]:
    """Give this place to any error that has none yet. NumPy's warnings are not shown: a
    coefficient that overflows is refused once it is assembled."""
    try:
        with np.errstate(all="ignore"):
            yield
    except SvmError as error:
        if error.span is not None:
            raise
        raise type(error)(error.message, span, error.label, error.help) from None
    except MemoryError:
        raise SvmError("this needs more memory than the machine has free", span) from None


def scalar(value: float) -> Leaf:
    return Leaf(np.asarray(value, dtype=float))


ONE = scalar(1)


def positions(labels: Labels) -> Leaf:
    """Each entry's place when these labels are laid out flat."""
    reserve(volume(labels))
    return Leaf(np.arange(volume(labels)).reshape(shape_of(labels)), labels)


def apply(function: Atom | str, *operands: Known, span: Span | None = None) -> Known:
    first = operands[0]
    if isinstance(first, Leaf) and first.is_sparse and len(operands) == 1 and _keeps_zero(function):

        def of(values: Array) -> Array:
            entries = (Label(len(values)),)
            return in_window(Operation(function, (Leaf(values, entries),), span), entries, {})

        if is_shifted(first):
            return Leaf(first.array.mapped(of), first.indices)
        matrix = first.array.copy()
        matrix.data = of(matrix.data)
        return Leaf(matrix, first.indices)
    if function == "subtract" and is_shifted(first) and is_shifted(second := operands[1]):
        (p, s), (q, t) = first.without_shift(), second.without_shift()
        if s.indices == t.indices and np.array_equal(s.array, t.array):
            operands = p, q
    node = Operation(function, operands, span)
    if node.is_sparse or node.is_deferred or is_over_pairs(node.labels):
        return node
    return settled(node)


def is_shifted(node: Known) -> TypeGuard[Leaf]:
    return isinstance(node, Leaf) and isinstance(node.array, Shifted)


def masked(holds: Known, node: Known, span: Span) -> Known:
    """The node where `holds`, and 0 elsewhere."""
    if isinstance(node, Leaf):
        return apply("where", holds, node, scalar(0))
    return Operation(GUARDED, (holds, node), span)


def is_over_pairs(labels: Labels) -> bool:
    """Whether an array with these labels is large, or else runs along one axis twice."""
    axes = [label.axis for label in labels if label.axis]
    return len(labels) > 1 and (volume(labels) > WINDOW or len(set(axes)) < len(axes))


def _keeps_zero(function: Atom | str) -> bool:
    return function == "square" if isinstance(function, str) else function.sign([ZERO]) == ZERO


def rounding(numbers: Array) -> Array:
    """How far each may lie from the number that was meant. Whole numbers are held exactly."""
    return np.where(numbers == np.round(numbers), 0.0, np.finfo(float).eps * abs(numbers))


def cancelled(total: Array, error: Array) -> tuple[Array, Array]:
    """A sum and its error, both 0 where it is within that error, as `0.3 - 0.1 - 0.2` is."""
    stands = ~(abs(total) <= error)
    return np.where(stands, total, 0.0), error * stands


def added(function: str, left: Known, right: Known, span: Span) -> Known:
    """`add` or `subtract`."""
    result = apply(function, left, right, span=span)
    if result.labels:
        return result
    a, b = (e.error if isinstance(e, Total) else rounding(evaluate(e, ())) for e in (left, right))
    total, error = cancelled(evaluate(result, ()), a + b)
    return Total(total, (), error)


def times(*operands: Known, span: Span | None = None) -> Known:
    product: Known = ONE
    for operand in operands:
        if operand is not ONE:
            product = operand if product is ONE else apply("multiply", product, operand, span=span)
    return product


def factors(node: Known) -> list[Known]:
    if isinstance(node, Operation) and node.function == "multiply":
        return [factor for operand in node.operands for factor in factors(operand)]
    return [] if node is ONE else [node]


def settled(node: Known) -> Leaf:
    """The node, evaluated."""
    return Leaf(evaluate(node, node.labels), node.labels)


def substitute(node: Known, changes: Substitution) -> Known:
    """The node with its labels renamed or indexed, all at once. No data is copied."""
    if isinstance(node, Leaf):
        return substitute_leaf(node, changes)
    if not any(label in changes for label in node.labels):
        return node
    return node.on(tuple(substitute(operand, changes) for operand in node.operands))


def substitute_leaf(leaf: Leaf, changes: Substitution) -> Leaf:
    if not any(label in changes for label in leaf.labels):
        return leaf
    indices = tuple(
        changes.get(index, index) if isinstance(index, Label) else substitute_leaf(index, changes)
        for index in leaf.indices
    )
    return Leaf(leaf.array, indices)


def evaluate(node: Known, order: Labels) -> Array:
    """The whole array with its axes in this order. It may be a read-only view."""
    shape = shape_of(order)
    reserve(math.prod(shape))
    if isinstance(node, Leaf) and node.is_plain or volume(node.labels) <= WINDOW:
        values = in_window(node, order, {})
        return values if values.shape == shape else np.broadcast_to(values, shape)
    whole = None
    for window in windows(order):
        values = in_window(node, order, window)
        whole = np.empty(shape, values.dtype) if whole is None else whole
        whole[tuple(window[label] for label in order)] = values
    return np.empty(shape) if whole is None else whole


def windows(order: Labels) -> Iterator[dict[Label, slice]]:
    """Boxes of about WINDOW entries that tile these labels, the last label kept whole longest."""
    room, cuts = WINDOW, []
    for label in reversed(order):
        step = max(1, min(label.size, room))
        room = max(1, room // step)
        cuts.append([slice(at, min(at + step, label.size)) for at in range(0, label.size, step)])
    for box in itertools.product(*reversed(cuts)):
        yield dict(zip(order, box, strict=True))


def in_window(node: Known, order: Labels, window: Window, strict: bool = True) -> Array:
    """The node's values in the window, with length 1 on each label that it does not use. Unless
    `strict`, those that it lacks are not finite."""
    if isinstance(node, Leaf):
        return _leaf_in_window(node, order, window)
    if isinstance(node, Deferred):
        return in_window(node.computed, order, window)
    if node.function == GUARDED:
        holds, body = (in_window(e, order, window, e is node.operands[0]) for e in node.operands)
        return guarded(holds, body, node.span)
    operands = [in_window(operand, order, window, strict) for operand in node.operands]
    atom = node.function if isinstance(node.function, Atom) else None
    function = atom.value if atom else getattr(np, str(node.function))
    try:
        with np.errstate(all="raise" if strict else "ignore", under="ignore"):
            return np.asarray(function(*operands), dtype=float)
    except FloatingPointError as error:
        if "overflow" in str(error):
            raise SvmError("this value is too large to hold in a number", node.span) from None
        raise SvmError((atom or Atom).undefined, node.span) from None


def _leaf_in_window(leaf: Leaf, order: Labels, window: Window) -> Array:
    everything = slice(None)
    if leaf.is_plain:
        part = leaf.array[tuple(window.get(label, everything) for label in leaf.labels)]
        return _aligned(part.toarray() if leaf.is_sparse else np.asarray(part), leaf.labels, order)
    first, rest = leaf.indices[0], leaf.indices[1:]
    if isinstance(first, Leaf) and rest and leaf.labels == first.labels + rest:
        # Whole rows are picked, which is far quicker than picking entries.
        picked = in_window(first, first.labels, window)
        cuts = tuple(window.get(label, everything) for label in leaf.labels[len(first.labels) :])
        if leaf.is_sparse:
            part = leaf.array[picked.ravel()][:, cuts[0]].toarray()
            part = part.reshape(picked.shape + part.shape[1:])
        else:
            part = leaf.array[(picked, *cuts)]
        return _aligned(part, leaf.labels, order)
    places = [
        in_window(positions((index,)) if isinstance(index, Label) else index, order, window)
        for index in leaf.indices
    ]
    if not leaf.is_sparse:
        return np.asarray(leaf.array[tuple(places)])
    rows, columns = np.broadcast_arrays(*places)
    if not rows.size:
        return np.zeros(rows.shape)
    return np.asarray(leaf.array[rows.flatten(), columns.flatten()]).reshape(rows.shape)


def _aligned(values: Array, labels: Labels, order: Labels) -> Array:
    moved = values.transpose([labels.index(label) for label in order if label in labels])
    return np.expand_dims(
        moved, [place for place, label in enumerate(order) if label not in labels]
    )


def sparse_matrix(node: Known) -> tuple[sparse.csr_array, Label, Label] | None:
    """The node as a sparse matrix with its row and column labels, if it is one."""
    return None if is_shifted(node) else compressed_matrix(node)


def compressed_matrix(node: Known) -> tuple[Any, Label, Label] | None:
    """The node as a sparse or `Shifted` matrix with its row and column labels, if it is one."""
    if not (isinstance(node, Leaf) and node.is_sparse and len(node.labels) == 2):
        return None
    rows, columns = node.indices
    if not isinstance(columns, Label) or node.labels[1] is not columns:
        return None
    if isinstance(rows, Label):
        return node.array, rows, columns
    if rows.labels != node.labels[:1]:
        return None
    return node.array[evaluate(rows, rows.labels)], rows.labels[0], columns
