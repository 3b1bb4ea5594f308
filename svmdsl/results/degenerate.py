"""Telling a decision from the rounding errors of the solve that made it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.errors import SvmError
from svmdsl.kernels import squared_norm
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.language.walk import walk
from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.decisions import PROBES, Formula, Hyperplane, decision_of, sample
from svmdsl.results.solution import Solution
from svmdsl.wording import joined

NOISE = 1e-10
"""The error that a solve may leave in terms that cancel at the optimum, as a share of them."""
ACCURACY = 1e-8
"""The accuracy of a solved decision, as a share of the largest."""
CANCELLATION = 1e-13
"""The rounding error in a long sum that should be 0, as a share of the size of its terms."""
TIE = 1e-7
"""A classifier's decision is 0 if it is this share of a typical one."""
DIGITS = 2e-15
"""A few units in the last place of a feature."""


def rounding_on_boundary(decision: Hyperplane | Formula, solution: Solution, points: Any) -> float:
    """Estimate how near 0 a decision must be to count as 0. In a model that finds outliers, many
    rows lie exactly on the boundary, and rounding puts them on either side of it."""
    if isinstance(decision, Hyperplane):
        terms = abs(decision.offset).max()
    else:  # The size of the terms that cancel shows in the slope along a scalar such as rho.
        scalars = ((name, e) for name, e in decision.named.items() if not np.ndim(e))
        moved = (decision.changed({name: each * (1 + RELATIVE)}) for name, each in scalars)
        changes = (abs(each.on(points[:1]) - decision.on(points[:1])).max() for each in moved)
        terms = max(changes, default=0.0) / RELATIVE
    rounding = ACCURACY * abs(decision.on(sample(points, 20 * PROBES))).max() + CANCELLATION * terms
    if not decision_of(solution.inputs.program).further:
        probes = sample(points)  # Far from 0, a centre is known to no more places than a row is.
        rounding += abs(decision.on(probes * (1 + DIGITS)) - decision.on(probes)).max()
    return float(rounding + max((each.accuracy for each in solution.margins), default=0.0))


def rounding_between_classes(probed: Array) -> float:
    """Estimate how near 0 a classifier's decision must be to count as 0, from its values on a few
    rows. With whole numbers as features, many rows lie exactly on the boundary. Of several
    decisions, the smallest sets the limit."""
    return TIE * float(np.sort(np.abs(probed), axis=0)[len(probed) // 2].min())


def constant_for_noise(
    decision: Hyperplane | Formula, probed: Array, solution: Solution, points: Any
) -> Hyperplane | None:
    """Return a constant to take the decision's place, if only noise varies it over these points
    or keeps it from 0. `probed` are the decision's values on `sample(points)`."""
    if solution.data.schema.request.arguments:
        return None
    noise = CANCELLATION * solution.decision_scale()
    if not (noise or solution.values.known_plane):
        # A model with no constant in its margin, such as a ν-SVM, has no scale but the size of its
        # terms. Changing each solved number by its own small share undoes their cancellation.
        with suppress(SvmError):
            moved = Formula.of(_perturbed(solution.values.known))
            noise = NOISE * np.ptp(moved.on(sample(points)) - probed, axis=0).max() / RELATIVE
    if np.ptp(probed, axis=0).max() > noise:
        return None
    spread, level = np.ptp(found := decision.on(points), axis=0).max(), found.mean(axis=0)
    offset = np.where(np.abs(level) > noise, level, 0.0)
    if not spread <= noise or (spread == 0 and np.array_equal(offset, level)):
        return None
    return Hyperplane(np.zeros((*offset.shape, points.shape[1])), offset)


def _perturbed(known: Inputs) -> Inputs:
    """Multiply each solved number by 1 + 1e-6 times a random number."""
    steps = np.random.default_rng(0).standard_normal
    solved, duals = (
        {name: value * (1 + RELATIVE * steps(np.shape(value))) for name, value in named.items()}
        for named in (known.solved, known.duals)
    )
    return replace(known, solved=solved, duals=duals)


def _in_divisors(written: tree.Program) -> list[str]:
    """Name all that the decision's divisors depend on."""
    bodies = (written.symbols.get(name) for name in uses(written, decision_of(written)))
    nodes = walk(decision_of(written), *(each.body for each in bodies if each and each.body))
    divisors = [n.right for n in nodes if isinstance(n, tree.Binary) and n.operator == "/"]
    return sorted({name for each in divisors for name in uses(written, each)})


def check_planes(solution: Solution, points: Any) -> None:
    """Refuse a decision that divides by the length of a plane's normal, if that is 0."""
    written, collapsed = solution.inputs.program.written or solution.inputs.program, []
    for name in written.once(_in_divisors):
        values, symbol = solution.values.variables, written.symbols.get(name)
        if squared_norm(name) in values:
            size = np.sqrt(np.abs(values[squared_norm(name)]).max())
        elif symbol and not symbol.is_known and np.shape(values.get(name, 0)) == points.shape[1:]:
            size = np.abs(sample(points) @ values[name]).max()
        else:
            continue
        if size <= RELATIVE / 100 * solution.decision_scale():
            collapsed.append(name)
    if collapsed:
        zero = f"{joined(collapsed)} {'is' if len(collapsed) == 1 else 'are'} 0"
        raise SvmError(f"a plane has collapsed ({zero}), so no row has a distance from it")
