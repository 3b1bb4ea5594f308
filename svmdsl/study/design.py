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
from svmdsl.model import Model, load
from svmdsl.study.ranges import Values
from svmdsl.study.runs import stem_of
from svmdsl.study.splits import Splits, check_declared
from svmdsl.study.trials import ModelTrial

ModelRef = str | os.PathLike[str] | Model
Sweep = Mapping[str, Values]

MAX_RUNS = 10_000
MAX_SOLVES = 1_000_000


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


def solves(models: Sequence[Model], solvers: int, values: Sweep, folds: int) -> int:
    """How many the study has, which must be within the limits."""
    runs = solvers * sum(_size(_own(model, values)) for model in models)
    total = runs * (1 + folds)
    for size, most, noun in ((runs, MAX_RUNS, "runs"), (total, MAX_SOLVES, "solves")):
        if size > most:
            raise SvmError(
                f"this study has more than the limit of {most:,} {noun}",
                help="every combination of values is run, so give fewer values, models or folds",
            )
    return total


def metrics_of(
    models: Sequence[Model], splits: Mapping[Request, Splits], names: Sequence[str]
) -> list[tuple[str, ...]]:
    """For each model, those that apply to it. One that applies to none is an error."""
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
    """One for each combination of the model's values, on each solver."""
    own = {name: tuple(each) for name, each in _own(model, values).items()}
    for combination in itertools.product(*own.values()):
        given = dict(zip(own, combination, strict=True))
        params = model.bind(train, given).params
        swept = {name: value for name, value in given.items() if len(own[name]) > 1}
        for solver in solvers:
            name = stem_of(model.title, swept) + f" on {solver}" * (len(solvers) > 1)
            yield ModelTrial(name, model, solver, params, given, swept, solving, timed)


def _size(values: Sweep) -> int:
    return math.prod(each.count for each in values.values())


def _own(model: Model, values: Sweep) -> Sweep:
    return {name: each for name, each in values.items() if name in model.parameters}
