"""The design: the linear map from a risk's variables to the scores of one loss.

A score adds up single variables, such as an intercept, and products of a row of features with a
vector of weights. Signs, filters, pairs of rows and differences of classes are all indices into
those products, so the features are never copied to make a design.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.operators import as_dense
from svmdsl.risk.features import Features
from svmdsl.risk.losses.base import renumbered

SAMPLE = 2048
"""About so many scores show the size of all of them."""

FEW_USED, MANY_STORED = 8, 200_000
"""A product with the transpose reads only the rows that it needs, if those are under one in the
first number, and the design holds more than the second."""

SPARSE_WORK = 4
"""An entry of sparse features takes as long in a product as so many dense ones."""

FORMED = 150_000
"""Newton's method forms a design with no more entries than this. A step then costs a few calls of
BLAS, where the Python around the picks would have taken longer than their arithmetic."""


@dataclass(frozen=True, eq=False)
class Pick:
    """For each score r, `scale[r]` times one entry of a vector: the entry `index[r]`.

    The index is a number if all the scores pick the same entry, and may be a slice.
    """

    scale: Array
    index: Array | int | slice

    @cached_property
    def places(self) -> Array:
        """The index of each score's entry, as an array."""
        if isinstance(self.index, slice):
            return np.arange(self.index.start, self.index.stop)
        return np.full(len(self.scale), self.index) if isinstance(self.index, int) else self.index

    def scatter(self, values: Array, total: Array) -> None:
        """Add each score's value to its entry of the total, without the scale."""
        if isinstance(self.index, slice):
            total[self.index] += values
        elif isinstance(self.index, int):
            total[self.index] += values.sum()
        else:
            np.add.at(total, self.index, values)

    def take(self, rows: Array) -> Pick:
        index = self.index
        if not isinstance(index, int):
            index = rows + index.start if isinstance(index, slice) else index[rows]
        return Pick(self.scale[rows], index)


@dataclass(frozen=True, eq=False)
class Product:
    """Picks from the table `features @ W.T`, flattened by rows.

    W has a row of weights for each output, such as a class, and lies in the variables from `start`.
    """

    features: Features
    start: int
    outputs: int
    picks: tuple[Pick, ...]

    @cached_property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.outputs * self.features.matrix.shape[1])

    def table(self, x: Array) -> Array:
        weights = x[self.columns]
        if self.outputs == 1:
            return self.features.dot(weights)
        return self.features.dot(weights.reshape(self.outputs, -1).T).ravel()

    def gathered(self, u: Array, power: int = 1) -> Array:
        """The table of the scores' numbers u, each times this power of its scale."""
        total = np.zeros(self.features.matrix.shape[0] * self.outputs)
        for pick in self.picks:
            pick.scatter(u * (pick.scale if power == 1 else pick.scale**power), total)
        return total.reshape(-1, self.outputs)

    def by_output(self) -> Iterator[Product]:
        """Yield a product for each output, which add up to this one."""
        places = [np.divmod(pick.places, self.outputs) for pick in self.picks]
        for k in range(self.outputs):
            parts = zip(self.picks, places, strict=True)
            picks = tuple(Pick(pick.scale * (own == k), rows) for pick, (rows, own) in parts)
            yield Product(self.features, self.start + k * self.features.matrix.shape[1], 1, picks)

    def take(self, rows: Array) -> Product:
        """The product for these scores, with only the rows of features that they use."""
        picks, outputs = [pick.take(rows) for pick in self.picks], self.outputs
        if len(picks) == 1 == outputs and isinstance(self.picks[0].index, slice):
            own = Pick(picks[0].scale, slice(0, len(rows)))
            return replace(self, features=self.features.take(picks[0].places), picks=(own,))
        data_rows, classes = np.divmod([pick.places for pick in picks], outputs)
        used, places = renumbered(data_rows)
        indices = places * outputs + classes
        own_picks = tuple(map(Pick, (pick.scale for pick in picks), indices))
        return replace(self, features=self.features.take(used), picks=own_picks)


