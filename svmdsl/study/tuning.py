"""`--tune`: parameters chosen inside each fit, by a cross-validation of only its training rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from svmdsl import progress
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting import Starts
from svmdsl.fitting.folds import CrossValidation
from svmdsl.results import Fold, Validation
from svmdsl.study.criterion import Criterion
from svmdsl.study.runs import Run, stem_of
from svmdsl.study.splits import Splits
from svmdsl.study.tasks import FitTask, as_fold, paths_of
from svmdsl.study.trials import Fitted, ModelTrial
from svmdsl.wording import short_numbers

FOLDS = 5
"""The number of inner folds, where `--cv` gives none."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TunedTrial(ModelTrial):
    """A trial whose `params` lack those in `grid`, since each fit chooses them."""

    grid: Mapping[str, Sequence[float]]
    cv: CrossValidation
    criterion: Criterion

    def fit(self, part: Splits, starts: Starts) -> Fitted:
        chosen, warnings = self._chosen(part)
        result, seconds = chosen.fit(part, starts)
        return replace(result, fit_warnings=result.fit_warnings + warnings), seconds

    def validate(self, part: Splits, starts: Starts) -> Fold:
        chosen, warnings = self._chosen(part)
        fold = chosen.validate(part, starts)
        return replace(fold, params=chosen.swept, warnings=fold.warnings + warnings)

    def row(self, found: Fitted | SvmError, cv: Validation | None, splits: Splits) -> Run:
        return replace(super().row(found, cv, splits), tuned=self.grid)

    def _chosen(self, part: Splits) -> tuple[ModelTrial, tuple[str, ...]]:
        """Find the best setting, and give a warning if some settings could not be scored."""
        assert part.raw is not None
        held_out = self.cv.held_out(part.raw, part.groups, self.model.row_weights(part.raw))
        inner = replace(part, held_out=held_out, inner=True)
        means, lost = {}, []
        for trial, folds in _validated(list(self._candidates()), inner).items():
            if spread := self.criterion.of_folds(Validation(tuple(folds))):
                means[trial] = self.criterion.sign * spread.mean
            else:
                lost.append(f"{trial.name}: {_why_no_score(folds, self.criterion)}")
        if not means:
            raise SvmError(f"--tune could score no setting; for {lost[0]}")
        warning = f"--tune could not score {len(lost)} of its settings; for {lost and lost[0]}"
        return max(means, key=means.__getitem__), (warning,) * bool(lost)

    def _candidates(self) -> Iterator[ModelTrial]:
        """Give the settings in the order of scikit-learn's `ParameterGrid`, so that ties agree."""
        model, names = self.model, sorted(self.grid)
        texts = {name: short_numbers(self.grid[name]) for name in names}
        for values in itertools.product(*(self.grid[name] for name in names)):
            point = dict(zip(names, values, strict=True))
            name, given = stem_of(model.title, point, texts), {**self.given, **point}
            yield ModelTrial(name, model, self.solver, {}, given, point, self.solving, self.timed)


def _validated(trials: Sequence[ModelTrial], splits: Splits) -> dict[ModelTrial, list[Fold]]:
    found: dict[ModelTrial, list[Fold]] = {trial: [] for trial in trials}
    done, total = 0, len(trials) * len(splits.held_out)
    for path, fold in itertools.product(paths_of(trials), range(len(splits.held_out))):
        outcomes = FitTask(path, fold).perform(splits)
        for trial in path:
            progress.report(f"tuning, {done} of {total}", done / total)
            with progress.listening(None):
                outcome, done = next(outcomes), done + 1
            if isinstance(outcome, Refusal):
                raise outcome
            found[trial].append(as_fold(outcome))
    return found


def _why_no_score(folds: Sequence[Fold], criterion: Criterion) -> str:
    fold = next(each for each in folds if criterion.of_scores(each.scores) is None)
    if fold.scores:
        return f"a fold has no {criterion.name}"
    return fold.reason or f"a fold is {fold.status}"
