"""Newton's method on an augmented Lagrangian, which takes any risk.

Each kink is rounded by its Moreau envelope, centred on the last multipliers. A round minimises the
rounded risk by Newton steps. Its slopes are the next multipliers, and the kinks are then made
sharper. Only the scores that lie in the rounded part of a kink enter the Hessian. A variable with
no square is drawn weakly to where the round began, so that every round has one minimum.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.risk.gap import Certificate, assess
from svmdsl.risk.losses import Loss, SmoothGroups, Step
from svmdsl.risk.methods.line_search import LineSearch
from svmdsl.risk.methods.scales import Scales
from svmdsl.risk.methods.systems import Hessian, Solver
from svmdsl.risk.risk import Iterate, Risk

MOST_STEPS = 50
"""Newton steps in a round."""

INEXACT, EXACT = 1e-2, 1e-6
"""A round ends once the rounded risk can fall by only this share of what its multipliers gained.
The second share is for the last rounds, which must balance the variables that have no square."""

GROWTH = (1, 20.0), (3, 5.0), (8, 3.0), (MOST_STEPS - 1, 2.0), (MOST_STEPS, 1.0)
"""After a round of at most so many steps, the kinks become so many times sharper."""

SHARPEST = 1e13
"""A kink that is sharper than this is rounded over less than the rounding of its score."""

LEAST_MOVEMENT = 3e-4
"""From any start, the scores are expected to move by at least this share of their size."""

CLOSED = 1e-8
"""If the gap is this share and only the balance is lacking, the kinks are made less sharp, because
a sharp kink magnifies the rounding of its scores in its slopes."""

PROXIMAL = 1e-4
"""At first, the pull to where the round began is this share of one rounded score's curvature."""

ROWS_PER_VARIABLE = 200
"""A smooth risk's first Hessian comes from a sample, with about so many rows for each variable."""

WANTED, FRESH_STEPS = 1e-12, 4
"""With a fresh Hessian, so many steps take the decrement down to this share. A smooth risk keeps
its Hessian while that would get as far for less work."""


