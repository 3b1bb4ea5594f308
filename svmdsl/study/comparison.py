"""`compare`, and the `Comparison` that it gives back."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from svmdsl import backends
from svmdsl.comparing.hyperplanes import group_by_hyperplane
from svmdsl.data.wording import suggest
from svmdsl.errors import SvmError
from svmdsl.model import Model, data_options
from svmdsl.report.comparison import tabulate
from svmdsl.report.result import Result
from svmdsl.study.plan import ModelRef, Refused, load_all, plan


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Sequence[Result]):
    """The results in the order of the models, then of the solvers. Index it by place or by name."""

    results: tuple[Result, ...]
    names: tuple[str, ...]
    """Each run's name: the model's, then the solver's if there are several."""

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return self.results[key]
        if key not in self.names:
            raise SvmError(f"there is no run named {key}", help=suggest(key, self.names, "runs"))
        return self.results[self.names.index(key)]

    def __contains__(self, key: object) -> bool:
        return key in self.names or key in self.results

    def __repr__(self) -> str:
        return self.table()

    @cached_property
    def hyperplanes(self) -> tuple[tuple[str, ...], ...]:
        """For each distinct hyperplane, the names of the runs that found it."""
        groups = group_by_hyperplane(self.results)
        return tuple(tuple(self.names[place] for place in group) for group in groups)

    def table(self, width: int = 80) -> str:
        return tabulate(dict(zip(self.names, self.results, strict=True)), self.hyperplanes, width)


def compare(
    models: ModelRef | Iterable[ModelRef],
    data: Any = None,
    params: Mapping[str, float] | None = None,
    solvers: str | Iterable[str] = "auto",
    time_limit: float | None = None,
    *,
    test: Any = None,
    solver_options: Mapping[str, str | float | bool] | None = None,
    verbose: bool = False,
    **options: Any,
) -> Comparison:
    """Solve each model on each solver. A parameter applies to the models that declare it.

    The other arguments are those of `Model.solve`, and `time_limit` is for each run. A solver
    that does not take a model gives a `Refused` result, and an error only if every run is refused.
    """
    loaded = load_all([models] if isinstance(models, str | os.PathLike | Model) else list(models))
    chosen = [solvers] if isinstance(solvers, str) else list(dict.fromkeys(solvers))
    if not loaded or not chosen:
        raise SvmError("there is nothing to compare", help="name at least one model and one solver")
    runs = plan(loaded, chosen, params or {}, data, test, data_options(options))
    for solver in chosen:
        if solver.lower() != "auto":
            backends.find(solver)
    settings = backends.Settings(time_limit, solver_options or {}, verbose)
    results = tuple(run.solve(settings) for run in runs)
    refused = [result for result in results if isinstance(result, Refused)]
    if len(refused) == len(results):
        raise refused[0].error
    return Comparison(
        results,
        tuple(run.model.name + (f" on {run.solver}" if len(chosen) > 1 else "") for run in runs),
    )
