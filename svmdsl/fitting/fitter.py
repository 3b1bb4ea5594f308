"""All the solves that make one result: for its stages, pairs of classes and probabilities."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from math import comb
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from svmdsl.backends import Settings
from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.fitting import local
from svmdsl.fitting.fixed import check_held, fit_held, free_optimum
from svmdsl.fitting.folds import probability_folds
from svmdsl.fitting.held_values import held_values
from svmdsl.fitting.pairs import solve_in_parts, solve_together
from svmdsl.fitting.probabilities import check_probabilities, with_probabilities
from svmdsl.fitting.rows import rows_of
from svmdsl.fitting.shared_design import SharedDesign
from svmdsl.fitting.specification import Specification
from svmdsl.fitting.stage import NO_TIME, Stage
from svmdsl.options import check_landmarks, check_seed
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.threads import threads_for
from svmdsl.results import Result
from svmdsl.results.findings import Findings
from svmdsl.results.named_metrics import needs_probabilities
from svmdsl.results.solution import Solution, entries
from svmdsl.risk.reading.cells import NotRisk

Place: TypeAlias = tuple[Hashable, ...]
"""Which solve of a fit: any fold of its probabilities, any pair of classes, and the stage."""

Starts: TypeAlias = dict[Place, object]
"""What each solve of a fit leaves for the same solve of the next, which has other parameters."""

MOST_STARTS = 10_000
MOST_HELD = 1 << 24
"""How many numbers a result may keep in memory in order to work its parts out later."""

MOST_COPIED = 1 << 21
"""A caller may change its arrays after a solve. So data of up to this many numbers is copied, and
the result for more is worked out at once."""


def is_copied(data: Dataset) -> bool:
    return entries(data) <= MOST_COPIED


def copied(data: Dataset) -> Dataset:
    """Give the data arrays of its own, unless they are too large to copy."""
    return replace(data, arrays=deepcopy(data.arrays)) if is_copied(data) else data


@dataclass(frozen=True)
class FitOptions:
    """The keywords of `Model.solve` that say how to fit."""

    time_limit: float | None = None
    solver_options: Mapping[str, str | float | bool] | None = None
    verbose: bool = False
    metrics: tuple[str, ...] = ()
    multiclass: str = "ovo"
    probability: bool = False
    seed: int = 0
    starts: int = 1
    fits: float = 1
    """About how many fits the whole job makes, which is not for the user to say."""
    exact: bool = False
    rows: bool = False
    fix: Mapping[str, Any] | None = None
    landmarks: int | None = None

    def __post_init__(self) -> None:
        if self.time_limit is not None and not self.time_limit > 0:
            raise SvmError(f"the time limit must be above 0 seconds, and it is {self.time_limit}")
        check_seed(self.seed)
        if self.landmarks is not None:
            check_landmarks(self.landmarks)
        if not isinstance(self.fix, Mapping | None):
            raise SvmError("fix maps variables to values", help='write fix={"w": [1, 1], "b": -2}')
        if not (isinstance(self.starts, Integral) and 1 <= self.starts <= MOST_STARTS):
            wanted = f"a whole number from 1 to {MOST_STARTS:,}"
            raise SvmError(f"--starts is {wanted}, and it is {self.starts!r}")
        if self.multiclass not in ("ovo", "ovr"):
            fix = "it is ovo for one against one, or ovr for one against the rest"
            raise SvmError(f"there is no multiclass scheme {self.multiclass}", help=fix)


@dataclass
class Fitter:
    """A fitter makes one result, and all the solves for that share one time limit."""

    model: Specification
    params: Mapping[str, float]
    solver: str
    options: FitOptions = field(default_factory=FitOptions)
    starts: Starts | None = None
    """Each solve begins from its entry, and then puts its own start in that place."""
    many: bool = False
    """Whether the solves are among many, so that the cost of setting each one up matters."""
    deadline: Deadline | None = None
    """The end of the time limit. It is set after the first solve, so as to leave out loading."""
    held: int = 0
    """The size of the solutions so far."""
    solutions: dict[Place, Solution] | None = None
    """If this is given, each solve puts its solution in it."""

    def __post_init__(self) -> None:
        self.given = self.params
        """The parameters that the user set, without any defaults that `fit` adds to them."""

    def fit(
        self, data: Dataset, test: Dataset | None = None, groups: Array | None = None
    ) -> Result:
        """Fit the model. The result's parts are worked out when they are read. `groups` has a
        number for each row, and the folds for probabilities keep each group's rows together."""
        model, options, metrics = self.model, self.options, self.options.metrics
        given, (weighted, data, self.params) = data, model.weighted(data, self.params)
        draw = partial(weighted.on_landmarks, most=options.landmarks, seed=options.seed)
        self.model, data = draw(data, self.params)
        about = {"landmarks": data.landmark_count, "model_warnings": model.warnings_on(data)}
        if options.fix:
            return self._fit_held(data, test, options.fix).with_parts(**about)
        if data.schema.is_split and options.multiclass == "ovo":
            model.check_for_pairs(data, self.params)
            self.options = replace(options, fits=options.fits * comb(len(data.schema.classes), 2))
        if probability := options.probability or needs_probabilities(metrics, model.scores):
            check_probabilities(model.program.task, data)
            groups, weights = (
                _for_rows(e, given, data) for e in (groups, model.row_weights(given))
            )
            folds = probability_folds(data, options.seed, groups, weights)
        if probability or data.schema.is_split:
            self.params, self.many = model.with_shared_defaults(data, self.params), True

        def fit_fold(rows: Dataset, number: int) -> Result:
            """Fit a fold of the probabilities. Its solutions are soon dropped, so are not held."""
            return replace(self, held=0)._fit(draw(rows, self.params)[1], None, (), (number,))

        result = self._fit(data, test, metrics, ())
        if probability:
            result = with_probabilities(result, fit_fold, folds, weights)
        return result.with_parts(**about)

    def to_keep(self, result: Result) -> Result:
        """Work the result out now if its solutions are too large to keep until it is read, or if
        its data was too large to copy."""
        is_own = all(
            is_copied(each) and not each.blocks for each in (result.data, result.test) if each
        )
        return result if is_own and self.held <= MOST_HELD else result.settled()

    def solve_stages(self, data: Dataset, most: int, place: Place = ()) -> list[Solution]:
        """Solve the first `most` problems, or up to one that is not solved."""
        solutions: list[Solution] = []
        while len(solutions) < most and all(each.solved for each in solutions):
            inputs = next_inputs(solutions[-1]) if solutions else self.model.bind(data, self.params)
            solutions.append(self._solve(inputs, data, (*place, inputs.stage)))
        return solutions

    def _fit(
        self, data: Dataset, test: Dataset | None, metrics: tuple[str, ...], place: Place
    ) -> Result:
        """Fit the model with no probabilities. `place` says which fold or pair the data is."""

        def fit_part(part: Dataset, sides: tuple[int, int]) -> Result:
            return self.to_keep(self._fit(part, None, (), (*place, sides)))

        model = self.model
        if data.schema.is_split:
            result, scheme = self._fit_together(data, test, metrics), self.options.multiclass
            result = result or solve_in_parts(fit_part, data, test, scheme, metrics)
            return self._with_rows(result, None, place)
        solutions = self.solve_stages(data, len(model.program.stages), place)
        findings = Findings(solutions, test, model.name, model.kernel, metrics, model.doubts)
        only = None if model.program.stages[1:] else solutions[0]
        return self._with_rows(findings.result(), only, place)

    def _fit_together(
        self, data: Dataset, test: Dataset | None, metrics: tuple[str, ...]
    ) -> Result | None:
        """Fit the parts of split data on one design. None if they must be fitted one by one."""

        def resume(starts: Starts) -> Result:
            return replace(self, starts=starts)._fit(data, test, metrics, ())

        how, is_cold = self.options, self.starts is None and self.solutions is None
        is_usual = not (how.time_limit or how.solver_options or how.verbose or how.exact)
        if is_cold and is_usual and self.solver == "auto" and is_copied(data):
            with suppress(NotRisk, SvmError), threads_for(0), np.errstate(all="ignore"):
                design = SharedDesign(self.model, data, self.params, how.multiclass, how.fits)
                return solve_together(design, resume, test, metrics)
        return None

    def _with_rows(self, result: Result, solution: Solution | None, place: Place = ()) -> Result:
        """Give the result its table of rows, which is worked out if it is read. Give it any
        fractions that were asked for too, unless it is that of a fold or a pair."""

        def refit() -> Solution:
            return Fitter(model, params, "auto", many=True).solve_stages(result.data, 1)[0]

        model, params = self.model, self.params
        rows = partial(rows_of, result, solution, refit if model.risk_forms[0].form else None)
        lazy = partial(solution.read, rows) if solution else rows
        result = result.with_parts(rows=lazy, shows_rows=self.options.rows)
        if not self.options.exact or place:
            return result
        from svmdsl.fitting.exact import exact_of

        given = {*self.given, *result.data.arrays, *filter(None, [model.weight])}
        prove = partial(exact_of, result, solution, given, self.options.time_limit)
        return result.with_parts(exact=solution.read(prove) if solution else prove())

    def _fit_held(self, data: Dataset, test: Dataset | None, fix: Mapping[str, Any]) -> Result:
        """Fit the model with some variables held, and compare that with its optimum."""
        model, options = self.model, self.options
        check_held(model, data, options.probability, options.metrics)
        stage = self._stage(model.bind(data, self.params), data)
        held = held_values(fix, stage.inputs)
        solve = partial(replace(self, many=True)._solve, stage.inputs, data, (0,))
        how = (options.starts, options.seed) if is_copied(data) else None
        free = free_optimum(model, stage, solve, how)
        result, solution = fit_held(model, stage, held, free, test, options.metrics)
        self.held += solution.size
        return self._with_rows(result, solution)

    def _stage(self, inputs: Inputs, data: Dataset) -> Stage:
        """Pose one problem, with the time that is left."""
        options, form = self.options, self.model.risk_forms[inputs.stage]
        limit = max(self.deadline.left, NO_TIME) if self.deadline else options.time_limit
        settings = Settings(limit, options.solver_options or {}, options.verbose)
        return Stage(form, inputs, data, self.solver, settings, self.many, options.fits)

    def _solve(self, inputs: Inputs, data: Dataset, place: Place) -> Solution:
        """Solve one problem in the time that is left, from the start at `place` if there is one."""
        options, starts, stage = self.options, self.starts, self._stage(inputs, data)
        start = None if starts is None else starts.get(place)
        solution = local.solve(stage, start, options.starts, options.seed)
        if starts is not None:
            starts[place] = solution.read(lambda: solution.next_start)
        if self.solutions is not None:
            self.solutions[place] = solution
        if (limit := options.time_limit) and not self.deadline:
            self.deadline = Deadline.after(limit - sum(solution.seconds.values()))
        self.held += solution.size
        return solution


def _for_rows(values: Array | None, whole: Dataset, part: Dataset) -> Array | None:
    """Of a value for each row of the whole, keep those for the rows of the part."""
    if values is None or part.rows is None:
        return values
    return values[np.isin(whole.numbered(np.arange(len(values))), part.rows)]


def next_inputs(solution: Solution) -> Inputs:
    """Return the inputs of the next problem, which knows this one's variables and duals."""
    return replace(solution.read(lambda: solution.values.known), stage=solution.inputs.stage + 1)
