"""Solving a problem that is not convex: by convex steps, and then by a search where that is
affordable or was asked for."""

from __future__ import annotations

from dataclasses import replace

from svmdsl.errors import Refusal
from svmdsl.fitting.local.choice import Choice
from svmdsl.fitting.local.starts import solve_locally, with_support_rows
from svmdsl.fitting.stage import NotConvex, Stage, solve_stage
from svmdsl.problem.deadline import Deadline
from svmdsl.results.solution import Solution

SEARCH_SECONDS = 5.0
"""The time for a search that the user did not ask for, once there is a local point."""


def solve(stage: Stage, start: object, starts: int, seed: int) -> Solution:
    """Solve any stage. `start` is for one that is convex, and `starts` and their `seed` for one
    that is not."""
    try:
        return solve_stage(stage, start)
    except NotConvex as found:
        choice = Choice.of(stage, found)
    return _not_convex(choice, starts, seed)


def _not_convex(choice: Choice, starts: int, seed: int) -> Solution:
    """Solve by steps, and then by a search if that was asked for, is affordable, or is the only
    hope. A search that was not asked for and does not finish leaves the steps' answer."""
    stage, limit = replace(choice.stage, may_search=True), choice.stage.settings.time_limit
    if choice.step is None:
        return solve_stage(stage)
    own, until = choice.stage, Deadline.after(limit)
    if is_asked := choice.is_asked:
        own = replace(own, solver="auto", settings=replace(own.settings, options={}))
    if is_asked or choice.is_affordable:
        until = until.within(min(until.left / 2, SEARCH_SECONDS))
    try:
        local = solve_locally(own, choice.step, until, starts, seed)
    except NotConvex as rest:  # Some part that has no normal form is not convex, or has no value.
        if rest.refusal and rest.refusal.span and rest.refusal.span.text and not choice.problem:
            raise rest.refusal from None
        return solve_stage(stage)
    except Refusal:  # The solver that was named cannot take the steps.
        if not choice.problem:
            raise
        return solve_stage(stage)
    is_open = local.status == "unsolved" and choice.problem and choice.is_automatic
    if not (is_asked or is_open or (local.status == "local" and choice.is_affordable)):
        return local
    spent = sum(local.seconds.values())
    until = Deadline.after(limit and limit - spent)
    until = until.within(SEARCH_SECONDS) if local.solved and not is_asked else until
    guess = local.values.solved if local.has_point else None
    found = solve_stage(replace(stage, settings=stage.settings_until(until), guess=guess))
    seconds = {**found.seconds, "solve": found.seconds["solve"] + spent}
    if found.status == "optimal" and local.has_point:
        found = with_support_rows(found, own, choice.step)
    elif found.status == "unsolved" and not is_asked:
        found = (
            local if local.solved else found.with_parts(reason=f"{local.reason}; {found.reason}")
        )
    return found.with_parts(seconds=seconds)
