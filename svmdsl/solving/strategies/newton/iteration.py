"""The steps of Newton's method, until one of the proofs holds."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svmdsl import progress
from svmdsl.problem import Answer, Array, Point
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.solving.attempt import Attempt
from svmdsl.solving.strategies.newton.proofs import prove_optimal, prove_unattained
from svmdsl.solving.strategies.newton.reading import Smooth
from svmdsl.solving.strategies.newton.steps import Curvatures, Move, newton_step
from svmdsl.solving.strategies.newton.terms import Expansion, Term

MOST_STEPS, MOST_CUTS, MOST_PROOFS, HALVINGS = 200, 20, 5, 40
"""After so many steps, proofs that failed, or steps cut short where a constraint has a term (as
at a norm's tip), the cones take over."""

SETTLED, STILL = 1e-9, 1e-3
"""The last step's energy is this share of the objective, and it moves no argument by more than the
second share. On the way to an infimum the first comes true, but never the second."""

SLIGHT = 0.2
"""Of a typical argument."""

SUFFICIENT = 0.1
"""A step must gain this share of what its slope promises."""

AMPLE, LONGER = 0.55, (1.5, 2.2, 3.0)
"""On a quadratic it gains half. An early step that gains more tries these lengths too."""

DAMPING, EASING = 1e-2, 30.0
"""It is divided by the second after a whole step, and by the length of a shorter one."""

SAMPLE, EARLY, QUICK = 200, 3, 0.2
"""The Hessian is from SAMPLE rows for each variable for the EARLY steps, and then while each step's
energy is under QUICK times the last. A feature that few rows have defeats a sample."""


def minimise(
    smooth: Smooth, x: Array, at: list[Expansion], duals: Point, attempt: Attempt
) -> tuple[Answer, list[Expansion]]:
    """A checked answer in the plain variables, and the terms at its point."""
    flat, costs, best = smooth.flat, smooth.costs, Answer("unsolved")
    damping, sample, before, cuts, proofs = DAMPING, float(SAMPLE * smooth.width), np.inf, 0, 0
    curvatures: Curvatures | None = None
    bent = at
    for step in range(1, MOST_STEPS + 1):
        if not attempt.has_time or (cuts > MOST_CUTS and smooth.in_rows) or proofs == MOST_PROOFS:
            break
        progress.report(f"Newton's method, step {step}")
        curvatures = curvatures or Curvatures.of(smooth, bent, duals, damping, sample)
        if (move := newton_step(smooth, x, at, duals, curvatures, attempt)) is None:
            break
        changes = [term.argument.change(flat.point(move.change)) for term in smooth.terms]
        priced, longer = bool(duals) or not smooth.in_rows, smooth.is_free and step <= EARLY
        length, reached = _search(smooth, move, at, changes, priced, longer)
        bent = list(map(Expansion.since, reached, at)) if cuts > EARLY else reached
        at = reached
        x, duals = np.clip(x + length * move.change, flat.lower, flat.upper), move.duals
        cost = flat.objective.value(x) + sum(c @ e.value for c, e in zip(costs, at, strict=True))
        if attempt.settings.verbose:
            line = f"Newton step {step}  objective {cost:+.10e}  energy {move.energy:.1e}"
            print(f"{line}  length {length:g}", file=sys.stderr, flush=True)

        if step > EARLY and (length < 1 or move.energy > QUICK * before):
            curvatures, sample = None, np.inf
        elif length < 1 or smooth.in_rows or not all(map(_is_slight, at, changes)):
            curvatures = None
        damping = damping / (EASING if length >= 1 else max(length, 1 / EASING))
        before, cuts = move.energy, cuts + (length < 1)

        started = time.perf_counter()
        if not all(map(_is_still, at, changes)):
            rays = (prove_unattained(smooth, x, at, ray) for ray in (x, move.change))
            best = next(filter(None, rays), best)
        elif length == 1 and move.energy <= SETTLED * abs(cost):
            best = prove_optimal(smooth, x, at, duals, attempt.last)
            curvatures, proofs, sample = None, proofs + 1, np.inf
        attempt.clock.checking += time.perf_counter() - started
        if best.is_settled:
            return best, at
    ending = "stopped with its gap still open" if attempt.has_time else "reached the time limit"
    return replace(best, x=flat.point(x), reason=f"Newton's method {ending}"), at


def _is_slight(at: Expansion, change: Array) -> bool:
    """Whether the Hessian from before the change will serve."""
    return bool(np.abs(change).max() <= SLIGHT * np.abs(at.e).mean())


def _is_still(at: Expansion, change: Array) -> bool:
    return bool(np.all(np.abs(at.term.drift(change)) <= STILL * (1 + np.abs(at.e))))


def _search(
    smooth: Smooth,
    move: Move,
    at: list[Expansion],
    changes: Sequence[Array],
    priced: bool,
    longer: bool,
) -> tuple[float, list[Expansion]]:
    """The first of 1, 1/2, 1/4, ... at which the Lagrangian has fallen enough, and the terms there.
    A step that knew no price for the terms goes as far as they have values."""
    prices = smooth.prices(move.duals)
    curve = move.change @ smooth.flat.objective.hessian.dot(move.change)
    noise = ROUNDING * sum(p @ np.abs(each.value) for p, each in zip(prices, at, strict=True))

    def tried(length: float) -> tuple[float, float, list[tuple[Term, Array, Array]]]:
        gain, reached = length * move.energy - length**2 * curve / 2, []
        for each, change, price in zip(at, changes, prices, strict=True):
            value = each.term.value(e := each.e + length * change)
            gain -= price @ each.above_tangent(e, value)
            reached.append((each.term, e, value))
        return gain, length, reached

    for gain, length, reached in map(tried, 0.5 ** np.arange(HALVINGS)):
        if gain + noise >= SUFFICIENT * length * move.energy or (not priced and np.isfinite(gain)):
            for further in LONGER if longer and length == 1 and gain > AMPLE * move.energy else ():
                if not (better := tried(further))[0] > gain:
                    break
                gain, length, reached = better
            return float(length), [term.at(e, value) for term, e, value in reached]
    return 0.0, at
