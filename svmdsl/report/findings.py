"""The sentences below a study's table: which run is best and how far that can be trusted, how the
runs relate, and why any of them gave no answer."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from svmdsl.report import tables
from svmdsl.report.columns import ranking_metric
from svmdsl.report.remarks import T, lines, some
from svmdsl.report.text import LOCAL, number
from svmdsl.results import Fold, Validation
from svmdsl.results.validation import FAILED, UNFINISHED
from svmdsl.study import Run, Study
from svmdsl.study.grouping import grouped, tagged
from svmdsl.study.ranks import LEAST_DATASETS, LEVEL, MOST_PAIRED, Ranking
from svmdsl.wording import count, joined, listing


def of_study(study: Study) -> list[str]:
    topics = (best, _tuned, tests, _matches, _same_fits, _solver_agreement, _limits, _failures)
    return [sentence for topic in topics for sentence in topic(study)]


def best(study: Study) -> Iterator[str]:
    """Say which run is best on each data set, and how far its score can be trusted."""
    for run in study.marked:
        score, rivals = study.score(run), study.datasets[run.dataset]
        if score is None or len(rivals) < 2:
            continue
        tied = len(study.leaders(each for each in rivals if each.result.solved)) - 1
        where = f" on {run.dataset}" if run.dataset else ""
        ties = f" It ties with {count(tied, 'later run')}." if tied else ""
        shown = ranking_metric(study).show(score)
        yield f"Best{where}: {run.label}, with {tables.quantity(study)} {shown}.{ties}"
        sweep = [each.swept for each in rivals if each.result.title == run.result.title]
        tried = {name: [values[name] for values in sweep] for name in run.swept}
        yield from (f"It is on the edge of the grid: {e}." for e in _edges(study, run, tried))
        baselines = (each for each in study.baselines if each.dataset == run.dataset)
        if names := [each.label for each in baselines if study.leaders([run, each]) == [each]]:
            yield f"It is beaten by the baseline{'s' * (len(names) > 1)} {joined(names)}."
    if study.marked and study.cv and len({run.label for run in study.runs}) > 1:
        honest = "--test data" if any(r.tuned for r in study.runs) else "--test data, or --tune"
        tested = any(run.test for run in study.marked)
        yield "That cv score is optimistic, since the same folds chose it. " + (
            "The test score is not." if tested else f"For an honest one, use {honest}."
        )
    if study.wants_best and not study.marked and not study.interrupted:
        yield "No run is best, since none has a fit and a score on every fold."


def _tuned(study: Study) -> Iterator[str]:
    solved = (run for run in study.runs if run.result.solved)
    for where, runs in tagged(solved, lambda run: _edges(study, run, run.tuned)).items():
        yield f"--tune ended on the edge of its grid ({listing(study.briefly(runs), 6)}): {where}."


def _edges(study: Study, run: Run, tried: Mapping[str, Iterable[float]]) -> list[str]:
    """Give one phrase for all the run's parameters that are at an end of their values, if any."""
    parts = [
        f"{study.assignments({name: value})} is the {end} that was tried"
        for name, values in tried.items()
        for end, value in (("smallest", min(values)), ("largest", max(values)))
        if value == run.result.params.get(name) and len(set(values)) > 1
    ]
    return [f"{joined(parts)}, so a better value may lie beyond"] if parts else []


def tests(study: Study) -> Iterator[str]:
    """Say what the statistical tests over several data sets show."""
    ranking = study.ranking
    if ranking is None or len(ranking.methods) < 2:
        return
    if not study.ranked:
        yield "These are scores on the training rows, so they are not ranked. Add --cv 5."
        return
    yield from left_out(ranking)
    size = len(ranking.complete)
    if (p := ranking.friedman) is not None:
        verdict = "differ" if p < LEVEL else "may differ only by chance"
        yield f"Friedman test on {size} data sets: p = {number(p, 3)}, so the ranks {verdict}."
    if len(ranking.methods) > MOST_PAIRED:
        yield f"Pairs are tested among at most {MOST_PAIRED} columns."
    elif size < max(ranking.needed, LEAST_DATASETS):
        yield (
            f"There are too few data sets to tell which is better: with {len(ranking.methods)} "
            f"columns, the Wilcoxon test needs at least {ranking.needed} to reach p < {LEVEL}, "
            f"and it has {size}."
        )
    else:
        yield _pairs(ranking)
    if study.swept and study.cv and not study.marked:
        yield "A model's best column flatters it. For one honest column, use --tune."


