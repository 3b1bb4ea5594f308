"""`pyomo:NAME`: whichever solver Pyomo knows by that name."""

from __future__ import annotations

import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from shutil import which
from typing import Any

from svmdsl import child
from svmdsl.backends.base import MILP, NLP
from svmdsl.backends.external import SMALLEST, Claim, External, Request
from svmdsl.backends.highs import Highs
from svmdsl.backends.options import Options, unknown
from svmdsl.backends.screening import INFINITY
from svmdsl.errors import SvmError
from svmdsl.problem import Feature, Problem, features
from svmdsl.problem.feature import SEARCHED

PREFIX = "pyomo:"

_STATUSES = {
    "globallyOptimal": "optimal",
    "locallyOptimal": "optimal",
    "infeasibleOrUnbounded": "unbounded",
    "maxTimeLimit": "time limit",
}


@dataclass(eq=False)
class PyomoSolver(External):
    """A solver that is run by Pyomo's own `solve`. The fields say how it is found, called and
    read."""

    solver: str
    classes: tuple[frozenset[Feature], ...] = (NLP, MILP)
    install: str = "install it as the Pyomo manual says, with its program on the PATH"
    program: tuple[str, ...] = ()
    """The command that prints the solver's version."""
    package: str = ""
    gives_duals: bool = True
    defaults: Options = field(default_factory=dict)
    clock: str | None = None
    """The option for a limit in whole seconds, where Pyomo's `timelimit` does not reach it."""
    switches: bool = False
    """An option that is true is given with no value, and one that is false is left out."""
    listing: tuple[str, str] | None = None
    """The argument that makes its program list its options, and the pattern of a name there."""
    checker: PyomoSolver | None = None
    """Another interface to the same solver, in whose log a bad option shows."""
    complaint: str | None = None
    """The pattern in the log which shows that an option was ignored."""
    endings: dict[str, str] = field(default_factory=dict)
    """The pattern in the log that means each status, whatever Pyomo says. The last one counts."""
    bound: str | None = None
    """The pattern in the log of the lower bound so far, which Pyomo does not read."""

    modules = ("pyomo.environ", "svmdsl.backends.emitter")
    takes_start = True

    def __post_init__(self) -> None:
        self.name = self.title = PREFIX + self.solver
        if self.package:
            self.install = f"pip install {self.package}"

    def version(self) -> str | None:
        if self.package:
            return super().version()
        if not self.program:
            return _version_from_pyomo(self.solver)
        if not (path := which(self.program[0])):
            return None
        found = re.search(r"\d+(\.\d+)+", _output(path, *self.program[1:]))
        return found[0] if found else "unknown"

    def check(self, options: Options) -> Options:
        if "highs" in self.solver:  # whose interfaces ignore a bad option in silence
            return Highs().check(options)
        # Pyomo passes options on unread, so each is tried. A solver that fails with none is
        # reported by the solve itself.
        checker = self.checker or self
        typed = {key: _typed(value) for key, value in options.items()}
        for key, value in typed.items():
            if checker._accepts({key: value}) or not checker._accepts({}):
                continue
            if (known := checker._option_names()) and key not in known:
                raise unknown(checker.title, key, known)
            help = f"the manual of {checker.solver} lists its options and their values"
            raise SvmError(f"{checker.title} does not accept {key}={options[key]}", help=help)
        return typed

    def run(self, problem: Problem, request: Request) -> Claim:
        from pyomo.core import Suffix
        from pyomo.opt import SolverStatus

        from svmdsl.backends.emitter import emit, portable

        emitted = emit(replace(portable(problem), maximize=False))
        searches = bool(SEARCHED & features(problem).keys())
        if self.gives_duals and emitted.constraints and not searches:
            emitted.model.dual = Suffix(direction=Suffix.IMPORT)
        if start := request.start and request.start.x:
            values = [value for each in start.values() for value in each.tolist()]
            for variable, value in zip(emitted.variables, values, strict=False):
                if variable.value is None or value > 0:  # else it keeps its start inside a domain
                    variable.set_value(value, skip_validation=True)
        results, printed = self._solve(emitted.model, request)
        status = str(results.solver.termination_condition)
        for ending, pattern in self.endings.items():
            status = ending if re.search(pattern, printed) else status
        status = _STATUSES.get(status, status)
        # Some interfaces have no word for the time limit, which they are given in whole seconds.
        if status not in ("optimal", "infeasible", "unbounded") and request.deadline.left < 0.5:
            status = "time limit"
        bound = self._bound(results, printed) if searches else None
        if status == "unbounded" or not len(results.solution) or not results.solution(0).variable:
            return Claim(status, bound=bound)
        # Pyomo loads no point from a run that it thinks went wrong.
        results.solver.status = SolverStatus.ok
        emitted.model.solutions.load_from(results)
        # Pyomo gives no ray, and the duals that it loads are no proof of infeasibility.
        y = None if status == "infeasible" else emitted.loaded_duals()
        return Claim(status, emitted.loaded_point(), y, bound)

    def _solve(self, model: Any, request: Request) -> tuple[Any, str]:
        """Solve the model, and return Pyomo's results and the solver's log if Pyomo kept it."""
        from pyomo.opt import SolverFactory
        from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

        solver, extras = SolverFactory(self.solver), {}
        if isinstance(solver, PersistentSolver):
            solver.set_instance(model)
        options = dict(request.options)
        if request.deadline.limit is not None:
            seconds = min(max(1, round(request.deadline.left)), 10**6)
            if self.clock:
                options.setdefault(self.clock, seconds)
            else:
                extras["timelimit"] = seconds
        for key, value in options.items():
            if not (self.switches and isinstance(value, bool)):
                solver.options[key] = value
            elif value:
                solver.options[key] = ""
        results = solver.solve(model, tee=request.verbose, load_solutions=False, **extras)
        return results, getattr(solver, "_log", None) or ""

    def _bound(self, results: Any, printed: str) -> float | None:
        """Return a search's lower bound, from wherever this interface leaves it."""
        logged = re.findall(self.bound, printed)[-1:] if self.bound else []
        for bound in (results.problem.lower_bound, results.solver.get("dual_bound"), *logged):
            with suppress(TypeError, ValueError):
                if abs(float(bound)) < INFINITY:
                    return float(bound)
        return None

    def _accepts(self, options: Options) -> bool:
        """Return whether the solver solves the smallest of problems with these options, and does
        not complain of them."""
        from svmdsl.backends.emitter import emit

        try:
            printed = self._solve(emit(SMALLEST).model, Request({**self.defaults, **options}))[1]
        except Exception:  # Each interface fails in its own way.
            return False
        return not (self.complaint and re.search(self.complaint, printed))

    def _option_names(self) -> list[str]:
        """Return the options that the solver's program lists, if it can list them."""
        if self.listing is None:
            return []
        argument, pattern = self.listing
        names = re.findall(pattern, _output(self.program[0], argument))
        return [re.sub(r"[()]", "", name) for name in names]


