"""The sentences round a study's table. What several runs share is said once."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from svmdsl.report import angles, choices, searches
from svmdsl.report.columns import one_class_metrics
from svmdsl.report.scores import scheme
from svmdsl.report.text import assignments
from svmdsl.results import Fold, Validation
from svmdsl.results.validation import FAILED, UNFINISHED
from svmdsl.study import Run, Study
from svmdsl.study.agreement import by_stem
from svmdsl.study.grouping import grouped, tagged
from svmdsl.wording import count, joined, listing

T = TypeVar("T")
MOST_NAMES = 8


def preamble(study: Study) -> list[str]:
    """What was read, and how it was run."""
    once = partial(_lines, study)
    return [
        *_data(study),
        *once(lambda run: run.result.notes, "note: "),
        *once(lambda run: [scheme(run.result)] * bool(run.result.pairs), "classes: "),
        *(f"solver: {name}" for name in study.solvers_used if len(study.solvers_used) == 1),
        *once(_fixed_parameters, "parameters: "),
        *method(study),
        *(f"note: {note}" for note in study.notes),
    ]


def findings(study: Study) -> list[str]:
    """How the runs relate, and why any of them gave no answer."""
    return [
        *choices.best(study),
        *choices.tuned(study),
        *choices.tests(study),
        *searches.matches(study),
        *(() if study.is_summarised else _same_fits(study)),
        *angles.sentences(study),
        *_solver_agreement(study),
        *searches.limits(study),
        *_reasons(study),
        *_lost_folds(study),
        *_lines(study, _warnings, "warning: "),
        *_interruption(study),
    ]


def said_once(study: Study, tell: Callable[[Run], Iterable[T]]) -> Iterator[tuple[T, str]]:
    """Give each distinct thing that `tell` says of the runs, with the runs that it is for unless it
    is for all."""
    for thing, runs in tagged(study.runs, tell).items():
        yield thing, "" if len(runs) == len(study.runs) else f" (for {_some(_which(study, runs))})"


def _which(study: Study, runs: list[Run]) -> list[str]:
    """Name some runs; or, if the names are many, give the values of a parameter that just these
    runs have."""
    names = study.briefly(runs)
    for name in study.swept if len(names) > MOST_NAMES else ():
        values = {run.swept[name]: None for run in runs if name in run.swept}
        if [run for run in study.runs if run.swept.get(name) in values] == runs:
            return [study.assignments({name: value}) for value in values]
    return names


def _some(names: list[str]) -> str:
    return joined(names) if len(names) <= MOST_NAMES else listing(names, MOST_NAMES // 2)


def _lines(study: Study, tell: Callable[[Run], Iterable[str]], lead: str = "") -> Iterator[str]:
    return (lead + remark + whose for remark, whose in said_once(study, tell))


def _data(study: Study) -> Iterator[str]:
    """Describe what was read. Each line begins with its data set's name."""
    for runs in study.datasets.values():
        yield from _lines(Study(tuple(runs)), lambda run: [run.result.data.describe()])


def _fixed_parameters(run: Run) -> list[str]:
    fixed = {name: value for name, value in run.result.params.items() if name not in run.varied}
    return [assignments(fixed)] if fixed else []


def _scored_class(run: Run) -> Iterator[str]:
    for name, metrics in grouped(scored := one_class_metrics(run), scored.get).items():
        yield f"{joined(metrics)} for class {name}; --positive chooses the class"


def method(study: Study) -> Iterator[str]:
    """Say how the runs were scored, tuned and compared."""
    yield from _lines(study, _scored_class, "metrics: ")
    kinds = {bool(r.result.data.schema.classes) for r in study.runs if r.cv}
    if study.cv and kinds:
        kind = "stratified" if kinds == {True} else "plain" if kinds == {False} else "shuffled"
        folds = f"{study.cv.folds} {kind} folds"
        folds += f" grouped by {study.cv.groups}" * bool(study.cv.groups)
        folds += f", shuffled {study.cv.repeats} times" * (study.cv.repeats > 1)
        yield f"cv: mean ± standard deviation over {folds}, seed {study.cv.seed}"
    if inner := study.inner_cv:
        names = joined(dict.fromkeys(name for run in study.runs for name in run.tuned) or ["none"])
        rows = "inside each fold, and again on all the" if study.cv else "on the training"
        yield f"tuned: {names} by {inner.folds} folds {rows} rows"
    if study.baselines:
        read = study.baselines[0].data.describe()
        alike = [run for run in study.runs if run.result.data.describe() == read]
        on = ""
        if 0 < len(alike) < len(study.runs) and len(study.datasets) == 1:
            on = f" (on the data of {joined(study.briefly(alike))})"
        methods = dict.fromkeys(f"{each.label} {each.method}" for each in study.baselines)
        yield f"baselines: {'; '.join(methods)}{on}"


