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

from svmdsl import child, interrupts
from svmdsl.backends.base import Backend, Settings
from svmdsl.backends.options import Options, read_options
from svmdsl.backends.screening import INFINITY, bad_number, dual_sizes, plain_answer
from svmdsl.errors import SvmError
from svmdsl.problem import Answer, Expression, Grid, Point, Problem, Rows, Status, Variables
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.quadratic import expand, layout

SMALL = 500
"""A convex solve with at most this many variables and rows is over within a second."""

GRACE = 0.8
"""The seconds past the time limit that a solver has to hand over its last point."""

SMALLEST = Problem({}, {}, {}, Expression.of("x", 1)).including(
    Variables.added("x", 1), Rows("row", Expression.of("x", 1), ">=", Grid.plain())
)
"""The problem on which an option is tried: minimise x subject to x >= 0."""

FAINT = 1e-3
"""An objective with no coefficient this large comes near the solvers' absolute tolerances."""

LARGEST_GUESS = 1e6
"""A guess with a larger value is left out. With a variable fixed there, rounding would exceed the
solvers' tolerances, and a point that is not feasible could become the incumbent."""


@dataclass(frozen=True)
class Request:
    """The options, deadline, start and guess that a solver is given beside the problem."""

    options: Options = field(default_factory=dict)
    verbose: bool = False
    deadline: Deadline = NEVER
    start: Answer | None = None
    guess: Point = field(default_factory=dict)
    """A hint for a search's first incumbent, which `Settings.guess` describes."""


@dataclass(frozen=True, eq=False)
class Claim:
    """A solver's unchecked answer. Each vector has the problem's blocks end to end."""

    status: str
    """"optimal", "infeasible", "unbounded", "time limit", or its own words for giving up."""
    x: Any = None
    """The last point; for "unbounded", a direction along which the objective falls for ever."""
    y: Any = None
    """The last multipliers; for "infeasible", those that add the rows up to a contradiction."""
    bound: float | None = None
    """For a search, a lower bound on the minimum."""
    origin: Any = None
    """For "unbounded", a feasible point. Without one, the problem may be infeasible instead."""


