"""Fitted functions, linear or not, compared by their values at the same points.

A classifier is the same under a positive factor, and one with a score for each class is the same
too if a row's scores all move together. A regression is only the same if its values are.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.results import Result
from svmdsl.shifted import Shifted, column_ends, unshifted

TOLERANCE = 1e-4
MOST_ROWS = 100


class Probes(NamedTuple):
    """The points at which fits are compared: some training rows, and as many points between
    them."""

    points: Any
    rows: Array
    """The training row that gives each point its further arguments, if a decision takes any."""


def probes(data: Dataset) -> Probes:
    matrix = data.arrays[data.features or ""]
    rows = np.arange(0, matrix.shape[0], 1 + matrix.shape[0] // MOST_ROWS)
    points = matrix[rows]
    if data.schema.request.takes_gram:
        return Probes(points, rows)
    (points,), shift = unshifted(points)
    if sparse.issparse(points):
        points = sparse.vstack([points, (points + points[::-1]) / 2], format="csr")
        points = points if shift is None else Shifted(points, shift)
    else:
        # Each feature moves by itself, since few rows may all lie in one plane.
        mixed = (points + np.random.default_rng(0).permuted(points, axis=0)) / 2
        points = np.concatenate([points, mixed])
    return Probes(points, np.tile(rows, 2))


def signature(result: Result, at: Probes, like: Result | None = None) -> Array | None:
    """Give a fit's values at the probes, scaled so that two results share them if they have the
    same function. They are scaled as the task of `like` asks. A result with no function gives
    None."""
    if not (result.solved and result.predictor and result.fit):
        return None
    data = result.data
    further = {name: data.arrays[name][at.rows] for name in data.schema.request.arguments}
    try:
        points = result.predictor.points({data.features or "": at.points, **further})
        vote = result.predictor.vote  # Votes do not scale with the decisions.
        values = vote.leads(points) if vote else result.predictor.on(points)
    except SvmError:
        return None
    if result.fit.constant:
        values = np.broadcast_to(values.mean(axis=0), values.shape)
    like = like or result
    if like.program.task == "regression":
        return values / target_range(like)
    if like.task == "multiclass" and values.ndim > 1:
        values = values - values.mean(axis=1, keepdims=True)
    return values / (np.sqrt(np.mean(values**2)) or 1)


def target_range(result: Result) -> float:
    """Give the range of a regression's target, or 1 if it has none."""
    return float(np.ptp(result.data.arrays.get(result.program.target or "", 0))) or 1


def distance(first: Array | None, second: Array | None) -> float:
    """Give the largest difference between two signatures, or infinity if they do not compare."""
    if first is None or second is None or first.shape != second.shape:
        return np.inf
    return float(np.abs(first - second).max())


def signatures(first: Result, second: Result) -> tuple[Array | None, Array | None]:
    """Give two fits' signatures on the data of the first, and scaled as its task asks."""
    points = probes(first.data)
    return signature(first, points), signature(second, points, first)


def space(result: Result) -> tuple[object, ...]:
    """Give what two results must share for their functions to be compared: the features, the
    classes and the shape of the data."""
    data = result.data
    shape = data.arrays[data.features].shape if data.features else None
    return data.schema.feature_names, data.schema.classes, shape


def function_of(result: Result) -> Array | None:
    """Describe a fit that is not constant by its signature on its own training data."""
    if not result.data.features or not result.fit or result.fit.constant:
        return None
    return signature(result, probes(result.data))


def hyperplane_of(result: Result) -> Array | None:
    """Describe a linear classifier in terms that no shift or change of units alters.

    Comparing w and b themselves would mislead: on shifted data b dwarfs w, and a feature in large
    units has a tiny weight that matters all the same. So the description is the weights times their
    features' ranges, at unit length, and then each row's decision as a multiple of the median one.
    Decisions alone would miss a turn that leaves every row in place.
    """
    fit, data = result.fit, result.data
    if not result.solved or result.task not in ("binary", "outlier"):
        return None
    if fit is None or fit.w is None or fit.constant or data.features is None:
        return None
    points = data.arrays[data.features]
    low, high = column_ends(points)
    direction = np.ravel(fit.w) * (high - low)
    scores = result.fitted().on(points)
    # Most rows may lie on the plane, and then the median is only rounding.
    typical = max(np.median(np.abs(scores)), 1e-8 * np.abs(scores).max())
    return np.append(direction / np.linalg.norm(direction), scores / typical)


def alike(results: Sequence[Result], describe: Callable[[Result], Array | None]) -> list[list[int]]:
    """Group the places of the results whose descriptions agree with that of the group's first."""
    groups: list[list[int]] = []
    firsts: list[tuple[object, Array]] = []
    means = np.empty(len(results))
    for place, result in enumerate(results):
        if (values := describe(result)) is None:
            continue
        kind = space(result), result.task, values.shape
        # Comparing the means rules out most pairs of a long sweep at once.
        reach = TOLERANCE * (1 + np.abs(values).mean())
        for k in np.flatnonzero(np.abs(means[: len(groups)] - values.mean()) <= reach):
            if firsts[k][0] == kind and np.allclose(firsts[k][1], values, TOLERANCE, TOLERANCE):
                groups[k].append(place)
                break
        else:
            means[len(groups)] = values.mean()
            firsts.append((kind, values))
            groups.append([place])
    return groups


def angle_between(first: Result, second: Result) -> float | None:
    """Give the degrees between two hyperplanes' normals, in the features as the models saw them."""
    if space(first) != space(second):
        return None
    assert first.fit and second.fit and first.fit.w is not None and second.fit.w is not None
    u, v = (np.ravel(w) / np.linalg.norm(w) for w in (first.fit.w, second.fit.w))
    # An arc cosine would lose half the digits of a small angle.
    return float(np.degrees(2 * np.arctan2(np.linalg.norm(u - v), np.linalg.norm(u + v))))
