"""`--match`, and the parameters that are to blame where a run has no fit."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from svmdsl import progress
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.model import Model
from svmdsl.problem.deadline import Deadline
from svmdsl.results import Result
from svmdsl.study import functions
from svmdsl.study.grouping import grouped
from svmdsl.study.parameter_search import Path, has_fit, limit, nearest
from svmdsl.study.runs import Match, Row, Run
from svmdsl.study.splits import Splits
from svmdsl.study.trials import ModelTrial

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
    targets = [each[0] for each in grouped(leading, lambda t: tuple(t.given.items())).values()]
    if len(targets) > MOST_TARGETS:
        raise SvmError(f"--match takes at most {MOST_TARGETS} settings of the first model")
    fits = {each: each.solve(trials[each]) for each in targets}
    found = {trial: trials[trial] for trial in leading}
    later = {}
    for trial in (each for each in trials if each.model is not first):
        name = _parameter(trial, first)
        later[trial.model.title, trial.solver, *_without(name, trial.given).items()] = trial, name
    for trial, name in later.values():
        for target, fit in fits.items():
            progress.report(f"matching {trial.model.title} to {target.name}")
            found[_nearest(trial, trials[trial], name, target, fit, len(fits) > 1)] = trials[trial]
    return found


def _without(name: str | None, values: Mapping[str, float]) -> dict[str, float]:
    return {key: value for key, value in values.items() if key != name}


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
    """Give a trial the value of its parameter `name` that comes nearest to the target's fit."""
    goal, distance = target.name.removesuffix(f" on {target.solver}"), math.inf
    given, swept = _without(name, trial.given), _without(name, trial.swept)
    if fit.data.features and splits.train.schema.feature_names == fit.data.schema.feature_names:
        if name is None:
            distance = functions.distance(*functions.signatures(fit, trial.solve(splits)))
        elif found := nearest(Path(trial, splits.train, name), fit):
            given[name], distance = found
    match = Match(goal, many, name, distance if distance < math.inf else None)
    stem = trial.name.removesuffix(f" on {trial.solver}")
    others = " ".join(w for w in stem.split(" ") if not w.startswith(f"{name}="))
    title = others + f" for {goal}" * many + trial.name.removeprefix(stem)
    params = trial.model.bind(splits.train, given).params
    return replace(trial, name=title, params=params, given=given, swept=swept, match=match)


def with_limits(rows: Mapping[Any, Row]) -> dict[Any, Any]:
    """Add to each run that is infeasible, unbounded or constant the parameter that makes it so.
    `rows` holds each trial's row."""
    deadline = Deadline.after(SEARCH_SECONDS)
    paths: dict[tuple[object, ...], Path] = {}

    def with_limit(trial: ModelTrial, run: Row) -> Row:
        if not isinstance(run, Run) or has_fit(run.result) or run.result.status == "unsolved":
            return run
        if run.tuned or SOLVES_A_LIMIT * (run.fit_seconds or 0) > 4 * SEARCH_SECONDS:
            return run
        # The parameters that the user set are the likeliest.
        for name in sorted(_continuous(trial.model), key=lambda name: name not in trial.given):
            if deadline.passed:
                break
            path = Path(trial.with_options(time_limit=SEARCH_SECONDS / 2), run.result.data, name)
            key = (run.dataset, trial.model.title, name, *path.fixed.items())
            if found := limit(paths.setdefault(key, path), run.result.params[name], deadline):
                return replace(run, limit=found)
        return run

    return {trial: with_limit(trial, row) for trial, row in rows.items()}
