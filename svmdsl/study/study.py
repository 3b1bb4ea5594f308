"""All that a comparison found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from svmdsl.results import Result
from svmdsl.results.validation import FAILED
from svmdsl.study.agreement import by_stem, difference
from svmdsl.study.folds import CrossValidation
from svmdsl.study.functions import group_by_function
from svmdsl.study.hyperplanes import angle_between, group_by_hyperplane
from svmdsl.study.runs import Baseline, Row, Run


@dataclass(frozen=True, eq=False)
class Study:
    runs: tuple[Run, ...]
    """In the order of the models, then of the parameters' values, then of the solvers."""
    baselines: tuple[Baseline, ...] = ()
    cv: CrossValidation | None = None
    notes: tuple[str, ...] = ()
    """On the folds."""
    unfinished: tuple[str, ...] = ()
    """The names of the runs and baselines that Ctrl-C came too early for."""
    interrupted: bool = False

    @classmethod
    def of(cls, result: Result) -> Study:
        return cls((Run(result.title, result, result.solver, {}),))

    @property
    def rows(self) -> tuple[Row, ...]:
        return *self.runs, *self.baselines

    @cached_property
    def swept(self) -> tuple[str, ...]:
        """The parameters that were given several values."""
        return tuple(dict.fromkeys(name for run in self.runs for name in run.swept))

    @cached_property
    def solvers_asked(self) -> frozenset[str]:
        return frozenset(run.solver for run in self.runs)

    @cached_property
    def solvers_used(self) -> frozenset[str]:
        return frozenset(run.result.solver for run in self.runs)

    @cached_property
    def hyperplanes(self) -> tuple[tuple[Run, ...], ...]:
        """For each distinct hyperplane, the runs that found it."""
        groups = group_by_hyperplane([run.result for run in self.runs])
        return tuple(tuple(self.runs[place] for place in group) for group in groups)

    @cached_property
    def plane_of(self) -> dict[Run, int]:
        """Each run's place in `hyperplanes`, if it has one."""
        return {run: k for k, group in enumerate(self.hyperplanes) for run in group}

    @cached_property
    def functions(self) -> tuple[tuple[Run, ...], ...]:
        """The groups of runs that share a function which is not told as a hyperplane."""
        results = [run.result for run in self.runs]
        if len(results) < 2 or all(run in self.plane_of or not run.result.fit for run in self.runs):
            return ()
        groups = (tuple(self.runs[k] for k in group) for group in group_by_function(results))
        return tuple(each for each in groups if not all(run in self.plane_of for run in each))

    def angle(self, first: int, second: int) -> float | None:
        """In degrees, between two of `hyperplanes`. None if their features or classes differ."""
        return angle_between(*(self.hyperplanes[k][0].result for k in (first, second)))

    @cached_property
    def disagreements(self) -> dict[str, str]:
        """By a run's stem, a sentence on how the solvers differ there."""
        return {
            stem: f"The solvers differ on {stem}: {how}."
            for stem, runs in by_stem(self.runs).items()
            if (how := difference(runs, self.plane_of))
        }

    @property
    def settled(self) -> bool:
        """Whether every run and fold has an answer, though it may be that there is no solution."""
        statuses = {fold.status for row in self.rows if row.cv for fold in row.cv.folds}
        statuses |= {run.result.status for run in self.runs}
        return not statuses & {"unsolved", FAILED} and not any(b.reason for b in self.baselines)

    def briefly(self, runs: Sequence[Run], whole_models: bool = True) -> list[str]:
        """The runs' names. A stem, or a model's name, stands for all the runs that have it."""
        here = _tally(runs)

        def name(run: Run) -> str:
            options = [("model", run.result.title)] * whole_models + [("stem", run.stem)]
            return next((key[1] for key in options if here[key] == self._sizes[key]), run.name)

        return list(dict.fromkeys(map(name, runs)))

    @cached_property
    def _sizes(self) -> Counter[tuple[str, str]]:
        return _tally(self.runs)


def _tally(runs: Sequence[Run]) -> Counter[tuple[str, str]]:
    return Counter(key for r in runs for key in (("model", r.result.title), ("stem", r.stem)))
