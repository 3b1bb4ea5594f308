"""Solving a problem that is not convex: by convex steps, and then by a search where that is
affordable or was asked for."""

from __future__ import annotations

import time
from dataclasses import replace

from svmdsl.fitting.local.choice import Choice
from svmdsl.fitting.local.starts import solve_locally
from svmdsl.fitting.stage import NotConvex, Stage, solve_stage
from svmdsl.problem.deadline import Deadline
from svmdsl.results.solution import Solution

SEARCH_SECONDS = 10.0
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
    stage = replace(choice.stage, may_search=True)
    if choice.step is None:
        return solve_stage(stage)
    started, deadline = time.perf_counter(), Deadline.after(stage.settings.time_limit)
    own, until = choice.stage, deadline
    if choice.is_asked:
        own = replace(own, solver="auto", settings=replace(own.settings, options={}))
        until = deadline.within(deadline.left / 2)
    try:
        local = solve_locally(own, choice.step, until, starts, seed)
    except NotConvex as rest:  # Some part that has no normal form is not convex, or has no value.
        if rest.refusal and rest.refusal.span and rest.refusal.span.text and not choice.problem:
            raise rest.refusal from None
        return solve_stage(stage)
    is_open = local.status == "unsolved" and choice.problem and choice.is_automatic
    if not (choice.is_asked or is_open or (choice.is_affordable and local.status == "local")):
        return local
    is_optional = local.solved and not choice.is_asked
    until = deadline.within(SEARCH_SECONDS) if is_optional else deadline
    guess = local.values.solved if local.has_point else None
    spent = time.perf_counter() - started
    exact = solve_stage(replace(stage, settings=stage.settings_until(until), guess=guess))
    found = local if is_optional and exact.status == "unsolved" else exact
    return found.with_parts(seconds={**exact.seconds, "solve": exact.seconds["solve"] + spent})
