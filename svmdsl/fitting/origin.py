"""Solving a dual on centred data, and stating its answer for the data as given.

A dual holds its rows in sums such as w = Σ aᵢyᵢXᵢ. Adding s to every row adds s·Σ aᵢyᵢ, which an
equation of the model holds at 0. In floating point that term is ε·s, and a decision multiplies it
by s again, so at s = 1e9 no digit is left. So where the risk form shows that the intercepts can take
s up, the model is solved and its `let`s are worked out on the data less s.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.fitting.in_risk_form import Reading
from svmdsl.results.decisions import Hyperplane
from svmdsl.results.solution import Solution
from svmdsl.results.values import Values, solved_lets


def with_centred_data(reading: Reading, data: Dataset) -> Inputs | None:
    """The inputs with the features centred, if the model is a dual that does not depend on that."""
    inputs, centring, name = reading.model.inputs, reading.solver.centring, data.features
    if (
        not (centring and name and reading.instance.is_dual)
        or len(inputs.program.stages) > 1
        or centring.features.matrix is not inputs.arrays[name]
    ):
        return None
    if np.any(reading.instance.risk.linear[centring.intercepts] @ centring.gains):
        return None
    moved = _moved(reading, name, 1.0)
    from svmdsl.risk.reading.cells import NotRisk

    with suppress(NotRisk):
        other, own = reading.model.form.bind(moved).instance.risk, reading.instance.risk
        pairs = [(own.linear, other.linear)]
        for one, two in zip(own.costs, other.costs, strict=False):
            pairs += [(one.offset, two.offset), (one.loss.slope_size, two.loss.slope_size)]
        if len(own.costs) == len(other.costs) and all(np.array_equal(*pair) for pair in pairs):
            return moved
    return None


def _moved(reading: Reading, name: str, share: float) -> Inputs:
    inputs, centring = reading.model.inputs, reading.solver.centring
    assert centring is not None
    matrix = centring.features.less(share * centring.shift).matrix
    return replace(inputs, arrays={**inputs.arrays, name: matrix})


def moved_back(solution: Solution, reading: Reading, given: Inputs) -> Solution:
    """The solution for the data as given.

    Each value is worked out on the centred data, and on that moved back by about its own range. One
    that stays the same is kept. One that changes as an intercept does is moved the rest of the way,
    and any other is left to the model's own text.
    """
    centring, name = reading.solver.centring, solution.data.features
    if not (solution.status == "optimal" and centring and name and solution.objective is not None):
        return solution
    centred, model = solution.values, reading.model
    point = model.form.bind(solution.inputs).point(
        solution.variables, solution.duals, solution.objective
    )
    from svmdsl.risk.reading.instance import Optimum

    optimum = Optimum(
        point.x,
        point.multipliers,
        *[model.form.bind(solution.inputs).instance.risk.at(point.x)] * 2,
    )

    def duals(share: float) -> dict[str, Any]:
        before, after = (
            model.duals(replace(optimum, x=centring.carried(point.x, -e))) for e in (0, share)
        )
        return {
            n: v + (after[n] - before[n]) * (np.size(v) <= len(centring.intercepts))
            for n, v in solution.duals.items()
        }

    step = 1 / (np.abs(centring.shift).max() / (abs(solution.inputs.arrays[name]).max() or 1.0))
    near = Values(_moved(reading, name, 1 - step), solution.variables, duals(step))
    plane, known = centred.plane, dict(solution.variables)
    change = plane.weights @ centring.shift if plane else 0.0
    for let in (
        each
        for each in solved_lets(given.program)
        if each in centred.variables and each in near.variables
    ):
        first, moved = centred.variables[let], near.variables[let]
        for times in (0, -1, 1) if np.shape(first) == np.shape(change) else (0,):
            if np.allclose(
                moved,
                first + times * step * change,
                rtol=0,
                atol=1e-7 * (np.abs(first).max() + step * np.abs(change).max()),
            ):
                known[let] = first + times * change if times else first
                break
    plane = plane and Hyperplane(plane.weights, plane.offset - change)
    shifted = replace(solution, inputs=given)
    told = Values(given, known, duals(1.0), known_plane=plane)
    vars(shifted).update({k: v for k, v in vars(solution).items() if k != "inputs"}, values=told)
    return shifted
