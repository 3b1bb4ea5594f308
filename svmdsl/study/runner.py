"""`compare`: design a study, do its tasks, and gather what they found."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from svmdsl import progress
from svmdsl.errors import SvmError
from svmdsl.fitting.folds import cross_validation, probability_folds
from svmdsl.fitting.probabilities import check_probabilities
from svmdsl.model import data_options
from svmdsl.results.named_metrics import listed_metrics, needs_probabilities
from svmdsl.study import design, local, matching, tuning
from svmdsl.study.baselines import baseline_trials
from svmdsl.study.cluster import connected, on_cluster
from svmdsl.study.comparison import Comparison
from svmdsl.study.criterion import criterion_for
from svmdsl.study.design import ModelRef
from svmdsl.study.runs import Baseline, Run, on_dataset
from svmdsl.study.sources import sources_of
from svmdsl.study.splits import Splits, read_splits
from svmdsl.study.study import Study
from svmdsl.study.tasks import Schedule
from svmdsl.study.trials import ModelTrial, Trial


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a study. `comparison` holds the runs that had finished."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__("the runs that finished are in this exception's `comparison`")
        self.comparison = comparison


def compare(
    models: ModelRef | Iterable[ModelRef],
    data: Any = None,
    params: Mapping[str, Any] | None = None,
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
    best: bool = False,
    tune: Mapping[str, Any] | None = None,
    match: bool = False,
    jobs: int = 1,
    cluster: Any = None,
    solver_options: Mapping[str, str | float | bool] | None = None,
    verbose: bool = False,
    **options: Any,
) -> Comparison:
    """Solve each model, with each value of the parameters that it declares, on each solver.

    A parameter's values are a number, several, or a range such as "2^-5..2^15:11". Those in `tune`
    are chosen inside each fit. `best` marks the best run. `data` may be a list of data sets, or of
    pairs of a name and one. Each model is given each of `kernels`, as by `Model.with_kernel`.
    `cv` is a number of folds, which `seed` shuffles, `repeats` times. `groups` is a column, or a
    value for each row, that no fold parts. `baselines` are "svc", "knn" and "majority". With
    `match`, each later model's parameter is chosen to give the first model's fit. `jobs` is a
    number of processes, and `cluster` a Dask address, cluster or client. The other arguments are
    those of `Model.solve`, and `time_limit` is for each solve.
    """
    _check_workers(jobs, cluster)
    metrics = listed_metrics(metrics)
    has_inner_folds = tune or probability or needs_probabilities(metrics)
    method = cross_validation(cv, seed, repeats, groups if cv or not has_inner_folds else None)
    inner = cross_validation(cv or tuning.FOLDS, seed, 1, groups) if tune else None
    loaded = design.with_kernels(design.load_all(design.listed(models)), design.listed(kernels))
    chosen, sources = design.known_solvers(design.listed(solvers)), sources_of(data, test)
    if not loaded or not chosen:
        raise SvmError("there is nothing to compare", help="name at least one model and one solver")
    values = design.parameter_values(params or {}, loaded)
    tuned = design.tuned_values(tune or {}, values, loaded)
    folds = method.splits if method else 0
    runs, fits = design.size(
        loaded, len(chosen) * len(sources), values, folds, tuned, inner.folds if inner else 0
    )
    choosing = best and runs > len(sources)
    if choosing and not method:
        raise SvmError("the best of several runs is chosen by cross-validation", help="add --cv 5")
    if match and tuned:
        raise SvmError("--match and --tune both choose parameters", help="keep one")
    jobs = local.processes(jobs, fits)
    others, reading = baseline_trials(design.listed(baselines), loaded, seed), data_options(options)
    with local.workers_starting(jobs):
        requests = [model.request for model in loaded]
        read = [
            read_splits(requests, each, reading, method, groups, bool(tuned)) for each in sources
        ]
    solving: dict[str, Any] = {"time_limit": time_limit, "solver_options": solver_options}
    solving |= {"verbose": verbose}
    solving |= {"multiclass": multiclass, "probability": probability and not choosing, "seed": seed}
    trials: dict[Any, Splits] = {}
    for splits in read:
        made: dict[ModelTrial, Splits] = {}
        for model, asked in zip(loaded, design.metrics_of(loaded, splits, metrics), strict=True):
            own, solving = splits[model.request], {**solving, "metrics": asked}
            if probability and choosing:
                check_probabilities(model.program.task, own.train)
                probability_folds(own.train, seed, own.groups, model.row_weights(own.train))
            for each in design.trials(model, own.train, chosen, values, solving, bool(others)):
                made[design.with_tuning(each, own.train, tuned, inner) if inner else each] = own
        trials |= matching.matched(made) if match else made
        trials |= {b.scored_by(metrics, splits[b.request].train): splits[b.request] for b in others}
    try:
        criterion = criterion_for(metrics, ((m, s[m.request].train) for s in read for m in loaded))
    except SvmError:
        if choosing:
            raise
        criterion = None
    empty = Study((), cv=method, criterion=criterion, wants_best=best, inner_cv=inner)
    study = run(trials, empty, jobs, cluster)
    return Comparison(_with_probabilities(study, trials) if probability and choosing else study)


def run(trials: Mapping[Trial, Splits], empty: Study, jobs: int, cluster: Any) -> Study:
    """Fit each trial to its data, and to that data's folds. `empty` is the study with no rows."""
    schedule, cv = Schedule(trials), empty.cv
    if cv and all(task.fold is None for task in schedule.waiting()):
        raise SvmError(
            "--cv scores predictions for rows of data, and none of the models makes any",
            help="leave out --cv, or give a model with a decision and its data with --data",
        )
    folded = [splits for splits in dict.fromkeys(trials.values()) if splits.held_out]
    notes = (on_dataset(note, each.name) for each in folded if cv for note in cv.notes(each.train))
    empty = replace(empty, notes=tuple(dict.fromkeys(notes)))

    def found(interrupted: bool) -> Study:
        rows = schedule.rows()
        runs = tuple(row for row in rows if isinstance(row, Run))
        return replace(
            empty,
            runs=runs if interrupted else matching.with_limits(runs, trials),
            baselines=tuple(row for row in rows if isinstance(row, Baseline)),
            unfinished=schedule.unfinished(),
            interrupted=interrupted,
        )

    try:
        if cluster is not None:
            with connected(cluster) as client:
                on_cluster(schedule, client)
        elif jobs == 1:
            local.serially(schedule)
        else:
            local.in_parallel(schedule, jobs)
    except KeyboardInterrupt:
        raise Interrupted(Comparison(found(interrupted=True))) from None
    schedule.check_some_solver_took_it()
    return found(interrupted=False)


def _with_probabilities(study: Study, trials: Mapping[Trial, Splits]) -> Study:
    """Probabilities cost five more fits, so only the winners are given them."""
    by_name = {(splits.name, trial.name): trial for trial, splits in trials.items()}

    def refitted(run: Run) -> Run:
        trial, old = by_name[run.dataset, run.label], run.result
        assert isinstance(trial, ModelTrial)
        given, groups = (
            {**trial.given, **{n: old.params[n] for n in run.tuned}},
            trials[trial].groups,
        )
        trial = replace(trial, given=given, solving={**trial.solving, "probability": True})
        progress.report(f"learning the probabilities of {run.name}")
        return replace(
            run, result=replace(trial.solve(old.data, old.test, groups), cv=old.cv).settled()
        )

    try:
        runs = tuple(refitted(run) if run in study.winners else run for run in study.runs)
    except KeyboardInterrupt:
        raise Interrupted(Comparison(replace(study, interrupted=True))) from None
    return replace(study, runs=runs)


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
