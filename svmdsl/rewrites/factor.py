"""A kernel's primal, in the coordinates of the space that its rows span.

Before: free coefficients a, seen only through K·a, aᵀK·a and its root, for a semidefinite K.
After:  v = R·a, where K = RᵀR and R has as many rows as K has numerical rank. So K·a = Rᵀv and
        aᵀK·a = ‖v‖²: it is the linear model, with the columns of R as the rows of the data.

K is nearly always singular to rounding, which leaves a undetermined and defeats a solver; v is
unique. The multipliers are as they were. The Lagrangian is level in v, which makes v a combination
of the columns of R that have a multiplier. Of the many a with R·a = v, that one is given back.

A block may hold several vectors of coefficients, as for classes, with the rows on its last axis.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np
from scipy import sparse

from svmdsl.problem import Answer, Array, Expression, Point, Problem, Products, Variables
from svmdsl.problem.lagrangian import weighted_terms
from svmdsl.problem.operators import Dense, Gram, Kernel, Operator, Sparse
from svmdsl.problem.operators.kernel import Term
from svmdsl.problem.operators.pairwise.gram import Root
from svmdsl.problem.sizes import without_negligible
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.rewrites.form import as_squares
from svmdsl.rewrites.step import Step, rewritten

AGREE = 1e-9
"""The two problems must agree at a random point, to this share of the size of their terms."""

NEGLIGIBLE = (1e-4, 1e-7)
"""Multipliers below one of these shares of the largest are what an interior method writes for 0."""

COUPLED = 1e-3
"""A multiple of its own multipliers misses a vector by less, unless the norms couple them."""

AS_GOOD = 3e-8
"""Sparse coefficients may move the objective, or break a row, by this share of its size."""


def factor(problem: Problem) -> Step | None:
    for block in problem.variables.values():
        if block.integer or block.has_bounds:
            continue
        for gram in dict.fromkeys(each.squared for each in problem.grams):
            if block.size % gram.shape[1] or not gram.is_symmetric:
                continue
            if step := _Factored(problem, block, gram).step():
                return step
    return None


@dataclass(frozen=True, eq=False)
class _Factored:
    """An attempt to rewrite one block of coefficients through one kernel."""

    problem: Problem
    block: Variables
    gram: Gram

    def step(self) -> Step | None:
        """Return the rewrite, or None if it does not apply. As a safeguard, the two problems are
        compared at a random point."""
        name, expressions = self.block.name, self.problem.expressions()
        uses = [each for each in expressions if name in each.names]
        if not (all(map(self._is_through_kernel, uses)) and any(map(self._has_norm, uses))):
            return None
        if not (self.gram.is_semidefinite and len(self._R)):
            return None
        v = replace(Variables.added(name, self._kept.shape[1]), span=self.block.span)
        after = rewritten(self.problem, self._changed).including(replace(v, orthonormal=True))
        random = np.random.default_rng(0)
        x = {n: random.standard_normal(each.size) for n, each in self.problem.variables.items()}
        moved = {**x, name: (self._vectors(x[name]) @ self._R.T).ravel()}
        for old, new in zip(expressions, after.expressions(), strict=True):
            error = np.abs(old.value(x) - new.value(moved))
            if np.any(error > AGREE * (old.magnitude(x) + new.magnitude(moved))):
                return None
        rank = len(self._R)
        summary = f"solve for {name} in a basis of the kernel's space, of {rank:,} directions"
        return Step("factor", summary, after, self._back)

    def _terms(self, expression: Expression) -> tuple[Term, ...]:
        """Return the kernel's terms on the block, if the block is seen through nothing else."""
        block = expression.linear.get(self.block.name)
        if not isinstance(block, Kernel) or not (block.rest is None or block.rest.is_zero()):
            return ()
        return block.terms if all(self.gram.equals(t.gram.squared) for t in block.terms) else ()

    def _is_bare(self, expression: Expression) -> bool:
        """Return whether the expression uses the block other than through the kernel."""
        return self.block.name in expression.linear and not self._terms(expression)

    def _is_form(self, each: Products) -> bool:
        """Return whether the products are a·(K·a), either way round."""
        sides = (each.left, each.right)
        return any(map(self._is_bare, sides)) and any(map(self._terms, sides))

    def _is_through_kernel(self, expression: Expression) -> bool:
        others = (e for p in expression.products if not self._is_form(p) for e in (p.left, p.right))
        return not any(map(self._is_bare, (expression, *others)))

    def _has_norm(self, expression: Expression) -> bool:
        """Return whether the expression has aᵀK·a or its root."""
        factors = (e for p in expression.products for e in (p.left, p.right))
        terms = (term for each in (expression, *factors) for term in self._terms(each))
        rooted = any(isinstance(term.gram.formula, Root) for term in terms)
        return rooted or any(map(self._is_form, expression.products))

    @cached_property
    def _R(self) -> Array:
        return _with_exact_copies(self.gram.factor.matrix, self.gram.factor.pivots)

    @cached_property
    def _kept(self) -> Operator:
        """The matrix that puts each vector of v at the start of its vector of a."""
        starts = np.arange(0, self.block.size, self.gram.shape[1])
        places = (starts[:, None] + np.arange(len(self._R))).ravel()
        return Sparse.selecting(places, self.block.size).transposed()

    def _changed(self, expression: Expression) -> Expression:
        """Return the expression in terms of v."""
        if self.block.name not in expression.names:
            return expression
        products = tuple(map(self._product, expression.products))
        return replace(self._affine(expression), products=products)

    def _product(self, each: Products) -> Products:
        if not self._is_form(each):
            return each.with_factors(self._affine)
        left, right = (self._affine(side, in_form=True) for side in (each.left, each.right))
        used = np.flatnonzero(left.term_counts() + np.abs(left.constant))
        weights = each.weights @ Sparse.selecting(used, left.size).transposed()
        return as_squares(Products(weights, left.take(used), right.take(used)))

    def _affine(self, expression: Expression, in_form: bool = False) -> Expression:
        """Return the expression's affine part in v. K becomes the identity in a quadratic form or
        under a root, and Rᵀ anywhere else."""
        if (block := expression.linear.get(self.block.name)) is None:
            return expression.affine_part
        size, rank, parts = self.gram.shape[0], len(self._R), []
        for term in self._terms(expression):
            middle: Operator = Dense.of(self._R.T)
            if in_form or isinstance(term.gram.formula, Root):
                middle = Sparse(sparse.eye_array(size, rank, format="csr"))
            parts.append(_product(term.left, middle, term.right.take(slice(rank)) @ self._kept))
        changed = reduce(add, parts) if parts else block @ self._kept
        return Expression(expression.constant, {**expression.linear, self.block.name: changed})

    def _vectors(self, a: Array) -> Array:
        return a.reshape(-1, self.gram.shape[1])

    def _back(self, answer: Answer) -> Answer:
        """Convert v to a. The sparse combination that the multipliers give is preferred, if it is
        as good a point."""

        def restored(point: Point) -> Point:
            V = point[self.block.name].reshape(-1, len(self._R))
            return {**point, self.block.name: self.gram.factor.solve(V.T).T.ravel()}

        x, name = answer.x and restored(answer.x), self.block.name
        if answer.x and x and answer.duals:
            V = answer.x[name].reshape(-1, len(self._R))
            U = self._vectors(sum(self._slope_parts(x, answer.duals), np.zeros(self.block.size)))
            if np.isfinite(U).all() and np.isfinite(V).all():
                kept = (without_negligible(U, share) for share in NEGLIGIBLE)
                points = ({**x, name: self._combined(V, each).ravel()} for each in kept)
                x = next((each for each in points if _is_as_good(self.problem, each, x)), x)
        return replace(answer, x=x, ray=answer.ray and restored(answer.ray))

    def _slope_parts(self, x: Point, duals: Point) -> Iterator[Array]:
        """Yield vectors that add up to u, where R·u is the Lagrangian's gradient in v without the
        terms from the norms."""
        weighted = weighted_terms(self.problem, duals)
        for expression, weights in list(weighted):
            for each in (p for p in expression.products if not self._is_form(p)):
                inner = each.weights.tdot(weights)
                weighted += [(each.left, inner * each.right.value(x))]
                weighted += [(each.right, inner * each.left.value(x))]
        for expression, weights in weighted:
            for term in self._terms(expression):
                if not isinstance(term.gram.formula, Root):
                    yield term.right.tdot(term.left.tdot(weights))

    def _combined(self, V: Array, U: Array) -> Array:
        """Return a matrix A with `A @ R.T` near V. Its rows are combinations of those of U,
        corrected by least squares on their non-zero entries."""
        from scipy import linalg

        R, size = self._R, np.linalg.norm(V)
        images = U @ R.T
        # Each vector is a multiple of its own, unless the norms couple them.
        squares = np.sum(images**2, axis=1)
        A = U * (np.sum(images * V, axis=1) / np.where(squares > 0, squares, 1))[:, None]
        if len(V) > 1 and np.linalg.norm(V - A @ R.T) > COUPLED * size:
            A = np.linalg.lstsq(images.T, V.T, rcond=min(NEGLIGIBLE))[0].T @ U
        for a, v in zip(A, V, strict=True):
            missed, support = v - R @ a, np.flatnonzero(a)
            if np.linalg.norm(missed) > AGREE * size and len(support):
                columns, cutoff = R[:, support], min(NEGLIGIBLE)
                a[support] += linalg.lstsq(columns, missed, cutoff, lapack_driver="gelsy")[0]
        return A


