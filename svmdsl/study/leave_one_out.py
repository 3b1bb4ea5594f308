"""Leave-one-out from the fit to all the rows, which decides some rows and starts the others' fits.

A row that is no support row has a loss that is flat round the optimum. Without that row the point
is therefore still a local optimum, so in a convex problem a global one, and if it was the only one
it still is. The row's held-out decision is then that of the whole fit.

That holds if the problem without the row is the whole problem less the row's own terms. So nothing
else may be learnt from the row: not the number of rows, a default such as a kernel's width, the
scaling, a category or a class's weight. Wherever any of this is not shown, the row is refitted.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmdsl.data import Dataset
from svmdsl.data.arrays import not_finite
from svmdsl.data.parts import only_rows
from svmdsl.errors import SvmError
from svmdsl.fitting import Fitter, Starts
from svmdsl.fitting.fitter import Place
from svmdsl.fitting.in_risk_form import RiskSolution
from svmdsl.fitting.separability import is_separable
from svmdsl.problem import Array
from svmdsl.results import Fold, Result, Scores
from svmdsl.results.solution import Solution
from svmdsl.results.validation import HeldOut
from svmdsl.risk.solving import Start
from svmdsl.risk.ties import is_untied
from svmdsl.study.held_out import held_out, plain_scores
from svmdsl.study.row_risk import RowRisk
from svmdsl.study.splits import Splits

SAME_FIT = 1e-3
"""Two fits are the same if their decisions differ by at most this share of their spread."""


@dataclass(eq=False)
class WholeFit:
    """What the fit to all the rows gives the folds that each leave out one row. Rows are given by
    their positions."""

    starts: dict[Place, tuple[Start, Array, int]] = field(default_factory=dict)
    """For each solve, its start, the numbers of its rows, and how many sets of a kernel's
    coefficients lead its variables."""
    folds: dict[int, Fold] = field(default_factory=dict)
    """The folds that need no fit of their own."""
    refit: Callable[[int], Fold | None] | None = None
    """A quick way to fit some of the other folds. It holds the data, so it is not pickled."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"refit": None}

    @staticmethod
    def of(fitter: Fitter, splits: Splits) -> WholeFit:
        """Fit all the rows. If that fails, each fold is left to meet the failure for itself."""
        found, solutions = WholeFit(), dict[Place, Solution]()
        with suppress(SvmError):
            result = replace(fitter, solutions=solutions).fit(splits.train, None, splits.groups)
            risks = {k: each for k, each in solutions.items() if isinstance(each, RiskSolution)}
            for place, each in risks.items():
                kernel = each.in_risk_form.instance.risk.kernel
                if isinstance(start := each.next_start, Start):
                    found.starts[place] = (
                        start,
                        _numbers(each.data),
                        kernel.outputs if kernel else 0,
                    )
            if len(risks) == len(solutions) and all(map(_is_only_optimum, risks.values())):
                found._shorten(fitter, result, list(risks.values()), splits)
        return found

    def _shorten(
        self, fitter: Fitter, result: Result, solutions: list[RiskSolution], splits: Splits
    ) -> None:
        """Score the rows without which the fit would be the same. As a check, all of them are left
        out at once, and if that changes the fit then none is trusted."""
        train, predictor, fit = splits.train, result.predictor, result.fit
        if not (predictor and fit and splits.raw) or fit.support is None or fit.constant:
            return
        if predictor.calibration or not is_separable(fitter.model, fitter.params):
            return
        numbers = _numbers(train)
        shaping = np.broadcast_to(_shape_the_data(splits.raw), numbers.shape)
        if (needed := shaping | np.isin(numbers, fit.support)).all():
            return
        held, points = held_out(predictor, train), predictor.points(train.arrays)
        fewer = fitter.fit(only_rows(train, needed)).fitted()
        again = fewer.on(points[:, needed] if train.schema.request.takes_gram else points)
        if not np.abs(again - held.decisions).max() <= SAME_FIT * held.decisions.std():
            return
        scores: dict[bytes, Scores] = {}

        def as_fold(row: HeldOut, refitted: bool) -> Fold:
            key = row.predicted.tobytes() + (b"" if row.truth is None else row.truth.tobytes())
            scores[key] = scores.get(key) or plain_scores(row, result)
            return Fold(result.status, scores[key], held_out=row, refitted=refitted)

        def refit(k: int) -> Fold | None:
            if rest is None or shaping[k]:
                return None
            place = int(np.searchsorted(_numbers(rest.solution.data), numbers[k]))
            if (value := rest.decision_without(place, points[k : k + 1])) is None:
                return None
            value = predictor.rounded(value)
            row = replace(held.take(k), predicted=predictor.codes(value), decisions=value)
            return as_fold(row, True)

        self.folds = {k: as_fold(held.take(k), False) for k in np.flatnonzero(~needed).tolist()}
        rest = None if result.pairs else RowRisk.of(solutions[0], fitter.options)
        self.refit = refit

    def fold(self, place: int) -> Fold | None:
        """Give the fold without this row, unless it needs a whole fit of its own."""
        return self.folds.get(place) or (self.refit(place) if self.refit else None)

    def starts_without(self, row: int) -> Starts:
        """Return the starts for the data without the row of this number."""
        return {place: _without(row, *each) for place, each in self.starts.items()}


def _numbers(data: Dataset) -> Array:
    return data.numbered(np.arange(data.arrays[data.features or ""].shape[0]))


def _without(row: int, start: Start, rows: Array, sets: int) -> Start:
    """Take a row's coefficients out of a start, and its multipliers where a loss has a score for
    each row, or one for each of its two sides. A solve ignores multipliers that it cannot match."""
    size, x, kept = len(rows), start.iterate.x, rows != row
    multipliers = [
        u[np.resize(kept, len(u))] if u is not None and len(u) in (size, 2 * size) else u
        for u in start.iterate.multipliers or ()
    ]
    x = np.delete(x, np.flatnonzero(np.tile(~kept, sets)))
    return replace(start, iterate=replace(start.iterate, x=x, multipliers=multipliers))


def _is_only_optimum(solution: RiskSolution) -> bool:
    """Whether the solution is a convex risk's only optimum, with support rows for every loss."""
    instance = solution.in_risk_form.instance
    risk, optimum = instance.risk, solution.optimum
    if solution.status != "optimal" or optimum is None or instance.limits:
        return False
    if (risk.free & risk.weights).any():
        return False
    if risk.free.any() and not is_untied(risk, optimum.multipliers):
        return False
    return all(each.supports is not None for each in solution.read(lambda: solution.margins))


def _shape_the_data(raw: Dataset) -> Array | bool:
    """Mark the rows without which the others might be prepared or weighted differently."""
    schema, matrix = raw.schema, raw.arrays[raw.features or ""]
    scaling, is_filled = schema.options.scaling, schema.options.fill_missing
    if scaling == "standard" or raw.class_weight == "balanced" or schema.categories:
        return True
    if is_filled and len(not_finite(matrix)):
        return True
    if not (scaling or any(each.categories for each in schema.columns)):
        return False
    if not isinstance(matrix, np.ndarray):
        return True
    # A row that alone has a column's least or largest value sets its range, or is its category.
    ends = np.hstack([matrix == matrix.min(axis=0), matrix == matrix.max(axis=0)])
    return ends @ (ends.sum(axis=0) == 1)
