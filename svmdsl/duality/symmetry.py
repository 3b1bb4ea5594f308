"""Seeing from its formula that a kernel is symmetric, so that both halves of a gradient are one."""

from __future__ import annotations

from dataclasses import replace

from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.normal import trees
from svmdsl.normal.canonical import have_one_value
from svmdsl.normal.terms import Term


def mirrored(program: Program, term: Term) -> Term:
    """An equal term, in which a symmetric factor has the indices of the two unknowns exchanged."""
    own, copy = term.entry("primal"), term.entry("dual")
    if not (own and copy and own.indices and copy.indices):
        return term
    i, j = own.indices[-1], copy.indices[-1]

    def turned(base: t.Expr) -> t.Expr:
        other = trees.substituted(base, {i.name: j, j.name: i})
        if base in (own, copy) or not {i, j} <= set(trees.indices_in(base)):
            return base
        return other if have_one_value(program, base, other) else base

    return replace(term, factors=tuple((turned(base), power) for base, power in term.factors))
