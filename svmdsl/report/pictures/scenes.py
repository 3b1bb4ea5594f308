"""Where the rows and the fitted function go in a panel's two dimensions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.data.arrays import as_ndarray
from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.report.pictures.rows import TrainingRows
from svmdsl.results import Fit, Predictor
from svmdsl.results.band import lead
from svmdsl.shifted import unshifted

ASPECT = 0.86
"""A panel's height over its width."""
PADDING = 0.07
STRETCH = 3
"""An axis is lengthened up to this many times so that right angles look right."""
BLOCK, ROUNDS = 6, 12
"""The vectors and the rounds of the subspace iteration that finds a main direction."""
REMAINING, MAIN = "main remaining direction (projection)", "main direction (projection)"


@dataclass(frozen=True, eq=False)
class Field:
    """A function over a panel that is 0 on the boundary, or one score a class."""

    across: Array
    up: Array
    values: Array
    """The function on the grid of `up` by `across`. A linear function needs only the corners."""
    at_rows: Array
    step: Array
    """The move in the panel that raises the function by 1. It is NaN if the function bends."""
    sided: bool = True
    """Whether each side of the boundary belongs to a class."""


@dataclass(frozen=True, eq=False)
class Scene:
    """The rows as they are placed in a panel, with its frame and any fitted function."""

    points: Array
    """The rows that are shown."""
    labels: tuple[str, str]
    box: Array
    """The lower left corner, then the upper right."""
    units: Array
    """How much of each axis is one unit to the model. It is infinite for an axis that is no
    feature."""
    field: Field | None = None


def framed(
    points: Array, labels: tuple[str, str], units: Array | None = None, also: Array | None = None
) -> Scene:
    """Put a frame round the points, and round any others in `also`. With `units`, both axes are
    lengths, and are drawn to one scale if the rows allow."""
    seen = points if also is None else np.vstack([points, also])
    low, high = seen.min(axis=0), seen.max(axis=0)
    middle, reach = (low + high) / 2, (high - low) * (0.5 + PADDING)
    flat = reach <= 1e-12 * np.abs(middle)
    if units is None:
        units, reach = np.array([1, np.inf]), np.where(flat, 0.1 * np.abs(middle) + 1, reach)
    else:
        frame = units * [1, ASPECT]
        even = frame * ((reach / frame)[~flat].max(initial=0) or 1.0)
        lone = np.maximum(even, 1e-6 * np.abs(middle))
        reach = np.where(flat, lone, even if np.all(flat | (even <= STRETCH * reach)) else reach)
    return Scene(points, labels, np.array([middle - reach, middle + reach]), units)


def of_rows(rows: TrainingRows, regression: bool, also: Array | None = None) -> Scene:
    """Place the rows where there is no fit."""
    sample = rows.sample
    if rows.width == 2 and not regression:
        names = rows.features[0], rows.features[1]
        return framed(rows.in_own_units(sample), names, rows.scaling.scale, also)
    if rows.width == 1:
        across, name = rows.in_own_units(sample)[:, 0], rows.features[0]
    else:
        first = main_direction(sample)
        across, name = along(sample, first), MAIN
    if regression and rows.truth is not None:
        up, other = rows.truth[rows.shown], rows.label
    elif rows.width == 1:
        up, other = rows.numbers[rows.shown], "row number"
    else:
        up, other = along(sample, main_direction(sample, first)), "second direction"
    return framed(np.column_stack([across, up]), (name, other), also=also)


def of_fit(rows: TrainingRows, predictor: Predictor, fit: Fit) -> Scene:
    """Place the rows and their fit: in the features if they are few enough, or else projected."""
    decisions = predictor.surface(predictor.points(rows.arrays)[rows.shown])
    regression = predictor.task == "regression"
    if labels := predictor.program.label_matrix:
        return _worst_label(rows, decisions, as_ndarray(rows.arrays[labels][rows.shown], labels))
    # With further arguments, the features alone do not place the boundary.
    placed = not predictor.schema.request.arguments
    try:
        if placed and regression and rows.width == 1:
            return _curve(rows, predictor, decisions)
        if placed and not regression and rows.width <= 2:
            return _plane(rows, predictor, fit, decisions)
    except SvmError:
        pass  # The decision has no value somewhere between the rows, as a logarithm may not.
    return _predicted(rows, decisions) if regression else _projection(rows, fit, decisions)


def sampled(
    scene: Scene, function: Callable[[Array], Array], grid: tuple[int, int]
) -> tuple[Array, Array, Array]:
    """Give the places across and up of a grid over the panel, and a function's values on it."""
    across, up = (np.linspace(scene.box[0, k], scene.box[1, k], grid[k]) for k in range(2))
    values = function(np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2))
    return across, up, values.reshape(grid[1], grid[0], *values.shape[1:])


