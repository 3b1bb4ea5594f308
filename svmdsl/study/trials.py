"""One model's part in a study: a fit to all the rows, and one to each fold."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from svmdsl.backends import Settings
from svmdsl.comparing import Run
from svmdsl.data import Dataset, Request
from svmdsl.errors import Refusal, SvmError
from svmdsl.model import Model
from svmdsl.results import Fold, Result, Validation
from svmdsl.results.validation import FAILED
from svmdsl.study.material import ELSEWHERE, Material


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    model: Model
    solver: str
    params: Mapping[str, float]
    """Every parameter's value on all the rows. A default may be another in a fold."""
    given: Mapping[str, float]
    swept: Mapping[str, float]
    settings: Settings
    timed: bool
    """Whether to time its predictions, for a comparison with baselines."""

    @property
    def request(self) -> Request:
        return self.model.request

    @property
    def predicts(self) -> bool:
        return self.model.program.decision is not None

    def whole(self, train: Dataset, test: Dataset | None) -> Run:
        result = self._solve(train, test)
        seconds = None
        if self.timed and result.predictor and train.features:
            started = time.perf_counter()
            result.predictor.labels(result.predictor.on((test or train).arrays[train.features]))
            seconds = time.perf_counter() - started
        return Run(
            self.name, replace(result, data=ELSEWHERE, test=None), self.solver, self.swept, seconds
        )

    def fold(self, train: Dataset, test: Dataset | None) -> Fold:
        result = self._solve(train, test)
        if not result.solved:
            return Fold(result.status, reason=result.reason)
        if result.fit is None or result.fit.test is None:
            return Fold(FAILED, reason=result.warnings[-1])
        return Fold(result.status, result.fit.test)

    def row(self, found: Run | SvmError, cv: Validation | None, material: Material) -> Run:
        """The run as a study shows it, from what `whole` gave or raised."""
        if isinstance(found, SvmError):
            return Run(self.name, self._failed(found, cv, material), self.solver, self.swept)
        return replace(
            found, solution=replace(found.solution, data=material.train, test=material.test, cv=cv)
        )

    def _solve(self, train: Dataset, test: Dataset | None) -> Result:
        return self.model.solve(
            train,
            self.given,
            self.solver,
            self.settings.time_limit,
            test=test,
            solver_options=self.settings.options,
            verbose=self.settings.verbose,
        )

    def _failed(self, error: SvmError, cv: Validation | None, material: Material) -> Result:
        refused = isinstance(error, Refusal)
        return Result(
            model=self.model.name,
            program=self.model.program,
            solver=self.solver,
            params=self.params,
            data=material.train,
            status="unsolved",
            reason=error.brief,
            test=material.test,
            warnings=material.train.warnings + (material.test.warnings if material.test else ()),
            seconds=dict.fromkeys(("compile", "solve", "certify"), 0.0),
            cv=None if refused else cv,
            refused=refused,
        )
