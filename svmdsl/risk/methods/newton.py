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
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.risk.gap import Certificate, assess
from svmdsl.risk.losses import Loss, SmoothGroups, Step
from svmdsl.risk.methods.line_search import LineSearch
from svmdsl.risk.methods.quasi_newton import QuasiNewton
from svmdsl.risk.methods.scales import Scales
from svmdsl.risk.methods.systems import Hessian
from svmdsl.risk.risk import Iterate, Risk

MOST_STEPS = 50
"""Newton steps in a round."""

INEXACT, EXACT = 1e-2, 1e-6
"""A round ends once the rounded risk can fall by only this share of what its multipliers gained.
The second share is for the last rounds, which must balance the variables that have no square."""

NEGLIGIBLE = 1e-8
"""A round ends at a decrement of this share of the objective's rounding. It must be tiny, since at
a sharp kink a small decrement still leaves a gradient that keeps the gap open."""

GROWTH = (1, 20.0), (3, 5.0), (8, 3.0), (MOST_STEPS - 1, 2.0), (MOST_STEPS, 0.1)
"""After a round of at most so many steps, the kinks become so many times sharper. A round that runs
out of steps had kinks that were too sharp."""

SHARPEST = 1e13
"""A kink that is sharper than this is rounded over less than the rounding of its score."""

LEAST_MOVEMENT = 3e-4
"""From any start, the scores are expected to move by at least this share of their size."""

CLOSED = 1e-8
"""If the gap is this share and only the balance is lacking, the kinks are made less sharp, because
a sharp kink magnifies the rounding of its scores in its slopes."""

HARMLESS = 1e-4
"""A step on a smooth risk is not tested further if it can raise that by only this share of the
size of its terms."""

PROXIMAL = 1e-4
"""At first, the pull to where the round began is this share of one rounded score's curvature."""

WANTED = 1e-12, 0.5
"""The range of the share to which a smooth risk's decrement is taken to have yet to fall."""

BALANCING_STEPS = 6
"""The most steps in the intercepts alone, which come before another step in all the variables."""

MANY_FEATURES = 30
"""With so many features for each score, a product with them costs more than the losses do."""


