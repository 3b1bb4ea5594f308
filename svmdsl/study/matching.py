"""`--match`, and the parameters that are to blame where a run has no fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from svmdsl import progress
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.model import Model
from svmdsl.problem.deadline import Deadline
from svmdsl.results import Result
from svmdsl.study import functions
from svmdsl.study.parameter_search import Path, has_fit, limit, nearest
from svmdsl.study.runs import Limit, Match, Run
from svmdsl.study.splits import Splits
from svmdsl.study.trials import ModelTrial, Trial

MOST_TARGETS = 50
SEARCH_SECONDS = 5.0
"""What a study may spend, unasked, on finding where its models' fits begin."""
SOLVES_A_LIMIT = 30


def matched(trials: Mapping[ModelTrial, Splits]) -> dict[ModelTrial, Splits]:
    """Give the first model's trials, then each later model's at the value that comes nearest to
    each of those."""
    first = next(iter(trials)).model
    leading = [trial for trial in trials if trial.model is first]
    if len(leading) == len(trials) or not first.program.decision:
        raise SvmError(
            "--match gives later models the fit of the first, so it needs two that have a decision",
            help="as in: svmdsl compare soft_margin nu_svm --data overlapping --match",
        )
    targets = list({tuple(trial.given.items()): trial for trial in reversed(leading)}.values())
    if len(targets) > MOST_TARGETS:
        raise SvmError(f"--match takes at most {MOST_TARGETS} settings of the first model")
    fits = {each: each.solve(trials[each].train) for each in reversed(targets)}
    found = {trial: trials[trial] for trial in leading}
    later = {}
    for trial in (each for each in trials if each.model is not first):
        name = _parameter(trial, first)
        fixed = tuple((key, value) for key, value in trial.given.items() if key != name)
        later[trial.model.title, trial.solver, fixed] = trial, name
    for trial, name in later.values():
        for target, fit in fits.items():
            progress.report(f"matching {trial.model.title} to {target.name}")
            found[_nearest(trial, trials[trial], name, target, fit, len(fits) > 1)] = trials[trial]
    return found


def _parameter(trial: ModelTrial, first: Model) -> str | None:
    """Choose the parameter to search along: the model's first continuous one that neither the first
    model has nor the user set, or else its first continuous one."""
    names = list(_continuous(trial.model))
    own = [name for name in names if name not in first.parameters and name not in trial.given]
    return next(iter(own or names), None)


def _continuous(model: Model) -> Iterator[str]:
    for param in model.program.all(tree.Param):
        if not (param.domain and (param.domain.integer or param.domain.members)):
            yield param.name


def _nearest(
    trial: ModelTrial, splits: Splits, name: str | None, target: ModelTrial, fit: Result, many: bool
) -> ModelTrial:
    goal = target.name.removesuffix(f" on {target.solver}")
    given = {key: value for key, value in trial.given.items() if key != name}
    swept = {key: value for key, value in trial.swept.items() if key != name}
    distance = None
    if not fit.data.features or splits.train.schema.feature_names != fit.data.schema.feature_names:
        pass
    elif name is None:
        points = functions.probes(fit.data)
        pair = [functions.signature(each, points, fit) for each in (fit, trial.solve(splits.train))]
        if pair[0] is not None and pair[1] is not None:
            distance = functions.distance(pair[0], pair[1])
    elif found := nearest(_path(trial, splits, name, given), fit):
        given[name], distance = found
    match = Match(goal, many, name, distance)
    stem = trial.name.removesuffix(f" on {trial.solver}")
    others = " ".join(w for w in stem.split(" ") if not w.startswith(f"{name}="))
    title = others + f" for {goal}" * many + trial.name.removeprefix(stem)
    params = trial.model.bind(splits.train, given).params
    return replace(trial, name=title, params=params, given=given, swept=swept, match=match)


def _path(trial: ModelTrial, splits: Splits, name: str, given: Mapping[str, float]) -> Path:
    return Path(trial.model, splits.train, given, name, {**trial.solving, "solver": trial.solver})


def with_limits(runs: Sequence[Run], trials: Mapping[Trial, Splits]) -> tuple[Run, ...]:
    """Add to each run that is infeasible, unbounded or constant the parameter that makes it so."""
    by_name = {(s.name, t.name): t for t, s in trials.items() if isinstance(t, ModelTrial)}
    deadline = Deadline.after(SEARCH_SECONDS)
    paths: dict[tuple[object, ...], Path] = {}

    def cause(run: Run) -> Limit | None:
        trial, seconds = by_name[run.dataset, run.label], run.fit_seconds or 0
        # Those that the user set are the likeliest.
        for name in sorted(_continuous(trial.model), key=lambda name: name not in trial.given):
            if SOLVES_A_LIMIT * seconds > 4 * SEARCH_SECONDS or deadline.passed:
                return None
            fixed = {key: value for key, value in trial.given.items() if key != name}
            hurried = replace(trial, solving={**trial.solving, "time_limit": SEARCH_SECONDS / 2})
            key = (run.dataset, trial.model.title, name, *fixed.items())
            path = paths.setdefault(key, _path(hurried, trials[trial], name, fixed))
            if found := limit(path, run.result.params[name], deadline):
                return found
        return None

    return tuple(
        run
        if has_fit(run.result) or run.result.status == "unsolved" or run.tuned
        else replace(run, limit=cause(run))
        for run in runs
    )