@dataclass(frozen=True, eq=False)
class Design:
    """A matrix A with a row for each score and a column for each variable, which is not formed."""

    shape: tuple[int, int]
    picks: tuple[Pick, ...] = ()
    products: tuple[Product, ...] = ()

    @staticmethod
    def of(matrix: Array) -> Design:
        """Return the design that is this matrix."""
        whole = Pick(np.ones(matrix.shape[0]), slice(0, matrix.shape[0]))
        return Design(matrix.shape, (), (Product(Features.of(matrix), 0, 1, (whole,)),))

    @property
    def is_diagonal(self) -> bool:
        """Whether each score is a multiple of one variable, as the scores of a penalty are."""
        return len(self.picks) == 1 and not self.products

    @property
    def is_sparse(self) -> bool:
        return all(product.features.is_sparse for product in self.products)

    @cached_property
    def stored(self) -> int:
        """About how many numbers one product with the design reads."""
        reads = (each.features.stored * each.outputs for each in self.products)
        return sum(reads) + self.shape[0] * len(self.picks)

    @property
    def work(self) -> int:
        """The number of entries in a dense matrix whose product with a vector takes about as long.
        Dense features serve several outputs in little more time than one."""
        if self.is_sparse:
            return SPARSE_WORK * self.stored
        return sum(each.features.stored for each in self.products)

    def dot(self, x: Array) -> Array:
        """`A @ x`."""
        scores = np.zeros(self.shape[0])
        tables = ((each.table(x), each.picks) for each in self.products)
        for table, picks in ((x, self.picks), *tables):
            for pick in picks:
                scores += pick.scale * table[pick.index]
        return scores

    def transposed_dot(self, u: Array) -> Array:
        """`A.T @ u`."""
        if self.stored > MANY_STORED and FEW_USED * np.count_nonzero(used := u != 0) < len(u):
            rows = np.flatnonzero(used)
            return self.take(rows).transposed_dot(u[rows])
        total = np.zeros(self.shape[1])
        for pick in self.picks:
            pick.scatter(pick.scale * u, total)
        for each in self.products:
            table = each.gathered(u)
            weights = table[:, 0] if each.outputs == 1 else table.T
            own = total[each.columns].reshape(*weights.shape[:-1], -1)
            own += each.features.transposed_dot(weights)
        return total

    def squares(self, weights: Array) -> Array:
        """The diagonal of `A.T @ diag(weights) @ A`, but for what two picks add together."""
        total = np.zeros(self.shape[1])
        for pick in self.picks:
            pick.scatter(pick.scale**2 * weights, total)
        for each in self.products:
            total[each.columns] += each.features.squares(each.gathered(weights, 2)).ravel()
        return total

    @cached_property
    def mean_squares(self) -> Array:
        """The mean square of each column. For a large dense design it comes from a sample."""
        most = min((each.features.sampled for each in self.products), default=SAMPLE)
        height, stride = self.shape[0], self.shape[0] // most | 1
        if stride > 1 and not self.is_sparse:
            return self.take(np.arange(0, height, stride)).mean_squares
        return self.squares(np.full(height, 1 / max(height, 1)))

    def take(self, rows: Array) -> Design:
        """The design of these scores, whose numbers ascend."""
        if len(rows) == self.shape[0]:
            return self
        picks = tuple(pick.take(rows) for pick in self.picks)
        products = tuple(each.take(rows) for each in self.products)
        return Design((len(rows), self.shape[1]), picks, products)

    def weighted_rows(self, rows: Array, factors: Array) -> Array:
        """Return the rows for these scores as a dense matrix, each times its factor."""
        return self.take(rows).scaled(factors).dense()

    def formed(self) -> Design:
        """Return the same design with its matrix formed, if that is small and has features."""
        is_small = self.products and self.shape[0] * self.shape[1] <= FORMED
        return FormedDesign(self.shape, self.picks, self.products) if is_small else self

    def pruned(self, rows: Array) -> Design:
        """Return the design without the picks and products that are 0 in all of these scores."""
        picks = tuple(pick for pick in self.picks if pick.scale[rows].any())
        used = (each for each in self.products if any(e.scale[rows].any() for e in each.picks))
        return Design(self.shape, picks, tuple(used))

    def columns(self, variables: Array) -> Array:
        """The columns for these few variables, which multiply no features."""
        matrix = np.zeros((self.shape[0], len(variables)))
        for pick in self.picks:
            matrix += pick.scale[:, None] * (pick.places[:, None] == variables)
        return matrix

    def without(self, variables: Array) -> Design:
        """The design with zeros in the marked columns, which multiply no features."""
        kept = (Pick(pick.scale * ~variables[pick.index], pick.index) for pick in self.picks)
        return replace(self, picks=tuple(pick for pick in kept if pick.scale.any()))

    def narrowed(self, kept: Array) -> Design:
        """Return the design of the marked variables alone. If the outputs of a product keep
        different features, each gets a product of its own."""
        if kept.all():
            return self
        places, products = np.cumsum(kept) - 1, []
        picks = (Pick(e.scale * kept[e.index], places[e.places].clip(0)) for e in self.picks)
        for whole in self.products:
            table = kept[whole.columns].reshape(whole.outputs, -1)
            for each in [whole] if np.all(table == table[0]) else whole.by_output():
                if len(used := np.flatnonzero(kept[each.columns][: table.shape[1]])):
                    features, start = each.features.narrowed(used), places[each.start + used[0]]
                    products.append(replace(each, features=features, start=start))
        return Design((self.shape[0], places[-1] + 1), tuple(picks), tuple(products))

    def dense(self) -> Array:
        matrix, rows = np.zeros(self.shape), np.arange(self.shape[0])
        for place, each in enumerate(self.products):
            features, weights = each.features.dense(), matrix[:, each.columns]
            for pick in each.picks:
                if each.outputs == 1 and place == 0 and pick is each.picks[0]:
                    np.multiply(pick.scale[:, None], features[pick.index], out=weights)
                elif each.outputs == 1:
                    weights += pick.scale[:, None] * features[pick.index]
                else:
                    used, classes = np.divmod(pick.places, each.outputs)
                    by_class = weights.reshape(len(rows), each.outputs, features.shape[1])
                    by_class[rows, classes] += pick.scale[:, None] * features[used]
        for pick in self.picks:
            matrix[rows, pick.places] += pick.scale
        return matrix

    def mixed(self, mix: sparse.sparray) -> Array:
        """Return `mix @ A` as a dense matrix, without forming A."""
        entries, (height, width) = mix.tocoo(), (mix.shape[0], self.shape[1])
        rows, scores, matrix = entries.row.astype(np.intp), entries.col, np.zeros((height, width))
        for pick in self.picks:
            places = rows * width + pick.places[scores]
            np.add.at(matrix.ravel(), places, entries.data * pick.scale[scores])
        for each in self.products:
            features = each.features.matrix if each.features.is_sparse else each.features.dense()
            for pick in each.picks:
                used, classes = np.divmod(pick.places[scores], each.outputs)
                own = entries.data * pick.scale[scores], (rows * each.outputs + classes, used)
                shares = sparse.coo_array(own, (height * each.outputs, features.shape[0]))
                matrix[:, each.columns] += as_dense(shares @ features).reshape(height, -1)
        return matrix

    def sparse(self) -> sparse.csr_array:
        rows = np.arange(self.shape[0] + 1)
        parts = [(pick.scale, pick.places, rows) for pick in self.picks]
        for each in self.products:
            features = each.features
            matrix = features.matrix if features.is_sparse else sparse.csr_array(features.dense())
            for pick in each.picks:
                used, classes = np.divmod(pick.places, each.outputs)
                is_whole = isinstance(pick.index, slice) and each.outputs == 1
                own = matrix if is_whole else matrix[used]
                counts, first = np.diff(own.indptr), each.start + classes * matrix.shape[1]
                values = np.repeat(pick.scale, counts)
                values *= own.data
                columns = own.indices + np.repeat(first, counts) if first.any() else own.indices
                parts.append((values, columns, own.indptr))
        matrices = [sparse.csr_array(part, self.shape) for part in parts]
        return sum(matrices[1:], matrices[0]) if matrices else sparse.csr_array(self.shape)

    def scaled(self, factors: Array | float) -> Design:
        """The design with each score multiplied by its factor."""

        def times(picks: tuple[Pick, ...]) -> tuple[Pick, ...]:
            return tuple(Pick(pick.scale * factors, pick.index) for pick in picks)

        products = tuple(replace(each, picks=times(each.picks)) for each in self.products)
        return Design(self.shape, times(self.picks), products)


