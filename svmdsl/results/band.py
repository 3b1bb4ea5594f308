"""The band between the margin lines, or the sides of a regression's tube."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.risk.margins import Margin, edge


@dataclass(frozen=True)
class Edges:
    """The levels of the decision at the margin's two edges. In regression they are levels of the
    target less the decision, and among many classes, of the lead of a row's own class."""

    lower: float
    upper: float
    pinned: bool = False
    """Whether the loss grows on both sides of the edge, as a square does."""


def lead(scores: Array, own: Array | int) -> Array:
    """Return how far class `own` outscores the best other class. Classes are the last axis."""
    is_own = np.arange(scores.shape[-1]) == np.expand_dims(own, -1)
    return np.where(is_own, scores, 0).sum(axis=-1) - np.where(is_own, -np.inf, scores).max(axis=-1)


def edges_of(margins: Sequence[Margin], task: str, decisions: Array, truth: Array) -> Edges | None:
    """Find the levels at which the model's losses begin. None unless all rows share a margin."""
    every = np.ones(len(truth), dtype=bool)
    if task == "regression":
        outward = truth - decisions
        sides = [(-outward, every), (outward, every)]
    elif task == "multiclass":
        sides = [(outward := -lead(decisions, truth - 1), every)] * 2
    else:
        sides = [(outward := -truth * decisions, truth < 0), (outward, truth > 0)]
    below, above = (edge(margins, *side) for side in sides)
    if below is None or above is None:
        return None
    if max(abs(below), abs(above)) <= ROUNDING**0.5 * np.abs(outward).max():
        return None
    sign = 1 if task == "regression" else -1
    return Edges(-sign * below, sign * above, any(each.is_pinned for each in margins))
