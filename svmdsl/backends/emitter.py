"""A `Problem` as a Pyomo model, in the user's names, indices and directions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from pyomo.common.gc_manager import PauseGC
from pyomo.core import (
    Binary,
    ConcreteModel,
    Constraint,
    ConstraintList,
    Integers,
    NonNegativeReals,
    Objective,
    Reals,
    SOSConstraint,
    Var,
    VarList,
    maximize,
    minimize,
)
from pyomo.core.expr import (
    EqualityExpression,
    InequalityExpression,
    LinearExpression,
    MonomialTermExpression,
    SumExpression,
)
from scipy import sparse

from svmdsl.backends.formulas import cone_duals, formula
from svmdsl.backends.names import Names
from svmdsl.errors import SvmError
from svmdsl.problem import Array, Cones, Expression, Grid, Problem, Rows, Variables
from svmdsl.problem.choices import options
from svmdsl.problem.cones import CHOICE, SECOND_ORDER, SEMIDEFINITE
from svmdsl.problem.matrix import Matrix
from svmdsl.problem.quadratic import expand, layout


@dataclass(frozen=True, eq=False)
class Emitted:
    """A Pyomo model, and the way from what a solver says about it back to the problem's blocks."""

    model: ConcreteModel
    names: Mapping[str, str]
    """The model's attribute for each block: its own name, unless Python or Pyomo forbids that."""
    objective: Any
    """The model's `Objective`, or None."""
    variables: Sequence[Any]
    """The problem's variables, in flat order."""
    constraints: Sequence[Any]
    """The problem's rows; then for its cones, the rows that tie down the heads and tails of those
    of the second order, and the formula of any other."""
    columns: Mapping[str, slice]
    rows: Mapping[str, slice]
    signs: Array
    """The sign of each of `constraints`: -1 if it is the negative of the problem's body."""
    maximize: bool
    formulas: Sequence[Cones]

    def point(self, values: Sequence[float] | Array) -> dict[str, Array]:
        """A point by block, from one value for each of `variables`."""
        flat = np.array(values, dtype=float)
        return {name: flat[place] for name, place in self.columns.items()}

    def loaded_point(self) -> dict[str, Array]:
        """The values in the model. One that the solver never saw is as near 0 as it may be."""
        return self.point([_idle(v) if v.value is None else v.value for v in self.variables])

    def multipliers(self, values: Sequence[float] | Array) -> dict[str, Array]:
        """Multipliers by block, on the problem's bodies, from a weight on each of `constraints`."""
        flat = self.signs * values + 0.0
        return {name: flat[place] for name, place in self.rows.items()}

    def duals(self, rates: Sequence[float] | Array) -> dict[str, Array]:
        """An answer's duals, from how fast the model's optimum grows with each right side."""
        duals = self.multipliers(np.negative(rates) if self.maximize else rates)
        x = self.loaded_point() if self.formulas else {}
        return duals | {c.name: cone_duals(c, x, duals[c.name]) for c in self.formulas}


def emit(problem: Problem) -> Emitted:
    """The problem, which has no strict rows, as a Pyomo model."""
    assert all(rows.relation != ">" for rows in problem.rows.values())
    for cones in problem.cones.values():
        if cones.kind is SEMIDEFINITE:
            raise SvmError(
                "Pyomo, and the files that it writes, cannot hold a semidefinite matrix",
                cones.span,
                "this needs one",
                "solve it here: clarabel and scs take such models",
            )
    with PauseGC():
        return _Emitter(problem).emit()


def with_whole_bounds(problem: Problem) -> Problem:
    """GLPK refuses an integer variable whose bound is a fraction."""
    blocks = [block for block in problem.variables.values() if block.integer]
    return problem.including(
        *(replace(b, lower=np.ceil(b.lower), upper=np.floor(b.upper)) for b in blocks)
    )


