"""Finding a Pyomo solver by name. The common ones are described here, so that they can be listed
without importing Pyomo."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from svmdsl.backends.base import MILP, MISOCP, NLP, QP, Backend, Unavailable
from svmdsl.backends.pyomo_any import PREFIX, PyomoSolver, known_names
from svmdsl.errors import SvmError
from svmdsl.problem import Feature
from svmdsl.wording import closest

_ALL = NLP | {Feature.INTEGERS, Feature.NONCONVEX}
_SCIP_DEFAULTS = {"numerics/feastol": 1e-9, "limits/gap": 1e-7}
_HIGHS_DEFAULTS = {"mip_rel_gap": 1e-7, "mip_abs_gap": 0.0}
_CPLEX_DEFAULTS = {"mip_tolerances_mipgap": 1e-7, "mip_tolerances_absmipgap": 0.0}

_COMMON = (
    PyomoSolver(
        "glpk",
        (MILP,),
        "apt install glpk-utils, brew install glpk, or conda install -c conda-forge glpk",
        ("glpsol", "--version"),
        defaults={"nopresol": True},
        clock="tmlim",
        switches=True,
        listing=("--help", r"--(\w+)"),
        endings={
            "unbounded": r"HAS (UNBOUNDED|NO DUAL FEASIBLE)",
            "infeasible": r"HAS NO (PRIMAL |INTEGER )?FEASIBLE SOLUTION",
        },
        bound=r"mip = .* >= +(-?\d\S*)",
    ),
    PyomoSolver(
        "cbc",
        (MILP,),
        "apt install coinor-cbc, brew install cbc, or conda install -c conda-forge coin-or-cbc",
        ("cbc", "-stop"),
        defaults={"primalTolerance": 1e-9, "integerTolerance": 1e-9, "increment": 1e-10},
        listing=("-???", r"\b([a-zA-Z][\w()]+)"),
        complaint=r"No match for|is illegal for|was provided for .* valid range|Possible options",
    ),
    # It ignores integrality, and its answer to a non-convex problem is only local.
    PyomoSolver(
        "ipopt",
        (NLP,),
        "conda install -c conda-forge ipopt",
        ("ipopt", "--version"),
        defaults={
            "tol": 1e-10,
            "compl_inf_tol": 1e-10,
            "bound_relax_factor": 0.0,
            # On an unbounded problem it stalls short of its own limit, 1e20.
            "diverging_iterates_tol": 1e12,
        },
        clock="max_cpu_time",
        listing=("--print-options", r"(?m)^([a-z]\w+) "),
    ),
    PyomoSolver("conopt", (NLP,), program=("conopt", "-v")),
    PyomoSolver(
        "gurobi",
        (MISOCP | {Feature.NONCONVEX},),
        package="gurobipy",
        defaults={"MIPGap": 1e-7, "MIPGapAbs": 0.0, "FeasibilityTol": 1e-9, "NonConvex": 2}
        | {"BarQCPConvTol": 1e-9},
        clock="TimeLimit",
    ),
    PyomoSolver(
        "cplex",
        (MISOCP,),
        "`pip install cplex` and use pyomo:cplex_direct, or put IBM's own program on the PATH",
        ("cplex", "-c", "quit"),
        defaults=_CPLEX_DEFAULTS,
        clock="timelimit",
    ),
    PyomoSolver(
        "cplex_direct", (MISOCP,), package="cplex", defaults=_CPLEX_DEFAULTS, clock="timelimit"
    ),
    PyomoSolver(
        "xpress",
        (MISOCP,),
        package="xpress",
        # By default it prunes any node that cannot gain 1e-4, and leaves that gap open.
        defaults={"miprelstop": 1e-7, "miprelcutoff": 0.0, "mipaddcutoff": 0.0, "bargapstop": 1e-9},
        clock="timelimit",
    ),
    PyomoSolver(
        "mosek",
        (MISOCP,),
        package="mosek",
        defaults={"dparam.mio_tol_rel_gap": 1e-7},
        clock="dparam.optimizer_max_time",
    ),
    PyomoSolver("baron", (_ALL,), gives_duals=False, defaults={"EpsR": 1e-7}, clock="MaxTime"),
    PyomoSolver(
        "scip",
        (_ALL,),
        "conda install -c conda-forge scip",
        ("scip", "--version"),
        gives_duals=False,
        defaults=_SCIP_DEFAULTS,
    ),
    # These interfaces deadlock on a long log.
    PyomoSolver(
        "scip_",
        (_ALL,),
        "pip install pyscipopt",
        gives_duals=False,
        defaults={**_SCIP_DEFAULTS, "display/verblevel": 0},
    ),
    PyomoSolver("highs", (QP, MILP), "pip install highspy", defaults=_HIGHS_DEFAULTS),
)
PROFILES = {each.solver: each for each in _COMMON}


@cache
def named(name: str) -> PyomoSolver:
    """Return the solver of that name. Another interface to a common one, such as `appsi_ipopt`,
    shares its profile, but is found only by asking Pyomo."""
    if name in PROFILES:
        return PROFILES[name]
    families = [each for each in PROFILES if each in name and not name.startswith("scipy")]
    if not families:
        return PyomoSolver(name)
    known = PROFILES[max(families, key=len)]
    checker = known if known.complaint else None
    return replace(known, solver=name, program=(), package="", listing=None, checker=checker)


def present() -> list[Backend]:
    """Return the common solvers that are on this machine, or else one line that stands for them
    all."""
    found: list[Backend] = [s for s in _COMMON if (s.package or s.program) and s.version()]
    about = "any solver that Pyomo drives, such as pyomo:glpk or pyomo:gurobi"
    return found or [Unavailable(f"{PREFIX}NAME", PyomoSolver.classes, about)]


def find(solver: str) -> PyomoSolver:
    """Return the solver of that name, installed or not, if Pyomo knows it."""
    if named(solver).version() is None and solver not in (known := known_names()):
        close = closest(solver, known)
        help = f"did you mean {PREFIX}{close}?" if close else "`pyomo help --solvers` lists them"
        raise SvmError(f"Pyomo knows no solver named {solver!r}", help=help)
    return named(solver)
