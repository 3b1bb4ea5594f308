"""`compare`: design a study, do its tasks, and gather what they found."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from svmdsl import progress
from svmdsl.data.blocks import Passes, Source, opened_both
from svmdsl.errors import SvmError
from svmdsl.files import FilePath, check_writable
from svmdsl.fitting import FitOptions
from svmdsl.fitting.blocks.fitter import checked_for_blocks, needs_all_rows
from svmdsl.fitting.folds import CrossValidation, Splitter, cross_validation, probability_folds
from svmdsl.fitting.probabilities import check_probabilities
from svmdsl.model import data_options
from svmdsl.options import check_chart, check_predictions
from svmdsl.results.named_metrics import listed_metrics, needs_probabilities
from svmdsl.study import design, matching, tuning, workers
from svmdsl.study.comparison import Comparison
from svmdsl.study.criterion import criterion_for
from svmdsl.study.design import MAX_SOLVES, Design, ModelRef, listed
from svmdsl.study.estimators import TUNED, is_search, known_baselines
from svmdsl.study.runs import Run, on_dataset
from svmdsl.study.splits import Splits, read_splits, sources_of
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
    params: Mapping[str, Any] | None = None,
    solvers: str | Iterable[str] = "auto",
    time_limit: float | None = None,
    *,
    test: Any = None,
    kernels: str | Iterable[str] = (),
    cv: Any = None,
    repeats: int = 1,
    groups: Any = None,
    seed: int = 0,
    starts: int = 1,
    landmarks: int | None = None,
    metrics: str | Iterable[str] = (),
    multiclass: str = "ovo",
    probability: bool = False,
    baselines: Any = (),
    best: bool = False,
    tune: Mapping[str, Any] | None = None,
    match: bool = False,
    memory: int | str | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    solver_options: Mapping[str, str | float | bool] | None = None,
    verbose: bool = False,
    exact: bool = False,
    rows: bool = False,
    fix: Mapping[str, Any] | None = None,
    predictions: FilePath | None = None,
    chart: str | None = None,
    **options: Any,
) -> Comparison:
    """Solve each model, with each value of the parameters that it declares, on each solver.

    A parameter's values are a number, several, or a range such as "2^-5..2^15:11". Those in `tune`
    are chosen inside each fit. `best` marks the best run. `data` may be a list of data sets, or of
    pairs of a name and one. Each model is given each of `kernels`, as by `Model.with_kernel`.
    `cv` is a number of folds, which `seed` shuffles, `repeats` times; or "loo"; or a scikit-learn
    splitter. `groups` is a column, or a value for each row, that no fold parts. `baselines` are
    names such as "svc", or estimators, or a mapping from names to those. The held-out decisions are
    written to `predictions`, and `chart` says what the comparison's `plot` draws. With
    `match`, each later model's parameter is chosen to give the first model's fit. `jobs` is a
    number of processes, and `cluster` a Dask address, cluster or client. `landmarks` is for the
    models that have a kernel. The other arguments are those of `Model.solve`, and `time_limit` is
    for each solve.
    """
    passes = Passes(memory, jobs, cluster)
    if fix and (cv or tune or best or match):
        message = "--fix holds the fit, so there is nothing to cross-validate, tune or match"
        raise SvmError(message, help="leave out --fix, or --cv, --tune, --best and --match")
    metrics, estimators = listed_metrics(metrics), known_baselines(baselines, seed)
    searches = any(each.kind == TUNED or is_search(each.kind) for each in estimators)
    has_inner_folds = tune or probability or needs_probabilities(metrics) or searches
    method = cross_validation(cv, seed, repeats, None if cv is None and has_inner_folds else groups)
    inner = CrossValidation(getattr(method, "folds", tuning.FOLDS), seed)
    loaded, kernels = design.load_all(listed(models)), dict.fromkeys(listed(kernels) or [None])
    loaded = [model.with_kernel(kernel) for model in loaded for kernel in kernels]
    chosen, sources = design.known_solvers(listed(solvers)), sources_of(data, test)
    if not loaded or not chosen:
        raise SvmError("there is nothing to compare", help="name at least one model and one solver")
    values, tuned = (design.parameter_values(each or {}, loaded) for each in (params, tune))
    for name in tuned.keys() & values.keys():
        raise SvmError(f"{name} is given to both --set and --tune", help="keep one")
    if match and tuned:
        raise SvmError("--match and --tune both choose parameters", help="keep one")
    plan = Design(loaded, chosen, values, tuned, inner, estimators, match)
    folds = getattr(method, "splits", 0)  # A splitter's are counted once the data is read.
    runs, solves = plan.count_runs(len(sources), folds)
    is_held_out, is_swept = bool(method) or test is not None, any(e[1:] for e in values.values())
    check_chart(chart, is_held_out, is_swept, len(sources))
    if predictions is not None:
        check_predictions(is_held_out)
        check_writable([predictions], ())
    choosing = best and runs > len(sources)
    if choosing and not method:
        raise SvmError("the best of several runs is chosen by cross-validation", help="add --cv 5")
    at_once = probability and not choosing
    fitting = FitOptions(
        time_limit, solver_options, verbose, metrics, multiclass, at_once, seed, starts, solves
    )
    fitting = replace(fitting, exact=exact, rows=rows, fix=fix, landmarks=landmarks)
    requests, reading = [model.request for model in loaded], data_options(options)
    sources = [(name, *opened_both(a, b, reading, passes, landmarks)) for name, a, b in sources]
    if large := [each for source in sources for each in source if isinstance(each, Source)]:
        by_row = {"--groups": groups is not None, "--baseline": estimators, "--match": match}
        by_row |= {"--predictions": predictions, "--chart roc": chart == "roc"}
        by_row |= {"this kind of --cv": isinstance(method, Splitter)}
        for option in (option for option, is_given in by_row.items() if is_given):
            raise needs_all_rows(option, large[0].rest.name)
        jobs, cluster = 1, None  # The workers share each pass, so the fits take turns.
    for model, (_, own, _) in product(loaded, sources):
        if isinstance(own, Source):
            how = replace(fitting, landmarks=plan.landmarks(model, fitting))
            checked_for_blocks(model, "auto", how, own.rest.name)
    jobs = workers.processes(jobs or 1, runs * (1 + folds) if folds or not method else MAX_SOLVES)
    with workers.starting(jobs):
        read = [read_splits(requests, s, reading, method, groups, bool(tuned)) for s in sources]
    fits = [(model, splits[model.request]) for splits in read for model in loaded]
    if method and not folds:
        folds = max(len(own.held_out) for _, own in fits)
        fitting = replace(fitting, fits=plan.count_runs(len(sources), folds)[1])
    if probability and choosing:  # Only the winners learn them, but any run may win.
        for model, own in fits:
            check_probabilities(model.program.task, own.train)
            probability_folds(own.train, seed, own.groups, model.row_weights(own.train))
    trials = {trial: own for splits in read for trial, own in plan.trials(splits, fitting).items()}
    try:
        criterion = criterion_for(metrics, ((model, own.train) for model, own in fits))
    except SvmError:
        if choosing:
            raise
        criterion = None
    empty = Study((), cv=method, criterion=criterion, wants_best=best, chart=chart)
    empty = replace(empty, inner_cv=inner if tuned else None)
    found = Comparison(_run(trials, empty, jobs, cluster, probability and choosing))
    if predictions is not None:
        found.to_predictions(predictions)
    return found


def _run(trials: dict[Trial, Splits], empty: Study, jobs: int, cluster: Any, refit: bool) -> Study:
    """Fit each trial to its data, and to that data's folds. `empty` is the study with no rows. With
    `refit`, the winners then learn probabilities, which cost too much to give to every run."""
    schedule, cv = Schedule(trials), empty.cv
    if cv and all(task.fold is None for task in schedule.waiting()):
        raise SvmError(
            "--cv scores predictions for rows of data, and none of the models makes any",
            help="leave out --cv, or give a model with a decision and its data with --data",
        )
    folded = [splits for splits in dict.fromkeys(trials.values()) if splits.held_out]
    notes = (on_dataset(note, each.name) for each in folded if cv for note in cv.notes(each.train))
    empty = replace(empty, notes=tuple(dict.fromkeys(notes)))

    def filled(rows: Mapping[Trial, Run]) -> Study:
        in_order = tuple(sorted(rows.values(), key=lambda row: bool(row.baseline)))
        return replace(empty, rows=in_order, unfinished=schedule.unfinished())

    try:
        workers.perform(schedule, jobs, cluster)
        rows = matching.with_limits(schedule.rows())
        winners = filled(rows).winners if refit else ()
        rows |= {t: _with_probabilities(t, r, trials[t]) for t, r in rows.items() if r in winners}
    except KeyboardInterrupt:
        raise Interrupted(Comparison(replace(filled(schedule.rows()), interrupted=True))) from None
    return filled(rows)


def _with_probabilities(trial: Trial, run: Run, splits: Splits) -> Run:
    progress.report(f"learning the probabilities of {run.name}")
    (chosen,) = trial.over({name: [run.result.params[name]] for name in run.tuned})
    result = chosen.with_options(probability=True).solve(splits)
    return replace(run, result=replace(result, cv=run.cv).settled())
