"""The design of a study: what the user asked for, as trials that are checked before any starts."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from svmdsl import backends
from svmdsl.data import Dataset, Request
from svmdsl.errors import SvmError
from svmdsl.fitting import FitOptions
from svmdsl.fitting.folds import CrossValidation
from svmdsl.model import Model, load
from svmdsl.study.baselines import baseline_trial
from svmdsl.study.criterion import criterion_for
from svmdsl.study.estimators import Baseline
from svmdsl.study.grouping import grouped
from svmdsl.study.matching import matched, searched_parameter
from svmdsl.study.ranges import values_of
from svmdsl.study.splits import Splits, check_declared
from svmdsl.study.trials import Sweep, Trial
from svmdsl.study.tuning import TunedTrial

ModelRef = str | os.PathLike[str] | Model

MAX_RUNS = 10_000
MAX_SOLVES = 1_000_000


def listed(given: Any) -> list[Any]:
    """Make a list of one name or model, or of several."""
    return [given] if isinstance(given, str | os.PathLike | Model) else list(given or ())


def load_all(given: Sequence[ModelRef]) -> list[Model]:
    """Load the models, under names that tell them apart: their own, their paths, or numbers."""
    models = [load(each) for each in given]
    titles = [model.title for model in models]
    for place, each in enumerate(given):
        if titles.count(titles[place]) > 1 and not isinstance(each, Model):
            models[place] = replace(models[place], name=os.fspath(each))
    for alike in grouped(range(len(models)), lambda place: models[place].title).values():
        for number, place in enumerate(alike, 1) if len(alike) > 1 else ():
            models[place] = replace(models[place], name=f"{models[place].name} ({number})")
    return models


def known_solvers(given: Sequence[str]) -> list[str]:
    names = ("auto" if name.lower() == "auto" else backends.find(name).name for name in given)
    return list(dict.fromkeys(names))


def parameter_values(params: Mapping[str, Any], models: Sequence[Model]) -> Sweep:
    check_declared(list(params), [p for model in models for p in model.parameters], "parameter")
    return {name: values_of(name, given, MAX_RUNS) for name, given in params.items()}


@dataclass(frozen=True)
class Design:
    """What a study runs on each of its data sets."""

    models: Sequence[Model]
    solvers: Sequence[str]
    values: Sweep
    tuned: Sweep
    inner_cv: CrossValidation
    baselines: Sequence[Baseline]
    match: bool

    def count_runs(self, datasets: int, folds: int) -> tuple[int, int]:
        """Count the study's runs and fits, and refuse a study that is past the limits."""
        runs = solves = 0
        for model in self.models:
            own = datasets * len(self.solvers) * _size(_own(model, self.values))
            grid = _own(model, self.tuned)
            _check_limit("--tune", _size(grid), MAX_RUNS, "settings")
            inner = _size(grid) * self.inner_cv.splits if grid else 0
            runs += own
            solves += own * (1 + folds) * (1 + inner)
        _check_limit("this study", runs, MAX_RUNS, "runs")
        _check_limit("this study", solves, MAX_SOLVES, "solves")
        return runs, solves

    def trials(self, splits: Mapping[Request, Splits], options: FitOptions) -> dict[Trial, Splits]:
        """Map one data set's trials to their data, in the order of the study's rows."""
        found: dict[Trial, Splits] = {}
        for model, metrics in zip(self.models, self._metrics(splits, options.metrics), strict=True):
            own = splits[model.request]
            how = replace(options, metrics=metrics, landmarks=self.landmarks(model, options))
            for trial in self._of_model(model, own.train, how):
                found[self._with_tuning(trial, own.train)] = own
        if self.match:
            found = matched(found, self.values)
        for each in self.baselines:
            trial = baseline_trial(each, self.models, splits, options, self.tuned, self.inner_cv)
            found[trial] = splits[trial.model.request]
        return found

    def landmarks(self, model: Model, options: FitOptions) -> int | None:
        """Give the model the study's landmarks, or refuse them before any fit. A model with no
        kernel goes without, if another has one."""
        is_spared = not model.plain.written and any(each.plain.written for each in self.models)
        return (
            options.landmarks if options.landmarks and not is_spared and model.restricted else None
        )

    def _metrics(
        self, splits: Mapping[Request, Splits], names: Sequence[str]
    ) -> list[tuple[str, ...]]:
        """Give each model the metrics that apply to it. One that applies to none is an error."""
        found: list[tuple[str, ...]] = [()] * len(self.models)
        for name in names:
            errors = []
            for place, model in enumerate(self.models):
                try:
                    own = splits[model.request]
                    model.check_metric(name, own.train, own.test)
                    found[place] += (name,)
                except SvmError as error:
                    errors.append(error)
            if len(errors) == len(self.models):
                raise errors[0]
        return found

    def _of_model(self, model: Model, train: Dataset, options: FitOptions) -> Iterator[Trial]:
        """Make a trial for each combination of the model's values, on each solver."""
        values = _own(model, self.values)
        if self.match and model is not self.models[0]:
            values.pop(searched_parameter(model, self.models[0], self.values) or "", None)
        many = self.match or _size(self.values) > 1
        plain = Trial(model.title, model, "auto", options, {}, {}, bool(self.baselines), many)
        for trial in plain.over(values):
            if train.schema.is_split and options.multiclass == "ovo":
                model.check_for_pairs(train, trial.given)
            model.weighted(train, trial.given)  # This refuses weights that have no meaning.
            model.bind(train, trial.given)  # This refuses a value outside its domain.
            for solver in self.solvers:
                name = f"{trial.name} on {solver}" if len(self.solvers) > 1 else trial.name
                yield replace(trial, name=name, solver=solver)

    def _with_tuning(self, trial: Trial, train: Dataset) -> Trial:
        """Give a trial those of the tuned parameters that its model has, if it has any."""
        model, grid = trial.model, _own(trial.model, self.tuned)
        if not grid:
            return trial
        if not (model.program.decision and train.features):
            raise SvmError(
                f"--tune scores predictions for rows of data, and {model.title} makes none"
            )
        for name, values in grid.items():
            for value in values:
                model.bind(train, {**trial.given, name: value})
        criterion = criterion_for(trial.options.metrics, [(model, train)])
        return TunedTrial(**vars(replace(trial, tuned=grid)), cv=self.inner_cv, criterion=criterion)


def _check_limit(what: str, found: int, most: int, noun: str) -> None:
    if found > most:
        fix = "every combination of values is run, so give fewer values, models or folds"
        raise SvmError(f"{what} has more than the limit of {most:,} {noun}", help=fix)


def _size(values: Sweep) -> int:
    return math.prod(map(len, values.values()))


def _own(model: Model, values: Sweep) -> dict[str, Sequence[float]]:
    """Keep the values of the parameters that the model declares."""
    return {name: each for name, each in values.items() if name in model.parameters}
