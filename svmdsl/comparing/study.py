"""All that a comparison found."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from svmdsl.comparing.hyperplanes import angle_between, group_by_hyperplane
from svmdsl.comparing.runs import Baseline, Run


@dataclass(frozen=True, eq=False)
class Study:
    runs: tuple[Run, ...]
    """In the order of the models, then of the parameters' values, then of the solvers."""
    baselines: tuple[Baseline, ...] = ()
    folds: int | None = None
    seed: int = 0
    notes: tuple[str, ...] = ()
    unfinished: tuple[str, ...] = ()
    """The names of the runs and baselines that Ctrl-C came too early for."""
    interrupted: bool = False

    @property
    def swept(self) -> tuple[str, ...]:
        """The parameters that were given several values."""
        return tuple(dict.fromkeys(name for run in self.runs for name in run.swept))

    @cached_property
    def hyperplanes(self) -> tuple[tuple[Run, ...], ...]:
        """For each distinct hyperplane, the runs that found it."""
        groups = group_by_hyperplane([run.solution for run in self.runs])
        return tuple(tuple(self.runs[place] for place in group) for group in groups)

    @cached_property
    def plane_of(self) -> dict[Run, int]:
        """Each run's place in `hyperplanes`, if it has one."""
        return {run: k for k, group in enumerate(self.hyperplanes) for run in group}

    def angle(self, first: int, second: int) -> float | None:
        """In degrees, between two of `hyperplanes`. None if their features or classes differ."""
        return angle_between(*(self.hyperplanes[k][0].solution for k in (first, second)))
