"""From a proof that a problem is infeasible to the constraints and rows that conflict."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.problem import Array, Grid
from svmdsl.results.conflict import Conflict, Overlap


def explain_conflict(
    proof: Iterable[tuple[str | None, Grid, Array]],
    inputs: Inputs,
    dataset: Dataset,
    cause: str | None,
    detail: str | None = None,
) -> Conflict:
    """The proof has the multipliers of each block of rows, with its constraint's name and its grid.
    `cause` is a fault in the model, which is then to blame and not the data."""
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
    conflict = {name: sorted(numbers) for name, numbers in found.items()}
    where = " even in the kernel's feature space" * bool(inputs.program.written)
    has_slack = any(axis in each.axes for each in inputs.program.stages[inputs.stage].variables)
    shown = None if cause else overlap
    reason = _reason(list(found), shown, cause or detail, has_slack, where)
    return Conflict(conflict, overlap, reason)


def _overlap(shares: Array, inputs: Inputs, dataset: Dataset) -> Overlap | None:
    """The rows' multipliers give each class a weighted mean. If the two agree, the hulls meet."""
    matrix, target = dataset.schema.request.matrix, inputs.program.target
    places = np.flatnonzero(shares)
    if matrix is None or target is None or not len(places):
        return None
    labels = inputs.arrays[target]
    if labels.shape != shares.shape or set(labels[places]) != {-1, 1}:
        return None
    points, positive = inputs.arrays[matrix.name][places], labels[places] > 0
    points = points if isinstance(points, np.ndarray) else points.toarray()
    points = points.reshape(len(places), -1)
    weights = shares[places]
    weights /= np.where(positive, weights[positive].sum(), weights[~positive].sum())
    centred = points - points.mean(axis=0)
    apart = np.abs(np.where(positive, weights, -weights) @ centred)
    if np.any(apart > 1e-9 * np.abs(centred).max(axis=0) + 1e-14 * np.abs(points).max(axis=0)):
        return None
    point = weights @ points / 2
    if scaling := dataset.schema.scaling:
        point = point * scaling.scale + scaling.mean
    return Overlap(point, dataset.numbered(places), weights, positive)


def _reason(
    names: list[str],
    overlap: Overlap | None,
    detail: str | None,
    has_slack: bool,
    where: str,
) -> str:
    if len(names) > 1:
        clash = f"{', '.join(names[:-1])} and {names[-1]} cannot hold together"
    else:
        clash = f"{names[0]} cannot hold" if names else "no point meets all the constraints"
    if overlap is None:
        return f"{clash}: {detail}" if detail else clash
    clash = f", and {clash} with so little slack" if has_slack else ""
    return (
        f"the classes are not linearly separable{where}{clash}; "
        "try soft_margin, which lets rows cross the margin at a price"
    )
