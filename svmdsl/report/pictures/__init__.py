"""Pictures of a result or a study, as matplotlib figures. None of it needs a display."""

from collections.abc import Iterable

from matplotlib.figure import Figure

from svmdsl.errors import SvmError
from svmdsl.language import Program
from svmdsl.report.pictures.layout import compose, of_grids, of_ranking, overlaid
from svmdsl.report.pictures.output import check_format, png, saved
from svmdsl.report.pictures.rows import undrawable
from svmdsl.results import Result
from svmdsl.study import Study

__all__ = ["check_drawable", "check_format", "saved", "of_result", "of_study", "png"]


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


def of_result(result: Result) -> Figure:
    return of_study(Study.of(result))


def of_study(study: Study, overlay: bool = False) -> Figure:
    """A panel for each run, under the charts of any sweep, or else all the fits overlaid. A large
    grid, or several data sets, make a heat map."""
    check_drawable(run.result.program for run in study.runs)
    if len(study.datasets) > 1 and (overlay or not study.ranking):
        fix = "give one --data" + ", or a --metric that every model has" * (not overlay)
        raise SvmError("fits to different data sets cannot share a picture", help=fix)
    if study.is_summarised and not overlay:
        return of_ranking(study) if study.ranking else of_grids(study)
    return overlaid(study) if overlay else compose(study)
