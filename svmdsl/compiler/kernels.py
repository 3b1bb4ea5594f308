"""Sums against a kernel. They become products with its Gram matrix, which is not formed."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse

from svmdsl.atoms.divide import DIVIDE
from svmdsl.compiler.formulas import Deferred, gram_of, is_pairwise
from svmdsl.compiler.known import ONE, Known, Leaf, Operation, Substitution, positions
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, union, volume
from svmdsl.compiler.operations import apply, times
from svmdsl.problem import Array, Diagonal, Operator, Sparse
from svmdsl.problem.operators import Gram, Kernel
from svmdsl.problem.operators.pairwise.definite import Trait
from svmdsl.problem.operators.pairwise.formula import Applied, Constant

MOST_COPIES = 256
"""The most classes, or kernels of a family, that get a term each. Beyond that the kernel is
formed."""


@dataclass(frozen=True)
class _Product:
    """A product that has a kernel among its factors, which are grouped by the labels that they use.
    `down` runs along the kernel's rows, and `across`, which is summed over, along its columns."""

    down: Label
    across: Label
    both: Known
    """The product of the factors that use both labels, which is the kernel."""
    weights: Known
    """The product of the factors that use `across` and not `down`."""
    rest: Known
    """The product of the factors that do not use `across`."""

    @staticmethod
    def of(parts: Sequence[Known], over: Labels) -> _Product | None:
        """Group the factors. Return None unless one of a kernel's two labels is in `over`."""
        pair = _pair(parts)
        across = next((label for label in reversed(over) if label in pair), None)
        if across is None:
            return None
        (down,) = minus(pair, (across,))
        split = [each for part in parts for each in _factors(part, down, across)]
        both = times(*(each for each in split if {down, across} <= set(each.labels)))
        weights = (each for each in split if across in each.labels and down not in each.labels)
        rest = (each for each in split if across not in each.labels)
        found = _Product(down, across, both, times(*weights), times(*rest))
        return found if is_pairwise(both, down, across) else None

    @property
    def family(self) -> Labels:
        """The further labels along which the kernel changes, as one does for each of several
        widths."""
        return minus(self.both.labels, (self.down, self.across))

    def kernel(self, fixed: Substitution) -> Operator:
        """Return the kernel at these places of its family. If its rows are picked from a symmetric
        matrix, that whole matrix is kept, so that it is still known to be symmetric."""
        node, down = self.both.substituted(fixed), self.down
        if picks := _picks(node, down, self.across.size):
            whole = self.across.fresh()
            gram = gram_of(_unpicked(node, down, whole), whole, self.across)
            if gram.is_symmetric:
                return _positive(gram).take(picks.flat((down,)))
        return _positive(gram_of(node, down, self.across))


def _positive(gram: Gram) -> Kernel:
    """Return the matrix as an operator. A negative semidefinite one becomes -1 times a positive
    one. That arises because `min` is compiled as `-max`, and a sum takes the sign outside."""
    if Trait.NEGATIVE not in gram.traits or gram.is_proved:
        return Kernel.of(gram)
    negated = Applied("multiply", (Constant(np.array(-1.0)), gram.formula))
    return Kernel.of(Gram.of(negated, gram.shape, gram.span)).scaled(-1.0)


def _picks(node: Known, label: Label, size: int) -> Leaf | None:
    """Return the index by which the label picks rows, if every array that it indexes has `size`
    rows and is picked from by that one index."""
    users = [leaf for leaf in node.leaves() if label in leaf.labels]
    first = users[0].indices[0]
    if not isinstance(first, Leaf) or first.indices != (label,):
        return None
    for leaf in users:
        index, others = leaf.indices[0], Leaf(leaf.array, leaf.indices[1:]).labels
        same = isinstance(index, Leaf) and index.array is first.array and index.indices == (label,)
        if not same or label in others or leaf.array.shape[0] != size:
            return None
    return first


def _pair(parts: Sequence[Known]) -> Labels:
    """Return the two labels of the first kernel in these factors."""
    nodes = (each for part in parts for each in part.walk())
    return next((e.labels for e in nodes if isinstance(e, Deferred) and e.is_deferred), ())


def _factors(node: Known, down: Label, across: Label) -> Iterator[Known]:
    """Yield the node's factors. A divisor becomes a factor of its reciprocal, unless it depends on
    both labels."""
    for each in node.factors():
        if isinstance(each, Operation) and each.function is DIVIDE:
            above, below = each.operands
            if not {down, across} <= set(below.labels):
                yield from _factors(above, down, across)
                each = apply(DIVIDE, ONE, below, span=each.span)
        yield each


