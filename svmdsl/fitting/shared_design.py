"""Solving every pair of classes, or each class against the rest, as row numbers into one design.

Where a row's loss depends on no other row, the model is given its data only once, with two copies
of each row: row i is copy 2i as -1, and copy 2i + 1 as +1. A part takes one copy of each of its
rows, and so has just the risk that its own data would give. That serves any model with one
intercept, one ridge, and for each row a `Hinge` of a multiple of its decision.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl import progress
from svmdsl.data import Dataset
from svmdsl.data.arrays import cut
from svmdsl.data.parts import REST, in_part, part, sides_of
from svmdsl.fitting.separability import is_separable
from svmdsl.fitting.specification import Specification
from svmdsl.language.walk import names_in
from svmdsl.problem import Array
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.metrics import DotProducts
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.decisions import PROBES, DecisionFunction, Formula, Hyperplane, alike
from svmdsl.results.degenerate import rounding_between_classes
from svmdsl.results.stacking import Stacked
from svmdsl.risk import gap, ties
from svmdsl.risk.design import Design, Pick
from svmdsl.risk.kernel import KernelWeights
from svmdsl.risk.losses import Hinge
from svmdsl.risk.methods import smo
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.risk import Cost, Iterate, Risk
from svmdsl.risk.solving import SMO, Start

Params = Mapping[str, float]


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise NotRisk(reason)


class SharedDesign:
    """A model in risk form on both copies of the rows, for the parts that the multiclass `scheme`
    makes, in a job of about so many `fits`. `NotRisk` is raised wherever the parts turn out to need
    fitting one by one."""

    def __init__(
        self, model: Specification, data: Dataset, params: Params, scheme: str, fits: float
    ) -> None:
        form, request = model.risk_forms[0], model.request
        _require(form.expansion and is_separable(model, params), "its rows depend on each other")
        _require(not (data.schema.categories or request.unlabelled), "its parts differ in more")
        self.model, self.data, self.sides = model, data, sides_of(data, scheme)
        self.codes = codes = data.arrays[target := request.target or ""]
        rows = ((np.flatnonzero(in_part(codes, *each)), each[1]) for each in self.sides.tolist())
        self.copies = [2 * own + (codes[own] == positive) for own, positive in rows]
        _require(len(largest := max(self.copies, key=len)) <= smo.ONE_SET, "its parts are large")
        twice, axes = np.arange(2 * len(codes)) // 2, {e.name: e.axes for e in request.arrays}
        arrays = {n: cut(e, axes[n], {request.row_axis: twice}) for n, e in data.arrays.items()}
        arrays[target] = np.arange(len(twice)) % 2 * 2.0 - 1
        weights = None if data.weights is None else data.weights[twice]
        both = replace(part(data, REST, 1), arrays=arrays, weights=weights)
        self.inputs = model.bind(both, params)
        self.lengths = {**self.inputs.lengths, str(request.row_axis): len(self.copies[0])}
        """The axes' lengths for a predictor, which are those of the first part."""
        self._read(form.bind(self.inputs).instance, form.expansion)
        risk = replace(self.risk, costs=(self.risk.costs[0].take(largest),))
        suits = not risk.costs[0].loss.is_square if risk.kernel else smo.suits_features(risk, fits)
        _require(suits and SMO.load(), "another method is quicker")
        import_module(smo.SUBSETS)
        self.started = time.perf_counter()  # Loading the loops is no part of a solve's time.

    def _read(self, instance: Any, found: Any) -> None:
        """Set the kernel, the ridge, and the table that `Subset.minimum` takes. `found` is the
        decision's `Expansion`."""
        risk, X = instance.risk, self.inputs.arrays[self.data.features or ""]
        self.found, self.risk, self.ridge, self.X = found, risk, risk.ridge.max(), X
        self.gram = risk.kernel.gram if risk.kernel else Gram(DotProducts(X, X), X.shape[:1] * 2)
        is_own = self.inputs.arrays[found.matrix] is X if found.kernel else not risk.kernel
        _require(is_own and isinstance(self.gram, Gram), "its kernel is not one of the rows")
        # A linear term or a square for each row is no cost, but its scores are among the parts.
        count = sum(len(e.cost.offset) for e in instance.parts) - X.shape[1] * (not risk.kernel)
        is_plain = count == X.shape[0] and not (instance.needs_check or risk.constant)
        _require(is_plain and len(risk.costs) == 1, "it is not one loss and one ridge")
        (cost,), probe = risk.costs, np.cos(np.arange(risk.width))
        self.named, loss = instance.layout.named(probe), cost.loss
        _require(len(cost.offset) == count, "some row has no score, or several")
        _require(isinstance(loss, Hinge) and loss.slope_size < np.inf, "its loss is no hinge")
        weights, offset = found.coefficients(self.named)
        self.sign = found.coefficients(instance.layout.named(1.0 * risk.free))[1]
        scale = cost.design.dot(risk.free / self.sign)
        decisions = (weights if found.kernel else X @ weights) + offset
        is_even = np.count_nonzero(risk.ridge == self.ridge) == len(weights) == risk.width - 1
        is_multiple = scale.all() and alike(cost.design.dot(probe), scale * decisions)
        _require(is_even and is_multiple, "a score is no multiple of its row's decision")
        fields = scale, cost.offset, loss.lower, loss.upper, loss.softness
        self.table = np.array(np.broadcast_arrays(*fields))

    def solved(self) -> Iterator[gap.Certificate]:
        """Yield each part's optimum: a coefficient for each of its rows, and then the intercept,
        which is in the middle of any tie. Its weights are clear of the rounding."""
        from svmdsl.risk.methods.smo.subset import Subset

        for done, own in enumerate(self.copies):
            progress.report(f"solving part {done + 1} of {len(self.sides)}", done / len(self.sides))
            subset: Any = Subset(self.gram, own)
            table, size = self.table.take(own, axis=1), len(own)
            picks = Pick(table[0], slice(0, size)), Pick(table[0], size)
            cost = Cost(Hinge(*table[2:]), Design((size, size + 1), picks), table[1])
            ridge = np.append(np.full(size, self.ridge), 0.0)
            risk = Risk((cost,), ridge, 0 * ridge, kernel=KernelWeights(subset, 0, 1))
            found = gap.certify(risk, *subset.minimum(table, self.ridge))
            is_clear = found.rounding < RELATIVE * (found.penalty or 0)
            _require(found.meets() and is_clear, "a part needs more care")
            is_untied = ties.is_untied(risk, found.multipliers)
            yield found if is_untied else replace(found, x=ties.middle([risk], found.x)[0])

    def starts(self, solved: Sequence[gap.Certificate]) -> dict[Any, Start]:
        """Return the `Starts` from which a fit of each part's own data takes no step. They have no
        size, so that their multipliers are not rescaled."""
        zeros = None if self.risk.kernel else np.zeros(self.risk.width)
        points = (Iterate(each.x if zeros is None else zeros, each.multipliers) for each in solved)
        places = ((tuple(each), 0) for each in self.sides.tolist())
        return {k: Start(each, [np.nan], 0.0) for k, each in zip(places, points, strict=True)}

    def rounding(self, solved: Sequence[gap.Certificate]) -> float:
        """Return how near 0 a decision must be to count as 0 in every part."""
        places = np.outer([*map(len, self.copies)], np.arange(PROBES)) // PROBES
        rows = np.array([*map(np.take, self.copies, places)])
        scores = np.array([*map(np.take, (each.scores[0] for each in solved), places)])
        return rounding_between_classes(((scores - self.table[1, rows]) / self.table[0, rows]).T)

    def decision(self, points: Sequence[Array]) -> DecisionFunction:
        """Return the decision that has a column for each part, from the parts' optima. A kernel's
        rows are held once, and those of a class lie together."""
        found, copies = self.found, self.copies
        values, offsets = [x[:-1] for x in points], np.array([x[-1] for x in points])
        if not found.kernel:
            weights = [a @ self.X[own] for a, own in zip(values, copies, strict=True)]
            return Hyperplane(np.array(weights), offsets)
        formula = Formula.of(replace(self.inputs, solved=self.named))
        _require(not formula.hyperplane(), "its kernel is affine")
        ends = np.cumsum([0, *map(len, copies)])
        table = sparse.csr_array((np.concatenate(values), np.concatenate(copies) // 2, ends))
        table.eliminate_zeros()
        rows = (used := np.unique(table.indices))[np.argsort(self.codes[used], kind="stable")]
        own = {found.name: table[:, rows], names_in(*found.offsets)[0]: offsets / self.sign}
        axis = str(self.inputs.program.shapes[found.name][0])
        lengths = self.lengths | {axis: len(rows)}
        formula = formula.changed(own | {found.matrix: self.X[2 * rows]}, lengths)
        return Stacked(formula, axis, frozenset(own), len(points))
