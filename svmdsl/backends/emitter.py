"""A `Problem` as a Pyomo model, in the user's names, indices and directions."""

from __future__ import annotations

import keyword
import logging
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from pyomo import core as pyo
from pyomo.common.gc_manager import PauseGC
from pyomo.core import expr
from scipy import sparse

from svmdsl.backends.formulas import Formulas, cone_duals
from svmdsl.errors import SvmError
from svmdsl.problem import Array, Cones, Expression, Grid, Problem, Rows, Variables
from svmdsl.problem.choices import options
from svmdsl.problem.cones import CHOICE, SECOND_ORDER, SEMIDEFINITE
from svmdsl.problem.flat import coefficients
from svmdsl.problem.quadratic import expand, layout

SUFFIXES = ("dual", "rc", "slack")
"""Pyomo's solver interfaces take a component with one of these names to be a Suffix."""


def identifier(name: str) -> str:
    """Return the Python identifier that is nearest to a name."""
    # Python reads the attribute in `m.ϵ` in this normal form.
    text = unicodedata.normalize("NFKC", name).replace("'", "_prime").replace("′", "_prime")
    text = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in text)
    return text if text.isidentifier() else f"_{text}"


def emit(problem: Problem, spell: Callable[[str], str] = identifier) -> Emitted:
    """Return the problem, which has no strict rows, as a Pyomo model. `spell` makes a name
    legal."""
    assert all(rows.relation != ">" for rows in problem.rows.values())
    for cones in problem.cones.values():
        if cones.kind is SEMIDEFINITE:
            message = "Pyomo, and the files that it writes, cannot hold a semidefinite matrix"
            help = "solve it here: clarabel and scs take such models"
            raise SvmError(message, cones.span, "this needs one", help)
    with PauseGC():
        return Emitted(problem, spell)


def portable(problem: Problem) -> Problem:
    """Return the problem as any solver takes it. GLPK refuses an integer variable whose bound is a
    fraction, and Pyomo's writers need an objective."""
    blocks = [block for block in problem.variables.values() if block.integer]
    whole = [replace(b, lower=np.ceil(b.lower), upper=np.floor(b.upper)) for b in blocks]
    return replace(
        problem.including(*whole), objective=problem.objective or Expression(np.zeros(1))
    )


