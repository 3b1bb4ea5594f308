"""One solver on one problem: its claim, and what can be proved from it."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

import numpy as np

from svmdsl import certify
from svmdsl.backends import Backend, Settings
from svmdsl.backends.clarabel import Clarabel
from svmdsl.problem import Answer, Feature, Point, Problem, flatten
from svmdsl.problem.choices import choices
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.feature import SEARCHED
from svmdsl.problem.tolerances import RELATIVE, SOLVER_NOISE
from svmdsl.rewrites import Chain
from svmdsl.solving.auxiliary import asymptote, continuous, elastic, farkas_from, recession

LEAST_GAIN = 1e-4
"""The least gain that counts along a direction in the unit box. A cone that is missed by 1e-10 can
fake one of 1e-5."""

NO_OPTIMUM = (
    "there is no optimum: every point can be bettered, by less and less, as the unknowns grow. "
    "A logistic or exponential loss does this if the classes can be separated, wholly or in part; "
    "a regulariser or a bound on the unknowns ends it"
)


@dataclass
class Clock:
    """A solve's deadline, and the seconds that it has spent so far on checking and on loading."""

    deadline: Deadline = NEVER
    """The deadline, before the time spent loading solvers is added to it."""
    checking: float = 0.0
    loading: float = 0.0


