"""`--tune`: parameters chosen inside each fit, by a cross-validation of only its training rows."""

from dataclasses import dataclass, replace

from svmdsl.errors import SvmError
from svmdsl.fitting import Starts
from svmdsl.fitting.folds import CrossValidation
from svmdsl.results import Fold, Validation
from svmdsl.study.criterion import Criterion
from svmdsl.study.runs import Run
from svmdsl.study.splits import Splits
from svmdsl.study.tasks import Schedule
from svmdsl.study.trials import Fitted, ModelTrial, Sweep
from svmdsl.study.workers import perform

FOLDS = 5
"""The number of inner folds, where `--cv` gives none."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TunedTrial(ModelTrial):
    """A trial in which each fit first chooses its parameters from `grid`."""

    grid: Sweep
    cv: CrossValidation
    criterion: Criterion

    def fit(self, part: Splits, starts: Starts) -> Fitted:
        chosen, warnings = self._chosen(part)
        result, seconds = chosen.fit(part, starts)
        return replace(result, fit_warnings=result.fit_warnings + warnings), seconds

    def validate(self, part: Splits, starts: Starts) -> Fold:
        chosen, warnings = self._chosen(part)
        fold = chosen.validate(part, starts)
        params = {name: chosen.given[name] for name in sorted(self.grid)}
        return replace(fold, params=params, warnings=fold.warnings + warnings)

    def row(self, found: Fitted | SvmError, cv: Validation | None, splits: Splits) -> Run:
        run = replace(super().row(found, cv, splits), tuned=self.grid)
        if isinstance(found, SvmError):  # No values were chosen, so none are shown.
            fixed = {name: v for name, v in run.result.params.items() if name not in self.grid}
            return replace(run, result=replace(run.result, params=fixed))
        return run

    def _chosen(self, part: Splits) -> tuple[ModelTrial, tuple[str, ...]]:
        """Find the best setting, and give a warning if some settings could not be scored."""
        assert part.raw is not None
        held_out = self.cv.held_out(part.raw, part.groups, self.model.row_weights(part.raw))
        inner = replace(part, held_out=held_out, name=None, inner=True)
        # The order is that of scikit-learn's ParameterGrid, so that both break ties alike.
        candidates = list(self.over(dict(sorted(self.grid.items()))))
        schedule = Schedule(dict.fromkeys(candidates, inner))
        perform(schedule)
        means, lost = {}, []
        for trial in candidates:
            cv = schedule.validation(trial)
            if spread := self.criterion.of_folds(cv):
                means[trial] = self.criterion.sign * spread.mean
            else:
                lost.append(f"{trial.name}: {self._why_no_score(cv)}")
        if not means:
            raise SvmError(f"--tune could score no setting; for {lost[0]}")
        warning = f"--tune could not score {len(lost)} of its settings; for {lost and lost[0]}"
        return max(means, key=means.__getitem__), (warning,) * bool(lost)

    def _why_no_score(self, cv: Validation) -> str:
        fold = next(each for each in cv.folds if self.criterion.of_scores(each.scores) is None)
        if fold.scores:
            return f"a fold has no {self.criterion.name}"
        return fold.reason or f"a fold is {fold.status}"
