"""Pictures of a result or a study, as matplotlib figures. None of it needs a display."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from matplotlib.figure import Figure

from svmdsl.errors import SvmError
from svmdsl.files import FilePath, replacing
from svmdsl.language import Program
from svmdsl.report.pictures.layout import Picture, compose
from svmdsl.report.pictures.rows import undrawable
from svmdsl.study import Study

FORMATS: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""Each format, with the metadata to leave out of it."""
DPI = 200


def check_drawable(programs: Iterable[Program]) -> None:
    """Refuse models of which none has anything to draw. It needs no data and no solve."""
    reasons = {program.source.name: undrawable(program) for program in programs}
    if not reasons:
        raise SvmError("there is nothing to draw: no model was run")
    if all(reasons.values()):
        why = "; ".join(f"{name} {reason}" for name, reason in reasons.items())
        raise SvmError(
            f"there is nothing to draw: {why}",
            help="a picture needs rows, as in data X[n, d], and a function of them, "
            "as in decision(x[d]) = w @ x + b",
        )


def of_study(study: Study, overlay: bool = False) -> Picture:
    """Draw a panel for each run, under the charts of any sweep, or else all the fits overlaid. A
    large grid, or several data sets, make a heat map."""
    check_drawable(run.result.program for run in study.runs)
    if len(study.datasets) > 1 and (overlay or not study.ranking):
        fix = "give one --data" + ", or a --metric that every model has" * (not overlay)
        raise SvmError("fits to different data sets cannot share a picture", help=fix)
    return compose(study, overlay)


def check_format(path: FilePath) -> str:
    """Give the format that a path's ending asks for."""
    kind = PurePath(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        fix = "end its name with .png, .svg or .pdf"
        raise SvmError(f"cannot tell which kind of picture {path} should be", help=fix)
    return kind


def saved(figure: Figure, path: FilePath | None, inputs: Iterable[str]) -> Figure:
    """Write the figure to the path, if there is one and it is not among the `inputs`, and give the
    figure back."""
    if path is not None:
        kind = check_format(path)
        with replacing(path, inputs) as scratch:
            figure.savefig(scratch, format=kind, dpi=DPI, metadata=FORMATS[kind])
    return figure