class FormedDesign(Design):
    """A small design whose products use its dense matrix."""

    @cached_property
    def matrix(self) -> Array:
        return self.dense()

    def dot(self, x: Array) -> Array:
        return self.matrix @ x

    def transposed_dot(self, u: Array) -> Array:
        return u @ self.matrix

    def weighted_rows(self, rows: Array, factors: Array) -> Array:
        return self.matrix[rows] * factors[:, None]

    def formed(self) -> Design:
        return self

    def pruned(self, rows: Array) -> Design:
        return self


def stacked(designs: list[Design]) -> Design:
    """One design with the scores of all these, one after another.

    Their first picks become one pick, and so do their second, with a scale of 0 where a design has
    too few. Products with the same features and weights are joined in the same way.
    """
    if len(designs) == 1:
        return designs[0]

    def joined(groups: list[tuple[Pick, ...]]) -> tuple[Pick, ...]:
        picks = []
        for place in range(max(map(len, groups))):
            parts = [
                group[place] if place < len(group) else Pick(np.zeros(design.shape[0]), 0)
                for group, design in zip(groups, designs, strict=True)
            ]
            scale = np.concatenate([part.scale for part in parts])
            picks.append(Pick(scale, np.concatenate([part.places for part in parts])))
        return tuple(picks)

    def key(product: Product) -> Any:
        return id(product.features.matrix), product.start

    own = [{key(each): each for each in design.products} for design in designs]
    products = tuple(
        replace(first, picks=joined([each[name].picks if name in each else () for each in own]))
        for name, first in {name: p for each in own for name, p in each.items()}.items()
    )
    shape = sum(design.shape[0] for design in designs), designs[0].shape[1]
    return Design(shape, joined([design.picks for design in designs]), products)
