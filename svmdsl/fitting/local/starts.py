"""A local solve from several starts, and its best point as a solution of the model itself."""

from __future__ import annotations

import time
from itertools import count
from typing import Any

import numpy as np

from svmdsl.errors import SvmError
from svmdsl.fitting.local.iteration import Iteration, Steps, Unsettled
from svmdsl.fitting.stage import Stage
from svmdsl.normal.steps import Step
from svmdsl.problem import Array
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.operators import sharing_grams
from svmdsl.results.solution import LocalSolve, Solution, Values
from svmdsl.shifted import as_dense

SPARE_STARTS, ZERO = 3, 1e-7
"""So many random starts are added while none has reached a local point, or if the first leaves a
variable at 0, where it may have had no slope to follow."""


def solve_locally(stage: Stage, step: Step, deadline: Deadline, starts: int, seed: int) -> Solution:
    """Return the best local point from the origin, and from random points up to so many starts.
    The tangent of a product or a ratio says nothing at the origin, so there all are random."""
    started, random = time.perf_counter(), np.random.default_rng(seed)
    runs: dict[Iteration, str | None] = {}
    with sharing_grams(), np.errstate(all="ignore"):
        steps = Steps(stage, step, deadline)
        centre, has_products = steps.origin(), any(each.squares[1:] for each in step.tangents)
        for number in count():
            runs[run := Iteration(steps)], is_origin = None, not (number or has_products)
            try:
                run.run(centre if is_origin else _near(steps, centre, random), is_origin)
            except Unsettled as reason:
                runs[run] = str(reason)
            if first := next((each.point.values for each in runs if each.points), None):
                centre = steps.layout.joined({n: as_dense(first[n]) for n in steps.layout.shapes})
            sizes = (np.abs(each).max(initial=0) for each in steps.layout.named(centre).values())
            has_zeros = min(sizes) < ZERO
            is_done = number + 1 >= starts + SPARE_STARTS * (has_zeros or all(runs.values()))
            if is_done or steps.deadline.passed or _is_infeasible(steps):
                break
        found = _solution(steps, runs)
    rest = time.perf_counter() - started - steps.loading
    rest -= steps.seconds["compile"] + steps.seconds["certify"]
    return found.with_parts(seconds={**steps.seconds, "solve": rest}, is_one_of_many=stage.many)


def with_support_rows(found: Solution, stage: Stage, step: Step) -> Solution:
    """Return a search's optimum with the margins of the step there, as a local point has."""
    if step.relaxed or any(each.squares for each in step.tangents):
        return found
    with sharing_grams(), np.errstate(all="ignore"):
        steps, values = Steps(stage, step, NEVER), found.read(lambda: found.values.solved)
        x = steps.layout.joined({name: as_dense(values[name]) for name in steps.layout.shapes})
        arrays = steps.first_arrays(x, 1.0, is_origin=False)
        point = arrays and steps.solve(arrays, 1.0, None)
    if not (point and np.allclose(steps.layout.joined(point.values), x, 1e-4, ZERO)):
        return found
    return found.with_parts(margins=point.solution.read(lambda: point.solution.margins))


def _is_infeasible(steps: Steps) -> bool:
    """Whether the last step shows that the model's convex constraints cannot all hold."""
    is_shown = steps.last and steps.last.status == "infeasible"
    return bool(is_shown and not steps.step.majorants.is_restricted)


def _near(steps: Steps, centre: Array, random: np.random.Generator) -> Array:
    """Return a random point, in which each variable moves from the centre by about its own size."""
    named, reach = steps.layout.named(centre), 3 ** random.uniform(-1, 1)
    sizes = {n: np.full(e.shape, np.sqrt(np.mean(e**2))) for n, e in named.items()}
    spread = steps.layout.joined(sizes)
    return centre + reach * np.where(spread < ZERO, 1, spread) * random.standard_normal(len(centre))


def _solution(steps: Steps, runs: dict[Iteration, str | None]) -> Solution:
    """Return the best run's point as a solution of the model. `runs` has why each one failed."""
    step, inputs, last = steps.step, steps.stage.inputs, steps.last
    sense, settled = step.problem.sense, [run for run, reason in runs.items() if not reason]
    usable = settled or [run for run in runs if run.points and run.point.is_feasible]
    if last is None:
        span = step.tangents[0].piece.span
        raise SvmError("the model has no slope at any point that was tried", span)
    about: dict[str, Any] = {"inputs": inputs, "bound": None, "next_start": None, "ray": None}
    if _is_infeasible(steps):
        return last.with_parts(**about)
    about |= {"bound_source": None, "proof": None, "status": "unsolved"}
    if not usable:
        reason = [*runs.values()][-1] if steps.deadline.passed else next(iter(runs.values()))
        about |= {"objective": None, "has_point": False, "violation": None}
        return last.with_parts(**about, reason=reason)
    best = min(usable, key=lambda run: run.point.objective)
    point, found = best.point, best.point.solution
    own = inputs.program.stages[step.stage]

    def duals() -> dict[str, Array]:
        named = found.values.duals.items() if settled and own.objective else ()
        return {name: each for name, each in named if name in own.constraints}

    stated = found.read(lambda: found.restated(Values(inputs, point.values, duals)))
    stated = stated.with_parts(**about, reason=runs[best], objective=None)
    stated = stated.with_parts(violation=max(found.violation or 0.0, point.violation))
    if steps.is_damped:  # The added squares are no losses of the model's.
        stated = stated.with_parts(margins=())
    if not own.objective:
        return stated.with_parts(status="feasible", reason=None)
    reached = (None if reason else sense * run.point.objective for run, reason in runs.items())
    local = LocalSolve(tuple(sense * each for each in best.objectives), tuple(reached))
    stated = stated.with_parts(objective=sense * point.objective + 0.0, local=local)
    return stated.with_parts(status="local") if settled else stated