class _Emitter:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.model = ConcreteModel(name="svmdsl")
        self.free = Names(dir(self.model))
        self.names = self.free.claim_all([*problem.variables, *problem.rows, *problem.cones])
        self.columns = problem.columns()
        self.variables: list[Any] = []

    def emit(self) -> Emitted:
        problem = self.problem
        for block in problem.variables.values():
            self.variables += self.add_variables(self.names[block.name], block)
        objective = None if problem.objective is None else self.add_objective(problem.objective)
        written = {name: self.add_rows(rows) for name, rows in problem.rows.items()}
        written |= {name: self.add_cones(cones) for name, cones in problem.cones.items()}
        places = layout({name: len(constraints) for name, constraints in written.items()})
        constraints = [constraint for block in written.values() for constraint in block]
        signs = np.ones(len(constraints))
        for name, rows in problem.rows.items():
            signs[places[name]] = -1 if rows.flipped else 1
        return Emitted(
            model=self.model,
            names=self.names,
            objective=objective,
            variables=self.variables,
            constraints=constraints,
            columns=self.columns,
            rows=places,
            signs=signs,
            maximize=problem.maximize,
            formulas=[c for c in problem.cones.values() if c.kind is not SECOND_ORDER],
        )

    def add_variables(self, name: str, block: Variables) -> list[Any]:
        binary = block.integer and np.all(block.lower == 0) and np.all(block.upper == 1)
        domain = Binary if binary else Integers if block.integer else Reals
        keys = _keys(block.grid)
        component = Var(domain=domain) if keys == [None] else Var(keys, domain=domain)
        self.model.add_component(name, component)
        entries = list(component.values())
        for place in np.flatnonzero(block.lower != -np.inf).tolist():
            entries[place].lower = float(block.lower[place])
        for place in np.flatnonzero(block.upper != np.inf).tolist():
            entries[place].upper = float(block.upper[place])
        return entries

    def add_objective(self, minimised: Expression) -> Any:
        """Multiplied out, with each pair of variables once: Σ_i x_i · Σ_{j ≥ i} q_ij x_j."""
        sign = -1.0 if self.problem.maximize else 1.0
        form = expand(minimised, self.columns)
        linear = sparse.csr_array(sign * form.linear[None, :])
        (affine,) = self.linear(linear, np.array([sign * form.constant]))
        hessian = form.hessian.sparse()
        upper = sparse.triu(hessian, 1) + sparse.diags_array(hessian.diagonal() / 2)
        partners = self.linear(sparse.csr_array(sign * upper), np.zeros(len(self.variables)))
        products = [x * row for x, row in zip(self.variables, partners, strict=True) if row.nargs()]
        objective = Objective(
            expr=_sum(affine, products), sense=maximize if self.problem.maximize else minimize
        )
        self.model.add_component(self.free.claim("objective"), objective)
        return objective

    def add_rows(self, rows: Rows) -> list[Any]:
        """The unknowns go left and a number right, so Pyomo has no cause to turn a row round."""
        body = -rows.body if rows.flipped else rows.body
        sides = zip(
            self.expressions(body.without_constant()), (0.0 - body.constant).tolist(), strict=True
        )
        if rows.relation == "==":
            relations = [EqualityExpression(pair) for pair in sides]
        else:
            relations = [
                InequalityExpression(pair if rows.flipped else pair[::-1], False) for pair in sides
            ]
        return self.add_constraints(self.names[rows.name], rows.grid, relations)

    def add_cones(self, cones: Cones) -> list[Any]:
        """Σ v² <= u² and u >= 0 over plain variables, which is the form that solvers recognise.

        Rows tie u to the heads and v to the tails. Their duals are the cones' duals.
        """
        if cones.kind is CHOICE:
            return self.add_choices(cones)
        if cones.kind is not SECOND_ORDER:
            return self.add_formulas(cones)
        name = self.names[cones.name]
        heads, head_ties = self.add_copy(f"{name}_head", cones.head, 0.0)
        tails, tail_ties = self.add_copy(f"{name}_tail", cones.tail, -np.inf)
        ends = np.searchsorted(cones.owners, np.arange(cones.size + 1)).tolist()
        excesses = [
            SumExpression([*(v**2 for v in tails[start:stop]), -(u**2)])
            for u, (start, stop) in zip(heads, pairwise(ends), strict=True)
        ]
        relations = [excess == 0 if cones.exact else excess <= 0 for excess in excesses]
        self.add_constraints(
            name, Grid.plain() if cones.size == 1 else Grid.plain(cones.size), relations
        )
        return head_ties + tail_ties

    def add_choices(self, cones: Cones) -> list[Any]:
        """Each row may fall short by a slack, but not the one that a binary picks: the two are a
        special ordered set, of which only one is not 0."""
        name, body = self.names[cones.name], options(cones)
        block = Variables.added(name, body.size, 0)
        slacks = self.add_variables(self.free.claim(f"{name}_short"), block)
        binary = replace(block, upper=np.ones(block.size), integer=True)
        picks = self.add_variables(self.free.claim(f"{name}_chosen"), binary)
        ends = pairwise(np.searchsorted(cones.owners, np.arange(cones.size + 1)).tolist())
        totals = [sum(picks[start:stop]) == 1 for start, stop in ends]
        self.add_constraints(self.free.claim(f"{name}_one"), Grid.plain(cones.size), totals)
        sets = SOSConstraint(range(body.size), rule=lambda _, k: [slacks[k], picks[k]], sos=1)
        self.model.add_component(self.free.claim(f"{name}_sets"), sets)
        rows = [row + slack >= 0 for row, slack in zip(self.expressions(body), slacks, strict=True)]
        return self.add_constraints(name, block.grid, rows)

    def add_formulas(self, cones: Cones) -> list[Any]:
        name = self.names[cones.name]
        heads, tails = ([*map(_plain, self.expressions(e))] for e in (cones.head, cones.tail))
        ends = np.searchsorted(cones.owners, np.arange(cones.size + 1)).tolist()
        spare = formula(cones, _Domains(self, name))
        relations = [
            InequalityExpression((0.0, spare(head, tails[start:stop])), False)
            for head, (start, stop) in zip(heads, pairwise(ends), strict=True)
        ]
        helper = self.problem.variables.get(cones.defines or "")
        grid = helper.grid if helper and helper.size == cones.size else Grid.plain(cones.size)
        return self.add_constraints(name, grid, relations)

    def add_copy(self, stem: str, affine: Expression, lower: float) -> tuple[list[Any], list[Any]]:
        """New variables, and the rows that make them equal to the expression."""
        block = Variables.added(stem, affine.size, lower)
        copies = self.add_variables(self.free.claim(stem), block)
        parts = zip(self.expressions(affine), copies, strict=True)
        ties = [part - copy == 0 for part, copy in parts]
        return copies, self.add_constraints(self.free.claim(f"{stem}_tie"), block.grid, ties)

    def add_constraints(self, name: str, grid: Grid, relations: list[Any]) -> list[Any]:
        keys = _keys(grid)
        if keys == [None]:
            component = Constraint(expr=relations[0])
        else:
            component = Constraint(keys, rule=dict(zip(keys, relations, strict=True)))
        self.model.add_component(name, component)
        return list(component.values())

    def expressions(self, expression: Expression) -> list[Any]:
        """One Pyomo expression a row. Products stay as they are, so a square is seen as one."""
        matrix = Matrix.stacking([expression], self.columns).sparse()
        affine = self.linear(matrix, expression.constant)
        if not expression.products:
            return affine
        terms: list[list[Any]] = [[] for _ in affine]
        for each in expression.products:
            left = self.expressions(each.left)
            if each.is_squares:
                products = [factor**2 for factor in left]
            else:
                products = [a * b for a, b in zip(left, self.expressions(each.right), strict=True)]
            weights = each.weights.sparse().tocoo()
            entries = (weights.row.tolist(), weights.col.tolist(), weights.data.tolist())
            for row, column, weight in zip(*entries, strict=True):
                terms[row].append(weight * products[column])
        return [_sum(*parts) for parts in zip(affine, terms, strict=True)]

    def linear(self, matrix: sparse.csr_array, constant: Array) -> list[Any]:
        """The rows of `matrix @ x + constant`."""
        variables = map(self.variables.__getitem__, matrix.indices.tolist())
        terms = list(map(MonomialTermExpression, zip(matrix.data.tolist(), variables, strict=True)))
        spans = zip(pairwise(matrix.indptr.tolist()), constant.tolist(), strict=True)
        return [
            LinearExpression([*terms[start:stop], number] if number else terms[start:stop])
            for (start, stop), number in spans
        ]


