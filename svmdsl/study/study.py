"""All that a comparison found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from svmdsl.results import Result
from svmdsl.results.validation import FAILED
from svmdsl.study.agreement import by_stem, difference
from svmdsl.study.criterion import Criterion
from svmdsl.study.folds import CrossValidation
from svmdsl.study.functions import group_by_function
from svmdsl.study.grids import Grid, grids_of
from svmdsl.study.hyperplanes import angle_between, group_by_hyperplane
from svmdsl.study.ranks import Ranking
from svmdsl.study.runs import Baseline, Row, Run, on_dataset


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
    criterion: Criterion | None = None
    """None if the runs have no score in common."""
    wants_best: bool = False
    inner_cv: CrossValidation | None = None
    """That by which parameters were tuned."""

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
    def datasets(self) -> dict[str | None, list[Run]]:
        """The runs on each. A lone data set has no name."""
        found: dict[str | None, list[Run]] = {}
        for run in self.runs:
            found.setdefault(run.dataset, []).append(run)
        return found

    @cached_property
    def part(self) -> str:
        """Where the scores that stand for the runs come from: "cv", "test" or "train"."""
        return "cv" if self.cv else "test" if any(row.test for row in self.rows) else "train"

    def score(self, row: Row) -> float | None:
        if self.criterion is None:
            return None
        if self.cv:
            return getattr(self.criterion.of_folds(row.cv), "mean", None)
        unsolved = isinstance(row, Run) and not row.result.solved
        return None if unsolved else self.criterion.of_scores(getattr(row, self.part))

    @cached_property
    def winners(self) -> tuple[Run, ...]:
        """On each data set, the first of the best runs by cross-validation, or its only run."""
        found = []
        for runs in self.datasets.values():
            fitted = [run for run in runs if run.result.solved]
            scores = {run: s for run in fitted if self.cv and (s := self.score(run)) is not None}
            if scores and self.criterion:
                merits = [*map(self.criterion.merit, scores.values())]
                found.append([*scores][merits.index(max(merits))])
            elif len(runs) == 1:
                found += fitted
        return tuple(found)

    @property
    def marked(self) -> tuple[Run, ...]:
        """The winners, if they are to be shown. A study that was cut short has none."""
        return self.winners if (self.wants_best or self.grids) and not self.interrupted else ()

    @cached_property
    def grids(self) -> tuple[Grid, ...]:
        return tuple(grids_of(self.runs)) if self.criterion and None in self.datasets else ()

    @cached_property
    def ranking(self) -> Ranking | None:
        """For several data sets."""
        if self.criterion is None or not self.runs or None in self.datasets:
            return None
        methods = tuple(dict.fromkeys(row.label for row in self.rows))
        scores: dict[str, dict[str, float | None]] = {}
        for row in self.rows:
            scores.setdefault(row.dataset or "", dict.fromkeys(methods))[row.label] = self.score(
                row
            )
        return Ranking(self.criterion, scores, methods)

    @property
    def is_summarised(self) -> bool:
        """Whether its runs are too many, or too unlike, to be related one by one."""
        return bool(self.grids) or len(self.datasets) > 1

    @property
    def is_ranked(self) -> bool:
        return bool(self.ranking and self.part != "train" and len(self.ranking.methods) > 1)

    @cached_property
    def solvers_asked(self) -> frozenset[str]:
        return frozenset(run.solver for run in self.runs)

    @cached_property
    def solvers_used(self) -> frozenset[str]:
        return frozenset(run.result.solver for run in self.runs)

    @cached_property
    def hyperplanes(self) -> tuple[tuple[Run, ...], ...]:
        """For each distinct hyperplane, the runs that found it."""
        return tuple(self._grouped(group_by_hyperplane))

    def _grouped(self, by: Callable[[list[Result]], list[list[int]]]) -> Iterator[tuple[Run, ...]]:
        for runs in self.datasets.values():
            for group in by([run.result for run in runs]):
                yield tuple(runs[place] for place in group)

    @cached_property
    def plane_of(self) -> dict[Run, int]:
        """Each run's place in `hyperplanes`, if it has one."""
        return {run: k for k, group in enumerate(self.hyperplanes) for run in group}

    @cached_property
    def functions(self) -> tuple[tuple[Run, ...], ...]:
        """The groups of runs that share a function which is not told as a hyperplane."""
        if len(self.runs) < 2 or all(r in self.plane_of or not r.result.fit for r in self.runs):
            return ()
        groups = self._grouped(group_by_function)
        return tuple(each for each in groups if not all(run in self.plane_of for run in each))

    def angle(self, first: int, second: int) -> float | None:
        """In degrees, between two of `hyperplanes`. None if their data or classes differ."""
        a, b = (self.hyperplanes[k][0] for k in (first, second))
        return angle_between(a.result, b.result) if a.dataset == b.dataset else None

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
        """The runs' names. That of a stem, a model or a data set stands for all its runs."""
        here = _tally(runs)

        def name(run: Run) -> str:
            options = _keys(run)[0 if whole_models else -1 :]
            return next((key[1] for key in options if here[key] == self._sizes[key]), run.name)

        return list(dict.fromkeys(map(name, runs)))

    @cached_property
    def _sizes(self) -> Counter[tuple[str, str]]:
        return _tally(self.runs)


def _tally(runs: Sequence[Run]) -> Counter[tuple[str, str]]:
    return Counter(key for run in runs for key in _keys(run))


def _keys(run: Run) -> list[tuple[str, str]]:
    """The groups that it is in, from the widest."""
    groups = [("model", run.result.title), ("stem", run.stem)]
    if run.dataset is None:
        return groups
    return [
        ("data", run.dataset),
        groups[0],
        ("both", on_dataset(groups[0][1], run.dataset)),
        groups[1],
    ]
