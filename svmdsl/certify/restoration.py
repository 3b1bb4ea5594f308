"""Moving a point that a solver left just outside the constraints on to them."""

from __future__ import annotations

import numpy as np

from svmdsl.certify.correction import NEAR, ROUNDS, Equations, Moves, correction, moved
from svmdsl.certify.recovery import tangents
from svmdsl.certify.systems import block_of
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

REACH = 1000
"""Mending one row may move another by this many times the miss."""


def restore(whole: Flat, x: Array, deadline: Deadline) -> Array:
    """Return a point near x that meets each row to rounding, or the nearest to that which was
    reached."""
    columns = np.flatnonzero(whole.lower < whole.upper)
    for rounds in range(ROUNDS):
        flat = tangents(whole, whole.slacks(x), 0.0)[0]
        s, size = flat.slacks(x), flat.matrix.absolute_dot(x) + np.abs(flat.constant)
        missed = np.where(flat.equal, np.abs(s), -s).max(initial=0)
        rows = np.flatnonzero(flat.equal | (s <= np.maximum(NEAR * size, REACH * missed)))
        tolerance = ROUNDING / 2 * size + RELATIVE / 1000 * np.abs(flat.constant)
        system = Equations(s[rows], 1.0 * ~flat.equal[rows], size[rows], tolerance[rows])
        if deadline.passed or system.is_met or system.is_hopeless(rounds, size.max(), deadline):
            break
        block = block_of(flat.matrix, rows, columns).T
        down, up = (x - flat.lower)[columns], (flat.upper - x)[columns]
        usual = np.full(len(columns), np.abs(x).max(initial=0) or 1.0)
        steps = correction(system, [Moves(block, down, up, np.abs(x[columns]), usual)], deadline)
        if steps is None:
            break
        x = x.copy()
        x[columns] = moved(x[columns], steps[0])
        x = np.clip(x, flat.lower, flat.upper)
    return x
