"""SCIP, a global solver for every class. Pyomo's `scip_direct` interface loads the model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from svmdsl.backends.external import External, Request, solved
from svmdsl.backends.options import assign, unknown
from svmdsl.backends.screening import Limits
from svmdsl.backends.suitability import ON_REQUEST, Shape, Suitability
from svmdsl.problem import Answer, Feature, Problem, Products, Rows, Variables

DEFAULTS: dict[str, Any] = {
    "numerics/feastol": 1e-9,
    "limits/gap": 1e-7,
    "misc/catchctrlc": False,
}


class Scip(External):
    name = "scip"
    title = "SCIP"
    package = "pyscipopt"
    classes = (frozenset(Feature),)
    gives_duals, takes_start = False, True
    install = "pip install pyscipopt"
    modules = (
        "pyscipopt",
        "pyomo.contrib.solver.solvers.scip.scip_direct",
        "svmdsl.backends.emitter",
    )
    limits = Limits(coefficient=1e15)

    def suitability(self, shape: Shape) -> Suitability:
        needed = shape.features - {Feature.QUADRATIC}
        return Suitability(0.2, shape.description) if needed else ON_REQUEST

    def check(self, options: Mapping[str, Any]) -> None:
        from pyscipopt import Model

        _configure(Model(), options)

    def run(self, problem: Problem, request: Request) -> Answer:
        from svmdsl.backends.emitter import emit

        emitted = emit(replace(_with_plain_squares(problem), maximize=False))
        scip, variables = _load(emitted)
        _configure(scip, {"display/verblevel": 4 * request.verbose, **DEFAULTS})
        _configure(scip, request.options)
        scip.setParam("limits/time", min(scip.getParam("limits/time"), request.deadline.left))
        if request.start and request.start.x:
            # The variables that were added here come last, and SCIP works their values out.
            given = np.concatenate([request.start.x[name] for name in problem.variables])
            start = scip.createSol() if len(given) == scip.getNVars() else scip.createPartialSol()
            for variable, value in zip(variables, given.tolist(), strict=False):
                scip.setSolVal(start, variable, value)
            scip.addSol(start)
        try:
            scip.optimizeNogil()
            status = scip.getStatus()
        except Exception as error:  # PySCIPOpt raises nothing more exact.
            status = str(error).removeprefix("SCIP: ").rstrip("!")
        last = Answer("unsolved")
        if scip.getNSols():
            best = scip.getBestSol()
            last = replace(last, x=emitted.point([best[each] for each in variables]))
        if problem.objective is not None and not scip.isInfinity(abs(scip.getDualbound())):
            last = replace(last, bound=scip.getDualbound(), bound_source="solver")
        match status:
            case "optimal" | "gaplimit" if last.x is not None:
                return solved(last, problem)
            case "infeasible":
                return Answer("infeasible")
            case "unbounded" | "inforunbd" if problem.objective is not None:
                ray = None
                if scip.hasPrimalRay():
                    whole = emitted.point([scip.getPrimalRayVal(each) for each in variables])
                    ray = {name: whole[name] for name in problem.variables}
                return self.with_feasible_point(ray, problem, request)
            case "timelimit":
                return self.out_of_time(last)
        return self.gave_up(last, status)


def _with_plain_squares(problem: Problem) -> Problem:
    """With a variable for each sum that the objective squares.

    Multiplied out, a singular form is indefinite by rounding, and SCIP finds it unbounded.
    """
    if problem.objective is None:
        return problem
    products = []
    for each in problem.objective.products:
        terms = each.left.term_counts()
        if each.is_squares and np.any(terms > 1):
            base = Variables.added(problem.fresh("squared"), each.left.size, -np.inf)
            problem, entries = problem.including(base), base.expression
            tie = Rows(problem.fresh("squared"), each.left - entries, "==", base.grid)
            problem, each = problem.including(tie), Products(each.weights, entries, entries)
        products.append(each)
    assert problem.objective is not None
    return replace(problem, objective=replace(problem.objective, products=tuple(products)))


def _load(emitted: Any) -> tuple[Any, list[Any]]:
    """SCIP's model and its variables in flat order, unused ones too.

    Pyomo's own `solve` reads SCIP's log through a pipe, which deadlocks when it fills, and gives
    no ray. So Pyomo loads the model, and SCIP is run and read directly. That takes private
    attributes, which is why pyproject.toml caps Pyomo's version.
    """
    from pyomo.common.timing import HierarchicalTimer
    from pyomo.contrib.solver.solvers.scip.scip_direct import ScipDirect
    from pyomo.core.expr import identify_variables

    # The interface fails on a row with no variables. Those that get this far are true.
    for row in emitted.constraints:
        if next(identify_variables(row.expr), None) is None:
            row.deactivate()
    interface = ScipDirect()
    config = interface.config(value={"timer": HierarchicalTimer()})
    scip = interface._create_solver_model(emitted.model, config)[0]
    seen = interface._pyomo_var_to_solver_var_map
    return scip, [seen[v] if v in seen else interface._add_var(v) for v in emitted.variables]


def _configure(scip: Any, options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        try:
            kind = type(scip.getParam(key))
        except KeyError:
            raise unknown("SCIP", key, scip.getParams()) from None
        assign("SCIP", key, value, kind, partial(scip.setParam, key))
