"""A run of a study before it is solved: a fit to all the data, and one to each fold."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from svmdsl.data import Dataset
from svmdsl.data.parts import as_view
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting import FitOptions, Fitter, Starts
from svmdsl.fitting.blocks.fitter import BlockFitter
from svmdsl.model import Model
from svmdsl.problem.threads import threads_for
from svmdsl.results import Fold, Result, Scores, Validation
from svmdsl.results.block_scores import scores_of
from svmdsl.results.fit import no_value
from svmdsl.results.solution import entries
from svmdsl.results.validation import FAILED
from svmdsl.study.held_out import held_out, plain_scores, pooled
from svmdsl.study.leave_one_out import WholeFit
from svmdsl.study.runs import Match, Run, stem_of
from svmdsl.study.splits import Splits
from svmdsl.wording import short_numbers

Sweep = Mapping[str, Sequence[float]]
"""The values to try for each of some parameters."""

_WHOLE = ("whole",)
"""The key among the starts of the fit to all the rows, in a leave-one-out."""

_OF_A_FOLD: dict[str, Any] = {"probability": False, "rows": False, "exact": False}
"""The options that only the fit to all the rows has."""


@dataclass(frozen=True, eq=False)
class Trial:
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
    tuned: Sweep = field(default_factory=dict)
    """The values from which each fit of a `TunedTrial` chooses."""
    baseline: str | None = None
    """What the estimator of a `BaselineTrial` does, as the end of a sentence."""

    def over(self, values: Sweep) -> Iterator["Trial"]:
        """Make a plain trial for each combination of these values, named after those that vary."""
        model, texts = self.model, {name: short_numbers(each) for name, each in values.items()}
        for combination in itertools.product(*values.values()):
            setting = dict(zip(values, combination, strict=True))
            swept = {name: value for name, value in setting.items() if len(values[name]) > 1}
            name, given = stem_of(model.title, swept, texts), {**self.given, **setting}
            yield Trial(name, model, self.solver, self.options, given, swept, self.timed, self.many)

    def with_options(self, **options: Any) -> Self:
        return replace(self, options=replace(self.options, **options))

    def solve(self, part: Splits, starts: Starts | None = None) -> Result:
        kind = BlockFitter if part.train.blocks else Fitter
        fitter = kind(self.model, self.given, self.solver, self.options, starts, self.many)
        return fitter.fit(part.train, part.test, part.groups)

    def fit(self, part: Splits, starts: Starts) -> Run:
        """Fit all the rows. The run lacks its data, which a worker need not send back."""
        result, seconds = self.solve(part, starts).settled(), None
        if self.timed and result.predictor and part.train.features:
            started = time.perf_counter()
            points = result.predictor.points((part.test or part.train).arrays)
            result.predictor.labels(result.predictor.on(points))
            seconds = time.perf_counter() - started
        return self.as_run(result, seconds)

    def validate(self, part: Splits, starts: Starts) -> Fold:
        """Fit a fold, and score its test rows. It learns probabilities only for a metric."""
        result = self._for_folds().solve(part, starts)
        chosen = {name: result.params[name] for name in sorted(self.tuned)} or None
        if not result.solved:
            return Fold(result.status, reason=result.reason, params=chosen)
        if (predictor := result.predictor) is None or (data := part.test) is None:
            return Fold(FAILED, reason=result.warnings[-1], params=chosen)
        scores: Scores | None
        reasons: Sequence[str]
        try:
            with threads_for(entries(data)):
                held = None if data.blocks else held_out(predictor, data)
                if held is None:
                    scores, reasons = scores_of(predictor, data)
                elif part.pooled:
                    scores, reasons = plain_scores(held, result), list[str]()
                else:
                    weights = self.model.row_weights(data) if part.inner else None
                    scores, reasons = predictor.scores(held.decisions, data.arrays, weights)
        except SvmError as error:
            return Fold(FAILED, reason=no_value("decision", error), params=chosen)
        # A fit that lacks one row would only repeat the warnings of the fit to all the rows.
        warnings = () if part.pooled and not self.tuned else result.fit_warnings
        warnings += tuple(f"on the test rows, {each}" for each in reasons)
        return Fold(result.status, scores, None, warnings, chosen, held)

    def leave_out(self, splits: Splits, fold: int, starts: Starts) -> Fold:
        """Score a fold of one row, with the help of the fit to all the rows. That fit is made for
        the first such fold, and kept in `starts` for the rest."""
        if self.baseline or self.tuned or self.options.landmarks:
            return self.validate(splits.part(fold), {})
        if not isinstance(whole := starts.get(_WHOLE), WholeFit):
            fitter = Fitter(self.model, self.given, self.solver, self._for_folds().options)
            whole = starts[_WHOLE] = WholeFit.of(replace(fitter, many=True), splits)
        if known := whole.fold(int(splits.held_out[fold][0])):
            return known
        (row,) = splits.train.numbered(splits.held_out[fold])
        return self.validate(splits.part(fold), whole.starts_without(row))

    def _for_folds(self) -> Self:
        return replace(self, many=True).with_options(**_OF_A_FOLD)

    def as_run(self, result: Result, predict_seconds: float | None = None) -> Run:
        """Make the trial's run from a result, and leave the data out of it."""
        run = Run(self.name, _without_data(result), self.solver, self.swept, predict_seconds)
        return replace(run, match=self.match, tuned=self.tuned, baseline=self.baseline)

    def completed(self, run: Run | SvmError, cv: Validation, splits: Splits) -> Run:
        """Make the trial's row of the study from what `fit` gave or raised, with its data and its
        folds."""
        if isinstance(run, SvmError):
            why, refused = run.brief, isinstance(run, Refusal)
            run = self.as_run(replace(self.unsolved(splits.train), reason=why, refused=refused))
        result, train = run.result, splits.train
        pairs = result.pairs and tuple(
            replace(p, data=as_view(p.data, train)) for p in result.pairs
        )
        folds = cv if cv.folds and not result.refused else None
        result = replace(result, data=train, test=splits.test, cv=folds, pairs=pairs)
        if folds and splits.pooled:
            result = replace(result, cv=pooled(folds, result, np.concatenate(splits.held_out)))
        return replace(run, result=result, dataset=splits.name)

    def unsolved(self, data: Dataset) -> Result:
        """Make the result that stands for no fit. It shows no value of a tuned parameter."""
        model, params = self.model, self.model.bind(data, self.given).params
        return Result(
            model.name,
            model.program,
            {name: value for name, value in params.items() if name not in self.tuned},
            model.kernel,
            solver=self.solver,
            data=data,
            status="unsolved",
            seconds=dict.fromkeys(("compile", "solve", "certify"), 0.0),
            metrics=self.options.metrics,
        )


def _without_data(result: Result) -> Result:
    pairs = result.pairs and tuple(map(_without_data, result.pairs))
    return replace(result, data=replace(result.data, arrays={}), test=None, pairs=pairs)
