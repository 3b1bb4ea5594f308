"""A problem as smooth terms, and the rest that uses them.

The cones that hold each smooth helper up are struck out, and a block of rows stands in for its
argument, so that the ordinary rewrites carry the argument along.
"""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from svmdsl.problem import (
    Answer,
    Array,
    Cones,
    Expression,
    Flat,
    Grid,
    Point,
    Problem,
    Rows,
    flatten,
)
from svmdsl.problem.structure import analyse
from svmdsl.rewrites import KERNELS, Chain, Step, centre
from svmdsl.rewrites.centre import needs_centring
from svmdsl.rewrites.conic import conic
from svmdsl.rewrites.step import changing
from svmdsl.rewrites.substitute import solved_for
from svmdsl.solving.strategies.newton.terms import Expansion, Term

LEAST_ROWS = 400
"""A shorter block of functions is left to its cones."""

DENSE = 4000
"""The most variables for which a Hessian is formed."""


@dataclass(frozen=True, eq=False)
class Smooth:
    chain: Chain
    """To the problem with the stand-in rows."""
    terms: tuple[Term, ...]
    rest: Problem
    """Without those rows. The terms are only in its linear parts."""

    @cached_property
    def plain(self) -> Problem:
        """With each term left out."""
        return self.linearised({})

    @cached_property
    def flat(self) -> Flat:
        """Of the plain objective and the bounds alone."""
        return flatten(replace(self.plain, rows={}, cones={}))

    @cached_property
    def in_rows(self) -> bool:
        return any(t.name in r.body.linear for t in self.terms for r in self.rest.rows.values())

    @cached_property
    def is_free(self) -> bool:
        bounded = np.isfinite(self.flat.lower).any() or np.isfinite(self.flat.upper).any()
        return not (self.rest.rows or self.rest.cones or bounded)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Of the Hessian."""
        used = {name for term in self.terms for name in term.argument.linear}
        return self.plain.columns(None if self.is_free else used)

    @property
    def width(self) -> int:
        return sum(place.stop - place.start for place in self.columns.values())

    def linearised(self, tangents: Mapping[str, Expansion]) -> Problem:
        """With each term replaced by its tangents. That is a relaxation, since nothing gains from a
        larger term."""
        names = [term.name for term in self.terms]

        def changed(expression: Expression) -> Expression:
            for name in (name for name in names if name in expression.linear):
                uses, expression = expression.linear[name], expression.without(name)
                expression += tangents[name].tangent(uses) if tangents else 0.0
            return expression

        assert self.rest.objective is not None
        rows = (replace(each, body=changed(each.body)) for each in self.rest.rows.values())
        after = replace(self.rest.without(names), objective=changed(self.rest.objective))
        return after.including(*rows)

    def prices(self, duals: Point) -> list[Array]:
        """Each term's coefficients in the Lagrangian."""
        return self._prices(duals) if self.in_rows else self.costs

    @cached_property
    def costs(self) -> list[Array]:
        """And in the objective."""
        return self._prices({})

    def _prices(self, duals: Point) -> list[Array]:
        uses = [(self.rest.objective, np.ones(1))]
        uses += [
            (self.rest.rows[name].body, -y) for name, y in duals.items() if name in self.rest.rows
        ]
        found = [np.zeros(term.size) for term in self.terms]
        for total, term in zip(found, self.terms, strict=True):
            for body, weights in uses:
                if body is not None and term.name in body.linear:
                    total += body.linear[term.name].tdot(weights)
        return [np.maximum(each, 0) for each in found]

    def slope(self, weights: Sequence[Array], names: Container[str] | None = None) -> Array:
        """The gradient of the arguments, summed with these weights: in some blocks, or all."""
        total = np.zeros(len(self.flat.lower))
        for term, each in zip(self.terms, weights, strict=True):
            for name, block in term.within(self.columns if names is None else names).linear.items():
                total[self.flat.columns[name]] += block.tdot(each)
        return total

    def back(self, answer: Answer, at: Sequence[Expansion]) -> Answer:
        """To the chain's problem, from the plain variables, at whose point the terms are these."""
        assert answer.x is not None
        x, ray, duals = dict(answer.x), dict(answer.ray or {}), dict(answer.duals or {})
        for each, prices in zip(at, self.prices(duals), strict=True):
            term, x[each.term.name] = each.term, each.value
            duals[_stand_in(term.name)] = -term.spread(prices) * each.first
            ray[term.name] = np.zeros(term.size)
            if (absorbed := term.absorbed) is not None:
                x[absorbed.name], ray[absorbed.name] = absorbed.slack(each.e), np.zeros(term.size)
                x[term.name] = each.value - absorbed.price * x[absorbed.name]
        given = None if answer.duals is None else duals
        return replace(answer, x=x, duals=given, ray=answer.ray and ray)


def read(opening: Chain) -> Smooth | None:
    """None unless there are long smooth terms, each of an affine argument and used linearly."""
    terms = _terms(problem := opening.problem)
    if not terms or problem.objective is None or problem.has_integers:
        return None
    if any(max(gram.shape) > DENSE for gram in problem.grams):
        return None
    chain = opening.then(partial(_kept, terms=terms)).exhausting(KERNELS)
    for place, term in enumerate(terms):
        before = chain.then(partial(_inlined, term=term))
        chain = before.then(partial(_one_sided, term=term))
        terms[place] = replace(term, is_one_sided=chain is not before)
    chain, stand_ins = chain.then(conic), [_stand_in(term.name) for term in terms]
    after = chain.problem
    used = analyse(after).curved.union(*(after.rows[name].body.names for name in stand_ins))
    if after.has_quadratic_rows or any(term.name in used for term in terms):
        return None
    if any(rows.relation == ">" for rows in after.rows.values()):
        return None
    if needs_centring(after, [rows.body for rows in after.rows.values()]):
        chain = chain.then(centre)
    rest = chain.problem.without(stand_ins)
    for place, name in enumerate(stand_ins):
        term = replace(terms[place], argument=chain.problem.rows[name].body)
        others = [chain.problem.rows[other].body for other in stand_ins if other != name]
        terms[place], rest = _with_slack_absorbed(term, rest, others)
    return Smooth(chain, tuple(terms), rest)


