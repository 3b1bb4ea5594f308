"""A row of a study before it is run: a fit to all the data, and one to each fold."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol

from svmdsl.data import Dataset, Request
from svmdsl.data.parts import as_view
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting import FitOptions, Fitter, Starts
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.results import Fold, Result, Validation
from svmdsl.results.validation import FAILED
from svmdsl.study.runs import Match, Row, Run
from svmdsl.study.splits import Splits

Found = dict[str, Any]
"""What a fit to all the rows gives. It holds no data, since a worker has to send it back."""


class Trial(Protocol):
    """`fit` and `validate` may run in another process."""

    @property
    def name(self) -> str: ...

    @property
    def request(self) -> Request: ...

    @property
    def predicts(self) -> bool:
        """Whether it can be cross-validated."""

    def fit(self, part: Splits, starts: Starts) -> Found:
        """Fit all the rows. `starts` are the last trial's, and are replaced by its own."""

    def validate(self, part: Splits, starts: Starts) -> Fold:
        """Fit a fold, whose held-out rows are the part's test rows."""

    def row(self, found: Found | SvmError, cv: Validation | None, splits: Splits) -> Row:
        """The trial's row of the study, from what `fit` gave or raised."""


@dataclass(frozen=True, eq=False)
class ModelTrial:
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
    """Whether to time its predictions, for a comparison with baselines."""
    is_in_sweep: bool = False
    """Whether the study sweeps any parameter, of this model or of another."""
    match: Match | None = None

    @property
    def request(self) -> Request:
        return self.model.request

    @property
    def predicts(self) -> bool:
        return self.model.program.decision is not None

    def fit(self, part: Splits, starts: Starts) -> Found:
        train, test = part.train, part.test
        result = self.solve(train, test, part.groups, starts, self.is_in_sweep).settled()
        seconds = None
        if self.timed and result.predictor and train.features:
            started = time.perf_counter()
            points = result.predictor.points((test or train).arrays)
            result.predictor.labels(result.predictor.on(points))
            seconds = time.perf_counter() - started
        parts = {each.name for each in fields(result)} - {"data", "test", "cv"}
        found = {name: getattr(result, name) for name in parts}
        if result.pairs:
            found["pairs"] = [replace(p, data=replace(p.data, arrays={})) for p in result.pairs]
        return {"parts": found, "seconds": seconds}

    def validate(self, part: Splits, starts: Starts) -> Fold:
        """A fold learns probabilities only if a metric needs them."""
        trial = replace(self, solving={**self.solving, "probability": False})
        result = trial.solve(part.train, part.test, part.groups, starts, many=True)
        if not result.solved:
            return Fold(result.status, reason=result.reason)
        predictor, fit, held = result.predictor, result.fit, part.test
        if predictor is None or fit is None or held is None or (scores := fit.test) is None:
            return Fold(FAILED, reason=result.warnings[-1])
        if part.inner and (weights := self.model.row_weights(held)) is not None:
            decisions = predictor.on(predictor.points(held.arrays))
            scores = predictor.scores(decisions, held.arrays, weights)[0]
        return Fold(result.status, scores, warnings=result.fit_warnings + fit.untested)

    def row(self, found: Found | SvmError, cv: Validation | None, splits: Splits) -> Run:
        if isinstance(found, SvmError):
            result, seconds = self._failed(found, cv, splits), None
        else:
            result = Result(**found["parts"], data=splits.train, test=splits.test, cv=cv)
            seconds = found["seconds"]
            if result.pairs:
                pairs = (replace(p, data=as_view(p.data, splits.train)) for p in result.pairs)
                result = replace(result, pairs=tuple(pairs))
        return Run(self.name, result, self.solver, self.swept, seconds, self.match, splits.name)

    def solve(
        self,
        train: Dataset,
        test: Dataset | None = None,
        groups: Array | None = None,
        starts: Starts | None = None,
        many: bool = False,
    ) -> Result:
        fitter = Fitter(
            self.model, self.given, self.solver, FitOptions(**self.solving), starts, many
        )
        return fitter.fit(train, test, groups)

    def _failed(self, error: SvmError, cv: Validation | None, splits: Splits) -> Result:
        refused = isinstance(error, Refusal)
        return Result(
            model=self.model.name,
            kernel=self.model.kernel,
            program=self.model.program,
            solver=self.solver,
            params=self.params,
            data=splits.train,
            status="unsolved",
            reason=error.brief,
            test=splits.test,
            seconds=dict.fromkeys(("compile", "solve", "certify"), 0.0),
            cv=None if refused else cv,
            refused=refused,
            metrics=self.solving.get("metrics", ()),
        )
