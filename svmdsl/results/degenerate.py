"""Decisions that would be made of nothing but a solver's rounding errors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from svmdsl.errors import SvmError
from svmdsl.kernels import squared_norm
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.language.walk import walk
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.decisions import Formula, Hyperplane, sample
from svmdsl.results.solution import Solution
from svmdsl.results.values import Values
from svmdsl.wording import joined

NOISE = 1e-10
"""What a solve may leave of terms that cancel at the optimum, as a share of their size."""
ROUNDING = 1e-13
"""What rounding may leave of a decision of 0, as a share of the constants that it meets."""


def without_noise(
    decision: Hyperplane | Formula, solution: Solution, points: Any
) -> Hyperplane | Formula:
    """The decision, or a constant in its place if it varies over these rows only by noise."""
    probes = sample(points)
    spread = np.ptp(decision.on(probes), axis=0).max()
    noise = ROUNDING * solution.decision_scale() or NOISE * _size_of_terms(solution.values, probes)
    if spread > noise or not 0 < np.ptp(found := decision.on(points), axis=0).max() <= noise:
        return decision
    level = found.mean(axis=0)
    offset = np.where(np.abs(level) > noise, level, 0.0)
    return Hyperplane(np.zeros((*offset.shape, points.shape[1])), offset)


def _size_of_terms(values: Values, probes: Any) -> float:
    """How much the decision would vary if its terms did not cancel.

    A model with no constant in its margin, such as a ν-SVM, has no other scale. Changing each
    solved number by a different small share undoes the cancellation by about that share.
    """
    random = np.random.default_rng(0)

    def changed(named: Mapping[str, Any]) -> dict[str, Any]:
        return {n: v * (1 + RELATIVE * random.normal(size=np.shape(v))) for n, v in named.items()}

    if values.known_plane or values.decision is None:
        return 0.0
    solved = changed({**values.inputs.solved, **values.solved})
    try:
        moved = Formula.of(values.inputs, solved, changed(values.duals)).on(probes)
    except SvmError:
        return 0.0
    return float(np.ptp(moved - values.decision.on(probes), axis=0).max() / RELATIVE)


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
        elif symbol and not symbol.is_known and np.shape(values.get(name)) == points.shape[1:]:
            size = np.abs(probes @ values[name]).max()
        else:
            continue
        if size <= RELATIVE / 100 * solution.decision_scale():
            collapsed.append(name)
    if collapsed:
        zero = f"{joined(collapsed)} {'is' if len(collapsed) == 1 else 'are'} 0"
        raise SvmError(f"a plane has collapsed ({zero}), so no row has a distance from it")
