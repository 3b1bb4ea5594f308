"""Telling a decision from the rounding errors of the solve that made it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from svmdsl.errors import SvmError
from svmdsl.kernels import squared_norm
from svmdsl.language import Program, tree
from svmdsl.language.uses import uses
from svmdsl.language.walk import walk
from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.decisions import PROBES, Formula, Hyperplane, sample
from svmdsl.results.solution import Solution
from svmdsl.results.values import Values
from svmdsl.wording import joined

NOISE = 1e-10
"""What a solve may leave of terms that cancel at the optimum, as a share of their size."""
ACCURACY = 1e-8
"""The accuracy of a solved decision, as a share of the largest."""
CANCELLATION = 1e-13
"""What rounding may leave of a long sum that should be 0, as a share of the size of its terms."""
DIGITS = 2e-15
"""A few units in the last place of a feature."""


def rounding_on_boundary(decision: Hyperplane | Formula, points: Any, program: Program) -> float:
    """How near 0 a decision must be to count as 0. In a model that finds outliers, many rows lie
    exactly on the boundary, and come out to either side of it."""
    largest = float(abs(decision.on(sample(points, 20 * PROBES))).max())
    rounding = ACCURACY * largest + CANCELLATION * decision.size_of_terms(points[:1])
    if program.decision and program.decision.further:
        return rounding
    # Far from 0, a centre is known to no more places than a row is.
    probes = sample(points)
    return rounding + float(abs(decision.on(probes * (1 + DIGITS)) - decision.on(probes)).max())


def constant_for_noise(
    decision: Hyperplane | Formula, probed: Array, solution: Solution, points: Any
) -> Hyperplane | None:
    """A constant to take the decision's place, if it varies over these rows only by noise.
    `probed` are its values on their `sample`."""
    if solution.data.schema.request.arguments:
        return None
    noise = CANCELLATION * solution.decision_scale()
    noise = noise or NOISE * _size_of_terms(solution.values, sample(points), probed)
    if np.ptp(probed, axis=0).max() > noise:
        return None
    if not 0 < np.ptp(found := decision.on(points), axis=0).max() <= noise:
        return None
    level = found.mean(axis=0)
    offset = np.where(np.abs(level) > noise, level, 0.0)
    return Hyperplane(np.zeros((*offset.shape, points.shape[1])), offset)


def _size_of_terms(values: Values, probes: Any, probed: Array) -> float:
    """How much the decision would vary if its terms did not cancel.

    A model with no constant in its margin, such as a ν-SVM, has no other scale. Changing each
    solved number by a different small share undoes the cancellation by about that share.
    """
    random = np.random.default_rng(0)

    def changed(named: Mapping[str, Any]) -> dict[str, Any]:
        return {n: v * (1 + RELATIVE * random.normal(size=np.shape(v))) for n, v in named.items()}

    if values.known_plane:
        return 0.0
    solved = changed({**values.inputs.solved, **values.solved})
    try:
        moved = Formula.of(values.inputs, solved, changed(values.duals)).on(probes)
    except SvmError:
        return 0.0
    return float(np.ptp(moved - probed, axis=0).max() / RELATIVE)


def check_planes(solution: Solution, points: Any) -> None:
    """Refuse a decision that divides by the length of a plane's normal, if that is 0."""
    program, probes = solution.inputs.program, sample(points)
    written = program.written or program
    assert written.decision is not None
    bodies = (written.symbols.get(name) for name in uses(written, written.decision))
    nodes = walk(written.decision, *(each.body for each in bodies if each and each.body))
    divisors = [n.right for n in nodes if isinstance(n, tree.Binary) and n.operator == "/"]
    collapsed = []
    for name in sorted({name for each in divisors for name in uses(written, each)}):
        values, symbol = solution.values.variables, written.symbols.get(name)
        if squared_norm(name) in values:
            size = np.sqrt(np.abs(values[squared_norm(name)]).max())
        elif symbol and not symbol.is_known and np.shape(values.get(name, 0)) == points.shape[1:]:
            size = np.abs(probes @ values[name]).max()
        else:
            continue
        if size <= RELATIVE / 100 * solution.decision_scale():
            collapsed.append(name)
    if collapsed:
        zero = f"{joined(collapsed)} {'is' if len(collapsed) == 1 else 'are'} 0"
        raise SvmError(f"a plane has collapsed ({zero}), so no row has a distance from it")
