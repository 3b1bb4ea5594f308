"""Where the rows and the fitted function go in a panel's two dimensions."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from contourpy import contour_generator
from scipy import sparse

from svmdsl.data.arrays import as_ndarray
from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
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
class Scene:
    """The rows as they are placed in a panel, with its frame."""

    points: Array
    """The rows that are shown."""
    labels: tuple[str, str]
    box: Array
    """The lower left corner, then the upper right."""
    units: Array
    """How much of each axis is one unit to the model. It is infinite for an axis that is no
    feature."""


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


class Field:
    """A function over a scene that is 0 on the boundary, or that gives a score for each class.

    It is sampled on a grid with so many places across and up. A linear function needs only the
    corners. `levels` are its values at the margin lines.
    """

    def __init__(
        self,
        scene: Scene,
        function: Callable[[Array], Array],
        levels: Sequence[float],
        grid: tuple[int, int] = (2, 2),
    ) -> None:
        self.scene, self.function = scene, function
        self.across, self.up = map(np.linspace, scene.box[0], scene.box[1], grid)
        values = function(np.stack(np.meshgrid(self.across, self.up), axis=-1).reshape(-1, 2))
        values = values.reshape(grid[1], grid[0], -1)
        classes = range(values.shape[2])
        self.layers = [lead(values, k) for k in classes] if len(classes) > 1 else [values[..., 0]]
        """The function on the grid, or else each class's lead over the others."""
        self.boundary = [curve for layer in self.layers for curve in self._curves(layer, 0)]
        self.margins = [(at, self._curves(layer, at)) for layer in self.layers for at in levels]
        """Each margin's level, with its curves."""

    def _curves(self, layer: Array, level: float) -> list[Any]:
        if not layer.min() < level < layer.max():
            return []
        return list(contour_generator(self.across, self.up, layer).lines(level))


class Plane:
    """A linear map from the features to a panel.

    Features that are few enough are the axes themselves, in their own units. Otherwise `direction`
    goes up, under its `name`, and across it goes the main remaining direction of the rows, or of
    any `normals`. A regression has its target up, and `direction` across. With one feature and no
    target, the row numbers spread the rows out.
    """

    def __init__(
        self,
        rows: TrainingRows,
        regression: bool,
        direction: Array | None = None,
        name: str = MAIN,
        normals: Array | None = None,
    ) -> None:
        self.rows, self.regression, scale = rows, regression, rows.scaling.scale
        if rows.width <= 2 - regression:
            self.origin, names = rows.prepared(np.zeros(rows.width)), list(rows.features)
            self.to_panel, self.to_features = np.diag(scale), np.diag(1 / scale)
        else:
            if direction is None or not direction.any():
                direction, name = main_direction(rows.sample), MAIN
            axes, names = [direction], [name]
            if not regression:
                axes.insert(
                    0, main_direction(rows.sample if normals is None else normals, direction)
                )
                names.insert(0, REMAINING if normals is None else "direction in which they differ")
            self.origin = centre(rows.sample)
            self.to_panel, self.to_features = np.transpose(axes), np.array(axes)
        self.heights, up = rows.numbers, "row number"
        if regression and rows.truth is not None:
            self.heights, up = rows.truth, rows.label
        self.labels = names[0], [*names, up][1]
        self.units = scale if rows.width == 2 and not regression else None

    def place(self, features: Any, heights: Array) -> Array:
        """Place points in the panel. `heights` go up, unless the features fill both axes."""
        placed = features @ self.to_panel - self.origin @ self.to_panel
        return np.column_stack([placed, heights])[:, :2]

    def scene(self, also: Array | None = None) -> Scene:
        """Frame the rows that are shown, and any points in `also`."""
        points = self.place(self.rows.sample, self.heights[self.rows.shown])
        return framed(points, self.labels, self.units, also)

    def field(
        self, scene: Scene, predictor: Predictor, levels: Sequence[float], size: int
    ) -> Field:
        """Sample a fit in the plane, at `size` places a side if it is curved over both axes. In a
        regression, the function is the height above the fit."""
        axes, width = self.to_features.shape

        def decide(points: Array) -> Array:
            parts = (
                points[k, :axes] @ self.to_features for k in chunks(len(points), width, 1 << 22)
            )
            found = np.concatenate([predictor.surface(self.origin + part) for part in parts])
            return points[:, 1] - found if self.regression else found

        if predictor.affine and predictor.affine.weights.ndim == 1:
            return Field(scene, decide, levels)
        return Field(scene, decide, levels, (size, size) if axes == 2 else (600, 2))


