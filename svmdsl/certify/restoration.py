"""Moving a point that a solver left just outside the constraints on to them."""

from __future__ import annotations

import numpy as np

from svmdsl.certify.correction import NEAR, ROUNDS, Moves, correction, is_hopeless, moved
from svmdsl.certify.recovery import tangents
from svmdsl.certify.systems import block_of
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import RELATIVE, ROUNDING


def restore(whole: Flat, x: Array, deadline: Deadline) -> Array:
    """A point near x that meets each row to rounding, or the nearest to that which was reached."""
    columns = np.flatnonzero(whole.lower < whole.upper)
    for rounds in range(ROUNDS):
        flat = tangents(whole, whole.slacks(x), 0.0)[0]
        s, size = flat.slacks(x), flat.matrix.absolute_dot(x) + np.abs(flat.constant)
        margins = np.where(flat.equal, 0, np.maximum(s, 0))
        tolerance = ROUNDING / 2 * size + RELATIVE / 1000 * np.abs(flat.constant)
        if np.all(np.abs(s - margins) <= tolerance) or is_hopeless(
            rounds, s - margins, size, deadline
        ):
            break
        rows = np.flatnonzero(margins <= np.maximum(NEAR * size, 1000 * np.abs(s - margins).max()))
        places = np.flatnonzero(~flat.equal[rows])
        usual = np.abs(x).max(initial=0) or 1.0
        down, up = (x - flat.lower)[columns], (flat.upper - x)[columns]
        block = block_of(flat.matrix, rows, columns).T
        parts = [
            Moves(block, down, up, np.abs(x[columns]), np.full(len(columns), usual)),
            Moves.margins(
                len(rows),
                places,
                np.ones(len(places)),
                margins[rows[places]],
                np.full(len(places), usual),
            ),
        ]
        steps = correction(parts, (margins - s)[rows], tolerance[rows], deadline)
        if steps is None:
            break
        x = x.copy()
        x[columns] = moved(x[columns], steps[0])
        x = np.clip(x, flat.lower, flat.upper)
    return x
