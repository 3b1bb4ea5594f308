"""Decomposition in stages. Each ends with one exact product, which gives the certificate."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.risk.gap import Certificate, certify, refutes
from svmdsl.risk.methods.dual import Dual, rebalanced
from svmdsl.risk.methods.job import Infeasible, Job
from svmdsl.risk.methods.smo import loops
from svmdsl.risk.methods.smo.box import BoxQP
from svmdsl.risk.methods.smo.rounds import Active, Optimality, Rounds, Unbounded
from svmdsl.risk.risk import Iterate, Risk

FIRST_STAGE, LEAST_LEFT, MOST_LEFT = 5e-3, 5e-4, 0.1
"""The share of the violation that the first stage leaves, and the range for the later ones."""

EXACT = 2.5e-7
"""The share of the violation that the first stage leaves if the kernel holds its rows."""

FEW, FINER = 200, 1e-9
"""With so few variables, further digits cost next to nothing, and the share is the second."""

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
        if given is not None:
            x[:-1] = given
            x[: len(box.units)] *= box.units
        loops.fill(box.totals, x, box.lower, box.upper, box.group, len(box.units))
        known = start.x[risk.free][box.own_group < 0] if start else np.zeros(len(box.targets))
        self.rounds = Rounds(box, x, known, job.deadline)
        if len(known) and not self._coupling_holds():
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
        box, x, rounds, job, risk = self.box, self.x, self.rounds, self.job, self.dual.risk
        found = None
        dtype: type = np.float64 if rounds.is_held else np.float32
        best, stalls, missed, gradient = np.inf, 0, np.inf, box.linear
        if (has_moved := np.count_nonzero(x)) and (rounds.is_held or not self.is_cold):
            if held := box.hessian.gram.held:  # With no row held, a small kernel is formed whole.
                held.add(box.hessian.picks[1][:, x != 0].ravel(), job.deadline)
            point, gradient, optimality = self._evaluated()
            found = None if rounds.is_held else certify(risk, *point)
        else:
            if has_moved:  # From a cold start, the first gradient only steers the first stage.
                step = np.arange(len(x)), np.flatnonzero(x), x[x != 0], dtype, job.deadline
                gradient = gradient + box.hessian.partial_dot(*step)
            optimality = rounds.optimality(Active.of(box, x, gradient))
        for stage in count():
            gained = optimality.violation < best / 2
            best, stalls = (optimality.violation, 0) if gained else (best, stalls + 1)
            if found and (stalls >= STALLS or found.meets(job.tolerance)):
                break
            aim = self._aim(optimality.violation, found if stage else None)
            tolerance = max(aim, rounds.noise())
            try:
                active = rounds.descend(gradient, tolerance, dtype, self.is_cold and not stage)
                is_exact = rounds.is_held and not (stage or len(box.targets))
                point, gradient, optimality = self._evaluated(active.gradient if is_exact else None)
                found = certify(risk, *point)
            except Unbounded as unbounded:
                proof = self.dual.split(unbounded.args[0][: len(box.units)] / box.units)
                if refutes(risk, proof):
                    raise Infeasible(proof) from None
                return certify(risk, *self._evaluated()[0])
            except TimeoutError:
                if found and stage:
                    break
                raise
            job.report("smo", found)
            is_settled = stage and not len(box.targets) and optimality.violation <= rounds.noise()
            if is_settled or found.meets(job.tolerance):
                break
            if np.abs(active.gradient - gradient[active.places]).max(initial=0) > tolerance:
                dtype = np.float64
            if len(active.free()) > rounds.size:
                box.hessian.gram = box.hessian.gram.holding_rows()
            residual = np.abs(rounds.penalties * box.residual(x)).max(initial=0)
            if residual > missed / 10 and not self._coupling_holds():
                rounds.penalties *= 10
            missed = residual
        assert found is not None
        return found

    def _aim(self, violation: float, found: Certificate | None) -> float:
        """Return the violation that the next stage should leave.

        If the kernel holds its rows, the gradient stays exact, and Newton steps make the last
        digits cheap. A warm start then needs no more of them than a cold one, whose violation is
        about the range of the linear term.
        """
        needed = found.allowance(self.job.tolerance) / found.gap if found and found.gap else 0.0
        if not self.rounds.is_held:
            share = min(max(needed / 3, LEAST_LEFT), MOST_LEFT) if needed else FIRST_STAGE
            return violation * share
        cold = violation if self.is_cold else max(violation, np.ptp(self.box.linear[:-1]))
        first = cold * (EXACT if len(self.box.linear) > FEW else FINER)
        return violation * min(max(needed / 30, EXACT), MOST_LEFT / 10) if found else first

    def _evaluated(
        self, gradient: Array | None = None
    ) -> tuple[tuple[Array, list[Array]], Array, Optimality]:
        """Return the risk's point and multipliers, the gradient, and the optimality conditions.
        The gradient is worked out afresh unless it is given. An intercept with a group is that
        group's level."""
        box, dual, risk, x = self.box, self.dual, self.dual.risk, self.x
        if self.job.deadline.passed:
            raise TimeoutError
        if len(box.targets) and self._coupling_holds(1e-3):
            x[:] = rebalanced(x, box.lower, box.upper, box.coupling.T, -box.residual(x), box.group)
        multipliers = dual.split(x[: len(box.units)] / box.units)
        point = risk.stationary(np.zeros(risk.width), multipliers)
        if gradient is None:
            scores, gradient = dual.design.dot(risk.image(point)), box.hessian.separable * x
            gradient[: len(box.units)] -= (dual.offset + scores) / box.units
        optimality = self.rounds.optimality(Active.of(box, x, gradient))
        intercepts = optimality.levels[box.own_group]
        intercepts[box.own_group < 0] = optimality.multipliers
        point[risk.free] = intercepts
        return (point, multipliers), gradient, optimality
