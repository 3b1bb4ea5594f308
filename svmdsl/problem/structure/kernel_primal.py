"""A problem whose free coefficients a are seen only through aᵀHa and the scores H·a.

H is a kernel, or several down a diagonal, as for classes or for two feature maps. Each row has
`L @ H @ a`, where L is sparse: it picks a data row's score and signs it by the label.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from svmdsl.problem.expression import Expression
from svmdsl.problem.flat import Flat, flatten
from svmdsl.problem.operators import Dense, Kernel, Operator, Sparse
from svmdsl.problem.operators.kernel import Term, picked
from svmdsl.problem.problem import Problem
from svmdsl.problem.tolerances import ROUNDING


@dataclass(frozen=True, eq=False)
class KernelPrimal:
    rest: Flat
    """The problem with a left out of its rows. H is the matrix of its Hessian."""
    mixing: Sparse
    """L."""


def find_kernel_primal(problem: Problem) -> KernelPrimal | None:
    if not problem.objective or problem.cones or problem.has_quadratic_rows or problem.has_integers:
        return None
    names = [name for name in problem.variables if _is_coefficients(problem, name)]
    if not names or any(rows.relation == ">" for rows in problem.rows.values()):
        return None
    blocks = [replace(rows, body=_without(rows.body, names)) for rows in problem.rows.values()]
    if any(rows.body.grams for rows in blocks):
        return None
    rest = flatten(problem.including(*blocks))
    hessian, places = rest.objective.hessian, problem.columns(names)
    own = np.concatenate([np.arange(len(rest.lower))[rest.columns[name]] for name in names])
    if not np.array_equal(own, hessian.columns):
        return None
    if rest.objective.linear[own].any() or hessian.diagonal[own].any():
        return None
    strips = []
    for rows in problem.rows.values():
        strips.append(sparse.csr_array((rows.size, len(own))))
        for name in (name for name in names if name in rows.body.linear):
            block = rows.body.linear[name]
            if len(names) > 1:
                block = block @ Sparse.selecting(np.arange(len(own))[places[name]], len(own))
            if (part := _quotient(block, hessian.matrix)) is None:
                return None
            strips[-1] += part
    return KernelPrimal(rest, Sparse(sparse.vstack(strips, format="csr")))


def _is_coefficients(problem: Problem, name: str) -> bool:
    """Whether it is free, and some rows share a kernel or a dense matrix on it with the cost."""
    assert problem.objective is not None
    block = problem.variables[name]
    forms = [each for each in problem.objective.products if not each.is_squares]
    sides = [e.linear[name] for p in forms for e in (p.left, p.right) if name in e.linear]
    uses = [rows.body.linear[name] for rows in problem.rows.values() if name in rows.body.linear]
    shared = any(use.is_lazy or _is_scaling(use, side) for use in uses for side in sides)
    return shared and not block.has_bounds


def _without(body: Expression, names: Sequence[str]) -> Expression:
    return Expression(body.constant, {n: a for n, a in body.linear.items() if n not in names})


def _is_scaling(block: Operator, of: Operator) -> bool:
    """Whether both are one array, given as data, with its rows scaled. A Hessian is symmetric, so
    it may be held as its transpose."""
    if not (isinstance(block, Dense) and isinstance(of, Dense)):
        return False
    return block.matrix.__array_interface__ in (
        e.__array_interface__ for e in (of.matrix, of.matrix.T)
    )


def _quotient(block: Operator, hessian: Operator) -> sparse.csr_array | None:
    """L with `block == L @ hessian`, found from how the two are built and so exact."""
    if isinstance(block, Dense) and isinstance(hessian, Dense):
        even = hessian.scale[0] and np.all(hessian.scale == hessian.scale[0])
        if even and _is_scaling(block, hessian):
            return sparse.diags_array(block.scale / hessian.scale, format="csr")
    if not (isinstance(block, Kernel) and isinstance(hessian, Kernel)):
        return None
    if not all(each.rest is None or each.rest.is_zero() for each in (block, hessian)):
        return None
    inverses = _inverses(hessian.terms)
    if inverses is None or any(e.is_lazy for term in block.terms for e in (term.left, term.right)):
        return None
    total = sparse.csr_array(block.shape)
    for term in block.terms:
        right = left_over = term.right.sparse()
        for own, inverse in zip(hessian.terms, inverses, strict=True):
            if term.gram.equals(own.gram) and (share := right.multiply(inverse).sum()):
                share /= inverse.shape[0]
                left_over = left_over - share * own.right.sparse()
                total += term.left.sparse() @ inverse * (share / (own.weight or 1))
        if np.abs(left_over.data).max(initial=0) > ROUNDING * np.abs(right.data).max(initial=0):
            return None
    return total


def _inverses(terms: Sequence[Term]) -> list[sparse.csr_array] | None:
    """Where each term is c·RᵀKR, and the Rs pick and scale separate coefficients: each R with its
    entries inverted."""
    picks = [picked(term.right) if (term.weight or 0) > 0 else None for term in terms]
    found = [each for each in picks if each is not None and each[1].all()]
    if len(found) < len(terms) or np.bincount(np.concatenate([at for at, _ in found])).max() > 1:
        return None
    width = terms[0].right.shape[1]
    return [Sparse.selecting(at, width).scaled(1 / values).matrix for at, values in found]