def _plane(rows: TrainingRows, predictor: Predictor, fit: Fit, decisions: Array) -> Scene:
    step, grid = np.full(2, np.nan), (600, 2)
    if fit.w is not None and decisions.ndim == 1:
        # The shortest way to a line is along w in the model's units, not in the user's.
        direction = unit(fit.w)
        step = np.append(direction / (direction @ fit.w) * rows.scaling.scale, 0)[:2]
        grid = 2, 2
    elif rows.width == 2:
        costly = rows.marked.sum() > 500 if fit.w is None else len(rows.classes) > 12
        grid = (100, 100) if costly else (160, 160) if fit.w is None else (300, 300)
    scene = of_rows(rows, False)
    values = sampled(scene, lambda p: predictor.surface(rows.prepared(p[:, : rows.width])), grid)
    at_rows = decisions if decisions.ndim == 1 else _own_lead(rows, decisions)
    return replace(scene, field=Field(*values, at_rows, step))


def _own_lead(rows: TrainingRows, scores: Array) -> Array:
    """Give the amount by which each row's own class outscores the others. A row with no label
    counts as of its predicted class."""
    groups = rows.groups[rows.shown]
    return lead(scores, np.where(groups < scores.shape[1], groups, scores.argmax(axis=1)))


def _linear(scene: Scene, slope: Sequence[float], step: float, sided: bool = False) -> Scene:
    """Add a field that is linear in the panel's axes, and that a `step` up raises by 1."""
    values = sampled(scene, lambda points: points @ slope, (2, 2))
    return replace(scene, field=Field(*values, scene.points @ slope, np.array([0, step]), sided))


def _projection(rows: TrainingRows, fit: Fit, decisions: Array) -> Scene:
    sample, length, across = rows.sample, 1.0, None
    sided, name = decisions.ndim == 1, "decision value"
    if not sided:
        decisions, name = _own_lead(rows, decisions), "lead of the row's own class"
    elif fit.w is not None and (fit.margin is not None or rows.truth is None):
        across = unit(fit.w)
        length = float(across @ fit.w)
        name = "signed distance" + f" ({rows.scaled_as})" * bool(rows.scaled_as)
    elif fit.inverse_norm:
        length, name = 1 / fit.inverse_norm, "signed distance in the feature space"
    points = np.column_stack([along(sample, main_direction(sample, across)), decisions / length])
    edges = [fit.edges.upper, fit.edges.lower if sided else 0] if fit.edges else []
    levels = np.array([[0, level / length] for level in (0, *edges)])
    scene = framed(points, (MAIN if across is None else REMAINING, name), also=levels)
    return _linear(scene, (0, length), 1 / length, sided)


def _worst_label(rows: TrainingRows, decisions: Array, labels: Array) -> Scene:
    """Place rows with several labels, so that one above the boundary has them all right."""
    worst = np.min((2 * labels - 1) * decisions, axis=1)
    points = np.column_stack([along(rows.sample, main_direction(rows.sample)), worst])
    scene = framed(points, (MAIN, "score of the row's worst label"), also=np.zeros((1, 2)))
    return _linear(scene, (0, 1), 1)


def _curve(rows: TrainingRows, predictor: Predictor, decisions: Array) -> Scene:
    scene = of_rows(rows, True)
    scene = of_rows(rows, True, also=np.column_stack([scene.points[:, 0], decisions]))
    grid = 2 if predictor.affine else 600, 2
    values = sampled(scene, lambda p: p[:, 1] - predictor.on(rows.prepared(p[:, :1])), grid)
    errors = scene.points[:, 1] - decisions
    return replace(scene, field=Field(*values, errors, np.array([0, 1]), sided=False))


def _predicted(rows: TrainingRows, decisions: Array) -> Scene:
    assert rows.truth is not None
    points = np.column_stack([rows.truth[rows.shown], decisions])
    labels = f"true {rows.label}", f"predicted {rows.label}"
    scene = framed(points, labels, also=points[:, ::-1])
    return _linear(scene, (1, -1), -1)


def unit(vector: Array) -> Array:
    """Scale a vector to length 1. A vector of zeros stays as it is."""
    largest = np.abs(vector).max()
    return vector / largest / np.linalg.norm(vector / largest) if largest else vector


def centre(points: Any) -> Array:
    return np.ones(points.shape[0]) @ points / points.shape[0]


def main_direction(points: Any, across: Array | None = None) -> Array:
    """Find the first principal axis, at right angles to the unit vector `across`. Subspace
    iteration only ever multiplies by the rows, so sparse ones stay sparse."""
    (points,), _ = unshifted(points)
    if not sparse.issparse(points):
        points = points - centre(points)
    points = points / (abs(points).max() or 1.0)

    def loadings(scores: Array) -> Array:
        found = points.T @ (scores - scores.mean(axis=0))
        return found if across is None else found - np.outer(across, across @ found)

    scores = np.random.default_rng(0).standard_normal((points.shape[0], BLOCK))
    for _ in range(ROUNDS):
        scores = points @ loadings(scores)
        scores = np.linalg.qr(scores - scores.mean(axis=0))[0]
    found = loadings(scores)
    direction = unit(found @ np.linalg.eigh(found.T @ found)[1][:, -1])
    return direction * np.sign(direction[np.abs(direction).argmax()])


def along(points: Any, direction: Array) -> Array:
    """Give each row's coordinate, from their mean."""
    coordinates = points @ direction
    return coordinates - coordinates.mean()
