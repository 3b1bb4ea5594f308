"""The independent solves of a study, and the record of those that have finished."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from svmdsl import progress
from svmdsl.comparing import Baseline, Run
from svmdsl.data import Request
from svmdsl.errors import Refusal, SvmError
from svmdsl.results import Fold, Validation
from svmdsl.results.validation import FAILED, UNFINISHED
from svmdsl.study.baselines import Rival
from svmdsl.study.material import Material
from svmdsl.study.trials import Trial

Entrant = Trial | Rival


class Mishap(SvmError):
    """A solve was lost through no fault in its input."""


@dataclass(frozen=True, eq=False)
class Task:
    entrant: Entrant
    fold: int | None

    @property
    def title(self) -> str:
        return self.entrant.name + ("" if self.fold is None else f", fold {self.fold + 1}")

    def perform(self, material: Material) -> Any:
        """What the entrant found, or the error that stopped it."""
        try:
            fit = self.entrant.whole if self.fold is None else self.entrant.fold
            return fit(*material.part(self.fold))
        except SvmError as error:
            return error.with_traceback(None)
        except MemoryError:
            return Mishap("it ran out of memory")


class Ledger:
    """Hands out the tasks, and takes their outcomes in any order."""

    def __init__(
        self, entrants: Sequence[Entrant], materials: Mapping[Request, Material], cv: int | None
    ) -> None:
        self.materials = materials
        self._wholes = {entrant: Task(entrant, None) for entrant in entrants}
        self._folds = {
            entrant: [Task(entrant, fold) for fold in range(cv or 0)]
            for entrant in entrants
            if entrant.predicts and materials[entrant.request].dealt is not None
        }
        # The whole fits come first, so that bad input is found before the folds are paid for.
        self.tasks = [*self._wholes.values(), *(t for ts in self._folds.values() for t in ts)]
        self._outcomes: dict[Task, Any] = {}

    @property
    def has_folds(self) -> bool:
        return bool(self._folds)

    def material(self, task: Task) -> Material:
        return self.materials[task.entrant.request]

    def waiting(self) -> list[Task]:
        return [task for task in self.tasks if task not in self._outcomes]

    def announce(self, doing: str = "", part: float | None = None) -> None:
        """`part` is how far the one solve in hand has got."""
        done, total = len(self._outcomes), len(self.tasks)
        words = f"{done} of {total} done" + (f"; {doing}" if doing else "")
        progress.report(words, (done + (part or 0)) / total)

    def enter(self, task: Task, outcome: Any) -> None:
        self._outcomes[task] = outcome
        self.announce()
        if isinstance(task.entrant, Trial) and task.fold is None and _is_bad_input(outcome):
            self._raise_if_always(task.entrant)

    def _raise_if_always(self, trial: Trial) -> None:
        """An error that stops a model whatever its parameters is one in the input, not in a run."""
        errors = []
        for other, task in self._wholes.items():
            if (
                isinstance(other, Trial)
                and other.model is trial.model
                and other.solver == trial.solver
            ):
                errors.append(self._outcomes.get(task))
                if not _is_bad_input(errors[-1]):
                    return
        assert errors[0] is not None
        raise errors[0]

    def check_some_solver_took_it(self) -> None:
        found = [self._outcomes.get(t) for e, t in self._wholes.items() if isinstance(e, Trial)]
        refusals = [each for each in found if isinstance(each, Refusal)]
        if len(refusals) == len(found):
            raise refusals[0]

    def rows(self) -> list[Run | Baseline]:
        """One for each entrant whose fit to all the rows has finished."""
        return [
            entrant.row(self._outcomes[task], self._validation(entrant), self.material(task))
            for entrant, task in self._wholes.items()
            if task in self._outcomes
        ]

    def unfinished(self) -> tuple[str, ...]:
        return tuple(e.name for e, task in self._wholes.items() if task not in self._outcomes)

    def _validation(self, entrant: Entrant) -> Validation | None:
        if entrant not in self._folds:
            return None
        found = (self._outcomes.get(task, Fold(UNFINISHED)) for task in self._folds[entrant])
        return Validation(
            tuple(Fold(FAILED, reason=f.brief) if isinstance(f, SvmError) else f for f in found)
        )


def _is_bad_input(outcome: Any) -> bool:
    return isinstance(outcome, SvmError) and not isinstance(outcome, Refusal | Mishap)
