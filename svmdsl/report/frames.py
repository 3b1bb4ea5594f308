"""Runs as rows of unrounded values, for a data frame or a CSV file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from svmdsl.report.columns import columns
from svmdsl.report.spreadsheet import csv_text
from svmdsl.results import Result
from svmdsl.study import Study

if TYPE_CHECKING:
    from pandas import DataFrame


def of_result(result: Result) -> DataFrame:
    return of_study(Study.of(result), alone=True)


def of_study(study: Study, alone: bool = False) -> DataFrame:
    """Make a frame with a row for each run and baseline. `alone` leaves out how each row stands to
    the others."""
    from pandas import DataFrame, Series

    found = _filled(study, alone).items()
    return DataFrame({name: Series(cells, dtype=dtype) for name, (cells, dtype) in found})


def as_csv(study: Study) -> str:
    found = _filled(study, alone=False)
    return csv_text(list(found), zip(*(cells for cells, _ in found.values()), strict=True))


def _filled(study: Study, alone: bool) -> dict[str, tuple[list[Any], Any]]:
    """Give each column's cells and their type, by the column's name."""
    chosen = [each for each in columns(study) if each.dtype]
    reserved = {each.name for each in chosen if not each.parameter}
    found = {}
    for each in chosen:
        cells = [] if alone and each.relative else [each.value(row, study) for row in study.rows]
        if each.always or any(cell is not None for cell in cells):
            name = f"param {each.name}" if each.parameter and each.name in reserved else each.name
            # Pandas chooses the type of text, which depends on its version.
            found[name] = cells, None if each.dtype is str else each.dtype
    return found
