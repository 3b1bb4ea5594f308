"""A run of a study before it is solved: a fit to all the data, and one to each fold."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from svmdsl.data.parts import as_view
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting import FitOptions, Fitter, Starts
from svmdsl.model import Model
from svmdsl.results import Fold, Result, Validation
from svmdsl.results.validation import FAILED
from svmdsl.study.runs import Match, Run, stem_of
from svmdsl.study.splits import Splits
from svmdsl.wording import short_numbers

Sweep = Mapping[str, Sequence[float]]
"""The values to try for each of some parameters."""

Fitted = tuple[Result, float | None]
"""A result without its data, which a worker need not send back, and the seconds to predict."""


@dataclass(frozen=True, eq=False)
class ModelTrial:
    """A model at one setting on one solver. `fit` and `validate` may run in another process. The
    `starts` that they take are the last trial's, and are replaced by this one's."""

    name: str
    model: Model
    solver: str
    options: FitOptions
    given: Mapping[str, float]
    """The parameters that are set. The others take their defaults, which may vary with the fold."""
    swept: Mapping[str, float]
    """Those of the given parameters that differ among the model's trials."""
    timed: bool = False
    """Whether to time the predictions, for a comparison with baselines."""
    many: bool = False
    """Whether the fit is one of many, as in a sweep of this model or of another."""
    match: Match | None = None

    @property
    def predicts(self) -> bool:
        """Whether the trial can be cross-validated."""
        return self.model.program.decision is not None

    def over(self, values: Sweep) -> Iterator["ModelTrial"]:
        """Make a trial for each combination of these values, named after those that vary."""
        model, texts = self.model, {name: short_numbers(each) for name, each in values.items()}
        for combination in itertools.product(*values.values()):
            setting = dict(zip(values, combination, strict=True))
            swept = {name: value for name, value in setting.items() if len(values[name]) > 1}
            name, given = stem_of(model.title, swept, texts), {**self.given, **setting}
            yield ModelTrial(
                name, model, self.solver, self.options, given, swept, self.timed, self.many
            )

    def with_options(self, **options: Any) -> Self:
        return replace(self, options=replace(self.options, **options))

    def solve(self, part: Splits, starts: Starts | None = None) -> Result:
        fitter = Fitter(self.model, self.given, self.solver, self.options, starts, self.many)
        return fitter.fit(part.train, part.test, part.groups)

    def fit(self, part: Splits, starts: Starts) -> Fitted:
        """Fit all the rows."""
        result, seconds = self.solve(part, starts).settled(), None
        if self.timed and result.predictor and part.train.features:
            started = time.perf_counter()
            points = result.predictor.points((part.test or part.train).arrays)
            result.predictor.labels(result.predictor.on(points))
            seconds = time.perf_counter() - started
        pairs = tuple(map(_without_data, result.pairs or ()))
        return replace(_without_data(result), pairs=pairs or None), seconds

    def validate(self, part: Splits, starts: Starts) -> Fold:
        """Fit a fold, and score its test rows. It learns probabilities only for a metric."""
        result = replace(self, many=True).with_options(probability=False).solve(part, starts)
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
        """Make the unsolved result that stands for a fit which raised an error."""
        return Result(
            self.model.name,
            self.model.program,
            self.model.bind(splits.train, self.given).params,
            self.model.kernel,
            solver=self.solver,
            data=splits.train,
            status="unsolved",
            reason=error.brief,
            seconds=dict.fromkeys(("compile", "solve", "certify"), 0.0),
            refused=isinstance(error, Refusal),
            metrics=self.options.metrics,
        )


def _without_data(result: Result) -> Result:
    return replace(result, data=replace(result.data, arrays={}), test=None)