def _same_fits(study: Study) -> Iterator[str]:
    """Say which runs share a fit. Those that differ only by solver are left to other sentences."""
    if len(study.hyperplanes) > 2 and all(len(group) == 1 for group in study.hyperplanes):
        yield "No two found the same hyperplane."
    for noun, groups in (("hyperplane", study.hyperplanes), ("function", study.functions)):
        for group in (each for each in groups if len({run.stem for run in each}) > 1):
            yield f"Same {noun}: {joined(study.briefly(group, whole_models=False))}."


def _solver_agreement(study: Study) -> list[str]:
    differing = list(study.disagreements.values())
    settled = [
        runs
        for stem, runs in by_stem(study.runs).items()
        if stem not in study.disagreements and runs[0].status != "unsolved"
    ]
    if not settled:
        return differing
    if sum(map(len, settled)) < len(study.runs):
        who = joined(study.briefly([run for runs in settled for run in runs]))
        return [*differing, f"{'They' if differing else 'The solvers'} agree on {who}."]
    planes = any(runs[0] in study.plane_of for runs in settled)
    same = "status, objective and hyperplane" if planes else "status and objective"
    return [f"The solvers agree: the same {same}."]


def _reasons(study: Study) -> Iterator[str]:
    def reason(run: Run) -> Iterator[str]:
        found = run.result
        hearsay = found.status == "infeasible" and found.bound_source != "checked"
        if found.reason and not (found.solved or run.limit):
            yield run.status + " on the solver's word" * hearsay + f": {found.reason}"

    for remark, runs in tagged(study.runs, reason).items():
        who = study.briefly(runs)
        yield f"{_some(who)} {'is' if len(who) == 1 else 'are'} {remark.removesuffix('.')}."
    yield from (f"{each.name} failed: {each.reason}." for each in study.baselines if each.reason)


def _lost_folds(study: Study) -> Iterator[str]:
    for why, runs in tagged(study.runs, lambda run: _why_no_score(run.cv)).items():
        who = study.briefly(runs)
        yield f"{_some(who)} {'has' if len(who) == 1 else 'have'} no cv score: {why}."
    for each in study.baselines:
        yield from (f"{each.name} has no cv score: {why}." for why in _why_no_score(each.cv))


def _why_no_score(cv: Validation | None) -> list[str]:
    def cause(fold: Fold) -> list[tuple[str | None, str | None]]:
        told = fold.reason if fold.status in (FAILED, "unsolved") else None
        return [] if fold.scores or fold.status == UNFINISHED else [(fold.status, told)]

    parts = []
    for (status, reason), which, several in _folds_with(cv, cause):
        verb = "" if status == FAILED else "are " if several else "is "
        parts.append(f"{which} {verb}{status}" + (f" ({reason})" if reason else ""))
    return ["; ".join(parts)] if parts else []


def _warnings(run: Run) -> Iterator[str]:
    yield from run.result.warnings
    for warning, which, _ in _folds_with(run.cv, lambda fold: fold.warnings):
        if warning not in run.result.warnings:
            yield f"in {which}, {warning}"


def _folds_with(
    cv: Validation | None, tell: Callable[[Fold], Iterable[T]]
) -> Iterator[tuple[T, str, bool]]:
    """Give each thing that is told of some folds, those folds in words, and whether that is a
    plural."""
    folds = cv.folds if cv else ()
    for thing, numbers in tagged(range(1, len(folds) + 1), lambda k: tell(folds[k - 1])).items():
        if len(numbers) == len(folds):
            yield thing, "every fold", False
        else:
            yield thing, f"fold{'s' * (len(numbers) > 1)} {listing(numbers)}", len(numbers) > 1


def _interruption(study: Study) -> list[str]:
    if not study.interrupted:
        return []
    left = study.unfinished
    missing = f" {count(len(left), 'run')} did not finish: {listing(left)}." if left else ""
    return [f"The study was interrupted.{missing}"]
