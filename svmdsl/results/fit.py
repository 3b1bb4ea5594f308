"""What a predictor does on the data: its hyperplane, margin, support rows and scores."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from svmdsl.data import Dataset, Schema
from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.problem.threads import threads_for
from svmdsl.results.band import Edges
from svmdsl.results.block_scores import scores_of
from svmdsl.results.decisions import Hyperplane
from svmdsl.results.lazy import Lazy, LazyParts
from svmdsl.results.metrics import Scores
from svmdsl.results.predictor import Predictor
from svmdsl.results.solution import plain

SAME_WIDTH = 1e-4
"""Two widths that differ by less than this share are the same, to a solver's accuracy."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit(LazyParts):
    """The figures of a fitted function. A part is None where it does not apply."""

    schema: Schema
    w: Array | None = None
    b: Array | float | None = None
    margin: Lazy[float | None] = Lazy(None)
    """The worst signed distance of a training row from the hyperplane."""
    inverse_norm: Lazy[float | None] = Lazy(None)
    constant: Lazy[bool] = Lazy(False)
    """Whether the decision is the same for every training row, to tolerance."""
    support: Lazy[Array | None] = Lazy(None)
    """The numbers of the support rows in the file, from 1."""
    train: Lazy[Scores | None] = Lazy(None)
    test: Lazy[Scores | None] = Lazy(None)
    edges: Lazy[Edges | None] = Lazy(None)
    """Where the model's margin lines, or the sides of its tube, lie."""
    unscored: Lazy[tuple[str, ...]] = Lazy(())
    """Why any metric has no value on the training rows."""
    untested: Lazy[tuple[str, ...]] = Lazy(())
    """Why any metric has no value on the test rows."""
    doubtful: Lazy[Array | None] = Lazy(None)
    """For two classes: the numbers of the training rows that are not clearly on their own side."""

    @staticmethod
    def of(predictor: Predictor) -> Fit:
        """Make a fit that has only the predictor's hyperplane, or its pairs', if there is any."""
        plane = predictor.vote.parts if predictor.vote else predictor.decision
        if isinstance(plane, Hyperplane):
            return Fit(predictor.schema, plane.weights, plain(plane.offset))
        return Fit(predictor.schema)

    def __repr__(self) -> str:
        shown = ("w", "b", "margin", "inverse_norm", "constant", "train", "test")
        return f"Fit({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def half_width(self) -> float | None:
        """Half the distance between the margin lines of a hyperplane, whatever its scale."""
        if self.edges is None or self.inverse_norm is None:
            return None
        return (self.edges.upper - self.edges.lower) / 2 * self.inverse_norm

    @property
    def has_own_band(self) -> bool:
        """Whether the margin lines are not at ±1, so that 1/‖w‖ is not their distance."""
        band, textbook = self.half_width, self.inverse_norm
        return bool(band and textbook and abs(band - textbook) > SAME_WIDTH * textbook)

    @cached_property
    def original(self) -> tuple[Array, Array | float] | None:
        """`w` and `b` for the features in their own units, as they were before standardizing."""
        if self.w is None or self.b is None or self.w.shape[-1] != len(self.schema.lazy_names):
            return None
        if self.schema.scaling is None:
            return self.w, self.b
        w, b = self.schema.scaling.undo(self.w, self.b)
        return w, b if b.ndim else float(b)

    @cached_property
    def weights(self) -> dict[str, Any] | None:
        """Each feature's weight by name, in its own units: a float, or a list with one a class."""
        if self.original is None:
            return None
        return dict(zip(self.schema.feature_names, self.original[0].T.tolist(), strict=True))

    @property
    def intercept(self) -> Array | float | None:
        """The intercept that goes with `weights`."""
        return self.original[1] if self.original else None

    @property
    def train_accuracy(self) -> float | None:
        return self.train.accuracy if self.train else None

    @property
    def test_accuracy(self) -> float | None:
        return self.test.accuracy if self.test else None

    def scored(
        self,
        predictor: Predictor,
        train: Mapping[str, Any],
        test: Dataset | None,
        decisions: Callable[[], Array | None] = lambda: None,
    ) -> Fit:
        """Add the predictor's scores. `decisions` may supply the training rows' decisions."""
        trained = cache(lambda: _scores(predictor, train, decisions()))
        tested = cache(lambda: _tested(predictor, test) if test else (None, ()))
        return self.with_parts(
            train=lambda: trained()[0],
            unscored=lambda: trained()[1],
            test=lambda: tested()[0],
            untested=lambda: tuple(f"on the test rows, {each}" for each in tested()[1]),
        )


def no_value(name: str, error: SvmError) -> str:
    """Word the warning that a `let` or the decision could not be worked out."""
    return f"{name} has no value: {error.message}" + (f" ({error.span})" if error.span else "")


def _tested(predictor: Predictor, test: Dataset) -> tuple[Scores | None, tuple[str, ...]]:
    return scores_of(predictor, test) if test.blocks else _scores(predictor, test.arrays, None)


def _scores(
    predictor: Predictor, rows: Mapping[str, Any], decisions: Array | None
) -> tuple[Scores | None, tuple[str, ...]]:
    """Return the scores on these rows, and a sentence for each score that has no value."""
    try:
        with threads_for(sum(array.size for array in rows.values())):
            decisions = predictor.on(predictor.points(rows)) if decisions is None else decisions
            scores, reasons = predictor.scores(decisions, rows)
    except SvmError as error:
        return None, (no_value("decision", error),)
    return scores, tuple(reasons)