def margin_levels(fit: Fit, task: str | None) -> list[float]:
    """List the levels of a fit's margin lines. A class's lead over the others has only an upper
    one."""
    if fit.edges is None:
        return []
    return [fit.edges.upper] if task == "multiclass" else [fit.edges.lower, fit.edges.upper]


def of_fit(
    rows: TrainingRows,
    predictor: Predictor,
    fit: Fit,
    reframed: Callable[[Scene], Scene] = lambda scene: scene,
    size: int | None = None,
) -> Field:
    """Place the rows and their fit: in the features if they are few enough, or else projected. In
    the features, a caller may give the scene another frame, and choose the `size` of the grid."""
    decisions = predictor.surface(predictor.points(rows.arrays)[rows.shown])
    regression, levels = predictor.task == "regression", margin_levels(fit, predictor.task)
    if name := predictor.program.label_matrix:
        signs = 2 * as_ndarray(rows.arrays[name][rows.shown], name) - 1
        worst = np.min(signs * decisions, axis=1)
        return _projected(rows, worst, "score of the row's worst label", levels)
    # With further arguments, the features alone do not place the boundary.
    if rows.width <= 2 - regression and not predictor.schema.request.arguments:
        plane = Plane(rows, regression)
        scene = plane.scene(plane.place(rows.sample, decisions) if regression else None)
        costly = rows.marked.sum() > 500 if fit.w is None else len(rows.classes) > 12
        size = size or (100 if costly else 160 if fit.w is None else 300)
        with suppress(SvmError):  # A decision such as a logarithm may have no value between rows.
            return plane.field(reframed(scene), predictor, levels, size)
    if regression:
        assert rows.truth is not None
        points = np.column_stack([rows.truth[rows.shown], decisions])
        scene = framed(
            points, (f"true {rows.label}", f"predicted {rows.label}"), also=points[:, ::-1]
        )
        return Field(scene, lambda points: points[:, 0] - points[:, 1], levels)
    if decisions.ndim > 1:
        return _projected(rows, own_lead(rows, decisions), "lead of the row's own class", levels)
    if fit.w is not None and (fit.margin is not None or rows.truth is None):
        name = "signed distance" + f" ({rows.scaled_as})" * bool(rows.scaled_as)
        return _projected(rows, decisions, name, levels, unit(fit.w) @ fit.w, unit(fit.w))
    name = "signed distance in the feature space" if fit.inverse_norm else "decision value"
    return _projected(rows, decisions, name, levels, 1 / (fit.inverse_norm or 1))


def _projected(
    rows: TrainingRows,
    values: Array,
    name: str,
    levels: Sequence[float],
    length: Any = 1.0,
    normal: Array | None = None,
) -> Field:
    """Put each row's value over `length` up, against the main direction that is at right angles to
    any `normal`."""
    across = rows.sample @ main_direction(rows.sample, normal)
    points = np.column_stack([across - across.mean(), values / length])
    lines = np.array([[0, level / length] for level in (0, *levels)])
    scene = framed(points, (MAIN if normal is None else REMAINING, name), also=lines)
    return Field(scene, lambda points: points[:, 1] * length, levels)


def own_lead(rows: TrainingRows, scores: Array) -> Array:
    """Give the amount by which each row's own class outscores the others. A row with no label
    counts as of its predicted class."""
    groups = rows.groups[rows.shown]
    return lead(scores, np.where(groups < scores.shape[1], groups, scores.argmax(axis=1)))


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