class Newton:
    """The state of the method, which each `round` moves on."""

    def __init__(self, risk: Risk, scales: Scales, start: Iterate, deadline: Deadline) -> None:
        self.risk, self.scales, self.deadline = risk, scales, deadline
        self.losses = [cost.loss for cost in risk.costs]
        self.is_smooth = not any(loss.is_kinked for loss in self.losses)
        self.x, self.movement = start.x, max(start.movement, LEAST_MOVEMENT * scales.score)
        # A kink that is rounded more widely than the scores will move would itself move them.
        self.sharpness = max(start.sharpness, scales.score / self.movement / 3)
        self.image = risk.image(self.x)
        self.scores = [cost.scores(self.image) for cost in risk.costs]
        given = start.multipliers or [None] * len(risk.costs)
        self.multipliers = [
            u if u is not None else loss.neutral(len(z)) * self.x.any()
            for loss, z, u in zip(self.losses, self.scores, given, strict=True)
        ]
        self.stride = 0.0
        """The most that the last step moved a score."""
        self.direction = self.x
        """The direction of the last step."""
        self._rounding = 0.0
        self._hessian: Hessian | None = None
        self._solver: Solver | None = None

    def rounded(self) -> tuple[list[Array], list[Step], list[Array]]:
        """For each loss: where its envelope is taken, that envelope's step, and its slopes."""
        steps = [self.sharpness * step for step in self.scales.steps]
        parts = zip(self.losses, self.scores, self.multipliers, steps, strict=True)
        points = [loss.centred(z, u, step) for loss, z, u, step in parts]
        slopes = [f.slopes(v, step) for f, v, step in zip(self.losses, points, steps, strict=True)]
        return points, steps, slopes

    def round(self, exactly: bool = False, region: float = np.inf) -> Certificate:
        """Minimise the rounded risk, and estimate the gap. With no kinks, a round is one step. It
        ends early if the scores move further than the region."""
        risk, before, last = self.risk, self.scores, self.multipliers
        kinked = [place for place, loss in enumerate(self.losses) if loss.is_kinked]
        self._points, self._steps, self.multipliers = self.rounded()
        if self._solver is None:
            self._gradient = risk.gradient(self.x, self.multipliers)
        self._centre, self._pull = self.x, self.scales.proximal * PROXIMAL / self.sharpness
        for taken in range(1, MOST_STEPS + 1):  # noqa: B007
            decrement, left = self._step()
            if not (kinked and decrement > self._rounding / 1e4) or self.deadline.passed:
                break
            if region < np.inf and risk.distance(self.scores, before) > region:
                break
            moves = ((self.multipliers[k] - last[k], self._steps[k]) for k in kinked)
            gained = sum(float(move @ (move / step)) for move, step in moves)
            if left <= (EXACT if exactly else INEXACT) * gained:
                break
        self.movement = risk.distance(self.scores, before)
        found = assess(risk, self.x, self.image, self.scores, self.multipliers, self._gradient)
        self._rounding = found.rounding
        growth = next(factor for most, factor in GROWTH if taken <= most)
        if kinked and not found.is_balanced and replace(found, is_balanced=True).meets(CLOSED):
            growth = 0.2
        self.sharpness = min(self.sharpness * growth, SHARPEST)
        return found

    def _step(self) -> tuple[float, float]:
        """Take a Newton step. It gives Newton's decrement, which is twice the fall that the
        quadratic model expects, from before the step and, by the same Hessian, from after it."""
        risk, drawn = self.risk, self._pull * (self.x - self._centre)
        if (solver := self._solver) is None:
            parts = zip(self.losses, self._points, self._steps, strict=True)
            curvatures = [loss.curvature(v, step) for loss, v, step in parts]
            if self._hessian is None and not risk.is_piecewise_quadratic and self.is_smooth:
                curvatures = [each.sampled(ROWS_PER_VARIABLE * risk.width) for each in curvatures]
            self._hessian = Hessian(risk, curvatures, self._hessian)
            damping = self._pull + self.scales.damping * np.abs(self._gradient + drawn)
            solver = self._hessian.solver(damping, self.deadline)
        direction = solver.divide(-self._gradient - drawn)
        along, self._solver, self.stride = risk.image(direction), None, 0.0
        if not 0 < (decrement := -float((self._gradient + drawn) @ along)) < np.inf:
            return 0.0, 0.0
        changes = [cost.design.dot(along) for cost in risk.costs]
        slope = float((risk.linear + risk.ridge * self.x + drawn) @ along)
        curvature = float((risk.ridge + self._pull) * direction @ along)
        line = LineSearch(self.losses, self._steps, self._points, changes, slope, curvature)
        longest, last = 2.0 if self.is_smooth else 1e6, self.multipliers
        length, self._points, self.multipliers = line.minimum(-decrement, last, longest)
        self.x, self.image = self.x + length * direction, self.image + length * along
        self.scores = [z + length * dz for z, dz in zip(self.scores, changes, strict=True)]
        before = self._gradient
        if self.is_smooth:
            self._gradient = risk.gradient(self.x, self.multipliers)
        else:  # Only the scores near a kink have new slopes, so only their rows are read.
            moves = [new - old for new, old in zip(self.multipliers, last, strict=True)]
            self._gradient = before + risk.gradient(length * direction, moves, 0.0)
        gradient = self._gradient + self._pull * (self.x - self._centre)
        left = abs(float(gradient @ risk.image(solver.estimate(gradient))))
        if not risk.is_piecewise_quadratic:
            self.direction = direction
            self.stride = max(map(_stride, self.losses, changes, last, self.multipliers))
        is_worth_keeping = left < WANTED ** (1 / (FRESH_STEPS + solver.cost)) * decrement
        if self.is_smooth and solver.is_exact and is_worth_keeping:
            self._solver = solver.updated(length * direction, self._gradient - before, risk)
        return (decrement, left) if length else (0.0, 0.0)


def _stride(loss: Loss, changes: Array, before: Array, after: Array) -> float:
    """Return the most that a step changed a score. A softmax is level along a change in all its
    scores alike, so there a score counts only as far as its slope changed too, as a share."""
    moves = np.abs(changes)
    if isinstance(loss, SmoothGroups):
        moves = np.minimum(moves, np.abs(after - before) / np.maximum(np.abs(before), 1e-300))
    return float(moves.max(initial=0))
