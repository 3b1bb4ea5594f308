"""Which results have the same hyperplane.

A hyperplane is (w, b) up to a positive factor. Comparing those numbers themselves would mislead: on
shifted data b dwarfs w, and a feature in large units has a tiny weight that matters all the same.
So two hyperplanes are compared in terms that no shift or change of units alters: the scores that
they give the rows, and their weights per range of each feature.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.results import Result
from svmdsl.study.functions import TOLERANCE, space


@dataclass(frozen=True, eq=False)
class NormalForm:
    space: tuple[object, ...]
    direction: Array
    """The weights times their features' ranges, at unit length. Scores alone miss a turn that
    leaves every row in place, as there is with more features than rows."""
    scores: Array
    """Each row's decision, as a multiple of the typical one, which a far outlier does not set."""

    @property
    def signature(self) -> float:
        """One coordinate of the direction, which rules out most pairs of a long sweep at once."""
        return float(self.direction.sum() / np.sqrt(len(self.direction)))

    def matches(self, other: NormalForm) -> bool:
        return (
            self.space == other.space
            and bool(np.linalg.norm(self.direction - other.direction) <= TOLERANCE)
            and np.allclose(self.scores, other.scores, rtol=TOLERANCE, atol=TOLERANCE)
        )


def group_by_hyperplane(results: Sequence[Result]) -> list[list[int]]:
    """The places of the results that have a hyperplane, in groups that share their first's."""
    groups: list[list[int]] = []
    firsts: list[NormalForm] = []
    signatures = np.empty(len(results))
    for place, result in enumerate(results):
        if (plane := _plane(result)) is None:
            continue
        near = np.flatnonzero(np.abs(signatures[: len(firsts)] - plane.signature) <= TOLERANCE)
        same = next((k for k in near if plane.matches(firsts[k])), None)
        if same is None:
            signatures[len(firsts)] = plane.signature
            firsts.append(plane)
            groups.append([place])
        else:
            groups[same].append(place)
    return groups


def angle_between(first: Result, second: Result) -> float | None:
    """Degrees between the normals, in the features as the models saw them."""
    if space(first) != space(second):
        return None
    assert first.fit and second.fit and first.fit.w is not None and second.fit.w is not None
    u, v = (np.ravel(w) / np.linalg.norm(w) for w in (first.fit.w, second.fit.w))
    # An arc cosine would lose half the digits of a small angle.
    return float(np.degrees(2 * np.arctan2(np.linalg.norm(u - v), np.linalg.norm(u + v))))


def _plane(result: Result) -> NormalForm | None:
    fit, data = result.fit, result.data
    if not result.solved or result.task not in ("binary", "outlier"):
        return None
    if fit is None or fit.w is None or fit.constant or data.features is None:
        return None
    points = data.arrays[data.features]
    ranges = points.max(axis=0) - points.min(axis=0)
    direction = np.ravel(fit.w) * np.ravel(ranges.toarray() if sparse.issparse(ranges) else ranges)
    scores = result.fitted().on(points)
    sizes = np.abs(scores)
    # Most rows may lie on the plane, and then the median is only rounding.
    typical = max(np.median(sizes), 1e-8 * sizes.max())
    return NormalForm(space(result), direction / np.linalg.norm(direction), scores / typical)
