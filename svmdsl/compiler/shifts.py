"""Sums of unknowns against `Shifted` data, kept sparse.

With X = M - s, the sum Σⱼ X[i, j]·w[j] is Σⱼ M[i, j]·w[j] - u, where u = Σⱼ s[j]·w[j] is the same
for every row. Written out in each row, u would make the matrix dense, so it gets a variable. So
does Σᵢ a[i] in Σᵢ a[i]·X[i, j].
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from svmdsl.compiler.known import is_shifted, scalar
from svmdsl.compiler.labels import Labels, minus
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.operations import times
from svmdsl.compiler.values import Term, Unknown, Value
from svmdsl.problem import Expression, Problem, Rows, Variables
from svmdsl.problem.kind import is_sum_of_squares

StandIn = Callable[[Expression], Expression]
"""A function that gives a new variable, which the problem holds equal to an expression."""


def without_shifts(value: Value, over: Labels, stand_in: StandIn) -> tuple[Value, tuple[Term, ...]]:
    """Return the value with its `Shifted` factors made sparse, and the terms that must then be
    added to its sum over `over`."""
    sparse, added = [], list[Term]()
    for term in value.terms:
        parts = term.factor.factors()
        shifted = [each for each in parts if is_shifted(each)]
        if len(shifted) == len(term.unknowns) == term.degree == 1:
            matrix, shift = shifted[0].without_shift()
            rest = [each for each in parts if each not in shifted]
            added += _summed(Term(times(*rest, shift), term.unknowns), over, stand_in)
            term = Term(times(*rest, matrix), term.unknowns)
        sparse.append(term)
    return Value(value.axes, tuple(sparse)), tuple(added)


def _summed(term: Term, over: Labels, stand_in: StandIn) -> Iterator[Term]:
    """Yield terms that add up to minus this term's sum, with the sum held in new variables. For
    `W[y[i]] @ s` there is a variable for each class, rather than for each row."""
    (unknown,) = term.unknowns
    index, chosen = unknown.index.unchosen(over)
    parts = term.factor.factors()
    outside = [each for each in parts if set(each.labels).isdisjoint(over)]
    inside = times(*(each for each in parts if each not in outside))
    every = Value((), (Term(inside, (Unknown(unknown.source, index),)),))
    rows = minus(every.labels, over)
    found = Value.stored(stand_in(lower(every, rows, over)), rows, ())
    yield from found.substituted(chosen).scaled(times(scalar(-1), *outside)).terms


def with_stand_ins(problem: Problem, stand_ins: dict[str, Expression]) -> Problem:
    """Return the problem with a variable for each stand-in, and a row that holds it equal to its
    expression."""
    for name, meaning in reversed(stand_ins.items()):
        block = Variables.added(name, meaning.size)
        put_back = partial(_convex_as_written, name=name, meaning=meaning)
        rows = [replace(each, body=put_back(each.body)) for each in problem.rows.values()]
        rows.append(Rows(f"{name}_value", block.expression - meaning, "==", block.grid, None))
        objective = problem.objective and put_back(problem.objective)
        problem = replace(problem, objective=objective).including(block, *rows)
    return problem


def _convex_as_written(quadratic: Expression, name: str, meaning: Expression) -> Expression:
    """Put the stand-in's expression back into a difference of squares, such as a variance, which
    may be convex only where the two are equal. Return any other quadratic as it is."""
    if not any(name in each.names for each in quadratic.products):
        return quadratic
    plain = is_sum_of_squares(quadratic) or is_sum_of_squares(-quadratic)
    return quadratic if plain else quadratic.substituted({name: meaning})
