"""A formula in one unknown t as polynomials between knots. It needs NumPy, so it is imported late.

The last axis of every array runs over the entries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from svmdsl.atoms.builders import Array
from svmdsl.language import tree as t
from svmdsl.language.pieces import Leaf, refusal
from svmdsl.language.walk import children

JOIN = 1e-9
"""Pieces meet if they differ by this share of their terms, which allows for ten written digits."""
_TESTS: dict[str, np.ufunc] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_TESTS |= {"==": np.equal, "!=": np.not_equal, "and": np.logical_and, "or": np.logical_or}


@dataclass(frozen=True)
class Pieces:
    """A convex function, which times `sign` is the formula."""

    knots: Array
    pieces: Array
    """The coefficients of 1, t and t², below each knot and then above the last."""
    kinks: Array
    """How far the slope rises at each knot."""
    sign: int


def convex_pieces(node: t.Expr, lines: Sequence[tuple[Array, Array]]) -> Pieces:
    """Each leaf is `level + slope·t`. A function that is neither convex nor concave is refused."""
    with np.errstate(all="ignore"):
        formula = _Formula(
            [np.array([level, slope, np.zeros_like(slope)]) for level, slope in lines]
        )
        knots = _filled(formula.knots(node))
        pieces = np.array([formula.near(node, at) for at in _between(knots)])
    if not np.isfinite(pieces).all():
        raise refusal("a piece of this choice has no finite value", node.span)
    needed = np.any(pieces[1:] != pieces[:-1], axis=(1, 2))
    knots, pieces = knots[needed], pieces[np.append(True, needed)]
    powers = np.stack([knots**0, knots, knots**2], axis=1)
    if np.any(steps := _rises(pieces, powers)):
        label = f"it jumps by {abs(steps[steps != 0][0]):.6g}"
        raise refusal("these pieces do not join up, so this is not convex", node.span, label)
    kinks = _rises(pieces, np.stack([0 * knots, knots**0, 2 * knots], axis=1))
    for sign in (1, -1):
        if np.all(sign * kinks >= 0) and np.all(sign * pieces[:, 2] >= 0):
            return Pieces(knots, sign * pieces, sign * kinks, sign)
    label = "its slope rises in one place and falls in another"
    raise refusal("these pieces make a function that is not convex", node.span, label)


def _rises(pieces: Array, powers: Array) -> Array:
    below, above = pieces[:-1] * powers, pieces[1:] * powers
    rises = (above - below).sum(axis=1)
    return np.where(abs(rises) > JOIN * (abs(above) + abs(below)).sum(axis=1), rises, 0)


def _distinct(knots: Array) -> Array:
    """In order, with nan at the end for those that an entry lacks."""
    knots = np.sort(np.where(np.isfinite(knots), knots, np.nan), axis=0)
    knots[1:][np.isclose(knots[1:], knots[:-1], rtol=1e-12, atol=0)] = np.nan
    knots = np.sort(knots, axis=0)
    return knots[~np.isnan(knots).all(axis=1)]


def _filled(knots: Array) -> Array:
    """At least one for each entry, and no nan. A knot that is not needed does no harm."""
    knots = knots if len(knots) else np.zeros((1, knots.shape[1]))
    last = np.nan_to_num(np.fmax.reduce(knots, axis=0))
    return np.where(np.isnan(knots), last + (1 + abs(last)) * np.isnan(knots).cumsum(axis=0), knots)


def _between(knots: Array) -> Array:
    first, last = knots[:1] - 1 - abs(knots[:1]), knots[-1:] + 1 + abs(knots[-1:])
    return np.vstack([first, (knots[1:] + knots[:-1]) / 2, last])


def _at(polynomial: Array, at: Array) -> Array:
    return polynomial[0] + at * (polynomial[1] + at * polynomial[2])


@dataclass(frozen=True)
class _Formula:
    leaves: Sequence[Array]

    def knots(self, node: t.Node) -> Array:
        """Where the node may change from one polynomial to another."""
        below = [np.zeros((0, self.leaves[0].shape[1])), *map(self.knots, children(node))]
        found = [inner := _distinct(np.vstack(below))]
        if not isinstance(node, t.Compare | t.Call):
            return inner
        cuts = _filled(inner)
        ends = np.pad(cuts, ((1, 1), (0, 0)), constant_values=((-np.inf, np.inf), (0, 0)))
        for at, start, end in zip(_between(cuts), ends, ends[1:], strict=False):
            sides = [self.near(each, at) for each in children(node)]
            for first, second in combinations(sides if sides[1:] else [*sides, 0 * sides[0]], 2):
                c, b, a = first - second
                half = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
                roots = np.array([c / half, half / a])
                found.append(np.where((start <= roots) & (roots <= end), roots, np.nan))
        return _distinct(np.vstack(found))

    def near(self, node: t.Node, at: Array) -> Array:
        """The polynomial that the node is near this t. A condition is the constant 1 or 0."""
        parts, one = [self.near(each, at) for each in children(node)], np.eye(3, 1)
        values = [_at(each, at) for each in parts]
        match node:
            case Leaf(place):
                return self.leaves[place]
            case t.Negate():
                return -parts[0]
            case t.Compare(operator) | t.Logical(operator):
                return one * _TESTS[operator](*values)
            case t.Not():
                return one * (values[0] == 0)
            case t.Conditional():
                return np.where(values[1] != 0, parts[0], parts[2])
            case t.Call("abs"):
                return np.where(values[0] < 0, -parts[0], parts[0])
            case t.Call(function):
                best = (np.argmax if function == "max" else np.argmin)(values, axis=0)
                return np.take_along_axis(np.array(parts), best[None, None], axis=0)[0]
            case t.Binary("+" | "-" as operator):
                return parts[0] + parts[1] if operator == "+" else parts[0] - parts[1]
            case t.Binary("/") if not parts[1][1:].any():
                return parts[0] / parts[1][0]
            case t.Binary("^") if np.all(parts[1] == one):
                return parts[0]
            case t.Binary("*" | "^" as operator) if operator == "*" or np.all(parts[1] == 2 * one):
                whole = np.zeros((5, len(at)))
                for i, j in product(range(3), repeat=2):
                    whole[i + j] += parts[0][i] * parts[operator == "*"][j]
                if not whole[3:].any():
                    return whole[:3]
        raise refusal("this piece is not a polynomial of degree at most 2", node.span)