class Newton:
    """The state of the method, which each `round` moves on."""

    name = "newton"

    def __init__(
        self, risk: Risk, scales: Scales, start: Iterate, deadline: Deadline, tolerance: float = 0.0
    ) -> None:
        formed = tuple(replace(cost, design=cost.design.formed()) for cost in risk.costs)
        self.risk = risk = replace(risk, costs=formed)
        self.scales, self.deadline = scales, deadline
        self.losses = [cost.loss for cost in risk.costs]
        self.is_smooth = not any(loss.is_kinked for loss in self.losses)
        self.x, self.movement = start.x, max(start.movement, LEAST_MOVEMENT * scales.score)
        # A kink that is rounded more widely than the scores will move would itself move them.
        self.sharpness = max(start.sharpness, scales.score / self.movement / 3)
        self.refresh()
        given = start.multipliers or [None] * len(risk.costs)
        self.multipliers = [
            u if u is not None else loss.neutral(len(z)) * self.x.any()
            for loss, z, u in zip(self.losses, self.scores, given, strict=True)
        ]
        self._moves: list[tuple[Loss, Array, Array, Array]] = []
        self.direction = self.x
        """The direction of the last step."""
        self._rounding = 0.0
        self._hessian: Hessian | None = None
        self._quasi = QuasiNewton(risk, scales.stiffness) if self.is_smooth else None
        self._wanted, self.tolerance = WANTED[0], tolerance

    def refresh(self) -> None:
        """Work out the image and the scores from x. The steps only update them, so they drift."""
        self.image = self.risk.image(self.x)
        self.scores = [cost.scores(self.image) for cost in self.risk.costs]
        self._gradient_point: Array | None = None

    @property
    def stride(self) -> float:
        """The most that the last step moved a score of a risk that is not piecewise quadratic."""
        return max((_stride(*each) for each in self._moves), default=0.0)

    def rounded(self) -> tuple[list[Array], list[Step], list[Array]]:
        """For each loss: where its envelope is taken, that envelope's step, and its slopes."""
        steps = [self.sharpness * step for step in self.scales.steps]
        parts = zip(self.losses, self.scores, self.multipliers, steps, strict=True)
        points = [loss.centred(z, u, step) for loss, z, u, step in parts]
        slopes = [f.slopes(v, step) for f, v, step in zip(self.losses, points, steps, strict=True)]
        return points, steps, slopes

    def round(self, exactly: bool = False, region: float = np.inf) -> Certificate:
        """Minimise the rounded risk, and estimate the gap. It ends early if the scores move further
        than the region. With no kinks, a round is one step, or a few of L-BFGS."""
        risk, before, last = self.risk, self.scores, self.multipliers
        kinked = [place for place, loss in enumerate(self.losses) if loss.is_kinked]
        self._points, self._steps, self.multipliers = self.rounded()
        self._centre, self._pull = self.x, self.scales.proximal * PROXIMAL / self.sharpness
        if kinked or self._gradient_point is not self.x:
            self._differentiate()
        terms = zip(self.multipliers, self.scores, strict=True) if self.is_smooth else ()
        first, self._harmless = 0.0, HARMLESS * sum(float(np.abs(u * z).sum()) for u, z in terms)
        for taken in range(1, MOST_STEPS + 1):  # noqa: B007
            decrement, left = self._step()
            first = first or decrement
            is_cheap = self._quasi and left > self._quasi.reach(self._wanted) * first
            is_useful = decrement > NEGLIGIBLE * self._rounding
            if not ((kinked or is_cheap) and is_useful) or self.deadline.passed:
                break
            if region < np.inf and risk.distance(self.scores, before) > region:
                break
            moves = ((self.multipliers[k] - last[k], self._steps[k]) for k in kinked)
            gained = sum(float(move @ (move / step)) for move, step in moves)
            if left <= (EXACT if exactly else INEXACT) * gained:
                break
        self.movement = risk.distance(self.scores, before)
        found = assess(risk, self.x, self.image, self.scores, self.multipliers, self._gradient)
        self._rounding, self._gradient_point = found.rounding, self.x
        if self._quasi:
            squared = found.gap - np.abs(self._gradient * self.x) @ risk.free
            wanted = found.allowance(self.tolerance) / max(squared, 1e-300)
            if not (found.is_balanced or _has_cheap_intercepts(risk)):
                wanted = min(wanted, (2 * found.imbalance) ** -2.0)
            self._wanted = float(np.clip(wanted, *WANTED))
            if wanted >= 1 and not found.meets(self.tolerance) and _has_cheap_intercepts(risk):
                found = self._balanced()
        growth = next(factor for most, factor in GROWTH if taken <= most)
        if kinked and not found.is_balanced and replace(found, is_balanced=True).meets(CLOSED):
            growth = 0.2
        self.sharpness = min(self.sharpness * growth, SHARPEST)
        return found

    def _differentiate(self) -> None:
        """Work out the gradient, from the multipliers."""
        self._gradient = self.risk.gradient(self.x, self.multipliers)

    def _balanced(self) -> Certificate:
        """Minimise a smooth risk in its intercepts alone, which reads no features, and estimate the
        gap. The other variables' gradient is taken to be as it was."""
        risk = self.risk
        part = risk.in_intercepts(risk.free, self.x, self.scores)
        inner = Newton(part, Scales.of(part), Iterate(np.zeros(part.width), None, SHARPEST), NEVER)
        for _ in range(BALANCING_STEPS):
            if inner.round().is_balanced:
                break
        self.x, self.image, self.scores = self.x.copy(), self.image.copy(), inner.scores
        self.x[risk.free] = self.image[risk.free] = self.x[risk.free] + inner.x
        self.multipliers, slopes = inner.multipliers, self._gradient.copy()
        slopes[risk.free] = inner._gradient
        return assess(risk, self.x, self.image, self.scores, self.multipliers, slopes)

    def _step(self) -> tuple[float, float]:
        """Take a Newton step. It gives Newton's decrement, which is twice the fall that the
        quadratic model expects, from before the step and, by the same Hessian, from after it."""
        risk, drawn = self.risk, self._pull * (self.x - self._centre)
        if self._quasi:
            solver = self._quasi.solver(self._points, self._pull, self._wanted, self.deadline)
        else:
            parts = zip(self.losses, self._points, self._steps, strict=True)
            curvatures = [loss.curvature(v, step) for loss, v, step in parts]
            self._hessian = Hessian(risk, curvatures, self._hessian)
            damping = self._pull + self.scales.damping * np.abs(self._gradient + drawn)
            solver = self._hessian.solver(damping, self.deadline)
        direction = solver.divide(-self._gradient - drawn)
        along, self._moves = risk.image(direction), []
        if not 0 < (decrement := -float((self._gradient + drawn) @ along)) < np.inf:
            if self._quasi:
                self._quasi.discard()
            return 0.0, 0.0
        changes = [cost.design.dot(along) for cost in risk.costs]
        slope = float((risk.linear + risk.ridge * self.x + drawn) @ along)
        curvature = float((risk.ridge + self._pull) * direction @ along)
        line = LineSearch(self.losses, self._steps, self._points, changes, slope, curvature)
        longest, last = 2.0 if self.is_smooth else 1e6, self.multipliers
        length, self._points, self.multipliers = line.minimum(
            -decrement, last, longest, self._harmless
        )
        self.x, self.image = self.x + length * direction, self.image + length * along
        self.scores = [z + length * dz for z, dz in zip(self.scores, changes, strict=True)]
        before = self._gradient
        if self.is_smooth:
            self._differentiate()
        else:  # Only the scores near a kink have new slopes, so only their rows are read.
            moves = [new - old for new, old in zip(self.multipliers, last, strict=True)]
            self._gradient = before + risk.gradient(length * direction, moves, 0.0)
        gradient = self._gradient + self._pull * (self.x - self._centre)
        left = abs(float(gradient @ risk.image(solver.estimate(gradient))))
        if not risk.is_piecewise_quadratic:
            self.direction = direction
            self._moves = list(zip(self.losses, changes, last, self.multipliers, strict=True))
        if self._quasi:
            change, share = self._gradient - before, left / decrement
            self._quasi.learn(solver, length * direction, change, share, self._wanted)
        return (decrement, left) if length else (0.0, 0.0)


def _has_cheap_intercepts(risk: Risk) -> bool:
    """Say whether only intercepts lack a square, and a step in those alone costs far less than a
    step in all the variables."""
    is_wide = any(cost.design.stored > MANY_FEATURES * len(cost.offset) for cost in risk.costs)
    return is_wide and bool(risk.free.any()) and not np.any(risk.free & risk.weights)


def _stride(loss: Loss, changes: Array, before: Array, after: Array) -> float:
    """Return the most that a step changed a score. A softmax is level along a change in all its
    scores alike, so there a score counts only as far as its slope changed too, as a share."""
    moves = np.abs(changes)
    if isinstance(loss, SmoothGroups):
        moves = np.minimum(moves, np.abs(after - before) / np.maximum(np.abs(before), 1e-300))
    return float(moves.max(initial=0))
