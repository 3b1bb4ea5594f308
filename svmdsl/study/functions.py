"""Fitted functions, linear or not, compared by their values at the same points.

A classifier is the same under a positive factor, and one with a score for each class is the same
too if a row's scores all move together. A regression is only the same if its values are.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.results import Result

TOLERANCE = 1e-4
MOST_ROWS = 100


class Probes(NamedTuple):
    """Some training rows, and as many points between them."""

    points: Any
    rows: Array
    """The training row that gives each point its further arguments, if a decision takes any."""


def probes(data: Dataset) -> Probes:
    matrix = data.arrays[data.features or ""]
    rows = np.arange(0, matrix.shape[0], 1 + matrix.shape[0] // MOST_ROWS)
    points = matrix[rows]
    if data.schema.request.takes_gram:
        return Probes(points, rows)
    if sparse.issparse(points):
        points = sparse.vstack([points, (points + points[::-1]) / 2], format="csr")
    else:
        # Each feature moves by itself, since few rows may all lie in one plane.
        mixed = (points + np.random.default_rng(0).permuted(points, axis=0)) / 2
        points = np.concatenate([points, mixed])
    return Probes(points, np.tile(rows, 2))


def signature(result: Result, at: Probes, like: Result | None = None) -> Array | None:
    """Values of about unit size, which two results share if they have the same function. They are
    compared as the task of `like` asks. None if there is no function."""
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
    return float(np.ptp(result.data.arrays.get(result.program.target or "", 0))) or 1


def distance(first: Array, second: Array) -> float:
    """Between two signatures."""
    return float(np.abs(first - second).max()) if first.shape == second.shape else np.inf


def space(result: Result) -> tuple[object, ...]:
    """Only functions over the same features, rows and classes can be compared."""
    data = result.data
    shape = data.arrays[data.features].shape if data.features else None
    return data.schema.feature_names, data.schema.classes, shape


def group_by_function(results: Sequence[Result]) -> list[list[int]]:
    """The places of the results that have a function, in groups that share their first's."""
    groups: list[list[int]] = []
    firsts: dict[tuple[object, ...], tuple[Probes, list[Array], list[list[int]]]] = {}
    for place, result in enumerate(results):
        if not result.data.features or not result.fit or result.fit.constant:
            continue
        if (key := (space(result), result.task)) not in firsts:
            firsts[key] = probes(result.data), [], []
        points, known, members = firsts[key]
        if (values := signature(result, points)) is None:
            continue
        # One entry rules out most pairs of a long sweep at once.
        near = (k for k, other in enumerate(known) if abs(other.flat[0] - values.flat[0]) < 0.01)
        same = next((k for k in near if distance(known[k], values) <= TOLERANCE), None)
        if same is None:
            known.append(values)
            members.append([place])
            groups.append(members[-1])
        else:
            members[same].append(place)
    return groups
