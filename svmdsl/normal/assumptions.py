"""What an expansion takes for granted, and only the data can confirm.

The normal form cancels `s[i] / s[i]`, drops `0 * log(s[i])` and pairs the entries of two arrays. A
model as it is written has no value where s[i] is 0, or the arrays' lengths differ. Each such
assumption is given here as a known term, whose evaluation fails just as the model's would.
"""

from dataclasses import replace
from typing import Any

from svmdsl.atoms.sum_largest import SUM_LARGEST
from svmdsl.language import tree as t
from svmdsl.language.lengths import ONE, length, size_of
from svmdsl.language.walk import mapped, unindexed
from svmdsl.normal import terms, trees
from svmdsl.normal.problem import Expanded
from svmdsl.normal.terms import Entry, Sum, Term
from svmdsl.normal.trees import Ix


def assumptions(problem: Expanded, for_dual: bool = False) -> Sum:
    """Return the terms that must have a value, and that the normal form may not show.

    A dual has none of the model's variables, so it needs every doubtful index into one, and every
    `max` that may be over nothing. The risk form evaluates a divisor only beside what it divides,
    so it needs every doubtful divisor. Both need a `sum_largest` to have its k entries.
    """
    pairs = sorted(problem.paired, key=str)
    found = [terms.single(trees.join("@", *map(_zeros, each)))[0] for each in pairs]
    shown = {(_blanked(e), power) for term in problem.all_terms() for e, power in term.factors}
    bases, divisors = {base for base, _ in shown}, {base for base, power in shown if power < 0}
    factors = list(problem.pieces.factors)
    for piece in (e for e in problem.pieces.values() if for_dual and e.atom.needs_entries):
        if piece.among or any(min(problem.signs.of((terms.length(e),))) < 1 for e in piece.over):
            largest = t.Reduce("max", ONE, trees.loops(piece.over), trees.all_of(piece.among))
            factors.append((largest, 1, piece.guards))
    for piece in (each for each in problem.pieces.values() if each.atom is SUM_LARGEST):
        zeros, k = _zeros(*terms.shape_of(piece.over)), terms.written(piece.other)
        factors.append((trees.call(SUM_LARGEST.name, zeros, k), 1, piece.guards))
    for base, power, guards in factors:
        is_doubtful = _blanked(base) not in (divisors if power < 0 else bases)
        if power < 0:
            is_doubtful |= not for_dual
            is_doubtful &= 0 in problem.signs.of(terms.single(base))
        elif isinstance(base, Entry) and not (base.array or base.symbol.body):
            is_doubtful |= for_dual and base.role == "primal"
            if is_doubtful := is_doubtful and not _is_in_range(problem, base):
                base = t.Index(_zeros(*base.shape), tuple(map(_as_number, base.at)))
        if is_doubtful and not isinstance(base, t.Number):
            term = Term(factors=((base, power),), guards=guards)
            found.append(replace(term, summed=terms.free_indices((term,))).renewed())
    return terms.collected(found)


def _blanked(node: Any) -> Any:
    """Return the node without the names of its indices."""
    return t.Node() if isinstance(node, Ix) else mapped(node, _blanked)


def _zeros(*axes: t.Axis | None) -> t.Expr:
    return terms.looped(trees.number(0), tuple(map(trees.fresh, axes)))


def _as_number(index: t.Expr) -> t.Expr:
    """Write an index so that it may pick from any axis, and not only from the one it runs over."""
    return trees.join("+", index, trees.number(0)) if isinstance(index, Ix) else index


def _is_in_range(problem: Expanded, entry: Entry) -> bool:
    """Whether the declarations show that each index of the entry lies on its axis."""

    def fits(index: t.Expr, axis: t.Axis) -> bool:
        is_position = isinstance(name := unindexed(index), t.Name) and name.symbol.positions == axis
        if is_position or (isinstance(name, Ix) and name.covers(axis)):
            return True
        first = last = index
        for own in trees.indices_in(index)[:1]:
            shift = size_of(length(trees.join("-", index, own)))
            if trees.indices_in(shift) or own.axis is None:
                return False
            first, last = (trees.join("+", shift, e) for e in (ONE, size_of(own.axis)))
        rooms = length(trees.join("-", first, ONE)), length(trees.join("-", size_of(axis), last))
        return all(problem.signs.of_node(size_of(each))[0] >= 0 for each in rooms)

    return all(map(fits, entry.at, entry.shape))