@dataclass(frozen=True)
class Attempt:
    """One solver's turn at a problem, with the checks of what it claims."""

    backend: Backend
    settings: Settings
    clock: Clock
    deadline: Deadline
    """The deadline for this solver, which may be earlier than that of the whole solve."""
    last: Deadline
    """The deadline for the whole solve, some of which goes to checking a claimed optimum."""

    @property
    def has_time(self) -> bool:
        return not self.deadline.passed

    @property
    def general(self) -> Attempt:
        """This attempt with Clarabel as its solver, for an auxiliary problem that the first solver
        may not take, or may be slow on."""
        return replace(self, backend=Clarabel(), settings=Settings())

    def through(self, chain: Chain) -> Attempt:
        """Return this attempt with its guess converted for the chain's last problem."""
        guess = chain.forward(self.settings.guess)
        return replace(self, settings=replace(self.settings, guess=guess))

    def claim(self, problem: Problem, start: Answer | None = None) -> Answer:
        """Return the solver's unchecked answer."""
        if not self.has_time:
            return Answer("unsolved", reason="the time limit was reached")
        settings = replace(self.settings, time_limit=self.deadline.limit)
        return self.backend.solve(problem, settings, start)

    def answer(
        self, problem: Problem, features: frozenset[Feature], start: Answer | None = None
    ) -> Answer:
        """Solve, and return the checked answer. Its status is definite only if it is proved, or if
        a search by branch and bound claims it."""
        claim, started = self.claim(problem, start), time.perf_counter()
        if features & SEARCHED:
            answer = self._searched(problem, claim, Feature.NONCONVEX not in features)
        else:
            answer = self._convex(problem, claim)
        self.clock.checking += time.perf_counter() - started
        if answer.is_settled:
            return answer
        if claim.status == "unsolved":
            return replace(answer, reason=claim.reason)
        why = answer.reason or "that could not be proved"
        return replace(answer, reason=f"{self.backend.name} said {claim.status}, but {why}")

    def _convex(self, problem: Problem, claim: Answer) -> Answer:
        """Return the most that can be proved from a claim about a convex problem."""
        if claim.status == "infeasible" and (proof := self._refuted(problem, claim.farkas)):
            return proof
        if claim.status == "unbounded" and (proof := self._unbounded(problem, claim)):
            return proof
        best = self._point(problem, claim)
        if best.status != "unsolved":
            return self._unattained(problem, best, best) or best
        if not self.has_time:
            return best
        if best.x is None and (proof := self._infeasible(problem)):
            return proof
        return self._unattained(problem, best, claim) or best

    def _unattained(self, problem: Problem, best: Answer, last: Answer) -> Answer | None:
        """Return an `unsolved` answer, if the infimum is only approached or that cannot be ruled
        out. `last` has the point and multipliers to judge by."""
        if (weights := certify.loosening(problem, last)) is None:
            return None
        directions = asymptote(problem, weights)
        claim = self.general.claim(directions)
        if claim.x is None or claim.status != "optimal":
            reason = "its optimum could not be shown to be attained"
            doubt = replace(best, status="unsolved", duals=None, reason=reason)
            return doubt if best.status == "optimal" else None
        if directions.cost(claim.x) > -LEAST_GAIN:
            return None
        ray = _cleaned(self._point(directions, claim).x or claim.x)
        flat = flatten(problem)
        costs = flat.objective.linear * flat.join_point(ray)
        if costs.sum() > RELATIVE * np.abs(costs).sum():
            return None
        x = best.x or self._feasible(problem, self.general.claim(replace(problem, objective=None)))
        if x is None or directions.cost(ray) > -LEAST_GAIN:
            return None
        return replace(best, status="unsolved", x=x, duals=None, ray=ray, reason=NO_OPTIMUM)

    def _point(self, problem: Problem, claim: Answer) -> Answer:
        """Check the claim's point. A claim of success may use half of the time that is left for the
        whole solve."""
        if claim.x is None:
            return Answer("unsolved")
        deadline = self.deadline
        if claim.status in ("optimal", "feasible"):
            deadline = max(deadline, self.last.within(self.last.left / 2))
        return certify.prove_optimal(problem, claim, deadline)

    def _infeasible(self, problem: Problem) -> Answer | None:
        """Return a proof of infeasibility, from the least amount by which the rows must be
        loosened."""
        loose = elastic(problem)
        found = self.claim(loose)
        duals = self._point(loose, found).duals or found.duals
        return self._refuted(problem, farkas_from(problem, duals)) if duals else None

    def _refuted(self, problem: Problem, farkas: Point | None) -> Answer | None:
        return certify.prove_infeasible(problem, farkas, self.deadline)

    def _feasible(self, problem: Problem, claim: Answer) -> Point | None:
        """Return the claim's point, moved on to the constraints, or None if that fails."""
        return self._point(replace(problem, objective=None), claim).x

    def _unbounded(self, problem: Problem, claim: Answer) -> Answer | None:
        """Return a feasible point and a ray that prove the problem unbounded, if they are found."""
        if (x := self._feasible(problem, claim)) is None:
            return None
        directions = recession(problem)
        found = self._point(directions, self.claim(directions)).x
        for ray in map(_cleaned, filter(None, (found, claim.ray))):
            if certify.is_unbounded(problem, x, ray):
                return Answer("unbounded", x, ray=ray, bound_source="checked")
        return None

    def _searched(self, problem: Problem, claim: Answer, convex: bool) -> Answer:
        """Check what can be checked after branch and bound, which is all but the bound. `convex`
        says whether the problem is convex but for its integers and choices."""
        if claim.status == "infeasible":
            proof = self._refuted(continuous(problem), None) if convex else None
            return proof or Answer("infeasible", bound_source="solver")
        if claim.x is None or (claim.status == "unbounded" and not convex):
            return Answer("unsolved")
        x: Point = certify.within_domains(problem, claim.x)
        if claim.status == "unbounded":
            leaf = continuous(problem, x, claim.ray) if choices(problem) else problem
            attempt = self if leaf is problem else self.general
            return attempt._unbounded(leaf, replace(claim, x=x)) or Answer("unsolved")
        if convex and (self.has_time or certify.check_point(problem, x).broken):
            rest = continuous(problem, x)
            best = self._point(rest, Answer("unsolved", x))
            if claim.status == "optimal" and (instead := self._unattained(rest, best, best)):
                return replace(instead, bound=None, bound_source=None)
            x = best.x or x
        if certify.check_point(problem, x).broken:
            return Answer("unsolved", reason="its point breaks the constraints")
        if problem.objective is None:
            return Answer("feasible", x)
        if claim.bound is None:
            return Answer("unsolved", x, reason="it gave no bound")
        cost = problem.cost(x)
        if max(abs(cost), abs(claim.bound)) <= SOLVER_NOISE and claim.status == "optimal":
            return Answer("optimal", x, bound=cost, bound_source="solver")
        if claim.bound - cost > RELATIVE * abs(cost):
            return Answer("unsolved", x, reason="its bound is beaten by a feasible point")
        answer = Answer("optimal", x, bound=min(cost, claim.bound), bound_source="solver")
        if cost - claim.bound > RELATIVE * abs(cost):
            return replace(answer, status="unsolved", reason="its gap is not closed")
        return answer


def _cleaned(ray: Point) -> Point:
    """Return the ray without the noise that a solver leaves for zero, which would in time break a
    row."""
    noise = 1e-11 * max(np.abs(part).max(initial=0) for part in ray.values())
    return {name: np.where(np.abs(part) > noise, part, 0) for name, part in ray.items()}
