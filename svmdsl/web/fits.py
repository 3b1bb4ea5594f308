"""Fitting a formulation to the page's points."""

from functools import lru_cache

from svmdsl.data import DataOptions, prepare
from svmdsl.fitting import FitOptions, Fitter, Starts
from svmdsl.study import Run, compare
from svmdsl.web.formulations import Formulation
from svmdsl.web.points import Points

TIME_LIMIT = 10
"""The seconds that one fit may take."""


@lru_cache(8)
def at_rest(formulation: Formulation, points: Points) -> Run:
    """Fit just as `svmdsl compare` does."""
    settings = formulation.values, formulation.solver, TIME_LIMIT
    found = compare(formulation.model, points.loaded, *settings, rows=True, **points.options)
    return found.study.rows[0]


def in_motion(formulation: Formulation, points: Points) -> Run:
    """Fit while a point or a slider is moving. As in a sweep, the fit is one of many, so `auto`
    takes svmdsl's own methods, and each starts from the last. The answer is checked all the same,
    but where there are several optima it may be another than the command's."""
    model, solver = formulation.model, formulation.solver
    data = prepare(points.loaded, model.request, DataOptions(**points.options))
    shapes = tuple(array.shape for array in data.arrays.values())
    starts = _starts(formulation.name, model.source, solver, shapes)
    fitter = Fitter(model, formulation.values, solver, FitOptions(TIME_LIMIT), starts, many=True)
    return Run(model.title, fitter.fit(data), solver, {})


@lru_cache(8)
def _starts(*problem: object) -> Starts:
    """Give the place where the fits of one model, to data of one shape, keep their starts."""
    return {}
