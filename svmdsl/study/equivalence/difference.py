"""What one input shows about two formulations.

An input that shows nothing either way raises an `SvmError`, which gives the reason.
"""

from dataclasses import dataclass, replace

import numpy as np

from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.results import Result
from svmdsl.study import functions
from svmdsl.study.equivalence.formulation import WORSE, Formulation
from svmdsl.study.equivalence.instances import Instance

APART = 2e-3
"""Two answers whose objectives are both certified can have functions about this far apart."""

JITTER = 1e-3
"""Rows are shaken by up to this share of their range, to break a tie."""


@dataclass(frozen=True)
class Difference:
    """How a model differs from the reference on one instance."""

    reason: str
    size: float = np.inf
    """How far apart the functions are. It is 0 where the model's fit is one of the reference's
    optima, and the model only lacks some others."""


def difference(
    reference: Formulation, other: Formulation, instance: Instance, first: Result | None = None
) -> Difference | None:
    """Say how two formulations differ on an instance, if they do. `first` is the reference's
    result, if that is known."""
    first, second = first or reference.solve(instance), other.solve(instance)
    if not (first.solved and second.solved):
        return _in_status(first, second)
    if not (first.program.decision and first.data.features):
        return _in_objective(first, second)
    ours, theirs = functions.signatures(first, second)
    if ours is None or theirs is None:
        raise SvmError("; ".join((first if ours is None else second).warnings))
    if ours.shape != theirs.shape:
        return Difference("one decision gives a single number, and the other does not")
    if (size := functions.distance(ours, theirs)) <= APART:
        return None
    unit = functions.target_range(first) if first.program.task == "regression" else None
    points = functions.probes(first.data).points
    ratings = [reference.rates(first, points, theirs, unit)]
    if ratings == ["worse"]:
        return Difference(f"its fit is not optimal for {first.model}", size)
    ratings.append(other.rates(second, points, ours, unit))
    if ratings[1] == "worse":
        size *= ratings[0] != "optimal"
        return Difference(f"the fit of {first.model} is not optimal for it", size)
    if "optimal" in ratings:
        return None
    if "unable" not in ratings or not _survives(reference, other, instance, size):
        raise SvmError("the two fits could be optima of one tied problem")
    return Difference("the fitted functions differ", size)


def _in_status(first: Result, second: Result) -> Difference | None:
    senses = {goal.sense for each in (first, second) for goal in each.program.all(tree.Objective)}
    # Where a problem is infeasible, its dual is unbounded.
    dual = len(senses) == 2 and not (first.solved or second.solved)
    if first.status == second.status or dual:
        return None
    return Difference(f"it is {second.status} where {first.model} is {first.status}")


def _in_objective(first: Result, second: Result) -> Difference | None:
    """Compare two models by their optimal values, which is all that they share with no decision."""
    ours, theirs = first.objective or 0.0, second.objective or 0.0
    if abs(ours - theirs) <= WORSE * max(abs(ours), abs(theirs), WORSE):
        return None
    return Difference(f"its optimum is {theirs:.6g}, and not {ours:.6g}")


def _survives(reference: Formulation, other: Formulation, instance: Instance, size: float) -> bool:
    """Whether the functions stay apart when the rows are shaken, which breaks a tie in them."""
    matrix = reference.model.request.matrix
    assert matrix is not None
    rows = instance.arrays[matrix.name]
    noise = JITTER * np.ptp(rows) * np.random.default_rng(0).random(rows.shape)
    shaken = rows + (noise @ noise.T if matrix.is_square else noise)
    instance = replace(instance, arrays={**instance.arrays, matrix.name: shaken})
    pair = functions.signatures(reference.solve(instance), other.solve(instance))
    return size / 2 < functions.distance(*pair) < np.inf
