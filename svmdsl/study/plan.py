"""From what the user asked for to a list of runs, checked before any of them starts."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from svmdsl.backends import Settings
from svmdsl.data import DataOptions, Dataset, Loaded, Request, prepare, read
from svmdsl.data.loaded import Table
from svmdsl.data.reading import is_source
from svmdsl.data.request import ColumnRef
from svmdsl.data.wording import suggest
from svmdsl.errors import Refusal, SvmError
from svmdsl.model import Model, load
from svmdsl.report.result import Result

ModelRef = str | os.PathLike[str] | Model


@dataclass(frozen=True, eq=False, repr=False)
class Refused(Result):
    """A run that is `unsolved` because its solver does not take the model."""

    error: Refusal = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Run:
    """All that one solve needs."""

    model: Model
    solver: str
    params: Mapping[str, float]
    train: Dataset
    test: Dataset | None

    def solve(self, settings: Settings) -> Result:
        try:
            return self.model.solve(
                self.train,
                self.params,
                self.solver,
                settings.time_limit,
                test=self.test,
                solver_options=settings.options,
                verbose=settings.verbose,
            )
        except Refusal as error:
            return Refused(
                model=self.model.name,
                program=self.model.program,
                solver=self.solver.lower(),
                params=self.model.bind(self.train, self.params).params,
                data=self.train,
                status="unsolved",
                reason="; ".join(filter(None, (error.message, error.help))),
                warnings=self.train.warnings + (self.test.warnings if self.test else ()),
                seconds=dict.fromkeys(("compile", "solve", "certify"), 0.0),
                error=error,
                refused=True,
            )


def load_all(given: Sequence[ModelRef]) -> list[Model]:
    """The models, under names that tell them apart: their own, else their paths, else numbered."""
    models = [load(each) for each in given]
    own = [model.name for model in models]
    names = [
        os.fspath(each) if own.count(name) > 1 and not isinstance(each, Model) else name
        for each, name in zip(given, own, strict=True)
    ]
    numbered = [
        f"{name} ({names[: k + 1].count(name)})" if names.count(name) > 1 else name
        for k, name in enumerate(names)
    ]
    return [replace(model, name=name) for model, name in zip(models, numbered, strict=True)]


def plan(
    models: Sequence[Model],
    solvers: Sequence[str],
    params: Mapping[str, float],
    data: Any,
    test: Any,
    options: DataOptions,
) -> list[Run]:
    """A run for each model on each solver. Models that ask the same of the data share it."""
    _check_declared(list(params), [p for model in models for p in model.parameters], "parameter")
    prepared = _prepared([model.request for model in models], data, test, options)
    runs = []
    for model in models:
        train, held_out = prepared[model.request]
        own = {name: value for name, value in params.items() if name in model.parameters}
        model.bind(train, own)
        runs += [Run(model, solver, own, train, held_out) for solver in solvers]
    return runs


def _prepared(
    requests: Sequence[Request], data: Any, test: Any, options: DataOptions
) -> dict[Request, tuple[Dataset, Dataset | None]]:
    loaded = read(data, options)
    given = _given_names(loaded, options)
    _check_declared(given, [w.name for request in requests for w in request.arrays], "array")
    if is_source(test):
        test = read(test, replace(options, arrays={}))
    prepared = {}
    for request in dict.fromkeys(requests):
        for_others = set(given) - {wanted.name for wanted in request.arrays}
        taken = _columns_of_others(request, requests, loaded, options)
        own = replace(options, drop=(*options.drop, *taken))
        train = prepare(loaded, request, own, spare=bool(for_others))
        prepared[request] = train, None if test is None else train.preparation.apply(test)
    return prepared


def _columns_of_others(
    request: Request, requests: Sequence[Request], loaded: Loaded, options: DataOptions
) -> list[ColumnRef]:
    """A column that one model reads as its own vector, such as weights, is no other's feature."""
    if not isinstance(loaded.content, Table) or options.features:
        return []
    columns = {c.name: c.name for c in loaded.content.columns if c.name not in loaded.arrays}
    sources = {**columns, **options.columns}
    vectors = {wanted.name for other in requests for wanted in other.per_row}
    foreign = vectors - {wanted.name for wanted in request.arrays}
    return [column for name, column in sources.items() if name in foreign]


def _given_names(loaded: Loaded, options: DataOptions) -> list[str]:
    return [name for name in loaded.arrays if name not in loaded.spare] + list(options.columns)


def _check_declared(given: Sequence[str], declared: Sequence[str], noun: str) -> None:
    for name in given:
        if name not in declared:
            raise SvmError(
                f"none of the models has the {noun} {name}",
                help=suggest(name, dict.fromkeys(declared), f"{noun}s"),
            )
