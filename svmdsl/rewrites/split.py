"""In a kernel primal, a slack for two opposed rows becomes a slack for each.

Before: t >= p and t >= q, where q = -κ·p - c with κ > 0, and either t >= 0 and c >= 0, or c = 0.
After:  s >= p and u >= q, with s, u >= 0, each at the price of t. At most one of them is above 0.

So a tube, an absolute error and a pinball loss have duals with nothing but bounds on each
multiplier. Adding (κ, 1) to a pair of multipliers changes only their sum, which t's price sets.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array, Point, Problem, Variables
from svmdsl.problem.structure import Composite, KernelPrimal, Loss, analyse
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.rewrites.step import Step, changing

PROBES = 3
"""Two rows that are proportional at so many random points are proportional."""


def split(problem: Problem) -> Step | None:
    if (primal := analyse(problem).kernel_primal) is None or len(problem.rows) < 2:
        return None
    for loss in analyse(problem).losses:
        if (rates := _opposition(primal, loss)) is not None:
            return _split(problem, loss, rates)
    return None


def _opposition(primal: KernelPrimal, loss: Loss) -> Array | None:
    """κ, if the loss has two such pieces."""
    if loss.slack is None or loss.slack.integer or np.isfinite(loss.slack.upper).any():
        return None
    if len(loss.pieces) != 2 or not all(isinstance(each.rows, slice) for each in loss.pieces):
        return None
    flat, random = primal.rest, np.random.default_rng(0)
    points = random.standard_normal((PROBES, len(flat.lower)))
    points[:, flat.columns[loss.slack.name]] = 0
    scores = points[:, flat.objective.hessian.columns]
    bodies = np.array([*map(flat.matrix.dot, points)]) + [*map(primal.mixing.dot, scores)]
    p, q = (bodies[:, flat.rows[each.block]] / each.coefficient for each in loss.pieces)
    first, second = (each.affine.constant for each in loss.pieces)
    with np.errstate(all="ignore"):
        rates = -np.sum(p * q, axis=0) / np.sum(p * p, axis=0)
        opposed = (rates > 0) & (np.abs(q + rates * p) <= ROUNDING * np.abs(q).sum(axis=0))
        room, noise = -second - rates * first, ROUNDING * np.abs(second)
    apart = (room >= -noise) & (loss.floor <= 0) & ((loss.floor == 0) | (room <= noise))
    return rates if np.all(opposed & apart) else None


def _split(problem: Problem, loss: Loss, rates: Array) -> Step:
    assert loss.slack is not None
    name, after, parts = loss.slack.name, Composite.of(problem, [loss]).regulariser, []
    for piece in loss.pieces:
        rows = problem.rows[piece.block]
        parts.append(part := Variables.added(problem.fresh(f"{name} in {rows.name}"), loss.size, 0))
        body = rows.body.without(name) + part.expression.scaled(piece.coefficient)
        after = loss.charged(after.including(replace(rows, body=body)), part, loss.weight)

    def shifted(y: Point, by: Array) -> Point:
        pairs = zip(loss.pieces, (rates * by, by), strict=True)
        return {each.block: y[each.block] + step / each.coefficient for each, step in pairs}

    def levelled(y: Point) -> Point:
        price = loss.cost - sum(y[rows] @ each for rows, each in loss.budgets.items())
        lacking = price * loss.weight - sum(
            y[each.block] * each.coefficient for each in loss.pieces
        )
        lacking = np.where(loss.floor < 0, lacking, np.minimum(lacking, 0))
        return {} if loss.squared else shifted(y, lacking / (1 + rates))

    def forward(x: Point, y: Point) -> tuple[Point, Point]:
        first, second = (y[each.block] * each.coefficient for each in loss.pieces)
        larger = first > rates * second
        slacks = {parts[0].name: x[name] * larger, parts[1].name: x[name] * ~larger}
        return slacks, shifted(y, -np.minimum(first / rates, second))

    def joined(x: Point) -> Point:
        return {name: x[parts[0].name] + x[parts[1].name]}

    summary = "give each of two opposed rows a slack of its own"
    return Step("split", summary, after, changing(x=joined, ray=joined, duals=levelled), forward)
