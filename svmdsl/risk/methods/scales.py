"""The natural sizes in a risk, which make Newton's method behave alike in any units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.losses import Hinge, Largest, Step
from svmdsl.risk.risk import Cost, Risk

HARD = 10.0
"""The first penalty on a hard constraint, over the curvature of the rest of the risk along its
row."""

STIFFEST = 1e4
"""A loss starts at most so many times stiffer than the ridge along its row, however large C is."""

RARE = 0.2
"""A Newton step in the weight of a rare feature moves its rows' scores by at most the width of a
rounded kink over this. Such a weight often has no row on a kink to give it curvature, and a long
step in it would cut short the step in all the others."""


@dataclass(frozen=True, eq=False)
class Scales:
    """The sizes from which Newton's method sets its penalties and its proximal term."""

    score: float
    """The size of a typical score."""
    proximal: Array
    """For each variable with no square, the curvature that one rounded score gives it."""
    steps: list[Step]
    """For each cost, the curvature that rounds its kinks over the size of a typical score."""
    damping: Array | float
    """For each variable, the curvature that a unit of its gradient adds: see `RARE`."""
    stiffness: Array
    """An estimate of the Hessian's diagonal."""

    @staticmethod
    def of(risk: Risk) -> Scales:
        """Estimate the sizes from the designs and the offsets. A variable's stiffness is its
        diagonal entry in the Hessian, and its compliance is the inverse of that."""
        data = [cost for cost in risk.costs if not risk.is_penalty(cost)] or list(risk.costs)
        main = max(data, key=lambda cost: cost.design.shape[0])
        height = main.design.shape[0]
        squares = [_mean_squares(risk, cost) for cost in risk.costs]
        columns = sum(_mean_squares(risk, cost) * cost.design.shape[0] for cost in data) / height
        used = np.count_nonzero(columns)
        columns = np.where(columns > 0, columns, np.sum(columns) / used if used else 1.0)
        score = _unexplained(main) or _from_ridge(risk, main, columns) or 1.0
        variances = score**2 / (columns * max(used, 1))
        steps: list[Step] = []
        stiffness = risk.ridge.copy()
        for cost, own in zip(risk.costs, squares, strict=True):
            size = np.sqrt(_by_row(risk, cost, own, variances)) if cost not in data else score
            steps.append(cost.loss.slope_size / np.where(size > 0, size, 1.0) / sharers(risk, cost))
            if cost.loss.slope_size < np.inf:
                stiffness += _weighted_squares(cost, own, steps[-1])
        compliances = np.divide(1, stiffness, out=np.zeros(risk.width), where=stiffness > 0)
        by_ridge = np.divide(1, risk.ridge, out=np.zeros(risk.width), where=~risk.free)
        for place, (cost, own) in enumerate(zip(risk.costs, squares, strict=True)):
            if not 0 < cost.loss.slope_size < np.inf:
                compliance = _by_row(risk, cost, own, compliances)
                steps[place] = HARD / np.where(compliance > 0, compliance, own @ variances or 1.0)
            elif cost in data and (compliance := own @ by_ridge):
                steps[place] = np.minimum(steps[place], STIFFEST / compliance)
        step = np.mean(steps[risk.costs.index(main)])
        rare = _rare_entries(main) if main.loss.is_kinked else 0.0
        damping = rare * RARE * step / (main.loss.slope_size or np.inf)
        steps = [each if np.ndim(each) else float(each) for each in steps]
        proximal = risk.free * columns * step
        return Scales(score, proximal, steps, damping, stiffness)


def sharers(risk: Risk, cost: Cost) -> float:
    """Return about how many scores may share a group's slope, by tying for the largest. In
    `norm(w, inf)` nearly all the weights may."""
    if not isinstance(cost.loss, Largest):
        return 1.0
    return max(min(cost.size, risk.width) / max(cost.examples, 1), 1.0)


def _rare_entries(cost: Cost) -> Array:
    """Return the typical size of the entries that each column holds, times the share that it
    lacks."""
    filled = np.ones(cost.design.shape[1])
    for product in cost.design.products:
        filled[product.columns] = np.tile(product.features.filled(), product.outputs)
    return np.sqrt(cost.design.mean_squares / np.maximum(filled, 1e-300)) * (1 - filled)


def _mean_squares(risk: Risk, cost: Cost) -> Array:
    """Return the mean square of each column of the design. A kernel's coefficient stands for its
    point in feature space."""
    squares = cost.design.mean_squares.copy()
    if kernel := risk.kernel:
        squares[kernel.columns] *= np.tile(kernel.gram.diagonal, kernel.outputs)
    return squares


def _by_row(risk: Risk, cost: Cost, squares: Array, values: Array) -> Array | float:
    """Return `Σ a² * values` over a row's entries a: for each row of a penalty, or else on
    average."""
    if risk.is_penalty(cost) and isinstance(cost.loss, Hinge):
        (pick,) = cost.design.picks
        return pick.scale**2 * values[pick.index]
    return float(squares @ values)


def _weighted_squares(cost: Cost, squares: Array, step: Step) -> Array:
    """Return the diagonal of `A.T @ diag(step) @ A`, where A's columns have these mean squares."""
    if isinstance(step, np.ndarray) and step.ndim:
        return cost.design.squares(step)
    return step * squares * cost.design.shape[0]


def _unexplained(cost: Cost) -> float:
    """Return the root mean square of the cost's offsets, less what its intercepts can cancel."""
    offset = cost.offset
    for pick in cost.design.picks:
        if isinstance(pick.index, int) and pick.scale.any():
            offset = offset - pick.scale * (pick.scale @ offset) / (pick.scale @ pick.scale)
    size, whole = np.linalg.norm(offset), np.linalg.norm(cost.offset)
    return float(size if size > 1e-12 * whole else whole) / np.sqrt(len(offset))


def _from_ridge(risk: Risk, cost: Cost, columns: Array) -> float:
    """Return the size of the scores if the multipliers have random signs, for a loss with no
    offsets."""
    lengths = float(np.sum(columns[~risk.free] / risk.ridge[~risk.free]))
    size = lengths * cost.loss.slope_size * np.sqrt(cost.design.shape[0])
    return float(size) if np.isfinite(size) else 0.0
