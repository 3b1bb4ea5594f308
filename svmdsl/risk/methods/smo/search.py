"""Decomposition in stages. Each ends with one exact product, which gives the certificate."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.risk.gap import Certificate, assess, refutes
from svmdsl.risk.methods.dual import Dual, rebalanced
from svmdsl.risk.methods.job import Infeasible, Job
from svmdsl.risk.methods.smo import loops
from svmdsl.risk.methods.smo.box import BoxQP
from svmdsl.risk.methods.smo.rounds import Active, Optimality, Rounds, Unbounded
from svmdsl.risk.risk import Iterate, Risk

FIRST_STAGE, LEAST_LEFT, MOST_LEFT = 1.5e-2, 5e-4, 0.1
"""The share of the violation that the first stage leaves, and the range for the later ones."""

COUPLED = RELATIVE / 100
"""The residual that a coupling row may have, as a share of the size of its terms."""

STALLS = 5
"""The method stops after this many stages in a row that do not halve the violation."""


class Decomposition:
    """One solve of a risk's dual, from a start that is first moved to meet the constraints."""

    def __init__(self, risk: Risk, start: Iterate | None, job: Job) -> None:
        self.dual, self.job = Dual(risk), job
        self.box = box = BoxQP.of(self.dual)
        given = self.dual.start(start)
        self.is_cold = given is None
        self.x = x = np.zeros(len(box.linear))
        x[:-1] = 0.0 if given is None else given
        x[: len(box.units)] *= box.units
        np.clip(x, box.lower, box.upper, out=x)
        # To meet the totals, the groups' sums move first and then the free variables, so that most
        # variables stay on their bounds.
        lacking = box.totals - np.bincount(box.group, x, len(box.totals))
        order = (np.arange(len(x)) < len(box.units)) * (1 + ((x == box.lower) | (x == box.upper)))
        loops.fill(lacking, x, box.lower, box.upper, box.group, np.argsort(order, kind="stable"))
        known = start.x[risk.free][box.own_group < 0] if start else np.zeros(len(box.targets))
        self.rounds = Rounds(box, x, known, job.deadline)
        if not self._coupling_holds():
            self._satisfy_coupling()

    def _coupling_holds(self, share: float = COUPLED) -> bool:
        """Whether each coupling row holds to this share of the size of its terms."""
        sizes = np.abs(self.box.coupling) @ np.abs(self.x)
        return bool(np.all(np.abs(self.box.residual(self.x)) <= share * sizes))

    def _satisfy_coupling(self) -> None:
        """Move the point to minimise the coupling rows' residual, which needs no kernel. Left to
        the augmented Lagrangian, a residual that one round cannot remove would pile up."""
        zeros = np.zeros(len(self.x))
        flat = replace(self.box, hessian=self.box.hessian.of_zeros(), linear=zeros)
        rounds = Rounds(flat, self.x, 0 * self.box.targets, self.job.deadline)
        tolerance = COUPLED / 100 * rounds.optimality(Active.of(flat, self.x, zeros)).violation
        rounds.descend(zeros, tolerance, float, cold=False, updates=False)

    def run(self) -> Certificate:
        """Run stages until the gap closes or they stall, and return the last answer. `TimeoutError`
        is raised if the time is up within the first stage."""
        box, x, rounds, job = self.box, self.x, self.rounds, self.job
        roots, found = np.sqrt(np.abs(box.hessian.diagonal)), None
        dtype: type = np.float32
        best, stalls, missed = np.inf, 0, np.inf
        # From a cold start, the first gradient only steers the first stage.
        if self.is_cold and len(x) > rounds.size and x.any():
            step = np.arange(len(x)), np.flatnonzero(x), x[x != 0], dtype, job.deadline
            gradient = box.linear + box.hessian.partial_dot(*step)
            optimality = rounds.optimality(Active.of(box, x, gradient))
        else:
            found, gradient, optimality = self._evaluated()
        for stage in count():
            gained = optimality.violation < best / 2
            best, stalls = (optimality.violation, 0) if gained else (best, stalls + 1)
            if found and (found.meets(job.tolerance) or stalls >= STALLS or np.isnan(best)):
                break
            noise = ROUNDING * (np.abs(box.linear).max() + roots.max() * np.linalg.norm(roots * x))
            share = self._share_to_leave(found if stage else None)
            tolerance = max(optimality.violation * share, noise)
            try:
                active = rounds.descend(gradient, tolerance, dtype, self.is_cold and not stage)
                found, gradient, optimality = self._evaluated()
            except Unbounded as unbounded:
                proof = self.dual.split(unbounded.args[0][: len(box.units)] / box.units)
                if refutes(self.dual.risk, proof):
                    raise Infeasible(proof) from None
                return self._evaluated()[0]
            except TimeoutError:
                if found and stage:
                    break
                raise
            job.report("smo", found)
            if np.abs(active.gradient - gradient[active.places]).max(initial=0) > tolerance:
                dtype = np.float64
            residual = np.abs(rounds.penalties * box.residual(x)).max(initial=0)
            if residual > missed / 10 and not self._coupling_holds():
                rounds.penalties *= 10
            missed = residual
        assert found is not None
        return found

    def _share_to_leave(self, found: Certificate | None) -> float:
        """Return the share of the violation that the next stage should leave. If one working set
        holds all the variables, Newton steps make the exact answer cheap."""
        if len(self.x) <= self.rounds.size:
            return LEAST_LEFT**2
        if not (found and found.gap):
            return FIRST_STAGE
        needed = found.allowance(self.job.tolerance) / found.gap
        return min(max(needed / 3, LEAST_LEFT), MOST_LEFT)

    def _evaluated(self) -> tuple[Certificate, Array, Optimality]:
        """Return the certificate at this point, the exact gradient, and the optimality conditions.

        An intercept with a group lies midway between that group's extreme slopes.
        """
        box, dual, risk, x = self.box, self.dual, self.dual.risk, self.x
        if self.job.deadline.passed:
            raise TimeoutError
        if len(box.targets) and self._coupling_holds(1e-3):
            x[:] = rebalanced(x, box.lower, box.upper, box.coupling.T, -box.residual(x), box.group)
        multipliers = dual.split(x[: len(box.units)] / box.units)
        point = risk.stationary(np.zeros(risk.width), multipliers)
        image = risk.image(point)
        gradient = box.hessian.separable * x
        gradient[: len(box.units)] -= (dual.offset + dual.design.dot(image)) / box.units
        optimality = self.rounds.optimality(Active.of(box, x, gradient))
        ends = np.where(np.isinf(optimality.ends), optimality.ends[::-1], optimality.ends)
        intercepts = np.nan_to_num(ends.mean(axis=0))[box.own_group]
        intercepts[box.own_group < 0] = optimality.multipliers
        point[risk.free] = image[risk.free] = intercepts
        scores = [cost.scores(image) for cost in risk.costs]
        return assess(risk, point, image, scores, multipliers), gradient, optimality
