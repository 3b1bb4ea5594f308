"""A study as text: what was read, a row a run, and what the rows have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from svmdsl.report import angles, remarks, text
from svmdsl.report.text import NOTHING, Table, duration, number, percent
from svmdsl.results import Fit, Scores, Spread, Validation
from svmdsl.results.validation import UNFINISHED
from svmdsl.study import Baseline, Run, Study

DIGITS = 4
_OF_THE_SOLVE = ("status", "objective", "margin", "1/‖w‖", "support")


def tabulate(study: Study, width: int) -> str:
    between = angles.table(study)
    return text.paragraphs(
        "\n".join(text.wrapped(line, width) for line in remarks.preamble(study)),
        *(part.grid(width) for part in _fitted_to(table(study), width)),
        between.grid(width) if between else "",
        "\n".join(text.wrapped(line, width) for line in remarks.findings(study)),
    )


def table(study: Study) -> Table:
    """The runs, then the baselines. A column that no row fills is left out."""
    asked = len({run.solver for run in study.runs}) > 1
    differ = asked or len({run.result.solver for run in study.runs}) > 1
    headings = ["model", *study.swept, *["solver"] * differ]
    keys = [
        [
            run.result.model,
            *(number(run.swept.get(name), 15) for name in study.swept),
            *[_solver(run, asked)] * differ,
        ]
        for run in study.runs
    ]
    keys += [[each.name, *[NOTHING] * (len(headings) - 1)] for each in study.baselines]
    timing = "fit" if study.baselines else "time"
    cells = [_of_run(run, timing) for run in study.runs]
    cells += [_of_baseline(each) for each in study.baselines]
    order = dict.fromkeys(key for row in cells for key in row)
    filled = [key for key in order if any(row.get(key, NOTHING) != NOTHING for row in cells)]
    rows = [
        [*names, *(row.get(key, NOTHING) for key in filled)]
        for names, row in zip(keys, cells, strict=True)
    ]
    words = {0, len(headings), *[len(headings) - 1] * differ}
    return Table([[*headings, *filled], *rows], len(headings), frozenset(words))


def _fitted_to(whole: Table, width: int) -> list[Table]:
    """A table that is too wide parts into the solves and the scores."""
    headings = whole.rows[0][whole.keys :]
    cut = whole.keys + sum(heading in _OF_THE_SOLVE for heading in headings)
    if whole.fits(width) or cut == len(whole.rows[0]):
        return [whole]
    solves = whole.columns(whole.keys, cut)
    rows = [row for row in solves.rows if row[whole.keys] != "baseline"]
    parts = [Table(rows, solves.keys, solves.words), whole.columns(cut, len(whole.rows[0]))]
    return parts if parts[0].fits(width) else [whole]


def _solver(run: Run, asked: bool) -> str:
    answered = run.result.solver
    return f"{run.solver}: {answered}" if asked and run.solver != answered else answered


def _of_run(run: Run, timing: str) -> dict[str, str]:
    found = run.result
    fit, seconds = found.fit or Fit(), sum(found.seconds.values())
    return {
        "status": run.status,
        "objective": number(found.objective, DIGITS),
        "margin": number(fit.margin, DIGITS),
        "1/‖w‖": number(fit.inverse_norm, DIGITS),
        "support": NOTHING if fit.support is None else str(len(fit.support)),
        **_scores(fit.train, fit.test, found.cv, found.program.task),
        timing: duration(seconds or None),
        "predict": duration(run.predict_seconds),
    }


def _of_baseline(baseline: Baseline) -> dict[str, str]:
    task = "binary" if baseline.data.schema.classes else "regression"
    return {
        "status": "baseline",
        **_scores(baseline.train, baseline.test, baseline.cv, task),
        "fit": duration(baseline.fit_seconds),
        "predict": duration(baseline.predict_seconds),
    }


def _scores(
    train: Scores | None, test: Scores | None, cv: Validation | None, task: str | None
) -> dict[str, str]:
    train, test = train or Scores(0), test or Scores(0)
    cells = {
        "accuracy": percent(train.accuracy),
        "test": percent(test.accuracy),
        "cv": _spread(cv.accuracy if cv else None, _shares),
        "RMSE": number(train.rmse, DIGITS),
        "R²": number(train.r2, DIGITS),
        "test RMSE": number(test.rmse, DIGITS),
        "test R²": number(test.r2, DIGITS),
        "cv RMSE": _spread(cv.rmse if cv else None, _values),
        "cv R²": _spread(cv.r2 if cv else None, _values),
        "outliers": percent(train.outlier_share),
        "test outliers": percent(test.outlier_share),
        "cv outliers": _spread(cv.outlier_share if cv else None, _shares),
    }
    if cv and cv.failed:
        column = {"regression": "cv RMSE", "outlier": "cv outliers"}.get(task or "", "cv")
        cells[column] = _failure([cv.folds[k - 1].status for k in cv.failed], len(cv.folds))
    return cells


def _failure(statuses: Sequence[str | None], folds: int) -> str:
    failed = sum(status != UNFINISHED for status in statuses)
    return f"{failed}/{folds} failed" if failed else UNFINISHED


def _spread(found: Spread | None, form: Callable[[Spread], str]) -> str:
    return NOTHING if found is None else form(found)


def _shares(found: Spread) -> str:
    return f"{percent(found.mean)} ±{100 * found.std:4.1f}"


def _values(found: Spread) -> str:
    return f"{number(found.mean, DIGITS)} ± {number(found.std, 2)}"
