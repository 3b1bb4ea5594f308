"""Proving from a formula that its matrix is semidefinite, whatever the rows.

The rules are those of Berg, Christensen and Ressel, Harmonic Analysis on Semigroups, chapter 3.
A symmetric K is conditionally positive if x'Kx >= 0 whenever Σx = 0, and conditionally negative
if -K is. Distances are conditionally negative, and Schoenberg's theorem joins the two ideas:
exp(-K) is then semidefinite.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Flag, auto
from functools import reduce
from operator import and_

import numpy as np

from svmdsl.problem.operators.base import Array, chunks
from svmdsl.problem.operators.pairwise.formula import Applied, Constant, Pairwise, Reduced, Side
from svmdsl.problem.operators.pairwise.metrics import Between, DotProducts, Gaussian


class Trait(Flag):
    """The properties that have been proved of a matrix. `POSITIVE` and `NEGATIVE` mean
    semidefinite."""

    NOTHING = 0
    SYMMETRIC = auto()
    _ABOVE, _BELOW, _PLUS, _MINUS = auto(), auto(), auto(), auto()
    CONDITIONALLY_POSITIVE = SYMMETRIC | _ABOVE
    CONDITIONALLY_NEGATIVE = SYMMETRIC | _BELOW
    POSITIVE = CONDITIONALLY_POSITIVE | _PLUS
    NEGATIVE = CONDITIONALLY_NEGATIVE | _MINUS
    SEPARABLE = CONDITIONALLY_POSITIVE | CONDITIONALLY_NEGATIVE
    """A matrix such as f(p) + f(q), which is both conditionally positive and conditionally
    negative."""

    def negated(self) -> Trait:
        """Return the properties of minus the matrix."""
        swaps = {Trait._ABOVE: Trait._BELOW, Trait._PLUS: Trait._MINUS}
        swaps |= {new: old for old, new in swaps.items()}
        return reduce(Trait.__or__, (swaps.get(each, each) for each in self), Trait.NOTHING)


def proved(node: Pairwise) -> Trait:
    """Return the properties that the rules prove of the formula's matrix."""
    match node:
        case Constant(value):
            positive = Trait.POSITIVE if np.all(value >= 0) else Trait.NOTHING
            negative = Trait.NEGATIVE if np.all(value <= 0) else Trait.NOTHING
            return Trait.SEPARABLE | positive | negative
        case Between() if node.left is node.right or node.equals(node.transposed()):
            return Trait.POSITIVE if isinstance(node, DotProducts) else Trait.CONDITIONALLY_NEGATIVE
        case Gaussian(_, (distances,)):
            return Trait.POSITIVE if proved(distances) else Trait.NOTHING
        case Reduced(name, _, (body,)):
            return proved(body) if name == "add" else proved(body) & Trait.SYMMETRIC
        case Applied("guarded", (condition, body)) if _only_spares_zero(condition, body):
            return proved(body)
        case Applied():
            symmetric = all(proved(each) for each in node.operands)
            return _applied(node) | (Trait.SYMMETRIC if symmetric else Trait.NOTHING)
    return Trait.NOTHING


def _only_spares_zero(condition: Pairwise, body: Pairwise) -> bool:
    """Return whether a guard only gives 0/0 the value 0, which the rules for a quotient allow."""
    match condition:
        case Applied("greater" | "not_equal", (test, Constant(zero))) if not zero.any():
            divisors = (e.operands[1] for e in _flat(body, "multiply") if _is(e, "divide"))
            return any(_is_either(test, each) for each in divisors) and _is_distance(test)
    return False


def _applied(node: Applied) -> Trait:
    first, is_pair = node.operands[0], len(node.operands) == 2 and _are_mirrored(node.operands)
    match node.name:
        case "add" | "subtract":
            return _sum(list(_terms(node)))
        case "multiply":
            return _product(list(_flat(node, "multiply")))
        case "divide":
            return _quotient(*node.operands)
        case "exp" if Trait.CONDITIONALLY_POSITIVE in proved(first):
            return Trait.POSITIVE
        case "log" if _is_distance(first, least=1):
            return Trait.CONDITIONALLY_NEGATIVE
        case "abs" | "absolute" | "square" if _is_difference(first):
            return Trait.CONDITIONALLY_NEGATIVE
        case "maximum" if is_pair:  # (p + q + |p - q|) / 2
            return Trait.NEGATIVE if _least(first, -1) >= 0 else Trait.CONDITIONALLY_NEGATIVE
        case "logical_and" | "logical_or" if is_pair:
            return Trait.SYMMETRIC
        case "equal" if is_pair:
            return Trait.POSITIVE
        case "not_equal" if is_pair:
            return Trait.CONDITIONALLY_NEGATIVE
    return Trait.NOTHING if node.exponent is None else _power(first, node.exponent)


def _sum(terms: Sequence[tuple[int, Pairwise]]) -> Trait:
    """Return the properties of a sum of signed terms. Its terms in one row must come in pairs f(p)
    + f(q)."""
    for sign in (1, -1):
        if not _are_mirrored([each for s, each in terms if s == sign and isinstance(each, Side)]):
            return Trait.NOTHING
    parts = [(s, Trait.SEPARABLE if isinstance(e, Side) else proved(e)) for s, e in terms]
    return reduce(and_, (known if sign > 0 else known.negated() for sign, known in parts))


