"""A comparison as text: what was read, a row a run, and what the rows have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from svmdsl.report import text
from svmdsl.report.text import NOTHING, joined, number, percent
from svmdsl.results import Fit, Scores, Solution

Runs = Mapping[str, Solution]
DIGITS = 4


def tabulate(runs: Runs, hyperplanes: Sequence[Sequence[str]], width: int) -> str:
    before = [
        *_said_once(runs, lambda run: [run.data.describe()]),
        *_said_once(runs, lambda run: run.data.notes, "note: "),
        *_solvers(runs),
        *_said_once(runs, _parameters, "parameters: "),
    ]
    after = [
        *_agreement(hyperplanes),
        *_reasons(runs),
        *_said_once(runs, lambda run: run.warnings, "warning: "),
    ]
    return text.paragraphs(
        "\n".join(text.wrapped(line, width) for line in before),
        text.grid(_rows(runs), width, words=2 + _solvers_differ(runs)),
        "\n".join(text.wrapped(line, width) for line in after),
    )


def _rows(runs: Runs) -> list[list[str]]:
    """The headings, then each run's cells. A column that no run fills is left out."""
    shown = _solvers_differ(runs)
    cells = [
        {"model": name, "solver": run.solver if shown else NOTHING, **_cells(run)}
        for name, run in runs.items()
    ]
    headings = [key for key in cells[0] if key == "model" or {c[key] for c in cells} != {NOTHING}]
    return [headings, *([row[key] for key in headings] for row in cells)]


def _cells(run: Solution) -> dict[str, str]:
    fit = run.fit or Fit()
    train, test = fit.train or Scores(0), fit.test or Scores(0)
    return {
        "status": _status(run),
        "objective": number(run.objective, DIGITS),
        "margin": number(fit.margin, DIGITS),
        "1/‖w‖": number(fit.inverse_norm, DIGITS),
        "support": NOTHING if fit.support is None else str(len(fit.support)),
        "accuracy": percent(train.accuracy),
        "test": percent(test.accuracy),
        "RMSE": number(train.rmse, DIGITS),
        "R²": number(train.r2, DIGITS),
        "test RMSE": number(test.rmse, DIGITS),
        "test R²": number(test.r2, DIGITS),
        "outliers": percent(train.outlier_share),
        "test outliers": percent(test.outlier_share),
        "time": NOTHING if run.refused else text.duration(sum(run.seconds.values())),
    }


def _status(run: Solution) -> str:
    return "refused" if run.refused else run.status


def _parameters(run: Solution) -> list[str]:
    return [text.assignments(run.params)] if run.params else []


def _sharing(runs: Runs, remarks: Callable[[Solution], Iterable[str]]) -> dict[str, list[str]]:
    """Each distinct remark, and the runs that make it."""
    found: dict[str, list[str]] = {}
    for name, run in runs.items():
        for remark in dict.fromkeys(remarks(run)):
            found.setdefault(remark, []).append(name)
    return found


def _said_once(
    runs: Runs, remarks: Callable[[Solution], Iterable[str]], lead: str = ""
) -> Iterator[str]:
    for remark, names in _sharing(runs, remarks).items():
        yield (
            lead
            + remark
            + ("" if len(names) == len(runs) else f" (for {joined(_briefly(names, runs))})")
        )


def _briefly(names: Sequence[str], runs: Runs) -> list[str]:
    """A model's name stands for all its runs."""
    partly = {run.model for name, run in runs.items() if name not in names}
    return list(dict.fromkeys(n if runs[n].model in partly else runs[n].model for n in names))


def _solvers(runs: Runs) -> list[str]:
    """The one solver that answered them all."""
    solvers = {run.solver for run in runs.values()}
    return [f"solver: {solvers.pop()}"] if len(solvers) == 1 else []


def _solvers_differ(runs: Runs) -> bool:
    """Whether several solvers answered, and the runs' names do not already say which."""
    named = all(name == f"{run.model} on {run.solver}" for name, run in runs.items())
    return not named and not _solvers(runs)


def _agreement(hyperplanes: Sequence[Sequence[str]]) -> list[str]:
    shared = [group for group in hyperplanes if len(group) > 1]
    if len(hyperplanes) > 1 and not shared:
        return ["No two found the same hyperplane."]
    return [f"Same hyperplane: {joined(group)}." for group in shared]


def _reasons(runs: Runs) -> Iterator[str]:
    def reason(run: Solution) -> list[str]:
        hearsay = run.status == "infeasible" and run.bound_source != "checked"
        status = _status(run) + " on the solver's word" * hearsay
        return [f"{status}: {run.reason}"] if run.reason and not run.solved else []

    for remark, names in _sharing(runs, reason).items():
        who = _briefly(names, runs)
        yield f"{joined(who)} {'is' if len(who) == 1 else 'are'} {remark.removesuffix('.')}."
