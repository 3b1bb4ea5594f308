"""The solvers to run a test on, and ways to call and to watch them."""

import pytest

import svmdsl
from svmdsl import backends
from svmdsl.backends import Settings
from svmdsl.fitting.stage import Stage, solve_stage
from svmdsl.problem import Feature

INSTALLED = {backend.name: backend for backend in backends.available() if backend.version()}
SLOW_TO_START = {"pyomo:ipopt"}
"""It has the conformance suite and the tests of backends."""


def taking(*features):
    """Those that take every problem of the class, whatever its structure."""
    general = (each for each in INSTALLED.values() if not each.speciality)
    return [each.name for each in general if each.takes(frozenset(features))]


LP, QP = (
    [name for name in taking(*features) if name not in SLOW_TO_START]
    for features in ((), (Feature.QUADRATIC,))
)
each_lp_solver = pytest.mark.parametrize("solver", ["auto", *LP])
each_qp_solver = pytest.mark.parametrize("solver", ["auto", *QP])
needs_scip = pytest.mark.skipif("scip" not in INSTALLED, reason="SCIP is not installed")


def solve(model, data, solver, expect="optimal", **params):
    """Solve a shipped model or a model's text, which must end in the status expected."""
    model = svmdsl.parse(model) if "\n" in model else svmdsl.load(model)
    result = model.solve(data, params, solver, time_limit=60)
    assert result.status == expect, result.reason
    assert solver in ("auto", result.solver)
    return result


def staged(model, data, params=None, solver="auto", start=None, **settings):
    """The solution of a model's one problem, from the start that another solution left."""
    prepared = model.prepare(data)
    inputs = model.bind(prepared, params)
    return solve_stage(
        Stage(model.risk_forms[0], inputs, prepared, solver, Settings(**settings)), start
    )


def replace(monkeypatch, solver, **methods):
    for name, method in methods.items():
        monkeypatch.setattr(type(backends.find(solver)), name, method)
