"""`--tune`: parameters chosen inside each fit, by a cross-validation of only its training rows."""

from dataclasses import dataclass, replace

from svmdsl.errors import SvmError
from svmdsl.fitting import Starts
from svmdsl.fitting.folds import CrossValidation
from svmdsl.results import Result, Validation
from svmdsl.study.criterion import Criterion
from svmdsl.study.splits import Splits
from svmdsl.study.tasks import Schedule
from svmdsl.study.trials import Trial
from svmdsl.study.workers import perform

FOLDS = 5
"""The number of inner folds, where `--cv` gives no number."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TunedTrial(Trial):
    """A trial in which each fit first chooses its parameters from `tuned`."""

    cv: CrossValidation
    criterion: Criterion

    def solve(self, part: Splits, starts: Starts | None = None) -> Result:
        """Fit at the best setting, with a warning if some settings could not be scored."""
        assert part.raw is not None
        held_out = self.cv.held_out(part.raw, part.groups, self.model.row_weights(part.raw))
        inner = replace(part, held_out=held_out, name=None, inner=True, unused=(), pooled=False)
        # The order is that of scikit-learn's ParameterGrid, so that both break ties alike.
        candidates = list(self.over(dict(sorted(self.tuned.items()))))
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
        result = max(means, key=means.__getitem__).solve(part, starts)
        warnings = [
            f"--tune could not score {len(lost)} of its settings; for {e}" for e in lost[:1]
        ]
        return result.with_parts(fit_warnings=(*result.fit_warnings, *warnings))

    def _why_no_score(self, cv: Validation) -> str:
        fold = next(each for each in cv.folds if self.criterion.of_scores(each.scores) is None)
        if fold.scores:
            return f"a fold has no {self.criterion.name}"
        return fold.reason or f"a fold is {fold.status}"
