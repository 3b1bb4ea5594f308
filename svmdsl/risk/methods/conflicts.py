"""Finding a Farkas certificate of infeasibility among the most violated hard constraints."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.gap import refutes
from svmdsl.risk.losses import Hinge
from svmdsl.risk.methods.job import Infeasible
from svmdsl.risk.risk import Risk

MOST_VARIABLES, ROWS_PER_VARIABLE = 1000, 20
"""The most variables for which a proof is sought, and the candidate rows for each variable."""


def refuse_if_infeasible(risk: Risk, multipliers: list[Array]) -> None:
    """Raise `Infeasible` if some rows, with the signs of these multipliers, add up to `1 <= 0`.
    Non-negative least squares finds them, and uses at most one more row than there are
    variables."""
    from scipy.optimize import nnls

    chosen, blocks = {}, []
    for place, (cost, u) in enumerate(zip(risk.costs, multipliers, strict=True)):
        is_hard = isinstance(cost.loss, Hinge) and cost.loss.misses(u) is not None
        if is_hard and u.any() and risk.width <= MOST_VARIABLES and not risk.kernel:
            order = np.argsort(-np.abs(u))[: np.count_nonzero(u)]
            most = ROWS_PER_VARIABLE * risk.width
            # The worst rows may all be of one class, so a sample of the others joins them.
            rows = chosen[place] = np.union1d(order[:most], order[:: len(order) // most + 1])
            block = np.column_stack([cost.design.take(rows).dense(), cost.offset[rows]])
            blocks.append(np.sign(u[rows, None]) * block)
    if not blocks:
        return
    matrix = np.vstack(blocks)
    sizes = np.abs(matrix).max(axis=0)
    with suppress(RuntimeError):
        wanted = np.append(np.zeros(risk.width), 1.0)
        shares, _ = nnls((matrix / np.where(sizes, sizes, 1)).T, wanted)
        shares[shares < 1e-12 * shares.max()] = 0
        proof = [np.zeros(len(u)) for u in multipliers]
        for place, rows in chosen.items():
            own, shares = shares[: len(rows)], shares[len(rows) :]
            proof[place][rows] = np.sign(multipliers[place][rows]) * own
        if refutes(risk, proof):
            raise Infeasible(proof)
