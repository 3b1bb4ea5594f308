"""The sentences above a study's table. What several runs share is said once."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from svmdsl.fitting.folds import Splitter
from svmdsl.report.columns import one_class_metrics
from svmdsl.report.scores import scheme
from svmdsl.report.text import assignments
from svmdsl.study import Run, Study
from svmdsl.study.grouping import grouped, tagged
from svmdsl.wording import count, joined, listing, restricted_to

T = TypeVar("T")
MOST_NAMES, LONGEST_SPLITTER = 8, 120


def preamble(study: Study) -> Iterator[str]:
    """Say what was read, and how it was run."""
    for runs in study.datasets.values():
        yield from lines(Study(tuple(runs)), lambda run: [run.result.data.describe()])
    yield from lines(study, lambda run: run.result.notes, "note: ")
    yield from lines(study, lambda r: [scheme(r.result)] * bool(r.result.pairs), "classes: ")
    yield from lines(study, _landmarks, "landmarks: ")
    yield from (f"solver: {name}" for name in study.solvers_used if len(study.solvers_used) == 1)
    yield from lines(study, _fixed_parameters, "parameters: ")
    yield from method(study)
    yield from (f"note: {note}" for note in study.notes)


def said_once(study: Study, tell: Callable[[Run], Iterable[T]]) -> Iterator[tuple[T, str]]:
    """Give each distinct thing that `tell` says of the runs, with the runs that it is for unless it
    is for all."""
    for thing, runs in tagged(study.runs, tell).items():
        yield thing, "" if len(runs) == len(study.runs) else f" (for {some(_which(study, runs))})"


def _which(study: Study, runs: list[Run]) -> list[str]:
    """Name some runs; or, if the names are many, give the values of a parameter that just these
    runs have."""
    names = study.briefly(runs)
    for name in study.swept if len(names) > MOST_NAMES else ():
        values = {run.swept[name]: None for run in runs if name in run.swept}
        if [run for run in study.runs if run.swept.get(name) in values] == runs:
            return [study.assignments({name: value}) for value in values]
    return names


def some(names: list[str]) -> str:
    return joined(names) if len(names) <= MOST_NAMES else listing(names, MOST_NAMES // 2)


def lines(study: Study, tell: Callable[[Run], Iterable[str]], lead: str = "") -> Iterator[str]:
    return (lead + remark + whose for remark, whose in said_once(study, tell))


def _landmarks(run: Run) -> list[str]:
    return [restricted_to(run.result.landmarks)] if run.result.landmarks else []


def _fixed_parameters(run: Run) -> list[str]:
    fixed = {name: value for name, value in run.result.params.items() if name not in run.varied}
    return [assignments(fixed)] if fixed else []


def _scored_class(run: Run) -> Iterator[str]:
    for name, metrics in grouped(scored := one_class_metrics(run), scored.get).items():
        yield f"{joined(metrics)} for class {name}; --positive chooses the class"


def _splits(cv: Splitter, run: Run) -> Iterator[str]:
    """Say how a run was cross-validated by a splitter, or by leaving one row or group out."""
    if run.cv is None:
        return
    size, how = len(run.cv.folds), " ".join(repr(cv.splitter).split())
    if cv.splitter is None:
        how = f"leave-one-{'out' if cv.groups is None else f'{cv.groups}-out'}"
    elif isinstance(cv.splitter, list) or len(how) > LONGEST_SPLITTER:
        how = "the given splits"
    if run.cv.is_pooled:
        yield f"{how}, with the {size} held-out rows scored together"
    else:
        yield f"mean ± standard deviation over the {count(size, 'fold')} of {how}"


def method(study: Study) -> Iterator[str]:
    """Say how the runs were scored, tuned and compared."""
    yield from lines(study, _scored_class, "metrics: ")
    kinds = {bool(r.result.data.schema.classes) for r in study.runs if r.cv}
    if isinstance(study.cv, Splitter):
        yield from lines(study, partial(_splits, study.cv), "cv: ")
    elif study.cv and kinds:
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
        read = study.baselines[0].result.data.describe()
        alike = [run for run in study.runs if run.result.data.describe() == read]
        on = ""
        if 0 < len(alike) < len(study.runs) and len(study.datasets) == 1:
            on = f" (on the data of {joined(study.briefly(alike))})"
        methods = dict.fromkeys(f"{each.label} {each.baseline}" for each in study.baselines)
        yield f"baselines: {'; '.join(methods)}{on}"
