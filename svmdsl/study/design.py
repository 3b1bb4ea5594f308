"""From what the user asked for to a list of trials, checked before any of them starts."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from svmdsl import backends
from svmdsl.data import Dataset, Request
from svmdsl.errors import SvmError
from svmdsl.fitting.folds import CrossValidation
from svmdsl.model import Model, load
from svmdsl.study.criterion import criterion_for
from svmdsl.study.ranges import values_of
from svmdsl.study.runs import stem_of
from svmdsl.study.splits import Splits, check_declared
from svmdsl.study.trials import ModelTrial
from svmdsl.study.tuning import TunedTrial
from svmdsl.wording import short_numbers

ModelRef = str | os.PathLike[str] | Model
Sweep = Mapping[str, Sequence[float]]

MAX_RUNS = 10_000
MAX_SOLVES = 1_000_000
_FEWER = "every combination of values is run, so give fewer values, models or folds"


def listed(given: Any) -> list[Any]:
    """Make a list of one name or model, or of several."""
    return [given] if isinstance(given, str | os.PathLike | Model) else list(given or ())


def load_all(given: Sequence[ModelRef]) -> list[Model]:
    """Load the models, under names that tell them apart: their own, their paths, or numbers."""
    models = [load(each) for each in given]
    own = [model.title for model in models]
    names = [
        model.name if own.count(model.title) == 1 or isinstance(each, Model) else os.fspath(each)
        for each, model in zip(given, models, strict=True)
    ]
    keys = [(name, model.kernel) for name, model in zip(names, models, strict=True)]
    numbered = [
        f"{key[0]} ({keys[: k + 1].count(key)})" if keys.count(key) > 1 else key[0]
        for k, key in enumerate(keys)
    ]
    return [replace(model, name=name) for model, name in zip(models, numbered, strict=True)]


def known_solvers(given: Sequence[str]) -> list[str]:
    names = ("auto" if name.lower() == "auto" else backends.find(name).name for name in given)
    return list(dict.fromkeys(names))


def parameter_values(params: Mapping[str, Any], models: Sequence[Model]) -> Sweep:
    check_declared(list(params), [p for model in models for p in model.parameters], "parameter")
    return {name: values_of(name, given, MAX_RUNS) for name, given in params.items()}


def count_runs(
    models: Sequence[Model], each: int, values: Sweep, folds: int, tuned: Sweep, inner_folds: int
) -> int:
    """Count the study's runs, and refuse a study that is past the limits. A setting of a model is
    run `each` times, for the solvers and the data sets."""
    runs = solves = 0
    for model in models:
        own, grid = each * _size(_own(model, values)), _own(model, tuned)
        runs += own
        solves += own * (1 + folds) * (1 + bool(grid) * _size(grid) * inner_folds)
        if _size(grid) > MAX_RUNS:
            raise SvmError(f"--tune has more than the limit of {MAX_RUNS:,} settings", help=_FEWER)
    for found, most, noun in ((runs, MAX_RUNS, "runs"), (solves, MAX_SOLVES, "solves")):
        if found > most:
            raise SvmError(f"this study has more than the limit of {most:,} {noun}", help=_FEWER)
    return runs


def metrics_of(
    models: Sequence[Model], splits: Mapping[Request, Splits], names: Sequence[str]
) -> list[tuple[str, ...]]:
    """Give each model the metrics that apply to it. A metric that applies to none is an error."""
    found: list[list[str]] = [[] for _ in models]
    for name in names:
        errors = []
        for model, own in zip(models, found, strict=True):
            try:
                model.check_metric(name, splits[model.request].train)
                own.append(name)
            except SvmError as error:
                errors.append(error)
        if len(errors) == len(models):
            raise errors[0]
    return [*map(tuple, found)]


def trials(
    model: Model,
    train: Dataset,
    solvers: Sequence[str],
    values: Sweep,
    solving: Mapping[str, Any],
    timed: bool,
) -> Iterator[ModelTrial]:
    """Make a trial for each combination of the model's values, on each solver."""
    own = _own(model, values)
    texts = {name: short_numbers(each) for name, each in own.items()}
    is_swept = any(len(each) > 1 for each in values.values())
    for combination in itertools.product(*own.values()):
        given = dict(zip(own, combination, strict=True))
        if train.schema.is_split and solving.get("multiclass") == "ovo":
            model.check_for_pairs(train, given)
        params = model.bind(train, given).params
        swept = {name: value for name, value in given.items() if len(own[name]) > 1}
        for solver in solvers:
            name = stem_of(model.title, swept, texts=texts) + f" on {solver}" * (len(solvers) > 1)
            yield ModelTrial(name, model, solver, params, given, swept, solving, timed, is_swept)


def with_tuning(trial: ModelTrial, train: Dataset, tuned: Sweep, cv: CrossValidation) -> ModelTrial:
    """Give a trial those of the tuned parameters that its model has, if it has any."""
    model, grid = trial.model, _own(trial.model, tuned)
    if not grid:
        return trial
    if not (trial.predicts and train.features):
        raise SvmError(f"--tune scores predictions for rows of data, and {model.title} makes none")
    for name, values in grid.items():
        for value in values:
            model.bind(train, {**trial.given, name: value})
    criterion = criterion_for(trial.solving["metrics"], [(model, train)])
    fixed = {name: value for name, value in trial.params.items() if name not in grid}
    return TunedTrial(**vars(replace(trial, params=fixed)), grid=grid, cv=cv, criterion=criterion)


def _size(values: Sweep) -> int:
    return math.prod(map(len, values.values()))


def _own(model: Model, values: Sweep) -> Sweep:
    return {name: each for name, each in values.items() if name in model.parameters}