@contextmanager
def unlogged(logger: str) -> Iterator[None]:
    """Keep Pyomo's warnings about our own calls out of the caller's log, by dropping what this
    thread, and no other, gives to that logger."""
    thread = threading.get_ident()

    def from_another(_: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    logging.getLogger(logger).addFilter(from_another)
    try:
        yield
    finally:
        logging.getLogger(logger).removeFilter(from_another)


class Emitted:
    """A Pyomo model, and the way from what a solver says about it back to the problem's blocks.

    `names` has the model's attribute for each block. `variables` are the problem's, in flat order.
    `constraints` are the problem's rows; then for its cones, the rows that tie down the heads and
    tails of those of the second order, and the formula of any other. `picks` has the binary
    variables of each block of choices.
    """

    def __init__(self, problem: Problem, spell: Callable[[str], str]) -> None:
        self.problem, self.columns = problem, problem.columns()
        self.model = pyo.ConcreteModel(name="svmdsl")
        self.spell, self.taken = spell, {*dir(self.model), *SUFFIXES, *keyword.kwlist}
        # The names that can stay as they are have the first claim.
        blocks = [*problem.variables, *problem.rows, *problem.cones]
        blocks.sort(key=lambda name: name in self.taken or name != spell(name))
        self.names = {name: self.claim(name) for name in blocks}
        self.variables: list[Any] = []
        for block in problem.variables.values():
            self.variables += self.add_variables(self.names[block.name], block)
        self.picks: dict[str, list[Any]] = {}
        self.objective = problem.objective and self.add_objective(problem.objective)
        written = {name: self.add_rows(rows) for name, rows in problem.rows.items()}
        written |= {name: self.add_cones(cones) for name, cones in problem.cones.items()}
        self.rows = layout({name: len(constraints) for name, constraints in written.items()})
        self.constraints = [constraint for block in written.values() for constraint in block]

    def multipliers(self, values: Sequence[float]) -> Array:
        """Convert a solver's multiplier for each of `constraints` to those of the problem's rows.
        The sign changes for a row that the user wrote with `<=`."""
        y = np.array(values, dtype=float)
        for rows in (rows for rows in self.problem.rows.values() if rows.flipped):
            y[self.rows[rows.name]] = 0.0 - y[self.rows[rows.name]]
        return y

    def loaded_point(self) -> Array:
        """Return the variables' values in the model. A variable that the solver never saw is as
        near 0 as its bounds allow."""
        values = np.array([v.value for v in self.variables], dtype=float)
        lower, upper = np.array([v.bounds for v in self.variables], dtype=float).T
        return np.where(np.isnan(values), np.fmin(np.fmax(0, lower), upper), values)

    def loaded_duals(self) -> Array | None:
        """Return the problem's duals, if the model is minimised and a solver has left its own in
        it."""
        if not (rates := self.model.component("dual")):
            return None
        y = self.multipliers([rates.get(row, 0.0) for row in self.constraints])
        point = self.loaded_point()
        duals = {name: y[place] for name, place in self.rows.items()}
        x = {name: point[place] for name, place in self.columns.items()}
        for cones in (c for c in self.problem.cones.values() if c.kind is not SECOND_ORDER):
            duals[cones.name] = cone_duals(cones, x, duals[cones.name])
        return np.concatenate(list(duals.values()))

    def claim(self, name: str) -> str:
        """Return an attribute that has not been used, as near to the name as `spell` allows."""
        attribute = self.spell(name)
        while attribute in self.taken:
            attribute += "_"
        self.taken.add(attribute)
        return attribute

    def add(self, stem: str, component: Any) -> Any:
        """Add a component under a name that is free, and give it back."""
        self.model.add_component(self.claim(stem), component)
        return component

    def add_variables(self, name: str, block: Variables) -> list[Any]:
        binary = block.integer and np.all(block.lower == 0) and np.all(block.upper == 1)
        domain = pyo.Binary if binary else pyo.Integers if block.integer else pyo.Reals
        self.model.add_component(name, pyo.Var(*_index(block.grid), domain=domain))
        entries = list(self.model.component(name).values())
        for entry, *bounds in zip(entries, block.lower.tolist(), block.upper.tolist(), strict=True):
            entry.bounds = bounds
        return entries

    def add_objective(self, minimised: Expression) -> Any:
        """Add the objective multiplied out, with each pair once: Σ_i x_i · Σ_{j ≥ i} q_ij x_j."""
        sign = -1.0 if self.problem.maximize else 1.0
        form = expand(minimised, self.columns)
        linear = sparse.csr_array(sign * form.linear[None, :])
        (affine,) = self.linear(linear, np.array([sign * form.constant]))
        hessian = form.hessian.sparse()
        upper = sparse.triu(hessian, 1) + sparse.diags_array(hessian.diagonal() / 2)
        partners = self.linear(sparse.csr_array(sign * upper), np.zeros(len(self.variables)))
        products = [x * row for x, row in zip(self.variables, partners, strict=True) if row.nargs()]
        sense = pyo.maximize if self.problem.maximize else pyo.minimize
        return self.add("objective", pyo.Objective(expr=_sum(affine, products), sense=sense))

    def add_rows(self, rows: Rows) -> list[Any]:
        """Add a block of rows. The unknowns go left and a number right, so that Pyomo does not turn
        a row round and change the sign of its dual."""
        body = -rows.body if rows.flipped else rows.body
        lefts, rights = self.expressions(body.without_constant()), (0.0 - body.constant).tolist()
        sides = list(zip(lefts, rights, strict=True))
        if rows.relation == "==":
            relations = [expr.EqualityExpression(pair) for pair in sides]
        else:
            ascending = sides if rows.flipped else [pair[::-1] for pair in sides]
            relations = [expr.InequalityExpression(pair, False) for pair in ascending]
        return self.add_constraints(self.names[rows.name], rows.grid, relations)

    def add_cones(self, cones: Cones) -> list[Any]:
        """Add a block of cones, and return the constraints whose duals are the cones' duals.

        A second-order cone becomes Σ v² <= u² and u >= 0 over plain variables, which is the form
        that solvers recognise. Rows make u equal to the heads and v to the tails.
        """
        if cones.kind is CHOICE:
            return self.add_choices(cones)
        if cones.kind is not SECOND_ORDER:
            return self.add_formulas(cones)
        name = self.names[cones.name]
        heads, head_ties = self.add_copy(f"{name}_head", cones.head, 0.0)
        tails, tail_ties = self.add_copy(f"{name}_tail", cones.tail, -np.inf)
        members = zip(heads, _by_cone(tails, cones), strict=True)
        excesses = [expr.SumExpression([*(v**2 for v in own), -(u**2)]) for u, own in members]
        relations = [excess == 0 if cones.exact else excess <= 0 for excess in excesses]
        grid = Grid.plain() if cones.size == 1 else Grid.plain(cones.size)
        self.add_constraints(name, grid, relations)
        return head_ties + tail_ties

    def add_choices(self, cones: Cones) -> list[Any]:
        """Add groups of rows of which at least one must hold. Each row may fall short by a slack,
        except the row that a binary variable picks: the slack and the binary are a special ordered
        set, so only one of them can be non-zero."""
        name, body = self.names[cones.name], options(cones)
        block = Variables.added(name, body.size, 0)
        slacks = self.add_variables(self.claim(f"{name}_short"), block)
        binary = replace(block, upper=np.ones(block.size), integer=True)
        picks = self.picks[cones.name] = self.add_variables(self.claim(f"{name}_chosen"), binary)
        totals = [sum(own) == 1 for own in _by_cone(picks, cones)]
        self.add_constraints(self.claim(f"{name}_one"), Grid.plain(cones.size), totals)
        sets = pyo.SOSConstraint(range(body.size), rule=lambda _, k: [slacks[k], picks[k]], sos=1)
        self.add(f"{name}_sets", sets)
        rows = [row + slack >= 0 for row, slack in zip(self.expressions(body), slacks, strict=True)]
        return self.add_constraints(name, block.grid, rows)

    def add_formulas(self, cones: Cones) -> list[Any]:
        """Add a block of smooth cones, with a nonlinear formula for each."""
        name = self.names[cones.name]
        heads, tails = ([*map(_plain, self.expressions(e))] for e in (cones.head, cones.tail))
        formulas = Formulas(cones, lambda suffix, each: self.add(f"{name}_{suffix}", each))
        spares = map(formulas.spare, heads, _by_cone(tails, cones))
        relations = [expr.InequalityExpression((0.0, spare), False) for spare in spares]
        helper = self.problem.variables.get(cones.defines or "")
        grid = helper.grid if helper and helper.size == cones.size else Grid.plain(cones.size)
        return self.add_constraints(name, grid, relations)

    def add_copy(self, stem: str, affine: Expression, lower: float) -> tuple[list[Any], list[Any]]:
        """Add variables, and the rows that make them equal to the expression. Return both."""
        block = Variables.added(stem, affine.size, lower)
        copies = self.add_variables(self.claim(stem), block)
        parts = zip(self.expressions(affine), copies, strict=True)
        ties = [part - copy == 0 for part, copy in parts]
        return copies, self.add_constraints(self.claim(f"{stem}_tie"), block.grid, ties)

    def add_constraints(self, name: str, grid: Grid, relations: list[Any]) -> list[Any]:
        index = _index(grid)
        rule = dict(zip(*index, relations, strict=True)) if index else relations[0]
        component = pyo.Constraint(*index, rule=rule)
        self.model.add_component(name, component)
        return list(component.values())

    def expressions(self, expression: Expression) -> list[Any]:
        """Return a Pyomo expression for each row. Products are not multiplied out, so that a solver
        can recognise a square."""
        affine = self.linear(coefficients([expression], self.columns), expression.constant)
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
        """Return the rows of `matrix @ x + constant`."""
        variables = map(self.variables.__getitem__, matrix.indices.tolist())
        pairs = zip(matrix.data.tolist(), variables, strict=True)
        terms = list(map(expr.MonomialTermExpression, pairs))
        rows = (terms[start:stop] for start, stop in pairwise(matrix.indptr.tolist()))
        parts = zip(rows, constant.tolist(), strict=True)
        return [expr.LinearExpression([*row, number] if number else row) for row, number in parts]


def _by_cone(entries: list[Any], cones: Cones) -> list[list[Any]]:
    """Split a list with an item for each entry of the tails into a list for each cone."""
    ends = np.searchsorted(cones.owners, np.arange(cones.size + 1)).tolist()
    return [entries[start:stop] for start, stop in pairwise(ends)]


def _plain(affine: Any) -> Any:
    """Return a number or a variable, if the expression is only that."""
    if not affine.linear_vars:
        return float(affine.constant)
    alone = [*affine.linear_coefs] == [1] and not affine.constant
    return affine.linear_vars[0] if alone else affine


def _index(grid: Grid) -> list[list[Any]]:
    """Return the index sets of a Pyomo component: none for a scalar, and otherwise one, which holds
    numbers for one axis and tuples for more."""
    if not grid.shape:
        return [] if grid.size else [[]]
    keys = grid.indices()
    return [keys[:, 0].tolist() if len(grid.shape) == 1 else list(map(tuple, keys.tolist()))]


def _sum(affine: Any, products: list[Any]) -> Any:
    if not products:
        return affine
    return expr.SumExpression([*products, affine] if affine.nargs() else products)