def _with_exact_copies(R: Array, pivots: Array) -> Array:
    """Return the factor, with one and the same column for all copies of a row of the data.

    Small pivots magnify rounding, which leaves the copies about 1e-9 apart. A huge v could then
    separate two copies that have different labels, and a hard margin would seem feasible.
    """
    order = np.argsort(np.random.default_rng(0).standard_normal(len(R)) @ R)
    apart = np.sum(np.diff(R[:, order]) ** 2, axis=0) > ROUNDING * np.sum(R**2, axis=0)[order[1:]]
    groups = np.append(0, np.cumsum(apart))[np.argsort(order)]
    chosen = np.unique(groups, return_index=True)[1]
    chosen[groups[pivots]] = pivots
    return R if apart.all() else R[:, chosen[groups]]


def _is_as_good(problem: Problem, new: Point, old: Point) -> bool:
    """Return whether the new point is, but for a tolerance, as cheap and as feasible as the old."""
    pairs = zip(_misses(problem, old), _misses(problem, new), strict=True)
    return problem.cost(new) <= problem.cost(old) + AS_GOOD * abs(problem.cost(old)) and all(
        np.all(after <= np.maximum(before, 0) + AS_GOOD * np.abs(size).max(initial=0))
        for (before, size), (after, _) in pairs
    )


def _misses(problem: Problem, x: Point) -> Iterator[tuple[Array, Array]]:
    """Yield by how much x misses each block of rows or cones, and the sizes to judge that by."""
    for rows in problem.rows.values():
        value, constant = rows.body.value(x), rows.body.constant
        yield abs(value) if rows.relation == "==" else -value, constant if constant.any() else value
    for cones in problem.cones.values():
        yield cones.kind.excess(cones.value(x), cones.owners), cones.head.value(x)


def _product(left: Operator, middle: Operator, right: Operator) -> Operator:
    """Return the product of the three. A dense middle is not spread over lines that are mostly
    empty."""
    if middle.is_dense and isinstance(left, Sparse) and right.shape[1] > 2 * right.shape[0]:
        middle = Sparse(middle.sparse())
    return left @ middle @ right
