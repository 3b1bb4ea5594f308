"""`Study`: the rows that a comparison found, which the reports are written from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from svmdsl.fitting.folds import CrossValidation, Splitter
from svmdsl.problem import Array
from svmdsl.results import Result
from svmdsl.results.validation import FAILED
from svmdsl.study.agreement import disagreement
from svmdsl.study.criterion import Criterion
from svmdsl.study.functions import alike, angle_between, function_of, hyperplane_of
from svmdsl.study.grids import Grid, grids_of
from svmdsl.study.grouping import grouped
from svmdsl.study.ranks import Ranking
from svmdsl.study.runs import Run, on_dataset
from svmdsl.wording import short_numbers


@dataclass(frozen=True, eq=False)
class Study:
    """The runs and baselines of a comparison, and how they relate to each other."""

    rows: tuple[Run, ...]
    """The rows come in the order of the models, then of the parameters' values, then of the
    solvers. The baselines come after the models."""
    cv: CrossValidation | Splitter | None = None
    notes: tuple[str, ...] = ()
    """Remarks about the folds."""
    unfinished: tuple[str, ...] = ()
    """The names of the runs and baselines that Ctrl-C came too early for."""
    interrupted: bool = False
    criterion: Criterion | None = None
    """The score that ranks the runs, or None if they have no score in common."""
    wants_best: bool = False
    inner_cv: CrossValidation | None = None
    """The cross-validation by which parameters were tuned."""
    chart: str | None = None
    """The chart that the study's picture is, if it is not that of the fits."""

    @classmethod
    def of(cls, result: Result) -> Study:
        return cls((Run(result.title, result, result.solver, {}),))

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """The rows of the models, without the baselines."""
        return tuple(row for row in self.rows if not row.baseline)

    @cached_property
    def baselines(self) -> tuple[Run, ...]:
        return tuple(row for row in self.rows if row.baseline)

    @cached_property
    def swept(self) -> tuple[str, ...]:
        """The parameters that were given several values."""
        return tuple(dict.fromkeys(name for run in self.runs for name in run.swept))

    @cached_property
    def texts(self) -> dict[str, dict[float, str]]:
        """For each parameter, a short text for each value that a run gives it."""
        params = [run.result.params for run in self.runs]
        names = dict.fromkeys(name for each in params for name in each)
        return {name: short_numbers(e[name] for e in params if name in e) for name in names}

    def assignments(self, values: Mapping[str, float]) -> str:
        """Write some of a run's parameters as the study's table does, as in "C=0.5, nu=0.1"."""
        return ", ".join(f"{name}={self.texts[name][value]}" for name, value in values.items())

    @cached_property
    def datasets(self) -> dict[str | None, list[Run]]:
        """The runs on each data set, by its name. A lone data set has no name."""
        return grouped(self.runs, lambda run: run.dataset)

    @cached_property
    def part(self) -> str:
        """Where the scores that stand for the runs come from: "cv", "test" or "train"."""
        return "cv" if self.cv else "test" if any(row.test for row in self.rows) else "train"

    def score(self, row: Run | None) -> float | None:
        """Give the score that stands for a row, if it has one."""
        return self.criterion.of_row(row, self.part) if self.criterion and row else None

    def leaders(self, rows: Iterable[Run]) -> list[Run]:
        """List those of some rows that tie for the best score."""
        return self.criterion.best({row: self.score(row) for row in rows}) if self.criterion else []

    @cached_property
    def winners(self) -> tuple[Run, ...]:
        """The best run by cross-validation on each data set, or its only run. A tie goes to the
        earlier run."""
        found = []
        for runs in self.datasets.values():
            fitted = [run for run in runs if run.result.solved]
            if len(runs) == 1:
                found += fitted
            elif self.cv:
                found += self.leaders(fitted)[:1]
        return tuple(found)

    @property
    def marked(self) -> tuple[Run, ...]:
        """The winners, if they are to be shown. A study that was cut short has none."""
        return self.winners if (self.wants_best or self.grids) and not self.interrupted else ()

    def is_best(self, row: Run) -> bool | None:
        return row in self.marked if self.wants_best else None

    @cached_property
    def grids(self) -> tuple[Grid, ...]:
        is_shown = self.criterion and None in self.datasets
        return tuple(grids_of(self.runs, self.texts)) if is_shown else ()

    @cached_property
    def ranking(self) -> Ranking | None:
        """The score of each method on each data set, in a study of several data sets."""
        if self.criterion is None or not self.runs or None in self.datasets:
            return None
        methods = tuple(dict.fromkeys(row.label for row in self.rows))
        scores = {
            name: dict.fromkeys(methods) | {row.label: self.score(row) for row in rows}
            for name, rows in grouped(self.rows, lambda row: row.dataset or "").items()
        }
        return Ranking(self.criterion, scores, methods)

    @property
    def is_summarised(self) -> bool:
        """Whether the runs are too many, or too unlike, to be related one by one."""
        return bool(self.grids) or len(self.datasets) > 1

    @property
    def ranked(self) -> Ranking | None:
        """The ranking, if it has several methods, and scores on rows that they did not see."""
        is_fair = self.ranking and self.part != "train" and len(self.ranking.methods) > 1
        return self.ranking if is_fair else None

    def rank(self, row: Run) -> float | None:
        return self.ranked.ranks.get(row.dataset or "", {}).get(row.label) if self.ranked else None

    @cached_property
    def solvers_asked(self) -> frozenset[str]:
        return frozenset(run.solver for run in self.runs)

    @cached_property
    def solvers_used(self) -> frozenset[str]:
        return frozenset(run.result.solver for run in self.runs)

    @cached_property
    def hyperplanes(self) -> tuple[tuple[Run, ...], ...]:
        """For each distinct hyperplane, the runs that found it."""
        return tuple(self._grouped(hyperplane_of))

    def _grouped(self, describe: Callable[[Result], Array | None]) -> Iterator[tuple[Run, ...]]:
        for runs in self.datasets.values():
            for group in alike([run.result for run in runs], describe):
                yield tuple(runs[place] for place in group)

    @cached_property
    def plane_of(self) -> dict[Run, int]:
        """The number of each run's hyperplane, from 1, if it has one."""
        return {run: k for k, group in enumerate(self.hyperplanes, 1) for run in group}

    @cached_property
    def functions(self) -> tuple[tuple[Run, ...], ...]:
        """The groups of runs that share a function which is not told as a hyperplane."""
        if len(self.runs) < 2 or all(r in self.plane_of or not r.result.fit for r in self.runs):
            return ()
        groups = self._grouped(function_of)
        return tuple(each for each in groups if not all(run in self.plane_of for run in each))

    @cached_property
    def outcomes(self) -> dict[Run, object]:
        """For each run, a key that it shares with the runs that found the same fit, or that have
        no fit for the same reason."""
        firsts = {run: group[0] for group in (*self.hyperplanes, *self.functions) for run in group}

        def outcome(run: Run) -> object:
            if run.result.fit and (run.task == "regression" or not run.result.fit.constant):
                return firsts.get(run, run)
            return run.status, None if run.status == "infeasible" else run.result.reason

        return {run: outcome(run) for run in self.runs}

    def angle(self, first: Run, second: Run) -> float | None:
        """Give the degrees between two runs' hyperplanes. It is None if one has none, or if their
        data or classes differ."""
        if first not in self.plane_of or second not in self.plane_of:
            return None
        a, b = (self.hyperplanes[self.plane_of[run] - 1][0] for run in (first, second))
        return angle_between(a.result, b.result) if a.dataset == b.dataset else None

    @cached_property
    def solver_groups(self) -> dict[str, list[Run]]:
        """The runs that differ only by solver, by their stem, where several solvers took the
        model."""
        found = grouped((run for run in self.runs if not run.result.refused), lambda run: run.stem)
        return {stem: runs for stem, runs in found.items() if len(runs) > 1}

    @cached_property
    def disagreements(self) -> dict[str, str]:
        """A sentence on how the solvers differ, for each stem on which they do."""
        found = {k: disagreement(runs, self.plane_of) for k, runs in self.solver_groups.items()}
        return {stem: f"The solvers differ on {stem}: {how}." for stem, how in found.items() if how}

    @property
    def settled(self) -> bool:
        """Whether every run and fold has an answer, though it may be that there is no solution."""
        statuses = {fold.status for row in self.rows if row.cv for fold in row.cv.folds}
        statuses |= {row.result.status for row in self.rows}
        return not statuses & {"unsolved", FAILED}

    def briefly(self, runs: Sequence[Run], whole_models: bool = True) -> list[str]:
        """Name some runs. Where they include all the runs of a stem, a model or a data set, its
        name stands for them."""
        here, every = Counter(key for run in runs for key in _keys(run)), self._sizes

        def name(run: Run) -> str:
            options = _keys(run)[0 if whole_models else -1 :]
            return next((key[1] for key in options if here[key] == every[key]), run.name)

        return list(dict.fromkeys(map(name, runs)))

    @cached_property
    def _sizes(self) -> Counter[tuple[str, str]]:
        return Counter(key for row in self.rows for key in _keys(row))


def _keys(run: Run) -> list[tuple[str, str]]:
    """List the groups that a run is in, from the widest, each as its kind and its name."""
    model, stem = ("model", run.result.title), ("stem", run.stem)
    if run.dataset is None or run.baseline:
        return [model, stem]
    return [("data", run.dataset), model, ("both", on_dataset(model[1], run.dataset)), stem]