def left_out(ranking: Ranking) -> Iterator[str]:
    if left := [name for name in ranking.scores if name not in ranking.complete]:
        yield f"The ranks and tests leave out {listing(left)}, where some run has no score."


def _pairs(ranking: Ranking) -> str:
    def told(pair: tuple[str, str]) -> str:
        better, worse = ranking.in_order(*pair)
        return f"{better} is better than {worse} (p = {number(ranking.wilcoxon[pair], 3)})"

    lead = "Wilcoxon signed-rank test" + ", with Holm's correction" * (len(ranking.wilcoxon) > 1)
    if differing := [pair for pair, p in ranking.wilcoxon.items() if p < LEVEL]:
        return f"{lead}: {'; '.join(map(told, differing))}."
    least = number(min(ranking.wilcoxon.values()), 3)
    return f"{lead}: no pair differs at p < {LEVEL} (the least is p = {least})."


def _matches(study: Study) -> Iterator[str]:
    for run in {run.stem: run for run in study.runs}.values():
        if (match := run.match) is None:
            continue
        model, name, target = run.result.title, match.parameter, match.target
        value = f"{name}={number(run.result.params[name])}" if name else ""
        if match.distance is None:
            yield f"{model} gives no fit that can be matched to that of {target}."
        elif match.found:
            yield f"{model} gives the fit of {target}{f' at {value}' * bool(name)}."
        else:
            gap = f"its decisions are up to {number(100 * match.distance, 2)}% of their size away"
            if name:
                none = f"No value of {name} gives {model} the fit of {target}."
                yield f"{none} At the nearest, {value}, {gap}."
            else:
                yield f"{model} has no parameter to match {target} with, and {gap}."


def cause(run: Run) -> str | None:
    """Say why a run has no fit, where a parameter is to blame."""
    if (limit := run.limit) is None:
        return None
    name, size = limit.parameter, "small" if limit.below else "large"
    given, side = number(run.result.params[name]), "above" if limit.below else "below"
    edge = "that" if number(limit.value) == given else f"about {number(limit.value)}"
    return f"{name}={given} is too {size}: there is a fit only {side} {edge}"


def _limits(study: Study) -> Iterator[str]:
    """Give one sentence for all the runs whose fits end at one value."""
    limited = (run for run in study.runs if run.limit)
    for (limit, status), runs in grouped(limited, lambda run: (run.limit, run.status)).items():
        assert limit is not None
        state = "degenerate" if runs[0].result.solved else status
        closest = min(runs, key=lambda run: abs(run.result.params[limit.parameter] - limit.value))
        yield f"{_subject(study, runs)} {state}, as {cause(closest)}."


def _subject(study: Study, runs: list[Run], singular: str = "is", plural: str = "are") -> str:
    """Begin a sentence with the names of some runs, and the verb that agrees with them."""
    names = study.briefly(runs)
    return f"{some(names)} {singular if len(names) == 1 else plural}"


def _same_fits(study: Study) -> Iterator[str]:
    """Say which runs share a fit. Those that differ only by solver are left to other sentences."""
    if study.is_summarised:
        return
    if len(study.hyperplanes) > 2 and all(len(group) == 1 for group in study.hyperplanes):
        yield "No two found the same hyperplane."
    for noun, groups in (("hyperplane", study.hyperplanes), ("function", study.functions)):
        for group in (each for each in groups if len({run.stem for run in each}) > 1):
            yield f"Same {noun}: {joined(study.briefly(group, whole_models=False))}."
    if len(study.hyperplanes) == 2:
        yield _angle(study)


