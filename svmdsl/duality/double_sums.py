"""‖Σ aᵢ·Xᵢ‖² as Σ Σ aᵢ·aⱼ·(Xᵢ @ Xⱼ), which shows the dot product that a kernel replaces."""

from collections.abc import Callable
from dataclasses import replace

from svmdsl.duality import notation
from svmdsl.language import tree as t
from svmdsl.normal import trees
from svmdsl.normal.terms import Entry, Sum, Term
from svmdsl.normal.trees import Ix


def double_sum(value: Sum, across: Ix, kernel: Callable[[str], str]) -> Sum | None:
    """Return a vector's squared length as a double sum, if the vector is a weighted sum of rows.
    `kernel` gives the name of the function for a feature map's dot product."""
    (term, *others) = notation.paired(value)
    rows = [each for each in term.factors if across in trees.indices_in(each[0])]
    if others or len(term.summed) != 1 or len(rows) != 1 or term.indices.count(across) != 1:
        return None
    ((row, power),) = rows
    if not isinstance(row, Entry) or (row.role, power, row.at[-1]) != ("known", 1, across):
        return None
    if not row.array and len(row.at) < 2 or term.summed[0] not in trees.indices_in(row):
        return None
    first = replace(term, factors=(*term.without(row).factors, (row, 1)))
    second = first.renewed()
    p, q = (notation.sliced(each.factors[-1][0], (across,)) for each in (first, second))
    dot = trees.join("@", p, q)
    if isinstance(p, t.Mapped) and isinstance(q, t.Mapped):
        dot = t.Apply(kernel(p.function), (p.argument, q.argument))
    factors = []
    for one, other in zip(first.factors[:-1], second.factors[:-1], strict=True):
        factors += [(one[0], 2 * one[1])] if one == other else [one, other]
    guards = tuple(dict.fromkeys(first.guards + second.guards))
    return (Term(term.scale**2, (*factors, (dot, 1)), first.summed + second.summed, guards),)
