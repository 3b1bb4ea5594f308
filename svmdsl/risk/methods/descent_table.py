"""The arrays on which coordinate descent works, which read the features where they lie.

The *table* has a row for each variable of the dual. A *block* is a run of its rows that are visited
together: a group of a `Largest`, or else the scores of one example. A score is a few picks from a
vector v, which holds the risk's variables and then the product of each example with each output's
weights. A product is worked out when a block needs it, and is NaN at other times. The entry after
it keeps the value that it had at the start of the visit.

The variables are in units in which every square has the weight 1, and each product is divided by
its example's length. So the entries of v that a block picks are orthonormal coordinates.
"""

from __future__ import annotations

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.design import Pick, Product
from svmdsl.risk.features import SparseFeatures
from svmdsl.risk.methods.dual import Dual

LEVEL_WEIGHT = 0.03
"""An intercept's mean square in the rows, as a share of that of a whole row of features. More
would shorten every step, and less would leave the intercept lagging."""


class Table:
    """The dual of a risk at the variables u, laid out for `descent_loops`."""

    def __init__(self, dual: Dual, u: Array) -> None:
        from svmdsl.risk.methods.descent_loops import END

        risk, design, group = dual.risk, dual.design, dual.group
        height, crowd = design.shape[0], np.ones(1)
        squares = np.sum([len(c.offset) / height * c.design.mean_squares for c in risk.costs], 0)
        self.square = squares[~risk.free] @ (1 / risk.ridge[~risk.free]) or 1.0
        """The mean square of a row of the design, without its intercepts."""
        levels = np.where(squares > 0, squares / (LEVEL_WEIGHT * self.square), 1)
        self.units = units = 1 / np.sqrt(np.where(risk.free, levels, risk.ridge))
        if (examples := examples_read(dual)) is not None:
            (product,), picks, unit = design.products, design.picks, units[design.products[0].start]
        else:
            matrix, examples, picks, unit = design.sparse(), np.arange(height), (), 1.0
            matrix.data *= units[matrix.indices]
            product = Product(SparseFeatures(matrix), 0, 1, (Pick(np.ones(height), examples),))
            # The rows of a group are not orthogonal. Taking them for longer makes the steps safe.
            crowd = np.where(group < 0, 1, np.bincount(group + 1)[group + 1] - 1)[:height]
        lengths = np.sqrt(np.maximum(product.features.lengths() * crowd, 1e-300))
        self.entries = risk.width + 2 * len(lengths) * product.outputs
        """The length of v."""
        self.places = np.arange(risk.width)
        """Each variable's place in v."""
        matrix, own = product.features.matrix, self.places[product.columns]
        if product.features.is_sparse:  # A feature's weights for all the outputs lie together.
            own[:], apart = own.reshape(-1, product.outputs).T.flatten(), 1
            starts, columns, values = matrix.indptr, matrix.indices, matrix.data
        else:
            apart = matrix.shape[1]
            starts, columns, values = apart * np.arange(len(matrix) + 1), [], matrix
        columns = np.ascontiguousarray(columns, np.int32).view(np.uint32)
        values = np.ascontiguousarray(values, float).ravel()
        layout = tuple(map(np.uint64, (risk.width, product.start, apart, product.outputs)))
        self.features = starts.astype(np.uint64), columns, values, 1 / lengths, layout
        fields = [dual.offset, *dual.box, u, np.arange(len(u))]
        for pick in product.picks:
            entries = (risk.width + 2 * pick.places) * (pick.scale != 0)
            fields += unit * pick.scale * lengths[examples], entries
        fields += [np.zeros(0)] * (4 - 2 * len(product.picks))
        for pick in picks:
            fields += pick.scale * units[pick.index], self.places[pick.places]
        rows = np.zeros((END, len(u)))
        for row, field in zip(rows, fields, strict=False):
            row[: len(field)] = field
        # A score that reads no features is a block by itself.
        keys = np.where(examples < 0, len(lengths) + np.arange(height), examples)
        keys = np.where(group < 0, dual.padded(keys), -len(u) + group)
        order = np.argsort(keys, kind="stable")
        self.rows = np.ascontiguousarray(rows.T[order])
        firsts = np.flatnonzero(np.diff(keys[order], prepend=np.inf))
        counts = np.diff(firsts, append=len(u))
        self.blocks = np.column_stack([firsts, counts, keys[order[firsts]] < 0, 0.0 * counts])


def examples_read(dual: Dual) -> Array | None:
    """Return the row of features that each score reads, or -1 where it reads none.

    Return None if the design has to be formed. It need not be if each score, and each group, has at
    most two picks from one row of one product, whose weights have one ridge, and two other picks.
    """
    (product, *others), group = dual.design.products, dual.group[: len(dual.offset)]
    most = max(len(product.picks), len(dual.design.picks))
    if others or most > 2 or np.ptp(dual.risk.ridge[product.columns]):
        return None
    rows = [np.where(pick.scale, pick.places // product.outputs, -1) for pick in product.picks]
    examples = np.max(rows, axis=0)
    np.maximum.at(of_group := np.full(group.max() + 2, -1), group, examples)
    shared = np.where(group < 0, examples, of_group[group])
    return examples if all(np.all((each < 0) | (each == shared)) for each in rows) else None
