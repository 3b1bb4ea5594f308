"""The facts about the common Pyomo solvers, so that they can be listed without importing Pyomo."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from svmdsl.backends.base import MILP, MISOCP, NLP, QP, package_version
from svmdsl.problem import Feature

_ALL = NLP | {Feature.INTEGERS, Feature.NONCONVEX}


@dataclass(frozen=True)
class Profile:
    """The way in which one solver is found, called and read."""

    classes: tuple[frozenset[Feature], ...] = (NLP, MILP)
    install: str = "install it as the Pyomo manual says, with its program on the PATH"
    program: tuple[str, ...] = ()
    """The command that prints the solver's version."""
    package: str | None = None
    gives_duals: bool = True
    defaults: Mapping[str, Any] = field(default_factory=dict)
    clock: str | None = None
    """The option for a limit in whole seconds, where Pyomo's `timelimit` does not reach it."""
    switches: bool = False
    """An option that is true is given with no value, and one that is false is left out."""
    listing: tuple[str, str] | None = None
    """The argument that makes its program list its options, and the pattern of a name there."""
    checked_as: str | None = None
    """Another interface to the same solver, in whose log a bad option shows."""
    complaint: str | None = None
    """The pattern in the log which shows that an option was ignored."""
    endings: Mapping[str, str] = field(default_factory=dict)
    """The pattern in the log that means each status, whatever Pyomo says. The last one counts."""
    bound: str | None = None
    """The pattern in the log of the lower bound so far, which Pyomo does not read."""

    @property
    def is_present(self) -> bool:
        if self.package:
            return package_version(self.package) is not None
        return bool(self.program and shutil.which(self.program[0]))


_SCIP_DEFAULTS = {"numerics/feastol": 1e-9, "limits/gap": 1e-7}
_HIGHS_DEFAULTS = {"mip_rel_gap": 1e-7, "mip_abs_gap": 0.0}
_CPLEX_DEFAULTS = {"mip_tolerances_mipgap": 1e-7, "mip_tolerances_absmipgap": 0.0}

PROFILES = {
    "glpk": Profile(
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
    "cbc": Profile(
        (MILP,),
        "apt install coinor-cbc, brew install cbc, or conda install -c conda-forge coin-or-cbc",
        ("cbc", "-stop"),
        defaults={"primalTolerance": 1e-9, "integerTolerance": 1e-9, "increment": 1e-10},
        listing=("-???", r"\b([a-zA-Z][\w()]+)"),
        complaint=r"No match for|is illegal for|was provided for .* valid range|Possible options",
    ),
    # It ignores integrality, and its answer to a non-convex problem is only local.
    "ipopt": Profile(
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
    "conopt": Profile((NLP,), program=("conopt", "-v")),
    "gurobi": Profile(
        (MISOCP | {Feature.NONCONVEX},),
        "pip install gurobipy",
        package="gurobipy",
        defaults={"MIPGap": 1e-7, "MIPGapAbs": 0.0, "FeasibilityTol": 1e-9, "NonConvex": 2}
        | {"BarQCPConvTol": 1e-9},
        clock="TimeLimit",
    ),
    "cplex": Profile(
        (MISOCP,),
        "`pip install cplex` and use pyomo:cplex_direct, or put IBM's own program on the PATH",
        ("cplex", "-c", "quit"),
        defaults=_CPLEX_DEFAULTS,
        clock="timelimit",
    ),
    "cplex_direct": Profile(
        (MISOCP,), "pip install cplex", package="cplex", defaults=_CPLEX_DEFAULTS, clock="timelimit"
    ),
    "xpress": Profile(
        (MISOCP,),
        "pip install xpress",
        package="xpress",
        # By default it prunes any node that cannot gain 1e-4, and leaves that gap open.
        defaults={"miprelstop": 1e-7, "miprelcutoff": 0.0, "mipaddcutoff": 0.0, "bargapstop": 1e-9},
        clock="timelimit",
    ),
    "mosek": Profile(
        (MISOCP,),
        "pip install mosek",
        package="mosek",
        defaults={"dparam.mio_tol_rel_gap": 1e-7},
        clock="dparam.optimizer_max_time",
    ),
    "baron": Profile((_ALL,), gives_duals=False, defaults={"EpsR": 1e-7}, clock="MaxTime"),
    "scip": Profile(
        (_ALL,),
        "conda install -c conda-forge scip",
        ("scip", "--version"),
        gives_duals=False,
        defaults=_SCIP_DEFAULTS,
    ),
    # These interfaces deadlock on a long log.
    "scip_": Profile(
        (_ALL,),
        "pip install pyscipopt",
        gives_duals=False,
        defaults={**_SCIP_DEFAULTS, "display/verblevel": 0},
    ),
    "highs": Profile((QP, MILP), "pip install highspy", defaults=_HIGHS_DEFAULTS),
}


def profile(name: str) -> Profile:
    """Return the profile of a solver. Another interface to a known one, such as `appsi_ipopt`,
    shares its profile, but is found only by asking Pyomo."""
    if name in PROFILES:
        return PROFILES[name]
    families = [each for each in PROFILES if each in name and not name.startswith("scipy")]
    if not families:
        return Profile()
    known = PROFILES[family := max(families, key=len)]
    checked_as = family if known.complaint else None
    return replace(known, program=(), package=None, listing=None, checked_as=checked_as)
