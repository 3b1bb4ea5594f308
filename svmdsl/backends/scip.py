"""SCIP, a global solver for every class but the semidefinite. Pyomo loads the model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from svmdsl.backends.base import NLP, SOCP
from svmdsl.backends.external import Claim, External, Request
from svmdsl.backends.options import Options, read_options
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Feature, Problem, features
from svmdsl.problem.cones import SECOND_ORDER, PNorm
from svmdsl.problem.squares import with_named_squares

INTERFACE = "pyomo.contrib.solver.solvers.scip.scip_direct"

_STATUSES = {"gaplimit": "optimal", "inforunbd": "unbounded", "timelimit": "time limit"}


class Scip(External):
    """The SCIP solver. It gives no multipliers, so the certifier recovers them."""

    name = "scip"
    title = "SCIP"
    package = "pyscipopt"
    classes = (NLP | {Feature.INTEGERS, Feature.CHOICES, Feature.NONCONVEX},)
    gives_duals = False
    modules = ("pyscipopt", INTERFACE, "svmdsl.backends.emitter")
    defaults = {"numerics/feastol": 1e-9, "limits/gap": 1e-7, "misc/catchctrlc": False}
    too_large = 1e15

    def suitability(self, shape: Shape) -> Suitability:
        needed = shape.needs_search or shape.features - {Feature.QUADRATIC} == {Feature.CONES}
        return Suitability(0.2 if needed else 0, shape.description)

    def check(self, options: Options) -> Options:
        from pyscipopt import Model

        scip = Model()
        return read_options(self.title, scip.getParams(), options, scip.setParam)

    def run(self, problem: Problem, request: Request) -> Claim:
        from svmdsl.backends.emitter import emit

        # Multiplied out, a singular form is indefinite by rounding, and SCIP finds it unbounded.
        found, written = features(problem).keys(), with_named_squares(problem)[0]
        # SCIP does not see that log(1 + exp(e)) is convex, and would branch on e for ever.
        if convex := bool(found & (NLP - SOCP)) and Feature.NONCONVEX not in found:
            # A norm is then given as a root, since a difference of squares is not convex.
            norms = (cones for cones in written.cones.values() if cones.kind is SECOND_ORDER)
            written = written.including(*(replace(cones, kind=PNorm(2.0)) for cones in norms))
        emitted = emit(replace(written, maximize=False))
        scip, variables = _load(emitted)
        scip.setParam("constraints/nonlinear/assumeconvex", convex)
        scip.setParams({"display/verblevel": 4 * request.verbose, **request.options})
        scip.setParam("limits/time", min(scip.getParam("limits/time"), request.deadline.left))
        try:
            scip.optimizeNogil()
            status = scip.getStatus()
        except Exception as error:  # PySCIPOpt raises nothing more exact.
            status = str(error).removeprefix("SCIP: ").rstrip("!")
        if (status := _STATUSES.get(status, status)) == "unbounded":
            has_ray = scip.hasPrimalRay()
            return Claim(status, [*map(scip.getPrimalRayVal, variables)] if has_ray else None)
        x = [scip.getVal(each) for each in variables] if scip.getNSols() else None
        return Claim(status, x, bound=scip.getDualbound())


def _load(emitted: Any) -> tuple[Any, list[Any]]:
    """Load the model into SCIP, and return SCIP's model and all its variables in flat order.

    Pyomo's own `solve` reads SCIP's log through a pipe, which deadlocks when it fills, and gives no
    ray. So Pyomo loads the model, and SCIP is run and read directly. That takes private attributes,
    which is why pyproject.toml caps Pyomo's version.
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
