"""A study's units of work, and the record of the fits that have finished."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from svmdsl import progress
from svmdsl.errors import Refusal, SvmError
from svmdsl.results import Fold, Validation
from svmdsl.results.validation import FAILED, UNFINISHED
from svmdsl.study.runs import Row
from svmdsl.study.splits import Splits
from svmdsl.study.trials import ModelTrial, Trial


class WorkerFailure(SvmError):
    """A fit was lost through no fault in its input."""


@dataclass(frozen=True, eq=False)
class FitTask:
    """What one worker does in one go: a path of trials, in order, on all the rows or on a fold."""

    path: tuple[Trial, ...]
    fold: int | None

    @property
    def title(self) -> str:
        return self.path[0].name + ("" if self.fold is None else f", fold {self.fold + 1}")

    def perform(self, splits: Splits) -> Iterator[Any]:
        """What each trial found, or the error that stopped it."""
        part = None
        for trial in self.path:
            try:
                train, test = part = part or splits.part(self.fold)
                if self.fold is None or test is None:
                    yield trial.fit(train, test)
                else:
                    yield trial.validate(train, test)
            except SvmError as error:
                yield error.with_traceback(None)
            except MemoryError:
                yield WorkerFailure("it ran out of memory")


class Schedule:
    """Hands out the tasks, and takes their outcomes in any order.

    `data` holds each trial's data, in the order of the study's rows. `paths` groups the trials.
    """

    def __init__(self, data: Mapping[Trial, Splits], paths: Sequence[tuple[Trial, ...]]) -> None:
        self._data, self._outer = data, copy_context()
        # The whole fits come first, so that bad input is found before the folds are paid for.
        self.tasks = [FitTask(path, None) for path in paths]
        self.tasks += [FitTask(path, fold) for path in paths for fold in self._folds(path[0])]
        self._fits = sum(len(task.path) for task in self.tasks)
        self._outcomes: dict[tuple[Trial, int | None], Any] = {}

    def splits(self, task: FitTask) -> Splits:
        return self._data[task.path[0]]

    def waiting(self) -> list[FitTask]:
        return [task for task in self.tasks if (task.path[-1], task.fold) not in self._outcomes]

    def announce(self, title: str = "", doing: str = "", part: float | None = None) -> None:
        """To whoever listened when the study began. `part` is how far the fit in hand has got."""
        done, now = len(self._outcomes), ": ".join(filter(None, (title, doing)))
        words = f"{done} of {self._fits} done" + (f"; {now}" if now else "")
        self._outer.run(progress.report, words, (done + (part or 0)) / self._fits)

    def enter(self, task: FitTask, outcomes: Iterable[Any]) -> None:
        for trial, outcome in zip(task.path, outcomes, strict=True):
            self._outcomes[trial, task.fold] = outcome
            if isinstance(trial, ModelTrial) and task.fold is None and _is_bad_input(outcome):
                self._raise_if_always(trial)
            self.announce()

    def fail(self, task: FitTask, reason: str) -> None:
        self.enter(task, [WorkerFailure(reason)] * len(task.path))

    def check_some_solver_took_it(self) -> None:
        found = [outcome for _, outcome in self._model_fits()]
        if all(isinstance(each, Refusal) for each in found):
            raise found[0]

    def rows(self) -> list[Row]:
        """One for each trial whose fit to all the rows has finished."""
        return [
            trial.row(self._outcomes[trial, None], self._validation(trial), splits)
            for trial, splits in self._data.items()
            if (trial, None) in self._outcomes
        ]

    def unfinished(self) -> tuple[str, ...]:
        return tuple(trial.name for trial in self._data if (trial, None) not in self._outcomes)

    def _folds(self, trial: Trial) -> range:
        return range(len(self._data[trial].held_out) if trial.predicts else 0)

    def _model_fits(self) -> Iterator[tuple[ModelTrial, Any]]:
        return ((t, self._outcomes.get((t, None))) for t in self._data if isinstance(t, ModelTrial))

    def _raise_if_always(self, trial: ModelTrial) -> None:
        """An error that stops a model whatever its parameters is one in the input, not in a run."""
        errors = []
        for other, outcome in self._model_fits():
            if other.model is trial.model and other.solver == trial.solver:
                if not _is_bad_input(outcome):
                    return
                errors.append(outcome)
        raise errors[0]

    def _validation(self, trial: Trial) -> Validation | None:
        found = (self._outcomes.get((trial, k), Fold(UNFINISHED)) for k in self._folds(trial))
        folds = tuple(Fold(FAILED, reason=f.brief) if isinstance(f, SvmError) else f for f in found)
        return Validation(folds) if folds else None


def _is_bad_input(outcome: Any) -> bool:
    return isinstance(outcome, SvmError) and not isinstance(outcome, Refusal | WorkerFailure)