class External(Backend, ABC):
    """A solver of `Problem`s. This class screens each problem, and calls `run` where the clock and
    Ctrl-C can stop it."""

    title: str
    """The solver's name in a sentence."""
    modules: tuple[str, ...] = ()
    """The modules that `load` imports."""
    defaults: Options = {}
    """The value that each of these options has, unless the user gives another."""
    too_large = 1e20
    """The solver misreads a coefficient this large."""
    too_small = 1e-9
    """The solver reads a coefficient this small as zero."""
    ends_soon = False
    """Whether the solver is sure to end soon on a small continuous problem, and prints nothing
    unless it is asked to. Such a solve needs no child process."""

    def check(self, options: Options) -> Options:
        """Return the user's options, which may be text, in the solver's types. A bad option raises
        an error."""
        return read_options(self.title, self.defaults, options)

    def try_option(self, key: str, value: Any) -> None:
        """Solve the smallest of problems with one option. The solver raises if it refuses that."""
        self.run(SMALLEST, Request({**self.defaults, key: value}))

    @abstractmethod
    def run(self, problem: Problem, request: Request) -> Claim:
        """Solve a problem that has variables, sound numbers and a class that the solver takes."""

    def stops_by_itself(self, problem: Problem) -> bool:
        """Return whether `run` is Python that sees Ctrl-C and the clock in good time."""
        return False

    def load(self, problem: Problem, settings: Settings) -> None:
        with suppress(Exception):  # The solve imports them again, and gives the cause.
            is_here = self._is_brief(problem, settings) or self.stops_by_itself(problem)
            if is_here or child.can_fork():
                # A library may call `exit` as it loads, which a signal must not be mistaken for.
                with interrupts.held(), suppress(SystemExit):
                    self._import()
            elif settings.time_limit is not None:
                child.call(self._import)

    def solve(self, problem: Problem, settings: Settings, start: Answer | None = None) -> Answer:
        self.load(problem, settings)
        deadline = Deadline.after(settings.time_limit)
        request = Request(settings.options, settings.verbose, deadline)
        if all(np.all(np.abs(values) <= LARGEST_GUESS) for values in settings.guess.values()):
            request = replace(request, guess=settings.guess)
        if start and start.x and self.takes_start:
            request = replace(request, start=replace(start, x=_within_bounds(start.x, problem)))
        job = partial(self._answer, problem, request)
        if self.stops_by_itself(problem):
            return job()
        if self._is_brief(problem, settings):
            with interrupts.held():
                return job()
        try:
            return child.call(job, deadline.at + GRACE, settings.verbose)
        except TimeoutError:
            return Answer("unsolved", reason=self._why_stopped("time limit"))
        except child.Died as death:
            how = f"failed: {cause(death)}" if death.args else "crashed, or ran out of memory"
            return Answer("unsolved", reason=f"{self.title} {how}")

    def _import(self) -> None:
        with child.IMPORTING:
            for module in self.modules:
                import_module(module)

    def _is_brief(self, problem: Problem, settings: Settings) -> bool:
        """Return whether the solve is so sure to end soon that it needs no child process."""
        if not self.ends_soon or settings.options or settings.verbose or problem.has_integers:
            return False
        return problem.width + sum(dual_sizes(problem).values()) <= SMALL

    def _answer(self, problem: Problem, request: Request) -> Answer:
        """Check the options, screen the problem and solve it. A solver's exception becomes
        `unsolved`."""
        try:
            self._import()
            given = request.options and self.check(request.options)
            request = replace(request, options={**self.defaults, **given})
            if reason := bad_number(problem, self.title, self.too_large, self.too_small):
                return Answer("unsolved", reason=reason)
            return plain_answer(problem) or self._concluded(problem, request)
        except SvmError:
            raise
        except Exception as error:
            return Answer("unsolved", reason=f"{self.title} failed: {cause(error)}")

    def _concluded(self, problem: Problem, request: Request) -> Answer:
        """Run the solver, and return its claim as an answer in the problem's blocks.

        A ray shows that a problem is unbounded only if some point is feasible. So if the claim has
        no such point, the problem is solved again without its objective.
        """
        claim = Claim("time limit") if request.deadline.passed else self._run(problem, request)
        x = _in_blocks(claim.x, problem.columns())
        y = _in_blocks(claim.y, layout(dual_sizes(problem)))
        if claim.status == "unbounded" and problem.objective is not None:
            if origin := _in_blocks(claim.origin, problem.columns()):
                return Answer("unbounded", _within_bounds(origin, problem), ray=x)
            found = self._concluded(replace(problem, objective=None), request)
            status: Status = "unbounded" if found.status == "feasible" else found.status
            return replace(found, status=status, duals=None, ray=x)
        last = Answer("unsolved", x and _within_bounds(x, problem), y)
        if claim.status == "infeasible":
            return replace(last, status="infeasible", farkas=y)
        if problem.objective and claim.bound is not None and abs(claim.bound) < INFINITY:
            last = replace(last, bound=claim.bound, bound_source="solver")
        if claim.status == "optimal" and x is not None:
            return replace(last, status="feasible" if problem.objective is None else "optimal")
        return replace(last, reason=self._why_stopped(claim.status))

    def _why_stopped(self, status: str) -> str:
        if status == "time limit":
            return f"{self.title} reached the time limit"
        return f"{self.title} stopped with no answer (its status: {status})"

    def _run(self, problem: Problem, request: Request) -> Claim:
        """Call `run`, with a tiny objective multiplied by a power of two. A start, whose
        multipliers would not suit that objective, is left out."""
        cost = expand(problem.objective or Expression(np.zeros(1)), problem.columns())
        peak = np.abs(np.append(cost.linear, cost.hessian.full_diagonal())).max()
        if problem.objective is None or not sys.float_info.min < peak < FAINT:
            return self.run(problem, request)
        factor = 2.0 ** -math.frexp(peak)[1]
        problem = replace(problem, objective=problem.objective.scaled(factor))
        claim = self.run(problem, replace(request, start=None))
        y = None if claim.y is None else np.divide(claim.y, factor)
        return replace(claim, y=y, bound=claim.bound and claim.bound / factor)


def cause(error: BaseException) -> str:
    """Return the cause of an error in a library's code, on one line."""
    if isinstance(error, MemoryError):
        return "it ran out of memory"
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _in_blocks(vector: Any, places: Mapping[str, slice]) -> Point | None:
    """Return a solver's vector by block, or None if any of its numbers is not finite. What follows
    the last block is dropped."""
    if vector is None or not np.isfinite(values := np.array(vector, dtype=float)).all():
        return None
    return {name: values[place] for name, place in places.items()}


def _within_bounds(x: Point, problem: Problem) -> Point:
    """Return the point clipped to its bounds. A slack of -1e-9 is within a solver's tolerance, but
    a large cost on it is not."""
    return {name: x[name].clip(b.lower, b.upper) for name, b in problem.variables.items()}