def _product(factors: Sequence[Pairwise]) -> Trait:
    """Return the properties of a product. By Schur's theorem, a product of semidefinite matrices is
    semidefinite, and f(p)·f(q) is one of rank one. A single matrix that is multiplied by constants
    keeps whatever is proved of it."""
    sides = [each for each in factors if isinstance(each, Side)]
    constants = [proved(each) for each in factors if isinstance(each, Constant)]
    varying = [proved(each) for each in factors if not isinstance(each, Side | Constant)]
    if not (_are_mirrored(sides) and all(varying)):
        return Trait.NOTHING
    result = varying.pop() if len(varying) == 1 and not sides else Trait.POSITIVE
    for known in constants + varying:
        if Trait.POSITIVE not in known and Trait.NEGATIVE not in known:
            return Trait.SYMMETRIC
        result = result if Trait.POSITIVE in known else result.negated()
    return result


def _quotient(above: Pairwise, below: Pairwise) -> Trait:
    divisors = list(_flat(below, "multiply"))
    if _is(below, "sqrt") and _is_rank_one(below.operands[0]):
        divisors = list(_flat(below.operands[0], "multiply"))
    if all(isinstance(each, Side | Constant) for each in divisors):
        return _product([above, *divisors])  # x and 1/x have the same sign
    if not _is_distance(below):
        return Trait.NOTHING
    if _is(above, "square") and _is_difference(above.operands[0]):
        # Chi-squared: (p - q)²/(p + q) is p + q - 4pq/(p + q), and a constant shifts p and q.
        varying = [(s, each) for s, each in _terms(below) if not isinstance(each, Constant)]
        p = above.operands[0].operands[0]
        if len(varying) == 2 and all(s > 0 and _is_either(each, p) for s, each in varying):
            return Trait.CONDITIONALLY_NEGATIVE
    # 1/d is the integral of exp(-t·d). A row where d is 0 must be 0 above.
    if all(np.all((d > 0) | (a == 0)) for a, d in _diagonals(above, below)):
        for sign in (Trait.POSITIVE, Trait.NEGATIVE):
            if sign in proved(above):
                return sign
    return Trait.NOTHING


def _power(base: Pairwise, power: float) -> Trait:
    if power > 0 and power.is_integer():
        return _product([base] * min(int(power), 2 + int(power) % 2))
    if power > 0 and (_is(base, "exp") or isinstance(base, Gaussian)):
        return Trait.POSITIVE if Trait.POSITIVE in proved(base) else Trait.NOTHING
    if _is_rank_one(base):
        return Trait.POSITIVE
    if power < 1 and _is_distance(base):
        return Trait.CONDITIONALLY_NEGATIVE if power > 0 else Trait.POSITIVE
    return Trait.NOTHING


def _is_distance(node: Pairwise, least: float = 0) -> bool:
    """Return whether the node is conditionally negative with no entry below `least`. Such a matrix
    has its least entry on the diagonal."""
    return Trait.CONDITIONALLY_NEGATIVE in proved(node) and _least(node) >= least


def _is_difference(node: Pairwise) -> bool:
    """Return whether the node is f(p) - f(q)."""
    return _is(node, "subtract") and _are_mirrored(node.operands)


def _is_rank_one(node: Pairwise) -> bool:
    """Return whether the node is f(p)·f(q), with f not negative."""
    return _is(node, "multiply") and _are_mirrored(node.operands) and _least(node.operands[0]) >= 0


def _is_either(node: Pairwise, side: Pairwise) -> bool:
    """Return whether the node is this function of one row, taken on either of the two rows."""
    return node.equals(side) or node.equals(side.transposed())


def _are_mirrored(nodes: Sequence[Pairwise]) -> bool:
    """Return whether the nodes are pairs f(p), f(q)."""
    if not all(isinstance(each, Side) for each in nodes):
        return False
    return all(
        sum(map(each.equals, nodes)) == sum(map(each.transposed().equals, nodes)) for each in nodes
    )


def _is(node: Pairwise, name: str) -> bool:
    return isinstance(node, Applied) and node.name == name


def _flat(node: Pairwise, name: str) -> Iterator[Pairwise]:
    """Yield the operands of nested applications of this function."""
    if _is(node, name):
        for each in node.operands:
            yield from _flat(each, name)
    else:
        yield node


def _terms(node: Pairwise, sign: int = 1) -> Iterator[tuple[int, Pairwise]]:
    """Yield the terms of nested sums and differences, each with its sign."""
    if _is(node, "add") or _is(node, "subtract"):
        yield from _terms(node.operands[0], sign)
        yield from _terms(node.operands[1], sign if _is(node, "add") else -sign)
    else:
        yield sign, node


def _least(node: Pairwise, sign: int = 1) -> float:
    """Return the least entry on the diagonal of `sign * node`."""
    return min((float(np.min(sign * values)) for (values,) in _diagonals(node)), default=0.0)


def _diagonals(*nodes: Pairwise) -> Iterator[list[Array]]:
    """Return the diagonals of the nodes, a few rows at a time."""
    parts = [each for node in nodes for each in node.walk()]
    arrays = [each.values for each in parts if isinstance(each, Side)]
    arrays += [each.left for each in parts if isinstance(each, Between)]
    size = min((each.shape[0] for each in arrays), default=1)
    width = max((each.shape[-1] for each in arrays if each.ndim > 1), default=1)
    return ([node.paired(at, at) for node in nodes] for at in chunks(size, width))
