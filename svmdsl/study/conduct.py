"""`compare`: plan a study, do its tasks, and gather what they found."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from svmdsl.backends import Settings
from svmdsl.comparing import Baseline, Run, Study
from svmdsl.errors import SvmError
from svmdsl.model import Model, data_options
from svmdsl.study import local, plan
from svmdsl.study.baselines import rivals
from svmdsl.study.cluster import connected, on_cluster
from svmdsl.study.comparison import Comparison
from svmdsl.study.material import gather
from svmdsl.study.plan import ModelRef
from svmdsl.study.tasks import Entrant, Ledger


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a study. `comparison` holds the runs that had finished."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__("the runs that finished are in this exception's `comparison`")
        self.comparison = comparison


def compare(
    models: ModelRef | Iterable[ModelRef],
    data: Any = None,
    params: Mapping[str, float | Iterable[float]] | None = None,
    solvers: str | Iterable[str] = "auto",
    time_limit: float | None = None,
    *,
    test: Any = None,
    cv: int | None = None,
    seed: int = 0,
    baselines: str | Iterable[str] = (),
    jobs: int = 1,
    cluster: Any = None,
    solver_options: Mapping[str, str | float | bool] | None = None,
    verbose: bool = False,
    **options: Any,
) -> Comparison:
    """Solve each model, with each value of the parameters that it declares, on each solver.

    `cv` is a number of folds, which `seed` shuffles. `baselines` are "knn" and "majority". `jobs`
    is a number of processes, and `cluster` a Dask address, cluster or client. The other arguments
    are those of `Model.solve`, and `time_limit` is for each solve.
    """
    _check_numbers(cv, seed, jobs, cluster)
    loaded = plan.load_all(_listed(models))
    chosen = plan.known_solvers(_listed(solvers))
    if not loaded or not chosen:
        raise SvmError("there is nothing to compare", help="name at least one model and one solver")
    values = plan.parameter_values(params or {}, loaded)
    jobs = local.processes(jobs, plan.solves(loaded, len(chosen), values, cv))
    others = rivals(_listed(baselines), loaded)
    reading = data_options(options)
    with local.workers_starting(jobs):
        materials = gather([model.request for model in loaded], data, test, reading, cv, seed)
    settings = Settings(time_limit, solver_options or {}, verbose)
    entrants: list[Entrant] = []
    for model in loaded:
        train = materials[model.request].train
        entrants += plan.trials(model, train, chosen, values, settings, timed=bool(others))
    ledger = Ledger([*entrants, *others], materials, cv)
    if cv is not None and not ledger.has_folds:
        raise SvmError(
            "--cv scores predictions for rows of data, and none of the models makes any",
            help="leave out --cv, or give a model with a decision and its data with --data",
        )
    try:
        _perform(ledger, jobs, cluster)
    except KeyboardInterrupt:
        raise Interrupted(_found(ledger, cv, seed, interrupted=True)) from None
    ledger.check_some_solver_took_it()
    return _found(ledger, cv, seed, interrupted=False)


def _perform(ledger: Ledger, jobs: int, cluster: Any) -> None:
    if cluster is not None:
        with connected(cluster) as client:
            on_cluster(ledger, client)
    elif jobs == 1:
        local.in_turn(ledger)
    else:
        local.in_parallel(ledger, jobs)


def _found(ledger: Ledger, cv: int | None, seed: int, interrupted: bool) -> Comparison:
    rows = ledger.rows()
    notes = (note for material in ledger.materials.values() for note in material.notes)
    return Comparison(
        Study(
            runs=tuple(row for row in rows if isinstance(row, Run)),
            baselines=tuple(row for row in rows if isinstance(row, Baseline)),
            folds=cv,
            seed=seed,
            notes=tuple(dict.fromkeys(notes)),
            unfinished=ledger.unfinished(),
            interrupted=interrupted,
        )
    )


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike | Model) else list(given or ())


def _check_numbers(cv: Any, seed: Any, jobs: Any, cluster: Any) -> None:
    if cv is not None and not (isinstance(cv, Integral) and int(cv) >= 2):
        raise SvmError(f"--cv is a number of folds, at least 2, and it is {cv!r}", help="try 5")
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise SvmError(f"--seed is a whole number from 0 to {2**32 - 1}, and it is {seed!r}")
    if not (isinstance(jobs, Integral) and (int(jobs) >= 1 or jobs == -1)):
        raise SvmError(
            f"--jobs is a number of processes, and it is {jobs!r}",
            help="give 1 or more, or -1 for one a core",
        )
    if cluster is not None and jobs != 1:
        raise SvmError(
            "--jobs is for this machine, and --cluster runs the study elsewhere", help="keep one"
        )
