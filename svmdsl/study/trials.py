"""A run of a study before it is solved: a fit to all the data, and one to each fold."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from svmdsl.data.parts import as_view
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting import FitOptions, Fitter, Starts
from svmdsl.model import Model
from svmdsl.results import Fold, Result, Validation
from svmdsl.results.validation import FAILED
from svmdsl.study.runs import Match, Run
from svmdsl.study.splits import Splits

Fitted = tuple[Result, float | None]
"""A result without its data, which a worker need not send back, and the seconds to predict."""


@dataclass(frozen=True, eq=False)
class ModelTrial:
    """A model at one setting on one solver. `fit` and `validate` may run in another process. The
    `starts` that they take are the last trial's, and are replaced by this one's."""

    name: str
    model: Model
    solver: str
    params: Mapping[str, float]
    """Every parameter's value on all the rows. A default may be another in a fold."""
    given: Mapping[str, float]
    swept: Mapping[str, float]
    solving: Mapping[str, Any]
    """The other keywords of `Model.solve`."""
    timed: bool
    """Whether to time the predictions, for a comparison with baselines."""
    is_in_sweep: bool = False
    """Whether the study sweeps any parameter, of this model or of another."""
    match: Match | None = None

    @property
    def predicts(self) -> bool:
        """Whether the trial can be cross-validated."""
        return self.model.program.decision is not None

    def solve(self, part: Splits, starts: Starts | None = None, many: bool = False) -> Result:
        options = FitOptions(**self.solving)
        fitter = Fitter(self.model, self.given, self.solver, options, starts, many)
        return fitter.fit(part.train, part.test, part.groups)

    def with_options(self, **solving: Any) -> Self:
        return replace(self, solving={**self.solving, **solving})

    def fit(self, part: Splits, starts: Starts) -> Fitted:
        result, seconds = self.solve(part, starts, self.is_in_sweep).settled(), None
        if self.timed and result.predictor and part.train.features:
            started = time.perf_counter()
            points = result.predictor.points((part.test or part.train).arrays)
            result.predictor.labels(result.predictor.on(points))
            seconds = time.perf_counter() - started
        pairs = tuple(map(_without_data, result.pairs or ()))
        return replace(_without_data(result), pairs=pairs or None), seconds

    def validate(self, part: Splits, starts: Starts) -> Fold:
        """Fit a fold, and score its test rows. It learns probabilities only for a metric."""
        result = self.with_options(probability=False).solve(part, starts, many=True)
        if not result.solved:
            return Fold(result.status, reason=result.reason)
        predictor, fit, held = result.predictor, result.fit, part.test
        if predictor is None or fit is None or held is None or (scores := fit.test) is None:
            return Fold(FAILED, reason=result.warnings[-1])
        if part.inner and (weights := self.model.row_weights(held)) is not None:
            decisions = predictor.on(predictor.points(held.arrays))
            scores = predictor.scores(decisions, held.arrays, weights)[0]
        return Fold(result.status, scores, warnings=result.fit_warnings + fit.untested)

    def row(self, found: Fitted | SvmError, cv: Validation | None, splits: Splits) -> Run:
        """Make the trial's row of the study, from what `fit` gave or raised."""
        if isinstance(found, SvmError):
            found = self._failed(found, splits), None
        result, seconds = found
        pairs = tuple(replace(p, data=as_view(p.data, splits.train)) for p in result.pairs or ())
        cv = None if result.refused else cv
        result = replace(result, data=splits.train, test=splits.test, cv=cv, pairs=pairs or None)
        return Run(self.name, result, self.solver, self.swept, seconds, self.match, splits.name)

    def _failed(self, error: SvmError, splits: Splits) -> Result:
        return Result(
            self.model.name,
            self.model.program,
            self.params,
            self.model.kernel,
            solver=self.solver,
            data=splits.train,
            status="unsolved",
            reason=error.brief,
            seconds=dict.fromkeys(("compile", "solve", "certify"), 0.0),
            refused=isinstance(error, Refusal),
            metrics=self.solving["metrics"],
        )


def _without_data(result: Result) -> Result:
    return replace(result, data=replace(result.data, arrays={}), test=None)
