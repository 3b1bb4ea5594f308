"""The set `head >= min(tail)`, which says that at least one of several rows holds."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from svmdsl.problem.cones.base import Cone, heads_and_tails
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array


class Choice(Cone):
    """A choice among rows. The set is not convex, so a search makes each choice before any method
    but `excess` is called."""

    feature = Feature.CHOICES
    constant = "CHOICE"

    def excess(self, s: Array, owners: Array) -> Array:
        heads, tails = heads_and_tails(s, owners)
        return tails[smallest(tails, owners)] - heads

    def _not_convex(self, *arguments: Any, **named: Any) -> NoReturn:
        raise NotImplementedError("a choice must be made before anything asks this")

    into_dual = dual_moves = tangents = curvature = standard = _not_convex


def smallest(tails: Array, owners: Array) -> Array:
    """Return the place of each cone's least tail."""
    return np.lexsort((tails, owners))[np.unique(owners, return_index=True)[1]]


CHOICE = Choice()
