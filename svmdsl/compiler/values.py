"""The value of an expression: a sum of terms, each a known array times up to two unknowns."""

from __future__ import annotations

from dataclasses import dataclass, replace

from svmdsl.compiler.known import ONE, Known, Leaf, Substitution, evaluate, positions, scalar
from svmdsl.compiler.labels import Labels, minus, union
from svmdsl.compiler.operations import times
from svmdsl.errors import Span
from svmdsl.problem import Expression


@dataclass(eq=False)
class Unknown:
    """An array of unknowns, made of the rows `index` of the compiled expression `source`."""

    source: Expression
    index: Leaf
    squared: Expression | None = None
    """The square of each row, where that is simpler than the row itself, as for a norm."""


@dataclass(eq=False)
class Term:
    """A known array times none, one or two arrays of unknowns, entry by entry."""

    factor: Known
    unknowns: tuple[Unknown, ...] = ()

    def __post_init__(self) -> None:
        self.degree = sum([unknown.source.degree for unknown in self.unknowns])

    @property
    def labels(self) -> Labels:
        return union(*[unknown.index.labels for unknown in self.unknowns], self.factor.labels)

    def substituted(self, changes: Substitution) -> Term:
        unknowns = tuple(replace(u, index=u.index.substituted(changes)) for u in self.unknowns)
        return Term(self.factor.substituted(changes), unknowns)


@dataclass(eq=False)
class Value:
    """The value of an expression, as a sum of terms.

    `axes` are the labels of the value's own dimensions. Any other label in a term belongs to an
    enclosing loop. A term is constant along each label that it does not use. A known value has
    exactly one term.
    """

    axes: Labels
    terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        self.degree = max([term.degree for term in self.terms])

    @staticmethod
    def of(known: Known, axes: Labels = ()) -> Value:
        """Return a known array as a value with these axes."""
        return Value(axes, (Term(known),))

    @staticmethod
    def number(value: float) -> Value:
        return Value.of(scalar(value))

    @staticmethod
    def stored(
        source: Expression, rows: Labels, axes: Labels, squared: Expression | None = None
    ) -> Value:
        """Return the value of a compiled expression that has one row for each entry of the labels
        `rows`."""
        if not source.degree:
            return Value.of(Leaf(source.constant.reshape([r.size for r in rows]), rows), axes)
        return Value(axes, (Term(ONE, (Unknown(source, positions(rows), squared),)),))

    @property
    def labels(self) -> Labels:
        return union(*[term.labels for term in self.terms])

    @property
    def known(self) -> Known:
        """The array of a value that has no unknowns."""
        assert not self.degree
        return self.terms[0].factor

    @property
    def constant(self) -> float | None:
        """The value as one number if it is known and the same everywhere, and otherwise None."""
        return None if self.degree or self.labels else float(evaluate(self.known, ()))

    @property
    def loops(self) -> Labels:
        """The labels of the enclosing loops that the value depends on."""
        return minus(self.labels, self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(label.size for label in self.axes)

    def scaled(self, by: Known, span: Span | None = None) -> Value:
        terms = tuple(Term(times(t.factor, by, span=span), t.unknowns) for t in self.terms)
        return Value(self.axes, terms)

    def negated(self) -> Value:
        return self.scaled(scalar(-1))

    def substituted(self, changes: Substitution, axes: Labels | None = None) -> Value:
        terms = tuple([term.substituted(changes) for term in self.terms])
        return Value(self.axes if axes is None else axes, terms)

    def over(self, axes: Labels) -> Value:
        """Return the same value with these labels for its own axes. A scalar is repeated along
        them."""
        if axes == self.axes or not self.axes:
            return Value(axes, self.terms)
        return self.substituted(dict(zip(self.axes, axes, strict=False)), axes)
