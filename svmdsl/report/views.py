"""The `Views` by which results and comparisons show themselves.

Matplotlib, pandas and Jinja are slow to load, so each is imported by the view that needs it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from svmdsl.files import FilePath
from svmdsl.report import booktabs, findings, held_out_rows, homework, remarks, tables, text
from svmdsl.report.columns import columns
from svmdsl.report.spreadsheet import csv_text
from svmdsl.results import Result
from svmdsl.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


def picture(
    shown: Result | Study, overlay: bool, path: FilePath | None, inputs: Iterable[str]
) -> Figure:
    from svmdsl.report import pictures

    study = Study.of(shown) if isinstance(shown, Result) else shown
    return pictures.saved(pictures.of_study(study, overlay), path, inputs)


def table(study: Study, width: int) -> str:
    """Write a study as text: what was read, a row for each run, and how the rows relate."""
    summaries = (each.starred for each in tables.summaries(study))
    others = [*tables.fitted_to(study, width), tables.angles(study)]
    return text.paragraphs(
        text.sentences(remarks.preamble(study), width),
        *(f"{text.wrapped(each.caption, width)}\n{each.grid(width)}" for each in summaries),
        *(each.grid(width) for each in others if each),
        text.sentences(findings.of_study(study), width),
        *(homework.of_run(run.name, run.result, width) for run in study.runs),
    )


def frame(shown: Result | Study) -> DataFrame:
    from pandas import DataFrame, Series

    found = _unrounded(shown).items()
    return DataFrame({name: Series(cells, dtype=dtype) for name, (cells, dtype) in found})


def csv(study: Study) -> str:
    found = _unrounded(study)
    return csv_text(list(found), zip(*(cells for cells, _ in found.values()), strict=True))


def _unrounded(shown: Result | Study) -> dict[str, tuple[list[Any], Any]]:
    """Give each column's cells and their type, by the column's name."""
    study = Study.of(shown) if isinstance(shown, Result) else shown
    every = list(columns(study, alone=study is not shown))
    reserved, found = {each.name for each in every if not each.parameter}, {}
    for each in (each for each in every if each.name):
        cells = [*map(each.value, study.rows)]
        if each.always or any(cell is not None for cell in cells):
            prefix = "param " if each.parameter and each.name in reserved else ""
            found[f"{prefix}{each.name}"] = cells, each.dtype
    return found


def held_out(study: Study) -> str:
    return held_out_rows.as_csv(study)


def latex(study: Study) -> str:
    return booktabs.of_study(study)


def fragment(shown: Result | Study) -> str:
    from svmdsl.report.page import for_notebook

    return for_notebook(shown)


def page(study: Study, command: str | None) -> str:
    from svmdsl.report.page import of_study

    return of_study(study, command)
