"""A study's units of work, and the record of the fits that have finished.

A path is some trials that differ in one parameter, in its order, so that each starts from the last.
A task is a path on one fold, or on all the rows. In a leave-one-out it is one trial on many folds.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from typing import Any

from svmdsl import progress
from svmdsl.clusters import WorkerFailure
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting import Starts
from svmdsl.language import Program, tree
from svmdsl.language.uses import is_known, uses
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import Gram, sharing_grams
from svmdsl.results import Fold, Validation
from svmdsl.results.validation import FAILED, UNFINISHED
from svmdsl.study.grouping import grouped
from svmdsl.study.runs import Run, on_dataset
from svmdsl.study.splits import Splits
from svmdsl.study.trials import Trial

TURN_SECONDS = 3.0
"""After this many seconds, a worker returns its fits and the rest of its path, so that progress is
shown and Ctrl-C loses little."""

TASKS_A_WORKER = 2
"""With fewer tasks for each worker, paths are cut, since some take far longer than others."""

LEAST_TO_HOLD = 3
"""It takes so many fits with the same kernels to repay storing the kernels' rows."""


def paths_of(trials: Iterable[Trial]) -> Iterator[FitTask]:
    """Arrange trials on the same data into paths, each as a task on all the rows. The paths run
    along the parameter with most values, preferring one that no kernel depends on."""
    sweeps = grouped(trials, lambda t: (id(t.model), t.solver) if t.swept and not t.match else t)
    for sweep in sweeps.values():
        yield from _paths_in(sweep) if len(sweep) > 1 else [FitTask(tuple(sweep))]


