"""Why a model is infeasible, in constraint names and data rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.problem import Array, Grid
from svmdsl.shifted import as_dense
from svmdsl.wording import joined

Proof = Sequence[tuple[str | None, Grid, Array]]
"""For each block of rows in a proof of infeasibility: its constraint's name, grid and
multipliers."""

NO_POINT = "no point meets all the constraints"


@dataclass(frozen=True, eq=False)
class Overlap:
    """A point in the convex hulls of both classes, which no hyperplane can then separate."""

    point: Array
    """The point, in the units of the user's data."""
    rows: Array
    """The numbers of the rows of which the point is a weighted mean."""
    weights: Array
    """Each row's share in the point. They add up to 1 within each class."""
    positive: Array
    """Whether each row is of the +1 class."""


def explain_conflict(
    proof: Proof | None, inputs: Inputs, dataset: Dataset, cause: str | None, detail: str | None
) -> tuple[dict[str, list[int]] | None, Overlap | None, str]:
    """Put a proof of infeasibility into the model's own names and the data's row numbers.

    Return the data rows (or else the entries, from 1) of each constraint that takes part, any point
    where the classes overlap, and the reason in words. `cause` is a fault in the model, which is
    then to blame and not the data.
    """
    if proof is None:
        return None, None, detail or NO_POINT
    axis = dataset.row_axis
    found: dict[str, set[int]] = {}
    shares = np.zeros(inputs.lengths[axis] if axis else 0)
    for constraint, grid, multipliers in proof:
        entries = np.flatnonzero(multipliers)
        places = grid.along(axis)
        if places is not None and len(entries):
            np.add.at(shares, places[entries], np.abs(multipliers[entries]))
            numbers = dataset.numbered(places[entries])
        elif len(grid.shape) == 1:
            numbers = grid.indices()[entries, 0]
        else:
            numbers = grid.positions[entries] + 1 if grid.shape else entries[:0]
        if constraint and len(entries):
            found.setdefault(constraint, set()).update(numbers.tolist())
    overlap = _overlap(shares, inputs, dataset)
    reason = f"{joined(found)} cannot hold{' together' * (len(found) > 1)}" if found else NO_POINT
    if overlap and not cause:
        where = " even in the kernel's feature space" if inputs.program.written else ""
        has_slack = any(axis in each.axes for each in inputs.program.stages[inputs.stage].variables)
        clash = f", and {reason} with so little slack" if has_slack else ""
        reason = (
            f"the classes are not linearly separable{where}{clash}; "
            "try soft_margin, which lets rows cross the margin at a price"
        )
    elif cause or detail:
        reason += f": {cause or detail}"
    return {name: sorted(numbers) for name, numbers in found.items()}, overlap, reason


def _overlap(shares: Array, inputs: Inputs, dataset: Dataset) -> Overlap | None:
    """Find the point in both hulls, if the classes' means, weighted by `shares`, are the same."""
    matrix, target = dataset.schema.request.matrix, inputs.program.target
    places = np.flatnonzero(shares)
    if matrix is None or target is None or not len(places):
        return None
    labels = inputs.arrays[target]
    if labels.shape != shares.shape or set(labels[places]) != {-1, 1}:
        return None
    points = as_dense(inputs.arrays[matrix.name][places]).reshape(len(places), -1)
    weights, positive = shares[places], labels[places] > 0
    weights /= np.where(positive, weights[positive].sum(), weights[~positive].sum())
    centred = points - points.mean(axis=0)
    apart = np.abs(np.where(positive, weights, -weights) @ centred)
    if np.any(apart > 1e-9 * np.abs(centred).max(axis=0) + 1e-14 * np.abs(points).max(axis=0)):
        return None
    point = weights @ points / 2
    if scaling := dataset.schema.scaling:
        point = point * scaling.scale + scaling.mean
    return Overlap(point, dataset.numbered(places), weights, positive)
