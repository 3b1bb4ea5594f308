"""The work that every backend does round its solver: screening, time limits and failures."""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from svmdsl.backends import child, interrupts
from svmdsl.backends.base import Backend, Settings
from svmdsl.backends.options import read_options
from svmdsl.backends.screening import bad_number, plain_answer
from svmdsl.errors import SvmError
from svmdsl.problem import Answer, Point, Problem, class_name, features
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.quadratic import expand

SMALL = 500
"""A convex solve with at most this many variables and rows is over within a second."""

GRACE = 0.8
"""The seconds past the time limit that a solver has to hand over its last point."""

FAINT = 1e-3
"""An objective with no coefficient this large comes near the solvers' absolute tolerances."""


@dataclass(frozen=True)
class Request:
    """The options, deadline and start that a solver is given beside the problem."""

    options: Mapping[str, Any] = field(default_factory=dict)
    verbose: bool = False
    deadline: Deadline = NEVER
    start: Answer | None = None


class External(Backend, ABC):
    """A solver of `Problem`s. This class screens each problem, and calls `run` where the clock and
    Ctrl-C can stop it."""

    title: str
    """The solver's name in a sentence."""
    modules: tuple[str, ...] = ()
    """The modules that `load` imports."""
    defaults: Mapping[str, Any] = {}
    """The value that each of these options has, unless the user gives another."""
    too_large = 1e20
    """The solver misreads a coefficient this large."""
    too_small = 1e-9
    """The solver reads a coefficient this small as zero."""
    ends_soon = False
    """Whether the solver is sure to end soon on a small continuous problem, and prints nothing
    unless it is asked to. Such a solve needs no child process."""

    def check(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """The user's options, which may be text, in the solver's types. A bad one is an error."""
        return read_options(self.title, self.defaults, options)

    @abstractmethod
    def run(self, problem: Problem, request: Request) -> Answer:
        """Solve a problem that has variables, sound numbers and a class that the solver takes."""

    def stops_by_itself(self, problem: Problem) -> bool:
        """Whether `run` is Python that sees Ctrl-C and the clock in good time."""
        return False

    def load(self, problem: Problem, settings: Settings) -> None:
        with suppress(Exception):  # The solve imports them again, and gives the cause.
            if self.stops_by_itself(problem):
                self._import()
            elif child.can_fork() or self._is_brief(problem, settings):
                # A library may call `exit` as it loads, which a signal must not be mistaken for.
                with interrupts.held(), suppress(SystemExit):
                    self._import()
            elif settings.time_limit is not None:
                child.call(self._import)

    def solve(self, problem: Problem, settings: Settings, start: Answer | None = None) -> Answer:
        self.load(problem, settings)
        deadline = Deadline.after(settings.time_limit)
        start = _usable(start, problem) if start and start.x and self.takes_start else None
        request = Request(settings.options, settings.verbose, deadline, start)
        job = partial(self._answer, problem, request)
        if self.stops_by_itself(problem):
            return job()
        if self._is_brief(problem, settings):
            with interrupts.held():
                return job()
        try:
            return child.call(job, deadline.extended(GRACE), settings.verbose)
        except TimeoutError:
            return self._out_of_time()
        except child.Died as death:
            how = f"failed: {cause(death)}" if death.args else "crashed, or ran out of memory"
            return Answer("unsolved", reason=f"{self.title} {how}")

    def concluded(self, status: str, last: Answer, problem: Problem, request: Request) -> Answer:
        """The answer, from all that the solver left and its status: "optimal", "infeasible",
        "unbounded" (if it is feasible), "time limit", or its own words for giving up."""
        if status == "infeasible":
            return Answer("infeasible", last.x, last.duals, farkas=last.farkas)
        if status == "unbounded":
            return self._with_feasible_point(last.ray, problem, request)
        last = replace(last, farkas=None, ray=None)
        if status == "optimal" and last.x is not None:
            return replace(last, status="feasible" if problem.objective is None else "optimal")
        if status == "time limit":
            return self._out_of_time(last)
        return replace(last, reason=f"{self.title} stopped with no answer (its status: {status})")

    def _out_of_time(self, last: Answer | None = None) -> Answer:
        return replace(last or Answer("unsolved"), reason=f"{self.title} reached the time limit")

    def _with_feasible_point(self, ray: Point | None, problem: Problem, request: Request) -> Answer:
        """Tell unbounded from infeasible, where the solver knows only that it is one of them."""
        if problem.objective is None:
            return self.concluded("infeasible or unbounded", Answer("unsolved"), problem, request)
        found = self.run(replace(problem, objective=None), request)
        if found.status == "infeasible":
            return found
        if found.status == "feasible":
            return Answer("unbounded", found.x, ray=ray)
        return Answer("unsolved", found.x, ray=ray, reason=found.reason)

    def _import(self) -> None:
        with child.IMPORTING:
            for module in self.modules:
                import_module(module)

    def _is_brief(self, problem: Problem, settings: Settings) -> bool:
        if not self.ends_soon or settings.options or settings.verbose or problem.has_integers:
            return False
        in_cones = sum(cones.size + cones.tail.size for cones in problem.cones.values())
        return problem.width + problem.height + in_cones <= SMALL

    def _answer(self, problem: Problem, request: Request) -> Answer:
        try:
            self._import()
            given = request.options and self.check(request.options)
            request = replace(request, options={**self.defaults, **given})
            answer = self._screened(problem, request) or self._magnified(problem, request)
            return replace(answer, x=answer.x and _within_bounds(answer.x, problem))
        except SvmError:
            raise
        except Exception as error:
            return Answer("unsolved", reason=f"{self.title} failed: {cause(error)}")

    def _screened(self, problem: Problem, request: Request) -> Answer | None:
        if reason := bad_number(problem, self.title, self.too_large, self.too_small):
            return Answer("unsolved", reason=reason)
        if not self.takes(found := frozenset(features(problem))):
            reason = f"{self.title} does not solve problems of the class {class_name(found)}"
            return Answer("unsolved", reason=reason)
        return plain_answer(problem) or (self._out_of_time() if request.deadline.passed else None)

    def _magnified(self, problem: Problem, request: Request) -> Answer:
        """Call `run`, with a tiny objective multiplied by a power of two."""
        if problem.objective is None:
            return self.run(problem, request)
        cost = expand(problem.objective, problem.columns())
        peak = np.abs(np.append(cost.linear, cost.hessian.full_diagonal())).max()
        if not sys.float_info.min < peak < FAINT:
            return self.run(problem, request)
        factor = 2.0 ** -math.frexp(peak)[1]
        problem = replace(problem, objective=problem.objective.scaled(factor))
        request = replace(request, start=request.start and _times(request.start, factor))
        return _times(self.run(problem, request), 1 / factor)


def cause(error: BaseException) -> str:
    """The cause of an error in a library's code, on one line."""
    if isinstance(error, MemoryError):
        return "it ran out of memory"
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _times(answer: Answer, factor: float) -> Answer:
    """The answer if the objective were so many times as large."""
    duals = answer.duals and {name: factor * values for name, values in answer.duals.items()}
    return replace(answer, duals=duals, bound=answer.bound and factor * answer.bound)


def _usable(start: Answer, problem: Problem) -> Answer | None:
    """The start within the problem's bounds, or None if any of its numbers is not finite."""
    x, duals = start.x or {}, start.duals or {}
    if not all(np.isfinite(each).all() for each in (*x.values(), *duals.values())):
        return None
    return replace(start, x=_within_bounds(x, problem))


def _within_bounds(x: Point, problem: Problem) -> Point:
    """The point clipped to its bounds. A slack of -1e-9 is within a solver's tolerance, but a large
    cost on it is not."""
    return {name: x[name].clip(b.lower, b.upper) for name, b in problem.variables.items()}
