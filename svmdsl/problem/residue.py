"""Rounding residue: a constant that rounding left of a difference that should be zero.

`0.3 - 0.1 - 0.2` is -2⁻⁵⁵, and files of data hold such numbers too. If it is taken as exact, such a
constant can make a feasible problem infeasible. A constant is taken for residue if the problem's
other constants are far larger, and it also has very few significant digits.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem.problem import Problem
from svmdsl.problem.tolerances import ROUNDING

DIGITS = 10
"""Residue has at most this many of a float's 53 binary digits. A decimal such as 1e-16 has all."""

SHARE = 1e-12
"""Residue is at most this share of the largest constant. That is what a difference of two such
constants leaves when only `DIGITS` digits survive."""

LARGEST = 1e-9
"""No larger number is residue. Without this limit, one huge bound would make 1 or 1/1024 look like
residue."""


def without_residue(problem: Problem) -> Problem:
    """Return the problem with residue in its rows' constants read as zero."""
    for rows in problem.rows.values():
        constant = rows.body.constant
        small = np.flatnonzero((np.abs(constant) <= LARGEST) & (constant != 0))
        # One margin that all of an inequality's rows share, such as 2⁻⁵², is meant.
        if not len(small) or (rows.relation != "==" and np.all(constant == constant[0])):
            continue
        short = np.frexp(constant[small])[0] * 2**DIGITS % 1 == 0
        dwarfed = np.abs(constant[small]) <= max(ROUNDING, SHARE * _largest_constant(problem))
        constant = constant.copy()
        constant[small[short & dwarfed]] = 0
        problem = problem.including(replace(rows, body=replace(rows.body, constant=constant)))
    return problem


def _largest_constant(problem: Problem) -> float:
    parts = [rows.body.constant for rows in problem.rows.values()]
    parts += [side for block in problem.variables.values() for side in (block.lower, block.upper)]
    return max(np.abs(part).max(initial=0, where=np.isfinite(part)) for part in parts)