def _stand_in(name: str) -> str:
    return f"argument of {name}"


def _terms(problem: Problem) -> list[Term]:
    found = []
    for name, block in problem.variables.items():
        if block.size < LEAST_ROWS or block.definition is None:
            continue
        atom, ((argument, owners), *others) = block.definition.atom, block.definition.parts
        if not atom.is_smooth or argument.degree != 1 or any(part.degree for part, _ in others):
            continue
        exact = any(cones.exact for cones in problem.cones.values() if cones.defines == name)
        in_order = len(owners) != block.size or bool(np.all(owners[1:] > owners[:-1]))
        if in_order and not exact and argument.names <= problem.variables.keys():
            known = tuple((part.constant, its) for part, its in others)
            found.append(Term(name, block.size, atom, argument, owners, known))
    return found


def _kept(problem: Problem, terms: Sequence[Term]) -> Step:
    names = {term.name for term in terms}
    blocks: list[Rows | Cones] = [*problem.rows.values(), *problem.cones.values()]
    after = problem.without(block.name for block in blocks if block.defines in names).including(
        *(Rows(_stand_in(t.name), t.argument, ">=", Grid.plain(t.argument.size)) for t in terms)
    )
    used = set().union(*(each.names for each in after.expressions()))
    inner = [v for v in problem.variables.values() if v.helper and v.name not in used | names]

    def filled(_: Point) -> Point:
        """The last check works from the terms' exact values, and has no use for these."""
        return {v.name: np.clip(np.zeros(v.size), v.lower, v.upper) for v in inner}

    summary = "keep each smooth function of the rows as a function, with no cone"
    return Step("smooth", summary, after.without(v.name for v in inner), changing(x=filled))


def _inlined(problem: Problem, term: Term) -> Step | None:
    """Where the argument is a variable that an equation sets, as in `1 / r` with `r == e`."""
    argument = problem.rows[_stand_in(term.name)].body
    for name, block in argument.linear.items():
        v, own = problem.variables[name], block.as_diagonal()
        if own is None or name in analyse(problem).curved or np.isfinite(v.upper).any():
            continue
        itself = len(argument.linear) == 1 and not argument.constant.any() and np.all(own > 0)
        if itself and term.atom.domain and np.all(v.lower <= 0):  # the domain keeps the bound
            v = replace(v, lower=np.full(v.size, -np.inf))
        for rows in problem.rows.values():
            if rows.relation == "==" and name in rows.body.linear and not rows.body.products:
                slope = rows.body.linear[name].as_diagonal()
                if slope is not None and slope.all() and np.isinf(v.lower).all():
                    return solved_for(problem, rows, v, slope)
    return None


def _one_sided(problem: Problem, term: Term) -> Step | None:
    """Where the argument is a slack that one row holds up, as in `huber(t, 1)` with `t >= e`."""
    stand_in = problem.rows[_stand_in(term.name)]
    if len(stand_in.body.linear) != 1 or stand_in.body.constant.any() or stand_in.size != term.size:
        return None
    ((name, block),) = stand_in.body.linear.items()
    t, uses = problem.variables[name], [e for e in problem.expressions() if name in e.names]
    holders = [r for r in problem.rows.values() if r is not stand_in and name in r.body.linear]
    if len(uses) != 2 or len(holders) != 1 or t.lower.any() or np.isfinite(t.upper).any():
        return None
    (rows,) = holders
    own, slope = block.as_diagonal(), rows.body.linear[name].as_diagonal()
    if own is None or slope is None or rows.relation != ">=" or rows.body.products:
        return None
    with np.errstate(all="ignore"):
        if np.any(own <= 0) or np.any(slope <= 0) or term.at(np.zeros(t.size)).first.any():
            return None
    lack = rows.body.without(name).scaled(-1 / slope)
    after = problem.without([name, rows.name]).including(replace(stand_in, body=lack.scaled(own)))
    back = changing(
        x=lambda x: {name: np.maximum(lack.value(x), 0)},
        ray=lambda ray: {name: np.maximum(lack.change(ray), 0)},
        duals=lambda y: {rows.name: -y[stand_in.name] * own / slope},
    )
    return Step("one-sided", f"take {name} into the function that it is put in", after, back)


def _with_slack_absorbed(
    term: Term, rest: Problem, others: Sequence[Expression]
) -> tuple[Term, Problem]:
    """With the argument's own slack, if it has one, taken into the function."""
    objective = rest.objective
    assert objective is not None
    elsewhere = analyse(rest).curved.union(*(e.names for e in [*rest.expressions()[1:], *others]))
    if term.argument.size != term.size or term.name in elsewhere:
        return term, rest
    for name, block in term.argument.linear.items():
        v, coefficient = rest.variables[name], block.as_diagonal()
        if coefficient is None or name in elsewhere or name not in objective.linear:
            continue
        own, weight = (objective.linear[each].dense()[0] for each in (name, term.name))
        priced = np.all((own > 0) & (weight > 0)) and coefficient.all()
        if priced and not v.lower.any() and np.isinf(v.upper).all():
            rest = replace(rest.without([name]), objective=objective.without(name))
            return term.absorbing(name, coefficient, own / weight), rest
    return term, rest
