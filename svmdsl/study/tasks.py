"""A study's units of work, and the record of the fits that have finished.

A path is some trials that differ in one parameter, in its order, so that each starts from the last.
A task is a path on one fold, or on all the rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from svmdsl import progress
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting import Starts
from svmdsl.language import Program, tree
from svmdsl.language.uses import is_known, uses
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import Gram, sharing_grams
from svmdsl.results import Fold, Validation
from svmdsl.results.validation import FAILED, UNFINISHED
from svmdsl.study.baselines import BaselineTrial
from svmdsl.study.grouping import grouped
from svmdsl.study.runs import Row, on_dataset
from svmdsl.study.splits import Splits
from svmdsl.study.trials import ModelTrial

Trial = ModelTrial | BaselineTrial


class WorkerFailure(SvmError):
    """A fit was lost through no fault in its input."""


TURN_SECONDS = 3.0
"""A worker gives back the rest of a path after so long, so that what it has found is counted, and
is not lost to Ctrl-C."""

TASKS_A_WORKER = 2
"""With fewer tasks for each worker, paths are cut, since some take far longer than others."""


def paths_of(trials: Iterable[ModelTrial]) -> Iterator[tuple[ModelTrial, ...]]:
    """Arrange trials on the same data into paths. These run along the parameter with most values,
    preferring one that no kernel depends on."""
    for group in grouped(trials, lambda t: t if t.match else (id(t.model), t.solver)).values():
        yield from _paths_in(group) if len(group) > 1 else [tuple(group)]


def _paths_in(sweep: list[ModelTrial]) -> Iterator[tuple[ModelTrial, ...]]:
    costly, names = _in_functions(sweep[0].model.program), sweep[0].swept
    along = max(names, key=lambda n: (n not in costly, len({trial.swept[n] for trial in sweep})))
    for path in grouped(sweep, lambda t: tuple(t.swept[n] for n in names if n != along)).values():
        yield tuple(sorted(path, key=lambda trial: trial.swept[along]))


def _in_functions(program: Program) -> set[str]:
    """Find the names that go into a kernel, or into a known function or matrix."""
    lets = [let for let in program.all(tree.Let) if is_known(let)]
    matrices = [let for let in lets if len(program.symbols[let.name].axes) > 1]
    nodes = [*program.all(tree.Kernel), *filter(is_known, program.all(tree.Function)), *matrices]
    return {name for node in nodes for name in uses(program, node)}


@dataclass(frozen=True, eq=False)
class FitTask:
    """A path of trials, in order, on all the rows or on a fold."""

    path: tuple[Trial, ...]
    fold: int | None
    starts: Starts = field(default_factory=dict)
    """The starts that the last trial to be fitted left for the next."""

    def perform(self, splits: Splits) -> Iterator[Any]:
        """Give what each trial found, or the error that stopped it."""
        part, holding, grams = None, self._repays_holding(), list[Gram]()
        try:
            for trial in self.path:
                run = trial.fit if self.fold is None else trial.validate
                try:
                    part = part or splits.part(self.fold)
                    with sharing_grams(grams, holding) as grams:
                        found: Any = run(part, self.starts)
                except SvmError as error:
                    found = error.with_traceback(None)
                except MemoryError:
                    found = WorkerFailure("it ran out of memory")
                yield found
        finally:
            self.starts.clear()
            for gram in grams:
                gram.release_rows()

    def turn(self, splits: Splits) -> tuple[list[Any], Starts]:
        """Perform the first trials for a while. Give their outcomes, and the next one's starts."""
        deadline, outcomes = Deadline.after(TURN_SECONDS), []
        for outcome in self.perform(splits):
            outcomes.append(outcome)
            if deadline.passed and len(outcomes) < len(self.path):
                return outcomes, dict(self.starts)
        return outcomes, {}

    def cut(self, pieces: int) -> list[FitTask]:
        size = -(-len(self.path) // pieces)
        return [FitTask(self.path[k : k + size], self.fold) for k in range(0, len(self.path), size)]

    def _repays_holding(self) -> bool:
        """Whether enough of the path's fits have the same kernels to repay storing them."""
        first, last = self.path[0], self.path[-1]
        if len(self.path) < 3 or not (
            isinstance(first, ModelTrial) and isinstance(last, ModelTrial)
        ):
            return False
        varied = {name for name, value in first.swept.items() if value != last.swept[name]}
        return varied.isdisjoint(_in_functions(first.model.program))


class Schedule:
    """Hands out the tasks, and takes their outcomes in any order.

    `data` holds each trial's data, in the order of the study's rows.
    """

    def __init__(self, data: Mapping[Trial, Splits]) -> None:
        self._data, self._outer = data, copy_context()
        self._models = [trial for trial in data if isinstance(trial, ModelTrial)]
        paths: list[tuple[Trial, ...]] = []
        for trials in grouped(data, data.get).values():
            paths += paths_of(trial for trial in trials if isinstance(trial, ModelTrial))
            paths += [(trial,) for trial in trials if isinstance(trial, BaselineTrial)]
        # The whole fits come first, so that bad input is found before the folds are paid for.
        tasks = [FitTask(path, None) for path in paths]
        tasks += [FitTask(path, fold) for path in paths for fold in self._folds(path[0])]
        self._waiting = dict.fromkeys(tasks)
        self._fits = sum(len(task.path) for task in tasks)
        self._outcomes: dict[tuple[Trial, int | None], Any] = {}

    def splits(self, task: FitTask) -> Splits:
        return self._data[task.path[0]]

    def title(self, trial: Trial, fold: int | None = None) -> str:
        name = on_dataset(trial.name, self._data[trial].name)
        return name if fold is None else f"{name}, fold {fold + 1}"

    def waiting(self) -> list[FitTask]:
        return list(self._waiting)

    @property
    def has_begun(self) -> bool:
        return bool(self._outcomes)

    def share_among(self, workers: int) -> None:
        """Cut the paths, if there are too few to keep so many busy."""
        pieces = -(-TASKS_A_WORKER * workers // len(self._waiting)) if workers > 1 else 1
        self._waiting = dict.fromkeys(each for task in self._waiting for each in task.cut(pieces))

    def announce(self, title: str = "", doing: str = "", part: float | None = None) -> None:
        """Tell the listener that the study began with. `part` is how far the fit in hand is."""
        done, now = len(self._outcomes), ": ".join(filter(None, (title, doing)))
        words = f"{done} of {self._fits} done" + (f"; {now}" if now else "")
        self._outer.run(progress.report, words, (done + (part or 0)) / self._fits)

    def record(self, trial: Trial, fold: int | None, outcome: Any) -> None:
        self._outcomes[trial, fold] = outcome
        if isinstance(trial, ModelTrial) and fold is None and _is_bad_input(outcome):
            self._raise_if_always(trial)
        self.announce()

    def enter(self, task: FitTask, outcomes: list[Any], starts: Starts) -> list[FitTask]:
        """Record a turn, and give the task that takes its place if some of its path is left."""
        for trial, outcome in zip(task.path, outcomes, strict=False):
            self.record(trial, task.fold, outcome)
        rest = task.path[len(outcomes) :]
        return self._replace(task, [FitTask(rest, task.fold, starts)] if rest else [])

    def fail(self, task: FitTask, reason: str) -> list[FitTask]:
        return self.enter(task, [WorkerFailure(reason)] * len(task.path), {})

    def killed_by(self, task: FitTask, reason: str) -> list[FitTask]:
        """Any trial of a path may be what killed its worker, so each is given a task of its own."""
        if len(task.path) == 1:
            return self.fail(task, reason)
        return self._replace(task, task.cut(len(task.path)))

    def _replace(self, task: FitTask, others: list[FitTask]) -> list[FitTask]:
        del self._waiting[task]
        self._waiting |= dict.fromkeys(others)
        return others

    def check_some_solver_took_it(self) -> None:
        found = [self._outcomes[trial, None] for trial in self._models]
        if all(isinstance(each, Refusal) for each in found):
            raise found[0]

    def rows(self) -> dict[Trial, Row]:
        """Make a row for each trial whose fit to all the rows has finished."""
        return {
            trial: trial.row(self._outcomes[trial, None], self._validation(trial), splits)
            for trial, splits in self._data.items()
            if (trial, None) in self._outcomes
        }

    def unfinished(self) -> tuple[str, ...]:
        return tuple(self.title(t) for t in self._data if (t, None) not in self._outcomes)

    def _folds(self, trial: Trial) -> range:
        return range(len(self._data[trial].held_out) if trial.predicts else 0)

    def _raise_if_always(self, trial: ModelTrial) -> None:
        """An error that stops a model whatever its parameters is one in the input, not in a run."""
        alike = [t for t in self._models if t.model is trial.model and t.solver == trial.solver]
        if all(_is_bad_input(self._outcomes.get((each, None))) for each in alike):
            raise self._outcomes[alike[0], None]

    def _validation(self, trial: Trial) -> Validation | None:
        found = (self._outcomes.get((trial, k), Fold(UNFINISHED)) for k in self._folds(trial))
        folds = tuple(map(as_fold, found))
        return Validation(folds) if folds else None


def as_fold(outcome: Fold | SvmError) -> Fold:
    return Fold(FAILED, reason=outcome.brief) if isinstance(outcome, SvmError) else outcome


def _is_bad_input(outcome: Any) -> bool:
    return isinstance(outcome, SvmError) and not isinstance(outcome, Refusal | WorkerFailure)
