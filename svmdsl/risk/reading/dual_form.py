"""A model that is written as a dual, read as the risk whose multipliers its variables are.

    minimise  λ/2 * vᵀKv + Σ softness * a² / 2 + c·a   where v = B a,
    with  lower <= a <= upper,  a few rows `E a + e` that are 0 or at least 0,  caps on sums of a

is the negative of the risk with the scores `Eᵀb - c - BᵀK x`, a hinge for each with these bounds,
the square `xᵀKx / (2 λ)` and the linear term `e·b`. So the rows' multipliers b are its intercepts.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.atoms.quadratic import PRODUCT, SQUARE
from svmdsl.compiler import Inputs
from svmdsl.language import tree as t
from svmdsl.normal import terms
from svmdsl.normal.problem import Expanded
from svmdsl.normal.terms import Entry, Sum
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
from svmdsl.risk.reading.cells import Known, NotRisk, Numbers
from svmdsl.risk.reading.instance import Instance, Multipliers, Optimum
from svmdsl.risk.reading.quadratic import Form
from svmdsl.risk.risk import Cost, Iterate, Risk

MOST_PICKS = 4
"""A variable may weigh so many points, or be in so many of the rows."""


class DualForm:
    """It raises `NotRisk` unless the problem has this form."""

    def __init__(self, problem: Expanded, row_axis: t.Axis | None) -> None:
        self.problem, self.row_axis, pieces = problem, row_axis, problem.pieces
        variables = problem.variables
        plain = all(
            row_axis in v.entry.shape and not (v.integer or v.psd or v.strict)
            for v in variables.values()
        )
        for relation in (each for each in problem.relations if row_axis in terms.shape_of(each.at)):
            plain &= not any(row_axis in terms.shape_of(term.summed) for term in relation.body)
        if (
            problem.unread
            or any(each.link for each in problem.relations)
            or not plain
            or any(
                e.operator == ">" or pieces.left_out(e.body) != e.body for e in problem.relations
            )
        ):
            raise NotRisk("it is not a quadratic programme in multipliers")
        forms, self.squares = [], dict[str, Sum]()
        for term in (term for term in problem.objective if pieces.of(term)):
            piece, outer = pieces.of(term), term.entry("primal")
            assert piece is not None and outer is not None
            entry = piece.body[0].entry("primal")
            if (
                piece.atom is SQUARE
                and entry
                and entry.name in variables
                and not piece.body[1:]
                and piece.body[0].is_plain
            ):
                factor = (piece.body[0].without(entry),)
                weight = terms.times(
                    (term.without(outer),),
                    terms.times(terms.times(factor, factor), terms.single(entry)),
                )
                self.squares[entry.name] = self.squares.get(entry.name, ()) + weight
            elif piece.atom in (SQUARE, PRODUCT):
                forms.append(Form.of(term, pieces))
            else:
                raise NotRisk("it is not a quadratic programme in multipliers")
        if len(forms) != 1 or not all(
            terms.unknowns((e,)) & variables.keys() for e in forms[0].left + forms[0].right
        ):
            raise NotRisk("it has no single quadratic form")
        (self.form,) = forms
        matrix = self.form.matrix
        if self.form.is_squares and not (
            isinstance(matrix.factor, Entry)
            and matrix.factor.at == (matrix.down, matrix.across)
            and matrix.factor.symbol.kind == "data"
            and matrix.down.axis == row_axis
        ):
            raise NotRisk("its square is not that of a sum of the data's rows")
        self.sides = [Affine(side, variables, pieces) for side in (self.form.left, self.form.right)]
        self.rows = [Affine(each.body, variables, pieces) for each in problem.relations]
        linear = pieces.left_out(problem.objective)
        self.constant = Known(tuple(term for term in linear if not term.entry("primal")))
        self.costs, self.curvatures = (
            {
                name: Known(
                    terms.coefficient([e for e in value if terms.unknowns((e,)) == {name}], v.entry)
                )
                for name, v in variables.items()
            }
            for value in (linear, sum(self.squares.values(), ()))
        )

    def bind(self, inputs: Inputs) -> DualInstance:
        return DualInstance(self, Numbers(inputs))


class DualInstance(Instance):
    is_dual = True

    def __init__(self, form: DualForm, numbers: Numbers) -> None:
        self.form, self.numbers, variables = form, numbers, form.problem.variables
        self.cells = {name: numbers.cells(v.at, v.guards) for name, v in variables.items()}
        self.layout = Layout.of({name: cells.shape for name, cells in self.cells.items()})
        self.entries = np.concatenate(
            [self.layout.starts[n] + c.grid.positions for n, c in self.cells.items()]
        )
        """Where each unknown lies among all the variables' entries."""

        def joined(values: Mapping[str, Known | None], default: float = 0.0) -> Array:
            parts = (
                np.full(c.size, default) if (v := values[n]) is None else v.each(c)
                for n, c in self.cells.items()
            )
            return np.concatenate(list(parts))

        lower = joined(
            {n: None if v.lower is None else Known(v.lower) for n, v in variables.items()}, -np.inf
        )
        upper = joined(
            {n: None if v.upper is None else Known(v.upper) for n, v in variables.items()}, np.inf
        )
        self.costs = joined(form.costs)
        self._read_rows()
        points, weight = self._points()
        count, width = len(self.entries), len(self.constants)
        outputs, size = (
            divmod(points.shape[0], rows := numbers.shape((form.form.matrix.down.axis,))[0])[0],
            rows,
        )
        features, gram = self._matrix()
        if gram is not None:
            kernel, block = KernelWeights(gram, width, outputs), outputs * size
            design = Design(
                (count, width + block), _picks(-points.T, width) + _picks(self.balance.T, 0)
            )
        else:
            assert features is not None
            kernel, block = None, outputs * features.matrix.shape[1]
            by_row = [
                Pick(e.scale, e.places % size * outputs + e.places // size)
                for e in _picks(-points.T, 0)
            ]
            product = Product(features, width, outputs, tuple(by_row))
            design = Design((count, width + block), _picks(self.balance.T, 0), (product,))
        self.order, costs = [], []
        for kept, loss in self._losses(lower, upper, 2 * joined(form.curvatures)):
            self.order.append(kept)
            costs.append(Cost(loss, design.take(kept), -self.costs[kept]))
        if len(signed := np.flatnonzero(self.is_signed)):
            bound = Design(
                (len(signed), width + block), (Pick(np.full(len(signed), -1.0), signed),)
            )
            costs.append(Cost(Hinge(0.0, np.inf), bound, np.zeros(len(signed))))
        ridge = np.append(np.zeros(width), np.full(block, 1 / (2 * weight)))
        linear = np.append(self.constants, np.zeros(block))
        self.risk = Risk(
            tuple(costs), ridge, linear, -float(form.constant.at(numbers.cells())), kernel
        )

    def _matrix(self) -> tuple[Features | None, Any]:
        """The features, where the form has them, or else its kernel."""
        matrix = self.form.form.matrix
        if self.form.form.is_squares:
            return Features.of(self.numbers.arrays[matrix.factor.name]), None  # type: ignore[attr-defined]
        gram = matrix.gram(self.numbers)
        is_linear = isinstance(gram, Gram) and gram.is_linear and gram.is_symmetric
        return (Features.of(gram.formula.left), None) if is_linear else (None, gram)  # type: ignore[union-attr]

    def _points(self) -> tuple[sparse.csr_array, float]:
        """The matrix B, and the number that the form is times `vᵀKv`."""
        form = self.form.form
        cells = self.numbers.cells((*form.outer, form.matrix.down))
        left, right = (
            side.design(cells, self.layout).sparse()[:, self.entries] for side in self.form.sides
        )
        weight = float(left.multiply(right).sum() / left.multiply(left).sum())
        if not (weight > 0 and abs(right - weight * left).max() <= 1e-14 * abs(right).max()):
            raise NotRisk("its quadratic form is not a square")
        return left, weight

    def _read_rows(self) -> None:
        """Sort the constraints into the few that are intercepts, and those that cap sums."""
        numbers, relations = self.numbers, self.form.problem.relations
        self.blocks = []
        for relation, affine in zip(relations, self.form.rows, strict=True):
            cells = numbers.cells(relation.at, relation.guards)
            matrix = affine.design(cells, self.layout).sparse()[:, self.entries]
            matrix.eliminate_zeros()
            is_cap = self.form.row_axis in cells.grid.axes or cells.size > MOST_INTERCEPTS
            self.blocks.append((relation, cells, matrix, affine.offset.each(cells), is_cap))
        few = [block for block in self.blocks if not block[-1]]
        self.balance = sparse.vstack(
            [sparse.csr_array((0, len(self.entries))), *(e[2] for e in few)], "csr"
        )
        self.constants = np.concatenate([[], *(e[3] for e in few)])
        self.is_signed = np.concatenate(
            [[], *(np.full(e[1].size, e[0].operator == ">=") for e in few)]
        )

    def _losses(self, lower: Array, upper: Array, softness: Array) -> list[tuple[Array, Loss]]:
        """The scores of each loss: a `Largest` for each block of caps, and hinges for the rest."""
        found: list[tuple[Array, Loss]] = []
        left = np.ones(len(lower), dtype=bool)
        for relation, _, matrix, constants, is_cap in self.blocks:
            if not is_cap:
                continue
            entries = matrix.tocoo()
            order = np.argsort(entries.col)
            rows, sign = entries.col[order], entries.data[0] if entries.nnz else 0
            caps, is_equal = -constants / (sign or 1), relation.operator == "=="
            is_sum = (
                np.all(entries.data == sign)
                and (sign < 0 or is_equal)
                and np.all(np.diff(rows) > 0)
            )
            is_sum = is_sum and np.diff(matrix.indptr).all() and caps.min() > 0 and left[rows].all()
            if (
                not is_sum
                or lower[rows].any()
                or softness[rows].any()
                or np.any(upper[rows] < caps[entries.row[order]])
            ):
                raise NotRisk("a constraint on each row is not a cap on a sum")
            found.append(
                (rows, Largest(Hinge(caps if is_equal else 0.0, caps), entries.row[order]))
            )
            left[rows] = False
        if softness.min() < 0 or np.any(lower > upper):
            raise NotRisk("it is not convex, or its bounds cross")
        kinds = 4 * (softness > 0) + 2 * np.isinf(lower) + np.isinf(upper)
        for kind in np.unique(kinds[left]):
            rows = np.flatnonzero(left & (kinds == kind))
            found.append((rows, Hinge(lower[rows], upper[rows], softness[rows])))
        return found

    def _joined(self, parts: list[Array]) -> Array:
        whole = np.zeros(len(self.entries))
        for rows, part in zip(self.order, parts, strict=False):
            whole[rows] = part
        return whole

    def bounds(self, found: Optimum) -> tuple[float, float]:
        return -found.bound, -found.value

    def variables(self, found: Optimum) -> Mapping[str, Any]:
        parts = np.split(
            self._joined(found.multipliers or []) + 0.0,
            np.cumsum([c.size for c in self.cells.values()]),
        )
        return {
            name: cells.grid.spread(part)
            for (name, cells), part in zip(self.cells.items(), parts, strict=False)
        }

    def multipliers(self, x: Array, u: list[Array], price: float | None = 0.0) -> list[Multipliers]:
        found, first, capped = [], 0, iter(self.risk.costs)
        for relation, cells, matrix, _, is_cap in self.blocks:
            if is_cap:
                cost = next(capped)
                assert isinstance(cost.loss, Largest)
                level = cost.loss.largest(cost.scores(self.risk.image(x)))
                values = (
                    level if relation.operator == "==" else np.maximum(level, 0)
                ) / -matrix.data[0]
            else:
                values, first = x[first : first + cells.size], first + cells.size
            found.append(Multipliers(relation, cells.grid, values))
        return found

    def squared(self, found: Optimum) -> Sequence[tuple[Array, Array]]:
        if self.risk.kernel:
            return ()
        own, (cost, *_) = ~self.risk.free, self.risk.costs
        sizes = np.sqrt(cost.design.mean_squares) * sum(
            np.abs(u).sum() for u in found.multipliers or ()
        )
        return [((found.x * self.risk.ridge)[own], BALANCED * sizes[own])]

    def name_of(self, place: int) -> str | None:
        return None

    def point(self, variables: Mapping[str, Any], multipliers: Mapping[str, Any]) -> Iterate:
        dense = {n: v.toarray() if sparse.issparse(v) else v for n, v in variables.items()}
        a, x = self.layout.joined(dense)[self.entries], np.zeros(self.risk.width)
        x[: len(self.constants)] = np.concatenate(
            [
                [],
                *(
                    np.ravel(multipliers[e[0].name])[e[1].grid.positions]
                    for e in self.blocks
                    if not e[-1]
                ),
            ]
        )
        u = [a[rows] for rows in self.order]
        if self.is_signed.any():
            u.append((self.balance @ a + self.constants)[self.is_signed > 0])
        return Iterate(self.risk.stationary(x, u), u)

    def margins(
        self, x: Array, u: list[Array] | None, seen: Callable[[Cost], Cost]
    ) -> list[Margin]:
        found, image, first = [], self.risk.image(x), 0
        for cells in self.cells.values():
            for number, (rows, cost) in enumerate(
                zip(self.order, map(seen, self.risk.costs), strict=False)
            ):
                own = np.flatnonzero((rows >= first) & (rows < first + cells.size))
                if len(own) and (places := cells.rows(self.form.row_axis)):
                    z = cost.scores(image)
                    margin = Margin.of(
                        cost, z, u[number] if u else None, tolerance(self.risk, cost, x, image, z)
                    )
                    found.append(margin.at(own, [each[rows[own] - first] for each in places]))
            first += cells.size
        return found


def _picks(matrix: Any, start: int) -> tuple[Pick, ...]:
    """A sparse matrix with short rows as picks: its first entries, its second, and so on."""
    matrix = sparse.csr_array(matrix)
    counts = np.diff(matrix.indptr)
    if counts.max(initial=0) > MOST_PICKS:
        raise NotRisk("a variable is in too many sums")
    picks = []
    for place in range(counts.max(initial=0)):
        entries = np.minimum(matrix.indptr[:-1] + place, matrix.nnz - 1)
        picks.append(
            Pick(
                matrix.data[entries] * (counts > place),
                start + matrix.indices[entries].astype(np.intp),
            )
        )
    return tuple(picks)