class _Domains:
    """Adds the variables that stand in for one block's arguments, where any are needed."""

    def __init__(self, emitter: _Emitter, stem: str) -> None:
        self.emitter, self.stem = emitter, stem

    @cached_property
    def lists(self) -> tuple[Any, Any]:
        copies, ties = VarList(domain=NonNegativeReals, initialize=1.0), ConstraintList()
        for suffix, component in (("argument", copies), ("tie", ties)):
            name = self.emitter.free.claim(f"{self.stem}_{suffix}")
            self.emitter.model.add_component(name, component)
        return copies, ties

    def positive(self, entry: Any) -> Any:
        if isinstance(entry, float) and entry > 0:
            return entry
        if _has_positive_range(entry):
            return _started_inside(entry)
        copy = self.lists[0].add()
        self.lists[1].add(copy == entry)
        return copy

    def above_size(self, entry: Any) -> Any:
        if isinstance(entry, float):
            return abs(entry)
        if _has_positive_range(entry):
            return _started_inside(entry)
        size = self.lists[0].add()
        for side in (entry, -entry):
            self.lists[1].add(size >= side)
        return size


def _plain(affine: Any) -> Any:
    """A number or a variable, if the expression is only that."""
    if not affine.linear_vars:
        return float(affine.constant)
    alone = [*affine.linear_coefs] == [1] and not affine.constant
    return affine.linear_vars[0] if alone else affine


def _has_positive_range(entry: Any) -> bool:
    """Whether the entry is a variable that cannot be negative, and is not fixed at 0."""
    if isinstance(entry, float) or not entry.is_variable_type():
        return False
    return entry.lb is not None and entry.lb >= 0 and entry.ub != 0


def _started_inside(variable: Any) -> Any:
    """Give the variable a first value above 0, where a root or a logarithm has no derivative."""
    top = np.inf if variable.ub is None else variable.ub
    variable.set_value(min(variable.lb + 1, (variable.lb + top) / 2), skip_validation=True)
    return variable


def _keys(grid: Grid) -> list[Any]:
    """Pyomo's index for each entry: None for a scalar, a number on one axis, else a tuple."""
    if not grid.shape:
        return [None] * grid.size
    indices = grid.indices()
    return indices[:, 0].tolist() if len(grid.shape) == 1 else list(map(tuple, indices.tolist()))


def _sum(affine: Any, products: list[Any]) -> Any:
    if not products:
        return affine
    return SumExpression([*products, affine] if affine.nargs() else products)


def _idle(variable: Any) -> float:
    lower, upper = variable.bounds
    value = min(max(0.0, -np.inf if lower is None else lower), np.inf if upper is None else upper)
    return np.sign(value) * np.ceil(abs(value)) if variable.is_integer() else value