def known_names() -> list[str]:
    """Return the names of the solvers that Pyomo has an interface to."""
    with child.IMPORTING:
        import pyomo.environ
    return [name for name in pyomo.environ.SolverFactory if not name.startswith("_")]


@cache
def _version_from_pyomo(name: str) -> str | None:
    # Pyomo takes a name that it does not know for a program that reads AMPL's files.
    if name in known_names() or (re.fullmatch(r"[a-z][\w.-]*", name) and which(name)):
        with suppress(child.Died):  # Asking prints, takes licences and redirects descriptors.
            return child.call(partial(_ask_for_version, name))
    return None


def _ask_for_version(name: str) -> str | None:
    from pyomo.environ import SolverFactory

    with suppress(Exception):  # Each interface fails in its own way.
        if (solver := SolverFactory(name)).available(exception_flag=False):
            return ".".join(map(str, solver.version() or ["unknown"]))
    return None


@cache
def _output(*command: str) -> str:
    """Return what a command prints, or nothing if it cannot be run."""
    try:
        return subprocess.run(
            command, input="", capture_output=True, encoding="utf-8", errors="replace", timeout=5
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def _typed(value: Any) -> Any:
    """Return text from the command line as the number or the truth value that it spells."""
    if not isinstance(value, str):
        return value
    for read in (int, float):
        with suppress(ValueError):
            return read(value)
    return {"true": True, "false": False}.get(value.lower(), value)