def _angle(study: Study) -> str:
    both = " and ".join(tables.names_of_hyperplanes(study))
    angle = study.angle(study.hyperplanes[0][0], study.hyperplanes[1][0])
    if angle is None:
        return f"{both} have hyperplanes over different features or classes."
    if angle < tables.PARALLEL:
        return f"The hyperplanes of {both} are parallel, but not the same."
    return f"The hyperplanes of {both} are {tables.degrees(angle)} apart."


def _solver_agreement(study: Study) -> list[str]:
    differing = list(study.disagreements.values())
    agreeing = (runs for k, runs in study.solver_groups.items() if k not in study.disagreements)
    settled = [run for runs in agreeing for run in runs if run.status != "unsolved"]
    if not settled:
        return differing
    if len(settled) < len(study.runs):
        who = joined(study.briefly(settled))
        return [*differing, f"{'They' if differing else 'The solvers'} agree on {who}."]
    planes = any(run in study.plane_of for run in settled)
    same = "status, objective and hyperplane" if planes else "status and objective"
    return [f"The solvers agree: the same {same}."]


def _failures(study: Study) -> Iterator[str]:
    """Say why any run or fold has no answer, what looks wrong, and what Ctrl-C cut short."""

    def reason(run: Run) -> Iterator[str]:
        found = run.result
        hearsay = found.status == "infeasible" and found.bound_source != "checked"
        if found.reason and not (found.solved or run.limit):
            yield (
                run.status + " (claimed by the solver, not checked)" * hearsay + f": {found.reason}"
            )
        if found.status == "local":
            yield f"local: {LOCAL}"

    for remark, runs in tagged(study.runs, reason).items():
        yield f"{_subject(study, runs)} {remark.removesuffix('.')}."
    for each in (each for each in study.baselines if each.result.reason):
        yield f"{each.name} failed: {each.result.reason}."
    for each in study.baselines:
        yield from (f"warning: {each.name}: {warning}" for warning in each.result.fit_warnings)
    for why, runs in tagged(study.rows, lambda row: _why_no_score(row.cv)).items():
        yield f"{_subject(study, runs, 'has', 'have')} no cv score: {why}."
    yield from lines(study, _warnings, "warning: ")
    if study.interrupted:
        left = study.unfinished
        missing = f" {count(len(left), 'run')} did not finish: {listing(left)}." if left else ""
        yield f"The study was interrupted.{missing}"


def _why_no_score(cv: Validation | None) -> list[str]:
    def cause(fold: Fold) -> list[tuple[str | None, str | None]]:
        told = fold.reason if fold.status in (FAILED, "unsolved") else None
        return [] if fold.scores or fold.status == UNFINISHED else [(fold.status, told)]

    parts = []
    for (status, reason), which, verb in _folds_with(cv, cause):
        state = status if status == FAILED else f"{verb} {status}"
        parts.append(f"{which} {state}" + (f" ({reason})" if reason else ""))
    return ["; ".join(parts)] if parts else []


def _warnings(run: Run) -> Iterator[str]:
    yield from run.result.warnings
    yield from run.cv.warnings if run.cv else ()
    for warning, which, _ in _folds_with(run.cv, lambda fold: fold.warnings):
        if warning not in run.result.warnings:
            yield f"in {which}, {warning}"


def _folds_with(
    cv: Validation | None, tell: Callable[[Fold], Iterable[T]]
) -> Iterator[tuple[T, str, str]]:
    """Give each thing that is told of some folds, those folds in words, and the verb that
    agrees with them."""
    folds = cv.folds if cv else ()
    for thing, numbers in tagged(range(1, len(folds) + 1), lambda k: tell(folds[k - 1])).items():
        if len(numbers) == len(folds):
            yield thing, "every fold", "is"
        else:
            noun, verb = ("folds", "are") if len(numbers) > 1 else ("fold", "is")
            yield thing, f"{noun} {listing(numbers)}", verb
