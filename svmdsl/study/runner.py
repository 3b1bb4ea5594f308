"""`compare`: design a study, do its tasks, and gather what they found."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from svmdsl.errors import SvmError
from svmdsl.model import data_options
from svmdsl.results.named_metrics import listed_metrics
from svmdsl.study import design, local, matching
from svmdsl.study.baselines import baseline_trials
from svmdsl.study.cluster import connected, on_cluster
from svmdsl.study.comparison import Comparison
from svmdsl.study.design import ModelRef
from svmdsl.study.folds import CrossValidation, cross_validation
from svmdsl.study.runs import Baseline, Run
from svmdsl.study.splits import Splits, read_splits
from svmdsl.study.study import Study
from svmdsl.study.tasks import Schedule
from svmdsl.study.trials import Trial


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
    kernels: str | Iterable[str] = (),
    cv: int | None = None,
    repeats: int = 1,
    groups: Any = None,
    seed: int = 0,
    metrics: str | Iterable[str] = (),
    multiclass: str = "ovo",
    probability: bool = False,
    baselines: str | Iterable[str] = (),
    match: bool = False,
    jobs: int = 1,
    cluster: Any = None,
    solver_options: Mapping[str, str | float | bool] | None = None,
    verbose: bool = False,
    **options: Any,
) -> Comparison:
    """Solve each model, with each value of the parameters that it declares, on each solver.

    Each model is given each of `kernels`, as by `Model.with_kernel`.
    `cv` is a number of folds, which `seed` shuffles, `repeats` times. `groups` is a column, or a
    value for each row, that no fold parts. `baselines` are "svc", "knn" and "majority". With
    `match`, each later model's parameter is chosen to give the first model's fit. `jobs` is a
    number of processes, and `cluster` a Dask address, cluster or client. The other arguments are
    those of `Model.solve`, and `time_limit` is for each solve.
    """
    _check_workers(jobs, cluster)
    method = cross_validation(cv, seed, repeats, groups)
    loaded = design.with_kernels(design.load_all(design.listed(models)), design.listed(kernels))
    chosen = design.known_solvers(design.listed(solvers))
    if not loaded or not chosen:
        raise SvmError("there is nothing to compare", help="name at least one model and one solver")
    values = design.parameter_values(params or {}, loaded)
    jobs = local.processes(
        jobs, design.solves(loaded, len(chosen), values, method.splits if method else 0)
    )
    others = baseline_trials(design.listed(baselines), loaded)
    reading = data_options(options)
    with local.workers_starting(jobs):
        splits = read_splits(
            [model.request for model in loaded], data, test, reading, method, groups
        )
    solving = {"time_limit": time_limit, "solver_options": solver_options, "verbose": verbose}
    solving |= {"multiclass": multiclass, "probability": probability, "seed": seed}
    trials: dict[Any, Splits] = {}
    metrics = listed_metrics(metrics)
    for model, asked in zip(loaded, design.metrics_of(loaded, splits, metrics), strict=True):
        own, solving = splits[model.request], {**solving, "metrics": asked}
        made = design.trials(model, own.train, chosen, values, solving, timed=bool(others))
        trials |= dict.fromkeys(made, own)
    trials = matching.matched(trials) if match else trials
    others = [each.scored_by(metrics, splits[each.request].train) for each in others]
    return run(trials | {each: splits[each.request] for each in others}, method, jobs, cluster)


def run(
    trials: Mapping[Trial, Splits], cv: CrossValidation | None, jobs: int, cluster: Any
) -> Comparison:
    """Fit each trial to its data, and to that data's folds."""
    schedule = Schedule(trials)
    if cv and all(task.fold is None for task in schedule.waiting()):
        raise SvmError(
            "--cv scores predictions for rows of data, and none of the models makes any",
            help="leave out --cv, or give a model with a decision and its data with --data",
        )
    folded = [splits.train for splits in dict.fromkeys(trials.values()) if splits.held_out]
    notes = tuple(dict.fromkeys(note for data in folded if cv for note in cv.notes(data)))

    def found(interrupted: bool) -> Comparison:
        rows = schedule.rows()
        runs = tuple(row for row in rows if isinstance(row, Run))
        runs = runs if interrupted else matching.with_limits(runs, trials)
        baselines = tuple(row for row in rows if isinstance(row, Baseline))
        return Comparison(Study(runs, baselines, cv, notes, schedule.unfinished(), interrupted))

    try:
        if cluster is not None:
            with connected(cluster) as client:
                on_cluster(schedule, client)
        elif jobs == 1:
            local.serially(schedule)
        else:
            local.in_parallel(schedule, jobs)
    except KeyboardInterrupt:
        raise Interrupted(found(interrupted=True)) from None
    schedule.check_some_solver_took_it()
    return found(interrupted=False)


def _check_workers(jobs: Any, cluster: Any) -> None:
    if not (isinstance(jobs, Integral) and (int(jobs) >= 1 or jobs == -1)):
        raise SvmError(
            f"--jobs is a number of processes, and it is {jobs!r}",
            help="give 1 or more, or -1 for one a core",
        )
    if cluster is not None and jobs != 1:
        raise SvmError(
            "--jobs is for this machine, and --cluster runs the study elsewhere", help="keep one"
        )
