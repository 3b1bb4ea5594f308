"""A model that is written as a dual, read as the risk whose multipliers its variables are.

    minimise  λ/2 * vᵀKv + Σ softness * a² / 2 + c·a   where v = B a,
    with  lower <= a <= upper,  a few rows `E a + e` that are 0 or at least 0,  caps on sums of a

is the negative of the risk with the scores `Eᵀb - c - BᵀK x`, a hinge for each with these bounds,
the square `xᵀKx / (2 λ)` and the linear term `e·b`. So the rows' multipliers b are its intercepts.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.atoms.quadratic import PRODUCT, SQUARE
from svmdsl.compiler import Inputs
from svmdsl.language import tree as t
from svmdsl.normal import terms
from svmdsl.normal.pieces import Piece
from svmdsl.normal.problem import Expanded, Relation
from svmdsl.normal.terms import Entry, Term
from svmdsl.problem import Array
from svmdsl.problem.operators import Gram
from svmdsl.risk.design import Design, Pick, Product
from svmdsl.risk.features import Features
from svmdsl.risk.gap import BALANCED
from svmdsl.risk.kernel import KernelWeights
from svmdsl.risk.losses import Hinge, Largest, Loss
from svmdsl.risk.margins import Margin, tolerance
from svmdsl.risk.methods.dual import MOST_INTERCEPTS
from svmdsl.risk.reading.affine import Affine, Layout
from svmdsl.risk.reading.cells import Bindings, Cells, KnownSum, NotRisk
from svmdsl.risk.reading.instance import Instance, Multipliers, Optimum, Recentring
from svmdsl.risk.reading.quadratic import IndexedMatrix, QuadraticForm
from svmdsl.risk.risk import Cost, Iterate, Risk

MOST_PICKS = 4
"""The most kernel points that one variable may weigh, and the most rows of E that it may be in."""


class DualForm:
    """A problem in the form above, with no data. `NotRisk` is raised if it has no such form."""

    def __init__(self, problem: Expanded, row_axis: t.Axis | None) -> None:
        self.problem, self.row_axis, pieces = problem, row_axis, problem.pieces
        variables, quadratics, squares = problem.variables, [], list[Term]()
        if problem.unread or not _is_in_multipliers(problem, row_axis):
            raise NotRisk("it is not a quadratic programme in multipliers")
        for term in problem.objective:
            match pieces.of(term):
                case Piece(_, ((own,),)) if own.unknown in variables and own.is_plain:
                    squares += terms.times((term.multiple,), terms.times((own.multiple,), (own,)))
                case Piece():
                    quadratics.append(QuadraticForm.of(term, pieces))
        sides = (term for form in quadratics for term in form.left + form.right)
        if len(quadratics) != 1 or not all(term.unknown in variables for term in sides):
            raise NotRisk("it has no single quadratic form")
        self.quadratic = quadratic = quadratics[0]
        self.features = _features_of(quadratic.matrix, row_axis) if quadratic.is_squares else None
        """The name of the data whose rows the form adds up, if it is the square of such a sum."""
        self.sides = [Affine(side, variables, pieces) for side in (quadratic.left, quadratic.right)]
        self.rows = [Affine(each.body, variables, pieces) for each in problem.relations]
        linear = pieces.left_out(problem.objective)
        self.constant = KnownSum(tuple(term for term in linear if not term.unknown))
        self.costs, self.curvatures = self._coefficients(linear), self._coefficients(squares)
        self.lower = [None if v.lower is None else KnownSum(v.lower) for v in variables.values()]
        self.upper = [None if v.upper is None else KnownSum(v.upper) for v in variables.values()]

    def _coefficients(self, value: Sequence[Term]) -> list[KnownSum]:
        """Return the coefficient of each variable in these terms."""
        own = self.problem.variables.values()
        return [KnownSum(terms.coefficient(value, variable.entry)) for variable in own]

    def bind(self, inputs: Inputs) -> DualInstance:
        return DualInstance(self, Bindings(inputs))


def _is_in_multipliers(problem: Expanded, row_axis: t.Axis | None) -> bool:
    """Whether the objective is quadratic, every variable has a real entry for each row, and every
    constraint is linear and either adds up the rows or has one for each."""
    for relation in problem.relations:
        adds_rows = any(row_axis in terms.shape_of(term.summed) for term in relation.body)
        if adds_rows and row_axis in terms.shape_of(relation.at):
            return False
        if relation.link or relation.operator == ">" or any(map(problem.pieces.of, relation.body)):
            return False
    own = problem.variables.values()
    is_real = all(
        row_axis in v.entry.shape and not (v.integer or v.symmetric or v.strict) for v in own
    )
    return is_real and {*map(problem.pieces.atom_of, problem.objective)} <= {None, SQUARE, PRODUCT}


def _features_of(matrix: IndexedMatrix, axis: t.Axis | None) -> str:
    """Return the name of the data matrix whose rows, on this axis, a squared sum adds up."""
    entry, at = matrix.factor, (matrix.down, matrix.across)
    if isinstance(entry, Entry) and (entry.symbol.kind, entry.at, at[0].axis) == ("data", at, axis):
        return entry.name
    raise NotRisk("its square is not that of a sum of the data's rows")


@dataclass(frozen=True, eq=False)
class _Rows:
    """A constraint with its data: `matrix @ a + constants` is 0, or at least 0."""

    relation: Relation
    cells: Cells
    matrix: sparse.csr_array
    constants: Array


class DualInstance(Instance):
    """A `DualForm` with its data. The risk's x has the intercepts b, and then the weights."""

    is_dual = True

    def __init__(self, form: DualForm, bindings: Bindings) -> None:
        self.form, self.bindings, variables = form, bindings, form.problem.variables
        self.cells = {name: bindings.cells(v.at, v.guards) for name, v in variables.items()}
        self.layout = Layout({name: cells.shape for name, cells in self.cells.items()})
        places = [self.layout.columns(n).start + e.grid.positions for n, e in self.cells.items()]
        self.entries = np.concatenate(places)
        """The place of each unknown in the layout, which also has the entries that guards leave
        out."""
        self._read_rows()
        points, weight = self._points()
        design, kernel = self._design(points)
        lower, upper = self._each(form.lower, -np.inf), self._each(form.upper, np.inf)
        losses = self._losses(lower, upper, 2 * self._each(form.curvatures))
        self.order, offset = [rows for rows, _ in losses], -self._each(form.costs)
        costs = [Cost(loss, design.take(rows), offset[rows]) for rows, loss in losses]
        if len(signed := np.flatnonzero(self.is_signed)):
            bound = Design((len(signed), design.shape[1]), (Pick(-np.ones(len(signed)), signed),))
            costs.append(Cost(Hinge(0.0, np.inf), bound, np.zeros(len(signed))))
        weights = design.shape[1] - len(self.constants)
        ridge = np.append(0 * self.constants, np.full(weights, 1 / (2 * weight)))
        linear, constant = np.pad(self.constants, (0, weights)), form.constant.at(bindings.cells())
        self.risk = Risk(tuple(costs), ridge, linear, -float(constant), kernel)

    def _each(self, values: Sequence[KnownSum | None], default: float = 0.0) -> Array:
        """Evaluate a known sum for each variable, and return a number for each unknown."""
        pairs = zip(values, self.cells.values(), strict=True)
        return np.concatenate([v.each(c) if v else np.full(c.size, default) for v, c in pairs])

    def _design(self, points: sparse.csr_array) -> tuple[Design, KernelWeights | None]:
        """Return the design of the scores, and the kernel unless the features can be used
        directly."""
        form, bindings, first = self.form, self.bindings, len(self.constants)
        (size,) = bindings.shape((form.quadratic.matrix.down.axis,))
        count, outputs = len(self.entries), points.shape[0] // size
        intercepts = _picks(self.balance.T, 0)
        if form.features:
            matrix = bindings.arrays[form.features]
        else:
            gram = form.quadratic.matrix.gram(bindings)
            if not (isinstance(gram, Gram) and gram.is_linear and gram.is_symmetric):
                picks = _picks(-points.T, first) + intercepts
                design = Design((count, first + outputs * size), picks)
                return design, KernelWeights(gram, first, outputs)
            matrix = gram.formula.left  # type: ignore[attr-defined]
        by_output = _picks(-points.T, 0)
        by_row = (Pick(e.scale, e.places % size * outputs + e.places // size) for e in by_output)
        product = Product(Features.of(matrix), first, outputs, tuple(by_row))
        return Design((count, product.columns.stop), intercepts, (product,)), None

    def _matrix(self, affine: Affine, cells: Cells) -> sparse.csr_array:
        """Return the matrix of an affine sum, with a row for each cell and a column for each
        unknown."""
        return affine.design(cells, self.layout).sparse()[:, self.entries]

    def _points(self) -> tuple[sparse.csr_array, float]:
        """Return the matrix B, and the factor λ/2 of `vᵀKv`."""
        form = self.form.quadratic
        cells = self.bindings.cells((*form.outer, form.matrix.down))
        left, right = (self._matrix(side, cells) for side in self.form.sides)
        weight = float(left.multiply(right).sum() / left.multiply(left).sum())
        if not (weight > 0 and abs(right - weight * left).max() <= 1e-14 * abs(right).max()):
            raise NotRisk("its quadratic form is not a square")
        return left, weight

    def _read_rows(self) -> None:
        """Sort the constraints into `few`, the rows of E, and `caps`, the bounds on disjoint
        sums."""
        bindings, relations = self.bindings, self.form.problem.relations
        self.few, self.caps = list[_Rows](), list[_Rows]()
        for relation, affine in zip(relations, self.form.rows, strict=True):
            cells = bindings.cells(relation.at, relation.guards)
            rows = _Rows(relation, cells, self._matrix(affine, cells), affine.offset.each(cells))
            rows.matrix.eliminate_zeros()
            is_cap = self.form.row_axis in cells.grid.axes or cells.size > MOST_INTERCEPTS
            (self.caps if is_cap else self.few).append(rows)
        empty = sparse.csr_array((0, len(self.entries)))
        self.balance = sparse.vstack([empty, *(rows.matrix for rows in self.few)], "csr")
        self.constants = np.concatenate([[], *(rows.constants for rows in self.few)])
        signs = [rows.relation.operator == ">=" for rows in self.few for _ in rows.constants]
        self.is_signed = np.array(signs, dtype=bool)

    def _losses(self, lower: Array, upper: Array, softness: Array) -> list[tuple[Array, Loss]]:
        """Return each loss with its scores: a `Largest` for each block of caps, and then hinges."""
        found: list[tuple[Array, Loss]] = []
        left = np.ones(len(lower), dtype=bool)
        for block in self.caps:
            entries = block.matrix.tocoo()
            order = np.argsort(entries.col)
            rows, owners = entries.col[order], entries.row[order]
            sign, is_equal = entries.data[0] if entries.nnz else 0, block.relation.operator == "=="
            caps = -block.constants / (sign or 1)
            is_sum = np.all(entries.data == sign) and np.diff(block.matrix.indptr).all()
            is_cap = is_sum and (sign < 0 or is_equal) and caps.min() > 0
            is_disjoint = np.all(np.diff(rows) > 0) and left[rows].all()
            is_plain = (lower[rows] == 0) & (softness[rows] == 0) & (upper[rows] >= caps[owners])
            if not (is_cap and is_disjoint and is_plain.all()):
                raise NotRisk("a constraint on each row is not a cap on a sum")
            found.append((rows, Largest(Hinge(caps if is_equal else 0.0, caps), owners)))
            left[rows] = False
        if softness.min() < 0 or np.any(lower > upper):
            raise NotRisk("it is not convex, or its bounds cross")
        kinds = 4 * (softness > 0) + 2 * np.isinf(lower) + np.isinf(upper)
        for kind in np.unique(kinds[left]):
            rows = np.flatnonzero(left & (kinds == kind))
            found.append((rows, Hinge(lower[rows], upper[rows], softness[rows])))
        return found

    def bounds(self, found: Optimum) -> tuple[float, float]:
        return -found.bound, -found.value

    def variables(self, found: Optimum) -> Mapping[str, Any]:
        a = np.zeros(len(self.entries))
        for rows, part in zip(self.order, found.multipliers or [], strict=False):
            a[rows] = part + 0.0
        parts = np.split(a, np.cumsum([cells.size for cells in self.cells.values()]))
        return {name: cells.grid.spread(parts.pop(0)) for name, cells in self.cells.items()}

    def multipliers(self, x: Array, u: list[Array], price: float | None = 0.0) -> list[Multipliers]:
        values = np.split(x, np.cumsum([rows.cells.size for rows in self.few], dtype=int))[:-1]
        for rows, cost in zip(self.caps, self.risk.costs, strict=False):
            assert isinstance(cost.loss, Largest)
            level = cost.loss.largest(cost.scores(self.risk.image(x)))
            level = level if rows.relation.operator == "==" else np.maximum(level, 0)
            values.append(level / -rows.matrix.data[0])
        pairs = zip(self.few + self.caps, values, strict=True)
        return [Multipliers(rows.relation, rows.cells.grid, own) for rows, own in pairs]

    def squared(self, found: Optimum) -> Sequence[tuple[Array, Array]]:
        if self.risk.kernel:
            return ()
        own, total = ~self.risk.free, sum(np.abs(u).sum() for u in found.multipliers or ())
        sizes = np.sqrt(self.risk.costs[0].design.mean_squares) * total
        return [((found.x * self.risk.ridge)[own], BALANCED * sizes[own])]

    def point(self, variables: Mapping[str, Any], multipliers: Mapping[str, Any]) -> Iterate:
        dense = {n: v.toarray() if sparse.issparse(v) else v for n, v in variables.items()}
        a, x = self.layout.joined(dense)[self.entries], np.zeros(self.risk.width)
        own = (np.ravel(multipliers[e.relation.name])[e.cells.grid.positions] for e in self.few)
        x[: len(self.constants)] = np.concatenate([[], *own])
        u = [a[rows] for rows in self.order]
        if self.is_signed.any():
            u.append((self.balance @ a + self.constants)[self.is_signed])
        return Iterate(self.risk.stationary(x, u), u)

    def margins(self, x: Array, u: list[Array] | None, seen: Recentring) -> list[Margin]:
        found, image = [], self.risk.image(x)
        for number, rows in enumerate(self.order):
            cost = seen(self.risk.costs[number])
            z, first = cost.scores(image), 0
            near = tolerance(self.risk, cost, x, image, z)
            margin = Margin.of(cost, z, u[number] if u else None, near)
            for cells in self.cells.values():
                own = np.flatnonzero((rows >= first) & (rows < first + cells.size))
                if len(own) and (places := cells.rows(self.form.row_axis)):
                    found.append(margin.at(own, [each[rows[own] - first] for each in places]))
                first += cells.size
        return found


def _picks(matrix: Any, start: int) -> tuple[Pick, ...]:
    """Write a sparse matrix with short rows as picks: each row's first entry, its second, and so
    on."""
    matrix = sparse.csr_array(matrix)
    counts = np.diff(matrix.indptr)
    if counts.max(initial=0) > MOST_PICKS:
        raise NotRisk("a variable is in too many sums")
    picks = []
    for place in range(counts.max(initial=0)):
        entries = np.minimum(matrix.indptr[:-1] + place, matrix.nnz - 1)
        index = start + matrix.indices[entries].astype(np.intp)
        picks.append(Pick(matrix.data[entries] * (counts > place), index))
    return tuple(picks)
