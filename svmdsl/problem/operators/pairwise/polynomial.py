"""The features whose dot products are a polynomial kernel."""

from __future__ import annotations

import itertools
import math
from collections import Counter

import numpy as np
from numpy.polynomial import Polynomial

from svmdsl.problem.operators.base import Array
from svmdsl.problem.operators.pairwise.formula import MOST_SQUARINGS, Applied, Constant, Pairwise
from svmdsl.problem.operators.pairwise.metrics import DotProducts
from svmdsl.shifted import as_dense

MOST_ENTRIES = 10_000_000
MOST_FEATURES = 20_000


def monomials(formula: Pairwise) -> Array | None:
    """Return features Φ such that ΦΦᵀ is the formula's matrix. Return None unless the formula is a
    polynomial in one dot product, with no negative coefficient and few enough terms."""
    products = [each for each in formula.walk() if isinstance(each, DotProducts)]
    if not products or not all(each.equals(products[0].transposed()) for each in products):
        return None
    if (polynomial := _polynomial(formula)) is None or np.any(polynomial.coef.astype(float) < 0):
        return None
    rows, degrees = products[0].left, np.flatnonzero(polynomial.coef)
    count = sum(math.comb(rows.shape[1] + k - 1, k) for k in map(int, degrees))
    if not 0 < count <= min(MOST_FEATURES, MOST_ENTRIES // rows.shape[0]):
        return None
    rows, columns = as_dense(rows), []
    for k in map(int, degrees):
        for chosen in itertools.combinations_with_replacement(range(rows.shape[1]), k):
            orders = math.factorial(k) / math.prod(map(math.factorial, Counter(chosen).values()))
            columns.append(np.sqrt(polynomial.coef[k] * orders) * rows[:, chosen].prod(axis=1))
    return np.column_stack(columns)


def _polynomial(node: Pairwise) -> Polynomial | None:
    """Return the node as a polynomial in the dot product, or None if it is not one."""
    if isinstance(node, DotProducts):
        return Polynomial([0.0, 1.0])
    if isinstance(node, Constant):
        return Polynomial([float(node.value)])
    if not isinstance(node, Applied):
        return None
    parts = [part for each in node.operands if (part := _polynomial(each)) is not None]
    if len(parts) < len(node.operands):
        return None
    if node.exponent is not None:
        whole = node.exponent.is_integer() and 0 <= node.exponent <= MOST_SQUARINGS
        return parts[0] ** int(node.exponent) if whole else None
    if node.name == "divide" and not parts[1].degree():
        return parts[0] / parts[1].coef[0]
    if node.name == "multiply":
        return parts[0] * parts[1]
    return parts[0] + parts[1] if node.name == "add" else None
