"""Quadratic forms with a known matrix, which is how a kernel appears in a model."""

from __future__ import annotations

import itertools
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from scipy import sparse

from svmdsl.atoms.quadratic import SQUARE
from svmdsl.compiler.direct import Indirect, kernel_of, matrix_of
from svmdsl.compiler.formulas import gram_of, is_pairwise
from svmdsl.compiler.known import evaluate
from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.terms import Entry, Sum, Term, times
from svmdsl.normal.trees import Ix
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.gram import is_semidefinite_matrix
from svmdsl.problem.problem import is_mostly_empty
from svmdsl.risk.kernel import StoredGram
from svmdsl.risk.reading.cells import Bindings, KnownSum, NotRisk


@dataclass(frozen=True)
class IndexedMatrix:
    """A known factor with two indices, seen as a matrix: `down` is the row, and `across` the
    column."""

    factor: t.Expr
    down: Ix
    across: Ix

    def at(self, down: t.Expr, across: t.Expr) -> t.Expr:
        """Return the matrix's entry at these indices."""
        return trees.substituted(self.factor, {self.down.name: down, self.across.name: across})

    @cached_property
    def call(self) -> tuple[t.Symbol, list[str]] | None:
        """The function and the two matrices, if the factor is a function of a row of each."""
        node, at = self.factor, (self.down, self.across)
        loops = trees.loops(at)
        match node:
            case Entry(beside=(), symbol=t.Symbol(body=t.Comprehension() as let)) if node.at == at:
                node, loops = let.body, let.loops
        if not (isinstance(node, t.Apply) and len(node.arguments) == len(loops) == 2):
            return None
        names = list(map(matrix_of, node.arguments, loops))
        return (node.symbol, names) if all(names) else None

    def gram(self, bindings: Bindings) -> Gram | StoredGram:
        """Return the matrix as a kernel, which must be semidefinite. The methods hold a stored
        kernel dense, so a large sparse matrix is left to the general road."""
        given: Any = isinstance(self.factor, Entry) and bindings.arrays.get(self.factor.name)
        if sparse.issparse(given) and is_mostly_empty(given.shape, given.nnz):
            raise NotRisk("the matrix of its quadratic form is sparse")
        with suppress(Indirect, KeyError):
            if self.call:
                function, *rows = self.call[0], *(bindings.arrays[name] for name in self.call[1])
                gram = kernel_of(bindings.inputs.program, function, bindings.arrays, *rows)
                if gram.is_semidefinite:
                    return gram
        frame, (down, across) = bindings.cells((self.down, self.across)).frame
        node = bindings.evaluator.known(terms.written(terms.single(self.factor)), frame).known
        if {*node.labels} == {down, across} and is_pairwise(node, down, across):
            if (gram := gram_of(node, down, across)).is_semidefinite:
                return gram
        elif down.size == across.size:
            whole = evaluate(node, (down, across))
            if is_semidefinite_matrix(whole):
                return StoredGram(whole)
        raise NotRisk("the matrix of its quadratic form is not semidefinite")

    def applied(self, term: Term) -> Term:
        """Return the term with `Σ K[e, j] * a[j]` written as `a[e]`, which then means
        `(K a)[e]`."""
        index: Any = term.primal.at[-1]
        for base in (base for base, power in term.factors if power == 1 and index in term.summed):
            for row in (*getattr(base, "at", ()), *trees.indices_in(base)):
                is_kernel = row != index and base in (self.at(row, index), self.at(index, row))
                if is_kernel and (rest := term.without(base)).indices.count(index) == 1:
                    return rest.fixed(index, row)
        raise NotRisk(f"{term.unknown} is used other than through its kernel")


@dataclass(frozen=True)
class QuadraticForm:
    """The sum of `left[p] * matrix[p, q] * right[q]` over p, q and the indices `outer`.

    Both sides are written at `matrix.down`. Where the form is a sum of squares, the matrix is one
    of features, and stands for its product with its own transpose.
    """

    matrix: IndexedMatrix
    left: Sum
    right: Sum
    outer: tuple[Ix, ...]
    is_squares: bool

    @cached_property
    def weight(self) -> KnownSum:
        """The known factor of a form whose sides are each one entry of a variable."""
        return KnownSum(times((self.left[0].multiple,), (self.right[0].multiple,)))

    @staticmethod
    def of(term: Term, pieces: Pieces) -> QuadraticForm:
        """Read a term that has a product or a square of unknowns."""
        piece = pieces.of(term)
        assert piece is not None
        weight, sides = term.multiple, [piece.body, piece.other or piece.body]
        for first, second in (sides, sides[::-1]):
            if found := _matrix_in_side(first, weight) or _matrix_outside(weight, first, second):
                break
        else:
            raise NotRisk("it multiplies unknowns other than through a matrix")
        (matrix, left), is_squares = found, piece.atom is SQUARE
        weight, p, q = weight.without(matrix.factor), matrix.down, matrix.across
        parts = [Term(factors=(factor,)) for factor in weight.factors]
        parts += [Term(guards=(guard,)) for guard in weight.guards]
        right = terms.scaled(left if is_squares else second, weight.scale)
        left = reduce(times, ((part,) for part in parts if p in part.indices), left)
        right = reduce(times, ((part,) for part in parts if p not in part.indices), right)
        outer = terms.others(weight.summed, (p, q))
        if q in terms.free_indices(left) or (q if is_squares else p) in terms.free_indices(right):
            raise NotRisk("it multiplies unknowns other than through a matrix")
        return QuadraticForm(matrix, left, terms.placed(right, {q.name: p}), outer, is_squares)


def _matrix_in_side(side: Sum, weight: Term) -> tuple[IndexedMatrix, Sum] | None:
    """Return the matrix and the vector v, if the side is `Σ v[p] * matrix[p, q]`, where the weight
    sums over q."""
    found, parts = None, []
    for term in side:
        known = (base for base, power in term.multiple.factors if power == 1)
        triples = itertools.product(known, term.summed, weight.summed)
        matrices = (IndexedMatrix(*e) for e in triples if {*trees.indices_in(e[0])} == {*e[1:]})
        own = next(matrices, None)
        found = found or own
        if not (own and found and own.factor == found.at(own.down, found.across)):
            return None
        parts.append(term.without(own.factor).fixed(own.down, found.down))
    return (found, tuple(parts)) if found else None


def _matrix_outside(weight: Term, left: Sum, right: Sum) -> tuple[IndexedMatrix, Sum] | None:
    """Return the matrix and the left vector of a double sum
    `Σ matrix[p, q] * (left[p] * right[q])`, in which the matrix is a factor of the weight."""
    on_left, on_right = terms.free_indices(left), terms.free_indices(right)
    for base, power in weight.factors:
        own = list(dict.fromkeys(trees.indices_in(base)))
        if power == 1 and len(own) == 2 and own[0] not in on_right and own[1] not in on_left:
            return IndexedMatrix(base, *own), left
    return None