def _paths_in(sweep: list[Trial]) -> Iterator[FitTask]:
    costly, names = _in_functions(sweep[0].model.program), sweep[0].swept
    along = max(names, key=lambda n: (n not in costly, len({trial.swept[n] for trial in sweep})))
    for path in grouped(sweep, lambda t: tuple(t.swept[n] for n in names if n != along)).values():
        in_order = sorted(path, key=lambda trial: trial.swept[along])
        yield FitTask(tuple(in_order), shares_kernels=along not in costly)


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
    fold: int | None = None
    shares_kernels: bool = False
    starts: Starts = field(default_factory=dict)
    """The starts that the last trial to be fitted left for the next."""
    leaves_one_out: bool = False
    """Whether the path repeats one trial, on `fold` and on each fold after it."""

    def fits(self) -> Iterator[tuple[Trial, int | None]]:
        """Give each trial with its fold."""
        return ((trial, self._fold_at(place)) for place, trial in enumerate(self.path))

    def _fold_at(self, place: int) -> int | None:
        return None if self.fold is None else self.fold + place * self.leaves_one_out

    def piece(self, first: int, size: int, starts: Starts) -> FitTask:
        """Make a task of so many fits, from the one at `first`."""
        path = self.path[first : first + size]
        return replace(self, path=path, fold=self._fold_at(first), starts=starts)

    def perform(self, splits: Splits) -> Iterator[Any]:
        """Give what each trial found, or the error that stopped it."""
        part, grams = None, list[Gram]()
        holding = self.shares_kernels and len(self.path) >= LEAST_TO_HOLD
        try:
            for trial, fold in self.fits():
                run = trial.fit if fold is None else trial.validate
                try:
                    if self.leaves_one_out and fold is not None:
                        found: Any = trial.leave_out(splits, fold, self.starts)
                    else:
                        part = part or splits.part(fold)
                        with sharing_grams(grams, holding) as grams:
                            found = run(part, self.starts)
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
        """Split the path into at most so many tasks."""
        size = -(-len(self.path) // pieces)
        return [self.piece(first, size, {}) for first in range(0, len(self.path), size)]


class Schedule:
    """The tasks that are still to be done, and the outcomes so far, which may come in any order.

    `data` holds each trial's data, in the order of the study's rows.
    """

    def __init__(self, data: Mapping[Trial, Splits]) -> None:
        self._data, self._outer = data, copy_context()
        paths = [task for trials in grouped(data, data.get).values() for task in paths_of(trials)]
        # The whole fits come first, so that bad input is found before the folds are paid for.
        tasks = [task for task in paths if not self.splits(task).inner]
        tasks += [each for task in paths for each in self._on_folds(task)]
        self._waiting = dict.fromkeys(tasks)
        self._fits = [fit for task in tasks for fit in task.fits()]
        self.outcomes: dict[tuple[Trial, int | None], Any] = {}
        """What each finished fit gave or raised, by its trial and its fold."""

    def splits(self, task: FitTask) -> Splits:
        return self._data[task.path[0]]

    def title(self, trial: Trial, fold: int | None = None) -> str:
        name = on_dataset(trial.name, self._data[trial].name)
        return name if fold is None else f"{name}, fold {fold + 1}"

    def waiting(self) -> list[FitTask]:
        return list(self._waiting)

    def share_among(self, workers: int) -> None:
        """Cut the paths, if there are too few to keep so many workers busy."""
        pieces = -(-TASKS_A_WORKER * workers // len(self._waiting)) if workers > 1 else 1
        self._waiting = dict.fromkeys(each for task in self._waiting for each in task.cut(pieces))

    def announce(self, title: str = "", doing: str = "", part: float | None = None) -> None:
        """Report progress to whoever was listening when the schedule was made. `part` is the share
        of the current fit that is done."""
        done, now = len(self.outcomes), ": ".join(filter(None, (title, doing)))
        words = f"{done} of {len(self._fits)} done" + (f"; {now}" if now else "")
        self._outer.run(progress.report, words, (done + (part or 0)) / len(self._fits))

    def record(self, trial: Trial, fold: int | None, outcome: Any) -> None:
        self.outcomes[trial, fold] = outcome
        if fold is None and not trial.baseline and _is_bad_input(outcome):
            # An error that stops a model whatever its parameters is the fault of the input.
            alike = [t for t in self._data if t.model is trial.model and t.solver == trial.solver]
            if all(_is_bad_input(self.outcomes.get((each, None))) for each in alike):
                raise self.outcomes[alike[0], None]
        self.announce()

    def enter(self, task: FitTask, outcomes: list[Any], starts: Starts) -> None:
        """Record a turn. If some of the path is left, a task for that takes this one's place."""
        for fit, outcome in zip(task.fits(), outcomes, strict=False):
            self.record(*fit, outcome)
        del self._waiting[task]
        if left := len(task.path) - len(outcomes):
            self._waiting[task.piece(len(outcomes), left, starts)] = None

    def fail(self, task: FitTask, reason: str, killed: bool = False) -> None:
        """Record that a task's fits were lost. If it `killed` its worker, any trial of the path may
        be the cause, so each gets a task of its own, and fails only if it kills a worker again."""
        if killed and len(task.path) > 1:
            del self._waiting[task]
            self._waiting |= dict.fromkeys(task.cut(len(task.path)))
        else:
            self.enter(task, [WorkerFailure(reason)] * len(task.path), {})

    def check_some_solver_took_it(self) -> None:
        """Raise the first refusal, if the solvers refused every fit of every model."""
        found = [self.outcomes[fit] for fit in self._fits if not fit[0].baseline]
        if all(isinstance(each, Refusal) for each in found):
            raise found[0]

    def rows(self) -> dict[Trial, Run]:
        """Make a row for each trial whose fit to all the rows has finished."""
        return {
            trial: trial.completed(self.outcomes[trial, None], self.validation(trial), splits)
            for trial, splits in self._data.items()
            if (trial, None) in self.outcomes
        }

    def validation(self, trial: Trial) -> Validation:
        """Gather a trial's folds. One that raised an error is a failed fold."""
        found = (self.outcomes.get((trial, k), Fold(UNFINISHED)) for k in self._folds(trial))
        folds = (Fold(FAILED, reason=e.brief) if isinstance(e, SvmError) else e for e in found)
        return Validation(tuple(folds))

    def unfinished(self) -> tuple[str, ...]:
        return tuple(self.title(t) for t in self._data if (t, None) not in self.outcomes)

    def _on_folds(self, task: FitTask) -> list[FitTask]:
        """Make the tasks that take a path's trials through the folds."""
        folds = self._folds(task.path[0])
        if folds and self.splits(task).leaves_one_out:
            return [FitTask((each,) * len(folds), 0, leaves_one_out=True) for each in task.path]
        return [replace(task, fold=k, starts={}) for k in folds]

    def _folds(self, trial: Trial) -> range:
        return range(len(self._data[trial].held_out) if trial.model.program.decision else 0)


def _is_bad_input(outcome: Any) -> bool:
    return isinstance(outcome, SvmError) and not isinstance(outcome, Refusal | WorkerFailure)
