"""Solving one of a model's problems. Every fit comes through here, and a method is chosen here."""

from __future__ import annotations

from svmdsl.backends import Settings
from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.fitting.compiled import solve_compiled
from svmdsl.results import Solution


def solve_stage(
    inputs: Inputs, data: Dataset, solver: str, settings: Settings, start: object = None
) -> Solution:
    """Solve the problem `inputs.stage`, whose arrays are those of `data`.

    `start` is from `Solution.start` of a like fit, which another method may have made. It can save
    time, and it proves nothing.
    """
    return solve_compiled(inputs, data, solver, settings, start)
