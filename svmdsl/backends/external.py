"""What every backend does round its solver."""

from __future__ import annotations

import sys
import threading
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module, metadata
from typing import Any

from svmdsl.backends import child, interrupts, log
from svmdsl.backends.base import Backend, Settings
from svmdsl.backends.magnifying import magnified
from svmdsl.backends.screening import Limits, bad_number, plain_answer
from svmdsl.problem import Answer, Point, Problem, class_name, features
from svmdsl.problem.deadline import NEVER, Deadline

SMALL = 500
"""With at most this many variables and rows together, a convex solve is over within a second."""

GRACE = 0.8
"""Seconds past the time limit that a solver has to hand over its last point."""


@dataclass(frozen=True)
class Request:
    """All that a solver is told beside the problem."""

    options: Mapping[str, Any] = field(default_factory=dict)
    verbose: bool = False
    deadline: Deadline = NEVER
    start: Answer | None = None


class External(Backend):
    """Screens the problem, and calls `run` where the clock and Ctrl-C can stop it."""

    title: str
    """The solver's name in a sentence."""
    package: str
    modules: tuple[str, ...]
    """What `load` imports."""
    limits = Limits()
    ends_soon = False
    """Whether a small continuous problem is sure to be over soon, and so needs no child process."""

    @abstractmethod
    def check(self, options: Mapping[str, Any]) -> None:
        """Raise an SvmError for a bad option."""

    @abstractmethod
    def run(self, problem: Problem, request: Request) -> Answer:
        """Solve a problem that has variables, sound numbers and a class that the solver takes."""

    def stops_by_itself(self, problem: Problem) -> bool:
        """Whether `run` is Python that sees Ctrl-C and the clock in good time."""
        return False

    def version(self) -> str | None:
        return package_version(self.package)

    def load(self) -> None:
        if any(module.startswith("pyomo") for module in self.modules):
            _import_pyomo()
        for module in self.modules:
            import_module(module)

    def solve(self, problem: Problem, settings: Settings, start: Answer | None = None) -> Answer:
        self.load()
        deadline = Deadline.after(settings.time_limit)
        request = Request(settings.options, settings.verbose, deadline, start)
        job = partial(self._screen_and_run, problem, request)
        if self.stops_by_itself(problem):
            return job()
        if self.ends_soon and _is_small(problem) and not (request.options or request.verbose):
            with interrupts.held():
                return job()
        try:
            return child.call(job, deadline.at + GRACE, request.verbose)
        except TimeoutError:
            return self.out_of_time()
        except (child.Died, MemoryError):
            return Answer("unsolved", reason=f"{self.title} crashed, or ran out of memory")

    def out_of_time(self, last: Answer | None = None) -> Answer:
        return replace(last or Answer("unsolved"), reason=f"{self.title} reached the time limit")

    def gave_up(self, last: Answer, status: str) -> Answer:
        return replace(last, reason=f"{self.title} stopped with no answer (its status: {status})")

    def with_feasible_point(self, ray: Point | None, problem: Problem, request: Request) -> Answer:
        """For a solver that knows only that the problem is unbounded if it is feasible: which."""
        if problem.objective is None:
            return self.gave_up(Answer("unsolved"), "infeasible or unbounded")
        found = self.run(replace(problem, objective=None), request)
        if found.status == "infeasible":
            return found
        if found.status == "feasible":
            return Answer("unbounded", found.x, ray=ray)
        return Answer("unsolved", found.x, ray=ray, reason=found.reason)

    def _screen_and_run(self, problem: Problem, request: Request) -> Answer:
        self.load()
        if request.options:
            self.check(request.options)
        if reason := bad_number(problem, self.title, self.limits):
            return Answer("unsolved", reason=reason)
        found = frozenset(features(problem))
        if not self.takes(found):
            reason = f"{self.title} does not solve problems of the class {class_name(found)}"
            return Answer("unsolved", reason=reason)
        if plain := plain_answer(problem):
            return plain
        if request.deadline.passed:
            return self.out_of_time()
        answer = magnified(partial(self.run, request=request), problem)
        return answer if answer.x is None else replace(answer, x=_within_bounds(answer.x, problem))


def _import_pyomo() -> None:
    """If Pyomo finds SciPy loaded, it imports `scipy.stats`, which takes longer than Pyomo itself.
    If not, it waits until it needs SciPy. So SciPy is hidden for the moment in which it looks,
    except from a thread, whose fellows may be using it."""
    if "pyomo" in sys.modules:
        return
    alone = threading.current_thread() is threading.main_thread()
    hidden = {"scipy": sys.modules.pop("scipy")} if alone else {}
    try:
        import_module("pyomo.common.dependencies")
    finally:
        sys.modules.update(hidden)
    processes = sys.modules.get("multiprocessing")
    if processes and processes.parent_process():
        # In a worker, Pyomo's lock is a named semaphore, which is leaked if it is killed.
        log.keep_pyomos_lock_local()


def solved(last: Answer, problem: Problem) -> Answer:
    """The claim that the last point is the answer."""
    return replace(last, status="feasible" if problem.objective is None else "optimal")


def _within_bounds(x: Point, problem: Problem) -> Point:
    """A slack of -1e-9 is within a solver's tolerance, but a large cost on it is not."""
    return {name: x[name].clip(b.lower, b.upper) for name, b in problem.variables.items()}


def _is_small(problem: Problem) -> bool:
    in_cones = sum(cones.size + cones.tail.size for cones in problem.cones.values())
    return not problem.has_integers and problem.width + problem.height + in_cones <= SMALL


@cache
def package_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
