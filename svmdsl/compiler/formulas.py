"""Translating a known array over two labels into a `Pairwise` formula in two rows of data.

Dot products, distances and the Gaussian kernel are recognised here, so that each tile of them takes
one library call.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.atoms import Atom
from svmdsl.compiler.known import Known, Leaf, Operation, Window, evaluate
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, volume
from svmdsl.problem.limits import reserve
from svmdsl.problem.operators import Array, Gram
from svmdsl.problem.operators.pairwise.formula import (
    GUARDED,
    Applied,
    Constant,
    Pairwise,
    Reduced,
    Side,
    equal,
    guarded,
)
from svmdsl.problem.operators.pairwise.metrics import (
    Between,
    Distances,
    DotProducts,
    Gaussian,
    Manhattan,
)
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.shifted import is_compressed, unshifted


@dataclass(eq=False)
class Deferred(Operation):
    """A sum or maximum of one operand over the features, for each pair of rows. It is not evaluated
    until its use is known, since a sum against it needs no array of all the pairs."""

    over: Label
    """The label of the features. No other node has it."""

    def __post_init__(self) -> None:
        """A node such as `K[i, i]` no longer runs over pairs of rows, and so is not deferred."""
        self.labels = minus(self.operands[0].labels, (self.over,))
        self.is_sparse, self.is_deferred = False, len(self.labels) == 2

    @cached_property
    def _gram(self) -> Gram | None:
        """The node as a function of two rows, if it is one."""
        is_gram = self.is_deferred and is_pairwise(self, *self.labels) and volume(self.labels)
        return gram_of(self, *self.labels) if is_gram else None

    @cached_property
    def computed(self) -> Known:
        """The node's entries, all evaluated."""
        if self._gram:
            return Leaf(self._gram.dense(), self.labels)
        return self.operands[0].reduced(str(self.function), (self.over,))

    def in_window(self, order: Labels, window: Window, strict: bool = True) -> Array:
        """A window of a large matrix is worked out by itself, and is not kept."""
        if not (window and self._gram) or self._gram.is_small:
            return self.computed.in_window(order, window)
        tile = self._gram.tile(*(window.get(label, slice(None)) for label in self.labels))
        return Leaf(tile, self.labels).in_window(order, {})


def is_pairwise(node: Known, down: Label, across: Label) -> bool:
    """Return whether the node is worked out from a row for each label, and holds no number for a
    pair."""
    return not any(down in leaf.labels and across in leaf.labels for leaf in node.leaves())


def formula_of(node: Known, down: Label, across: Label) -> Pairwise:
    """Return a pairwise node that has just these two labels as a formula in two rows."""
    return _Translator(down, across).formula(node)


def gram_of(node: Known, down: Label, across: Label) -> Gram:
    """Return the Gram matrix of a pairwise node that has just these two labels."""
    spans = (each.span for each in node.walk() if isinstance(each, Operation) and each.span)
    return Gram.of(formula_of(node, down, across), (down.size, across.size), next(spans, None))


@dataclass(frozen=True)
class _Translator:
    """The translation of nodes whose labels `down` and `across` run over the two rows. Inside a
    reduction, `feature` runs over their features. An entry with no value is an error only if
    `strict`."""

    down: Label
    across: Label
    feature: Label | None = None
    strict: bool = True

    def formula(self, node: Known) -> Pairwise:
        if not (self.down in node.labels and self.across in node.labels):
            return self._one_sided(node)
        if isinstance(node, Deferred):
            body = replace(self, feature=node.over).formula(node.operands[0])
            metric = _metric(body) if node.function == "add" else None
            return metric or Reduced(str(node.function), node.over.size, (body,))
        assert isinstance(node, Operation)
        if node.function == GUARDED:
            holds, lenient = self.formula(node.operands[0]), replace(self, strict=False)
            both = holds, lenient.formula(node.operands[1])
            return Applied(GUARDED, both, partial(guarded, span=node.span))
        atom = node.function if isinstance(node.function, Atom) else None
        name = str(atom.ufunc or atom.name if atom else node.function)
        function = atom.value if atom and not atom.ufunc else None
        undefined = node.undefined if self.strict else None
        operands = tuple(map(self.formula, node.operands))
        return simplified(Applied(name, operands, function, node.span, undefined))

    def _one_sided(self, node: Known) -> Pairwise:
        """Translate a node that depends on at most one of the two rows."""
        own = [label for label in (self.down, self.across) if label in node.labels]
        order = (*own, *([self.feature] if self.feature else []))
        values = _sparse_rows(node, order)
        if values is None:
            reserve(volume(order))
            values = np.asarray(node.in_window(order, {}, self.strict), dtype=float)
        if not own:
            return Constant(values if values.size > 1 else values.reshape(()))
        return Side(values, int(own[0] is self.across))


