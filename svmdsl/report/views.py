"""The `Views` by which results and comparisons show themselves.

Each imports its own writer, since matplotlib and pandas are slow to load.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from svmdsl.files import FilePath
from svmdsl.report.comparison import tabulate
from svmdsl.results import Result
from svmdsl.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


def picture(
    shown: Result | Study, overlay: bool, path: FilePath | None, inputs: Iterable[str]
) -> Figure:
    from svmdsl.report import pictures

    if isinstance(shown, Result):
        return pictures.saved(pictures.of_result(shown), path, inputs)
    return pictures.saved(pictures.of_study(shown, overlay), path, inputs)


def frame(shown: Result | Study) -> DataFrame:
    from svmdsl.report import frames

    return frames.of_result(shown) if isinstance(shown, Result) else frames.of_study(shown)


def fragment(shown: Result | Study) -> str:
    from svmdsl.report.page import fragments

    return fragments.of_result(shown) if isinstance(shown, Result) else fragments.of_study(shown)


def table(study: Study, width: int) -> str:
    return tabulate(study, width)


def csv(study: Study) -> str:
    from svmdsl.report import frames

    return frames.as_csv(study)


def latex(study: Study) -> str:
    from svmdsl.report import booktabs

    return booktabs.of_study(study)


def page(study: Study, command: str | None) -> str:
    from svmdsl.report.page import of_study

    return of_study(study, command)
