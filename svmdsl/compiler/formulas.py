"""A known array over two labels, as a formula in a row of each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.atoms import Atom
from svmdsl.compiler.known import (
    GUARDED,
    Deferred,
    Known,
    Leaf,
    Operation,
    compressed_matrix,
    evaluate,
    factors,
    in_window,
)
from svmdsl.compiler.labels import Label, shape_of, volume
from svmdsl.errors import Span
from svmdsl.problem.limits import reserve
from svmdsl.problem.operators import Array, Gram
from svmdsl.problem.operators.pairwise.formula import (
    Applied,
    Constant,
    Guarded,
    Pairwise,
    Reduced,
    Side,
    equal,
)
from svmdsl.problem.operators.pairwise.metrics import Distances, DotProducts, Gaussian, Manhattan
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.shifted import is_compressed, unshifted


def leaves(node: Known) -> Iterator[Leaf]:
    if isinstance(node, Leaf):
        yield node
    else:
        for operand in node.operands:
            yield from leaves(operand)


def is_pairwise(node: Known, down: Label, across: Label) -> bool:
    """Whether it is worked out from a row for each label, and holds no number for a pair."""
    return not any(down in leaf.labels and across in leaf.labels for leaf in leaves(node))


def gram_of(node: Known, down: Label, across: Label) -> Gram:
    """The Gram matrix of a pairwise node that has just these two labels."""
    formula = _Translator(down, across).formula(node)
    span = next(_spans(node), None)
    return Gram.of(formula, (down.size, across.size), span)


def _spans(node: Known) -> Iterator[Span]:
    if isinstance(node, Operation) and node.span:
        yield node.span
    for operand in () if isinstance(node, Leaf) else node.operands:
        yield from _spans(operand)


@dataclass(frozen=True)
class _Translator:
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
            return metric or Reduced(node.function, body, node.over.size)
        assert isinstance(node, Operation)
        if node.function == GUARDED:
            holds, lenient = self.formula(node.operands[0]), replace(self, strict=False)
            return Guarded(holds, lenient.formula(node.operands[1]), node.span)
        atom = node.function if isinstance(node.function, Atom) else None
        name = str(atom.ufunc or atom.name if atom else node.function)
        function = atom.value if atom and not atom.ufunc else None
        undefined = (atom or Atom).undefined if self.strict else None
        operands = tuple(map(self.formula, node.operands))
        return _simplified(Applied(name, operands, function, node.span, undefined))

    def _one_sided(self, node: Known) -> Pairwise:
        own = [label for label in (self.down, self.across) if label in node.labels]
        order = (*own, *([self.feature] if self.feature else []))
        values = _sparse_rows(node, order)
        if values is None:
            reserve(volume(order))
            values = np.asarray(in_window(node, order, {}, self.strict), dtype=float)
        if not own:
            return Constant(values if values.size > 1 else values.reshape(()))
        return Side(values, int(own[0] is self.across))


def _sparse_rows(node: Known, order: tuple[Label, ...]) -> Any:
    """A multiple of a sparse matrix stays sparse."""
    varying = [each for each in factors(node) if each.labels]
    found = compressed_matrix(varying[0]) if len(varying) == 1 else None
    if not found or found[1:] != order or found[0].shape != shape_of(order):
        return None
    numbers = (float(evaluate(each, ())) for each in factors(node) if not each.labels)
    return reduce(lambda matrix, number: matrix * number, numbers, found[0])


def _simplified(node: Applied) -> Pairwise:
    match node:
        case Applied("square", (Applied("sqrt", (Distances() as distances,)),)):
            return distances
        case Applied("exp", (exponent,)):
            scale, inner = _multiple(exponent)
            if isinstance(inner, Distances) and -np.inf < scale < 0:
                return Gaussian(inner, -scale)
        case Applied("where", (holds, Constant(yes), Constant(no))) if not no.any():
            if np.isfinite(yes).all():
                both = (Constant(yes), holds)
                return Applied("multiply", both) if yes.any() else Constant(no)
        case Applied(
            "multiply",
            (above, Applied("divide", (Constant(one), below)) as quotient)
            | (Applied("divide", (Constant(one), below)) as quotient, above),
        ) if np.all(one == 1):
            return replace(quotient, operands=(above, below))
        case Applied("multiply", (Applied("subtract") as a, b)) if a.equals(b):
            return replace(node, name="square", operands=(a,))
    return node


def _multiple(node: Pairwise) -> tuple[Any, Pairwise]:
    """c and f, where the node is c·f. There may be a c for each feature."""
    match node:
        case Applied("multiply", (Constant(c), inner) | (inner, Constant(c))):
            scale, rest = _multiple(inner)
            return scale * c, rest
        case Applied("divide", (inner, Constant(c))) if c.all():
            scale, rest = _multiple(inner)
            return scale / c, rest
    return 1.0, node


def _metric(body: Pairwise) -> Pairwise | None:
    """The sum of this over the features, if it is a dot product or a distance, with any weights."""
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
    rows = {each.axis: each.values for each in pair.children if isinstance(each, Side)}
    if len(rows) < 2 or rows[0].shape[1] != rows[1].shape[1]:
        return None
    left, right = (
        rows[axis] if np.all(scale == 1) else _times(rows[axis], scale) for axis in (0, 1)
    )
    if kind is not DotProducts:  # A distance is the same when both rows move alike.
        left, right = unshifted(left, right)[0]
    elif found := _common(left, right):
        return Applied("multiply", (Constant(np.array(found[0])), DotProducts(found[1], found[1])))
    return kind(left, left if equal(left, right) else right)


def _common(left: Any, right: Any) -> tuple[float, Array] | None:
    """c and the larger, if one is c times the other and c is not 1, as in `gamma * p @ q`."""
    if is_compressed(left) or is_compressed(right) or left.shape != right.shape:
        return None
    top = np.unravel_index(np.argmax(np.abs(left)), left.shape)
    small, large = sorted((left, right), key=lambda rows: abs(rows[top]))
    c = float(small[top] / large[top]) if large[top] else 1.0
    return (c, large) if c != 1 and np.allclose(small, c * large, ROUNDING, 0) else None


def _times(rows: Any, scale: Any) -> Any:
    return sparse.csr_array(rows * scale) if sparse.issparse(rows) else rows * scale