def _sparse_rows(node: Known, order: tuple[Label, ...]) -> Any:
    """Return the node as sparse rows with these labels, if it is a multiple of a sparse matrix.
    Otherwise return None."""
    varying = [each for each in node.factors() if each.labels]
    found = varying[0].compressed_matrix() if len(varying) == 1 else None
    if not found or found[1:] != order or found[0].shape != shape_of(order):
        return None
    numbers = (float(evaluate(each, ())) for each in node.factors() if not each.labels)
    return reduce(lambda matrix, number: matrix * number, numbers, found[0])


def simplified(node: Applied) -> Pairwise:
    """Return an equal formula in the form that the metrics and the proofs of definiteness
    expect."""
    match node:
        case Applied("square", (Applied("sqrt", (Distances() as distances,)),)):
            return distances
        case Applied("exp", (exponent,)):
            scale, inner = _multiple(exponent)
            if isinstance(inner, Distances) and -np.inf < scale < 0:
                return Gaussian(-scale, (inner,))
        case Applied("where", (holds, Constant(yes), Constant(no))) if not no.any():
            if np.isfinite(yes).all():
                both = (Constant(yes), holds)
                return Applied("multiply", both) if yes.any() else Constant(no)
        case Applied("multiply", (Applied("subtract") as a, b)) if a.equals(b):
            return replace(node, name="square", operands=(a,))
        case Applied("multiply", (a, b)):
            for above, other in ((a, b), (b, a)):
                match other:
                    case Applied("divide", (Constant(one), below)) if np.all(one == 1):
                        return replace(other, operands=(above, below))
    return node


def _multiple(node: Pairwise) -> tuple[Any, Pairwise]:
    """Return c and f, where the node is c·f for a constant c. There may be a c for each feature."""
    match node:
        case Applied("multiply", (Constant(c), inner) | (inner, Constant(c))):
            scale, rest = _multiple(inner)
            return scale * c, rest
        case Applied("divide", (inner, Constant(c))) if c.all():
            scale, rest = _multiple(inner)
            return scale / c, rest
    return 1.0, node


def _metric(body: Pairwise) -> Pairwise | None:
    """Return the body's sum over the features as a dot product or a distance, which may have
    weights. Return None if it is neither."""
    weight, inner = _multiple(body)
    if not np.all(np.isfinite(weight) & (weight >= 0)):
        return None
    kind: type[DotProducts | Distances | Manhattan]
    pair: Pairwise
    match inner:
        case Applied("multiply"):
            kind, scale, pair = DotProducts, np.sqrt(weight), inner
        case Applied("square" | "abs" as name, (difference,)):
            scale, pair = _multiple(difference)
            if not (isinstance(pair, Applied) and pair.name == "subtract"):
                return None
            kind = Distances if name == "square" else Manhattan
            scale = scale * (np.sqrt(weight) if name == "square" else weight)
        case _:
            return None
    rows = {each.axis: each.values for each in pair.operands if isinstance(each, Side)}
    if len(rows) < 2 or rows[0].shape[1] != rows[1].shape[1]:
        return None
    left, right = _times(rows[0], scale), _times(rows[1], scale)
    if kind is DotProducts and (found := _common(left, right)):
        return Applied("multiply", (Constant(np.array(found[0])), DotProducts(found[1], found[1])))
    return between(kind, left, right)


def between(kind: type[Between], left: Any, right: Any) -> Between:
    """Return the dot products or distances of this kind between two sets of rows."""
    if kind is not DotProducts:  # A distance is the same when both rows move alike.
        left, right = unshifted(left, right)[0]
    return kind(left, left if equal(left, right) else right)


def _common(left: Any, right: Any) -> tuple[float, Array] | None:
    """Return c and the larger of two matrices, if the smaller is c times it and c is not 1, as in
    `gamma * p @ q`. Otherwise return None."""
    if is_compressed(left) or is_compressed(right) or left.shape != right.shape:
        return None
    top = np.unravel_index(np.argmax(np.abs(left)), left.shape)
    small, large = sorted((left, right), key=lambda rows: abs(rows[top]))
    c = float(small[top] / large[top]) if large[top] else 1.0
    return (c, large) if c != 1 and np.allclose(small, c * large, ROUNDING, 0) else None


def _times(rows: Any, scale: Any) -> Any:
    """Return the rows with each column scaled, in the same storage."""
    if np.all(scale == 1):
        return rows
    return sparse.csr_array(rows * scale) if sparse.issparse(rows) else rows * scale
