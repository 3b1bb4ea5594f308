"""Sentences on which run is best, and on how far that can be trusted."""

from collections.abc import Iterable, Iterator, Mapping

from svmdsl.report.columns import ranking_metric
from svmdsl.report.summaries import quantity
from svmdsl.report.text import number
from svmdsl.study import Run, Study
from svmdsl.study.grouping import tagged
from svmdsl.study.ranks import LEAST_DATASETS, LEVEL, MOST_PAIRED, Ranking
from svmdsl.wording import count, joined, listing


def best(study: Study) -> Iterator[str]:
    for run in study.marked:
        score, rivals = study.score(run), [r for r in study.runs if r.dataset == run.dataset]
        if score is None or study.criterion is None or len(rivals) < 2:
            continue
        merit, top = study.criterion.merit, study.criterion.merit(score)
        scored = {r: s for r in study.rows if (s := study.score(r)) is not None}
        tied = sum(each in scored and merit(scored[each]) == top for each in rivals) - 1
        where = f" on {run.dataset}" if run.dataset else ""
        ties = f" It ties with {count(tied, 'later run')}." if tied else ""
        shown = ranking_metric(study).show(score)
        yield f"Best{where}: {run.label}, with {quantity(study)} {shown}.{ties}"
        sweep = [each.swept for each in rivals if each.result.title == run.result.title]
        tried = {name: [values[name] for values in sweep] for name in run.swept}
        yield from (f"It is on the edge of the grid: {e}." for e in _edges(study, run, tried))
        ahead = [each for each in study.baselines if each.dataset == run.dataset and each in scored]
        if names := [each.label for each in ahead if merit(scored[each]) > top]:
            yield f"It is beaten by the baseline{'s' * (len(names) > 1)} {joined(names)}."
    if study.marked and study.cv and len({run.label for run in study.runs}) > 1:
        honest = "--test data" if any(r.tuned for r in study.runs) else "--test data, or --tune"
        tested = any(run.test for run in study.marked)
        yield "That cv score is optimistic, since the same folds chose it. " + (
            "The test score is not." if tested else f"For an honest one, use {honest}."
        )
    if study.wants_best and not study.marked and not study.interrupted:
        yield "No run is best, since none has a fit and a score on every fold."


def tuned(study: Study) -> Iterator[str]:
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
    ranking = study.ranking
    if ranking is None or len(ranking.methods) < 2:
        return
    if not study.is_ranked:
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
