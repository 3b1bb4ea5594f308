"""From a proof that a problem is infeasible to the constraints and rows that conflict."""

from __future__ import annotations

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.problem import Answer, Array, Problem
from svmdsl.results.conflict import Conflict, Overlap


def explain_conflict(
    answer: Answer, problem: Problem, inputs: Inputs, dataset: Dataset, cause: str | None
) -> Conflict:
    """`cause` is a fault in the model, which is then to blame and not the data."""
    assert answer.farkas is not None
    axis = dataset.row_axis
    found: dict[str, set[int]] = {}
    shares = np.zeros(inputs.lengths[axis] if axis else 0)
    for name, rows in problem.rows.items():
        entries = np.flatnonzero(answer.farkas.get(name, []))
        places = rows.grid.along(axis)
        if places is not None and len(entries):
            np.add.at(shares, places[entries], np.abs(answer.farkas[name][entries]))
            numbers = dataset.numbered(places[entries])
        elif len(rows.grid.shape) == 1:
            numbers = rows.grid.indices()[entries, 0]
        else:
            numbers = rows.grid.positions[entries] + 1 if rows.grid.shape else entries[:0]
        if rows.constraint and len(entries):
            found.setdefault(rows.constraint, set()).update(numbers.tolist())
    overlap = _overlap(shares, inputs, dataset)
    conflict = {name: sorted(numbers) for name, numbers in found.items()}
    where = " even in the kernel's feature space" * bool(inputs.program.written)
    shown = None if cause else overlap
    reason = _reason(list(found), shown, cause or answer.reason, problem, axis, where)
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
    problem: Problem,
    axis: str | None,
    where: str,
) -> str:
    if len(names) > 1:
        clash = f"{', '.join(names[:-1])} and {names[-1]} cannot hold together"
    else:
        clash = f"{names[0]} cannot hold" if names else "no point meets all the constraints"
    if overlap is None:
        return f"{clash}: {detail}" if detail else clash
    if any(axis in block.grid.axes for block in problem.variables.values()):
        clash = f", and {clash} with so little slack"
    else:
        clash = ""
    return (
        f"the classes are not linearly separable{where}{clash}; "
        "try soft_margin, which lets rows cross the margin at a price"
    )
