"""`--match`, and the parameters that are to blame where a run has no fit."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from svmdsl import progress
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.model import Model
from svmdsl.problem.deadline import Deadline
from svmdsl.results import Result
from svmdsl.study import functions
from svmdsl.study.grouping import grouped
from svmdsl.study.parameter_search import Path, has_fit, limit, nearest
from svmdsl.study.runs import Match, Run
from svmdsl.study.splits import Splits
from svmdsl.study.trials import Sweep, Trial

MOST_TARGETS = 50
SEARCH_SECONDS = 5.0
"""The time that a study may spend on finding the values at which its models' fits begin."""
SOLVES_A_LIMIT = 30


def searched_parameter(model: Model, first: Model, values: Sweep) -> str | None:
    """Choose the parameter along which to match a model to the first: its first continuous one that
    the first model lacks and that is given no `values`, or else its first continuous one."""
    names = list(_continuous(model))
    own = [name for name in names if name not in first.parameters and name not in values]
    return next(iter(own or names), None)


def matched(trials: Mapping[Trial, Splits], values: Sweep) -> dict[Trial, Splits]:
    """Give the first model's trials, then each later model's at the value of its searched parameter
    that comes nearest to each of those."""
    first = next(iter(trials)).model
    found = {trial: splits for trial, splits in trials.items() if trial.model is first}
    if len(found) == len(trials) or not first.program.decision:
        raise SvmError(
            "--match gives later models the fit of the first, so it needs two that have a decision",
            help="as in: svmdsl compare soft_margin nu_svm --data overlapping --match",
        )
    targets = [each[0] for each in grouped(found, lambda t: tuple(t.given.items())).values()]
    if len(targets) > MOST_TARGETS:
        raise SvmError(f"--match takes at most {MOST_TARGETS} settings of the first model")
    fits = {
        each.name.removesuffix(f" on {each.solver}"): each.solve(found[each]) for each in targets
    }
    for trial in (each for each in trials if each.model is not first):
        name = searched_parameter(trial.model, first, values)
        for target, fit in fits.items():
            progress.report(f"matching {trial.model.title} to {target}")
            found[_nearest(trial, trials[trial], name, target, fit, len(fits) > 1)] = trials[trial]
    return found


def _continuous(model: Model) -> Iterator[str]:
    for param in model.program.all(tree.Param):
        if not (param.domain and (param.domain.integer or param.domain.members)):
            yield param.name


def _nearest(
    trial: Trial, splits: Splits, name: str | None, target: str, fit: Result, several: bool
) -> Trial:
    """Give a trial the value of its parameter `name` that comes nearest to the fit of the run
    `target`. If there are `several` targets, the trial's name says which it is for."""
    given, distance = dict(trial.given), math.inf
    if fit.data.features and splits.train.schema.feature_names == fit.data.schema.feature_names:
        if name is None:
            distance = functions.distance(*functions.signatures(fit, trial.solve(splits)))
        elif found := nearest(Path(trial, splits.train, name), fit):
            given[name], distance = found
    match = Match(target, several, name, distance if distance < math.inf else None)
    stem = trial.name.removesuffix(f" on {trial.solver}")
    title = stem + f" for {target}" * several + trial.name.removeprefix(stem)
    return replace(trial, name=title, given=given, match=match)


def with_limits(rows: Mapping[Trial, Run]) -> dict[Trial, Run]:
    """Add to each run that is infeasible, unbounded or constant the parameter that makes it so.
    `rows` holds each trial's row."""
    deadline = Deadline.after(SEARCH_SECONDS)
    paths: dict[tuple[object, ...], Path] = {}

    def with_limit(trial: Trial, run: Run) -> Run:
        if has_fit(run.result) or run.result.status == "unsolved":
            return run
        if run.tuned or SOLVES_A_LIMIT * (run.fit_seconds or 0) > 4 * SEARCH_SECONDS:
            return run
        # The parameters that the user set are the likeliest.
        names = (name for name in _continuous(trial.model) if name in run.result.params)
        for name in sorted(names, key=lambda name: name not in trial.given):
            if deadline.passed:
                break
            path = Path(trial.with_options(time_limit=SEARCH_SECONDS / 2), run.result.data, name)
            key = (run.dataset, trial.model.title, name, *path.fixed.items())
            if paths.setdefault(key, path) is path:
                path.results |= {e.params[name]: e for e in _along(rows, trial, name)}
            if found := limit(paths[key], run.result.params[name], deadline):
                return replace(run, limit=found)
        return run

    return {trial: with_limit(trial, row) for trial, row in rows.items()}


def _along(rows: Mapping[Trial, Run], trial: Trial, name: str) -> Iterator[Result]:
    """Yield the results of the runs that differ from the trial's only in this parameter."""

    def setting(each: Trial) -> tuple[object, ...]:
        return rows[each].dataset, id(each.model), {**each.given, name: None}, each.baseline

    results = (run.result for each, run in rows.items() if setting(each) == setting(trial))
    return (each for each in results if name in each.params)
