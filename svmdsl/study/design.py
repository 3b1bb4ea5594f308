"""From what the user asked for to a list of trials, checked before any of them starts."""

from __future__ import annotations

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
from svmdsl.study.ranges import Values
from svmdsl.study.runs import stem_of
from svmdsl.study.splits import Splits, check_declared
from svmdsl.study.trials import ModelTrial
from svmdsl.study.tuning import TunedTrial
from svmdsl.wording import short_numbers

ModelRef = str | os.PathLike[str] | Model
Sweep = Mapping[str, Values]

MAX_RUNS = 10_000
MAX_SOLVES = 1_000_000
_FEWER = "every combination of values is run, so give fewer values, models or folds"


def listed(given: Any) -> list[Any]:
    """One name or model, or several."""
    return [given] if isinstance(given, str | os.PathLike | Model) else list(given or ())


def load_all(given: Sequence[ModelRef]) -> list[Model]:
    """The models, under names that tell them apart: their own, else their paths, else numbered."""
    models = [load(each) for each in given]
    own = [model.title for model in models]
    names = [
        os.fspath(each)
        if own.count(model.title) > 1 and not isinstance(each, Model)
        else model.name
        for each, model in zip(given, models, strict=True)
    ]
    keys = [(name, model.kernel) for name, model in zip(names, models, strict=True)]
    numbered = [
        f"{key[0]} ({keys[: k + 1].count(key)})" if keys.count(key) > 1 else key[0]
        for k, key in enumerate(keys)
    ]
    return [replace(model, name=name) for model, name in zip(models, numbered, strict=True)]


def with_kernels(models: Sequence[Model], kernels: Sequence[str]) -> list[Model]:
    given = [model.with_kernel(kernel) for model in models for kernel in dict.fromkeys(kernels)]
    return given or list(models)


def known_solvers(given: Sequence[str]) -> list[str]:
    return list(
        dict.fromkeys("auto" if s.lower() == "auto" else backends.find(s).name for s in given)
    )


def parameter_values(params: Mapping[str, Any], models: Sequence[Model]) -> Sweep:
    check_declared(list(params), [p for model in models for p in model.parameters], "parameter")
    return {name: Values.of(name, given, MAX_RUNS) for name, given in params.items()}


def tuned_values(tune: Mapping[str, Any], swept: Sweep, models: Sequence[Model]) -> Sweep:
    for name in tune.keys() & swept.keys():
        raise SvmError(f"{name} is given to both --set and --tune", help="keep one")
    return parameter_values(tune, models)


def size(
    models: Sequence[Model], each: int, values: Sweep, folds: int, tuned: Sweep, inner_folds: int
) -> tuple[int, int]:
    """How many runs and fits the study has, which must be within the limits. A setting of a model
    is run so many times `each`, for the solvers and the data sets."""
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
    return runs, runs * (1 + folds)


def metrics_of(
    models: Sequence[Model], splits: Mapping[Request, Splits], names: Sequence[str]
) -> list[tuple[str, ...]]:
    """For each model, the metrics that apply to it. One that applies to none is an error."""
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
    """A trial for each combination of the model's values, on each solver."""
    own = {name: tuple(each) for name, each in _own(model, values).items()}
    texts = {name: short_numbers(each) for name, each in own.items()}
    is_swept = any(len(tuple(each)) > 1 for each in values.values())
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
    """The trial with those of the tuned parameters that its model has, if it has any."""
    model, grid = trial.model, {n: tuple(each) for n, each in _own(trial.model, tuned).items()}
    if not grid:
        return trial
    if not (trial.predicts and train.features):
        raise SvmError(f"--tune scores predictions for rows of data, and {model.title} makes none")
    for name, values in grid.items():
        for value in values:
            model.bind(train, {**trial.given, name: value})
    criterion = criterion_for(trial.solving["metrics"], [(model, train)])
    return TunedTrial.of(trial, grid=grid, cv=cv, criterion=criterion)


def _size(values: Sweep) -> int:
    return math.prod(each.count for each in values.values())


def _own(model: Model, values: Sweep) -> Sweep:
    return {name: each for name, each in values.items() if name in model.parameters}
