"""SCIP, a global solver for every class but the semidefinite. Pyomo loads the model."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl.backends.base import NLP, SOCP
from svmdsl.backends.external import Claim, External, Request
from svmdsl.backends.options import Options, read_options
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Feature, Problem, features
from svmdsl.problem.cones import SECOND_ORDER, PNorm
from svmdsl.problem.feature import SEARCHED
from svmdsl.problem.squares import with_named_squares

INTERFACE = "pyomo.contrib.solver.solvers.scip.scip_direct"

_STATUSES = {"gaplimit": "optimal", "inforunbd": "unbounded", "timelimit": "time limit"}

NEAR = 1e-5
"""In a non-convex problem, the first incumbent is sought this near to the guess, which leaves room
to meet the constraints more closely than the guess does."""

ROOT_ROUNDS = 10
"""The most rounds of cuts before a search with choices and a guess branches. An incumbent bounds
the variables, and SCIP then finds ever weaker cuts for hundreds of rounds."""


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
        scip, variables, blocks = _load(emitted)
        scip.setParam("constraints/nonlinear/assumeconvex", convex)
        if request.guess and Feature.CHOICES in found:
            scip.setParam("separating/maxroundsroot", ROOT_ROUNDS)
        scip.setParams({"display/verblevel": 4 * request.verbose, **request.options})
        try:
            if request.guess and found & SEARCHED:
                _complete(scip, blocks, request, Feature.NONCONVEX in found)
            scip.setParam("limits/time", min(scip.getParam("limits/time"), request.deadline.left))
            scip.optimizeNogil()
            status = scip.getStatus()
        except Exception as error:  # PySCIPOpt raises nothing more exact.
            status = str(error).removeprefix("SCIP: ").rstrip("!")
        if (status := _STATUSES.get(status, status)) == "unbounded":
            has_ray = scip.hasPrimalRay()
            return Claim(status, [*map(scip.getPrimalRayVal, variables)] if has_ray else None)
        x = [scip.getVal(each) for each in variables] if scip.getNSols() else None
        return Claim(status, x, bound=scip.getDualbound())


def _complete(scip: Any, blocks: dict[str, list[Any]], request: Request, nonconvex: bool) -> None:
    """Solve with the guess's choices and integers fixed, and free them again. SCIP keeps the points
    that it found, and starts its next solve from the best.

    The guess cannot be given as a solution, since it lacks the variables that were added for SCIP
    and may miss SCIP's tolerance. Pyomo's warm start would pass on only its integers.
    """
    held = []
    for name in (name for name in blocks if name in request.guess):
        for variable, value in zip(blocks[name], request.guess[name], strict=True):
            if (is_whole := variable.vtype() != "CONTINUOUS") or nonconvex:
                bounds = variable.getLbOriginal(), variable.getUbOriginal()
                room = 0 if is_whole else NEAR * (1 + abs(value))
                _bound(scip, variable, *np.clip([value - room, value + room], *bounds))
                held.append((variable, *bounds))
    usual = {key: scip.getParam(key) for key in ("limits/nodes", "limits/time")}
    seconds = min(usual["limits/time"], request.deadline.left / 2)
    scip.setParams({"limits/nodes": 1, "limits/time": seconds})
    with suppress(Exception):  # A failure here must not end the search.
        scip.optimizeNogil()
    scip.freeTransform()
    scip.setParams(usual)
    for each in held:
        _bound(scip, *each)


def _bound(scip: Any, variable: Any, lower: float, upper: float) -> None:
    scip.chgVarLb(variable, lower)
    scip.chgVarUb(variable, upper)


def _load(emitted: Any) -> tuple[Any, list[Any], dict[str, list[Any]]]:
    """Load the model into SCIP. Return SCIP's model, all its variables in flat order, and those of
    each block of variables or of choices.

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
    variables = [seen[v] if v in seen else interface._add_var(v) for v in emitted.variables]
    blocks = {name: variables[place] for name, place in emitted.columns.items()}
    blocks |= {name: [seen[v] for v in picks] for name, picks in emitted.picks.items()}
    return scip, variables, blocks
