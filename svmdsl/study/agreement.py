"""Where solvers disagree about one model with one set of values."""

from collections.abc import Callable, Sequence

from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.validation import UNFINISHED
from svmdsl.study.grouping import grouped
from svmdsl.study.runs import Run
from svmdsl.wording import listing

OBJECTIVES = 10 * RELATIVE
"""The share by which two objectives must differ. Each is checked to be within `RELATIVE`."""


def disagreement(runs: Sequence[Run], plane_of: dict[Run, int]) -> str | None:
    """Say the first way in which some solvers' runs differ, as the end of a sentence."""

    def told(describe: Callable[[Run], str]) -> str | None:
        sides = grouped(runs, describe)
        each = (f"{what} on {listing(r.solver for r in side)}" for what, side in sides.items())
        return "; ".join(each) if len(sides) > 1 else None

    if said := told(lambda run: run.status):
        return f"it is {said}"
    if not runs[0].result.solved:
        return None
    if runs[0].status == "local":  # Each solver's steps may lead to a point of their own.
        said = told(lambda run: f"{run.result.objective:.5g}")
        return said and f"they reached different local points, with an objective of {said}"
    if _objectives_differ(runs):
        return f"the objective is {told(lambda run: f'{run.result.objective:.8g}')}"
    if len({plane_of.get(run) for run in runs}) > 1:
        alike = "feasible" if runs[0].status == "feasible" else "optimal to tolerance"
        return f"they found different hyperplanes, each of them {alike}"
    folds = [fold for run in runs if run.cv for fold in run.cv.folds]
    if all(fold.status != UNFINISHED for fold in folds) and (said := told(_accuracy)):
        return f"cross-validation gives {said}"
    return None


def _objectives_differ(runs: Sequence[Run]) -> bool:
    """Whether the runs' objectives differ. An optimum of 0 is met only to rounding, so the gaps to
    the bounds are allowed for too."""
    values = [run.result.objective or 0.0 for run in runs]
    gaps = [abs(v - (run.result.bound or 0.0)) for v, run in zip(values, runs, strict=True)]
    return max(values) - min(values) > OBJECTIVES * max(map(abs, values)) + 2 * max(gaps)


def _accuracy(run: Run) -> str:
    if run.cv is None or run.cv.failed:
        return "no score"
    return f"{run.cv.accuracy.mean:.2%}" if run.cv.accuracy else "a score"
