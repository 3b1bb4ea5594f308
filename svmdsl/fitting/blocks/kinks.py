"""Sharing out the slopes of the scores that lie on a kink, where any slope in some set will do.

If there are more such scores than a working set can hold, no solve gives each its own multiplier.
A rule does: the multipliers are the slopes of a smooth cost at one *direction*, which is short to
send. The smooth cost has the same set of slopes as the kink, so they are always valid.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.atoms.logsumexp import ATOM as LOGSUMEXP
from svmdsl.problem import Array
from svmdsl.risk.design import Design, stacked
from svmdsl.risk.losses import Hinge, Largest, Loss, SmoothGroups
from svmdsl.risk.losses.base import at, renumbered
from svmdsl.risk.risk import Cost

INSIDE = 1e-3
"""A multiplier that is this share away from its bounds shows that its score is on the kink."""


def is_shared(loss: Loss) -> bool:
    """Whether the loss has kinks with bounded slopes, of a kind that the rule takes."""
    hinge = loss.outer if isinstance(loss, Largest) else loss
    return isinstance(hinge, Hinge) and hinge.is_kinked and 0 < loss.slope_size < np.inf


def miss(loss: Loss, z: Array, u: Array) -> float:
    """Return the furthest from its kink that a score lies, of those that the multipliers put
    there."""
    if isinstance(loss, Largest):
        largest = loss.largest(z)
        below = (largest[loss.owners] - z)[u > INSIDE * at(loss.outer.upper, loss.owners)]
        return max(below.max(initial=0), miss(loss.outer, largest, np.bincount(loss.owners, u)))
    assert isinstance(loss, Hinge)
    room = INSIDE * np.maximum(np.abs(loss.lower), np.abs(loss.upper))
    return float(np.abs(z[(loss.lower + room < u) & (u < loss.upper - room)]).max(initial=0))


def smoothed(cost: Cost, z: Array, near: float) -> tuple[Array, Cost]:
    """Return the scores that are within `near` of a kink, and their smooth cost, which has those
    scores first. A hinge becomes Huber's function, and a largest value becomes a softmax."""
    if isinstance(loss := cost.loss, Hinge):
        own = np.flatnonzero(np.abs(z) <= near)
        kept = loss.take(own)
        huber = replace(kept, softness=1 / np.subtract(kept.upper, kept.lower))
        return own, Cost(huber, cost.design.take(own), np.zeros(len(own)))
    assert isinstance(loss, Largest)
    largest, has_floor = loss.largest(z), not np.any(loss.outer.lower)
    is_at_floor = has_floor & (largest <= near)
    is_tied = z >= np.where(is_at_floor, 0, largest)[loss.owners] - near
    choices = np.bincount(loss.owners, is_tied) + is_at_floor
    own = np.flatnonzero(is_tied & (choices > 1)[loss.owners])
    groups, owners = renumbered(loss.owners[own])
    floors = np.flatnonzero(is_at_floor[groups])  # Each is one more score, which is always 0.
    weights = np.zeros(len(groups)) + at(loss.outer.upper, groups)
    softmax = SmoothGroups(LOGSUMEXP, weights, owners=np.append(owners, floors))
    design = stacked([cost.design.take(own), Design((len(floors), cost.design.shape[1]))])
    return own, Cost(softmax, design, np.zeros(design.shape[0]))