def _unpicked(node: Known, old: Label, new: Label) -> Known:
    """Return the node with the label `new` running over all the rows from which `old` picked
    some."""
    if isinstance(node, Leaf):
        return Leaf(node.array, (new, *node.indices[1:])) if old in node.labels else node
    assert isinstance(node, Operation)
    return replace(node, operands=tuple(_unpicked(each, old, new) for each in node.operands))


def _each_place(labels: Labels) -> Iterator[dict[Label, Leaf]]:
    """Yield a substitution that fixes these labels, for each of their combinations."""
    for place in itertools.product(*map(range, shape_of(labels))):
        yield {label: Leaf(np.array(at)) for label, at in zip(labels, place, strict=True)}


def _flat(node: Known, fixed: Substitution, order: Labels) -> Array:
    return node.substituted(fixed).flat(order)


def kernel_sum(parts: Sequence[Known], over: Labels) -> tuple[Known, Labels] | None:
    """Sum a product of known factors, one of which is a kernel, over some of these labels. Return
    the result and the labels that remain to be summed over, or None if the kernel must be
    formed."""
    found = _Product.of(parts, over)
    if found is None:
        if volume(over) > MOST_COPIES or not set(_pair(parts)).isdisjoint(over):
            return None
        members = (times(*parts).substituted(fixed) for fixed in _each_place(over))
        return reduce(lambda a, b: apply("add", a, b), members), ()
    if volume(found.family) > MOST_COPIES:
        return None
    others = minus(found.weights.labels, (found.across, *found.family))
    products = []
    for fixed in _each_place(found.family):
        (term,) = _positive(gram_of(found.both.substituted(fixed), found.down, found.across)).terms
        weights = _flat(found.weights, fixed, (found.across, *others))
        sums = term.gram.dot(weights.reshape(found.across.size, -1))
        products.append(term.left.diagonal()[:, None] * sums)
    labels = (*found.family, found.down, *others)
    summed = Leaf(np.reshape(products, shape_of(labels)), labels)
    return times(found.rest, summed), minus(over, (found.across,))


def kernel_coefficient(
    parts: Sequence[Known], index: Leaf, rows: Labels, width: int
) -> Operator | None:
    """Return the matrix C with `(C @ x)[rows] = Σ parts · x[index]`, if that sum is against a
    kernel that need not be formed. Otherwise return None."""
    if not any(part.is_deferred for part in parts):
        return None
    summed = minus(index.labels, rows)
    found = _Product.of(parts, tuple(sorted(summed, key=lambda label: label in index.indices)))
    if found is None or found.across not in index.labels or not volume(rows + summed):
        return None
    down, across = found.down, found.across
    # Where each row picks its own unknowns, as in A[y[i], j], every class gets a term, which is 0
    # in the rows of the other classes.
    index, chosen = index.unchosen((across,))
    copies = minus(union(found.family, found.weights.labels, index.labels), (across,))
    if down in copies or volume(copies) > MOST_COPIES:
        return None
    free, terms = minus(union(rows, summed), (*copies, across)), []
    single = None if found.family else found.kernel({})
    for fixed in _each_place(copies):
        matches = (apply("equal", choice, fixed[label]) for label, choice in chosen.items())
        scale = _flat(times(found.rest, *matches), fixed, free)
        places = _flat(positions(rows), fixed, free), positions((down,)).flat(free)
        left = _sparse(scale, places, (volume(rows), down.size))
        places = np.arange(across.size), _flat(index, fixed, (across,))
        right = _sparse(_flat(found.weights, fixed, (across,)), places, (across.size, width))
        terms.append(left @ (single or found.kernel(fixed)) @ right)
    return reduce(add, terms)


def _sparse(values: Array, places: tuple[Array, Array], shape: tuple[int, int]) -> Operator:
    """Return the matrix with these values at these rows and columns, as a `Diagonal` if it is
    one."""
    if shape[0] == shape[1] and all(np.array_equal(at, np.arange(shape[0])) for at in places):
        return Diagonal(values.astype(float))
    used = np.flatnonzero(values)
    entries = values[used], (places[0][used], places[1][used])
    return Sparse(sparse.csr_array(entries, shape, float))
