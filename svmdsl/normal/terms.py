"""Sums of monomials in index notation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import TypeAlias, TypeVar

from svmdsl.language import tree as t
from svmdsl.language.entries import entry as entry_of
from svmdsl.language.walk import literal
from svmdsl.normal import trees
from svmdsl.normal.trees import Ix, fresh, indices_in, join, number, substituted

Item = TypeVar("Item")
_LARGEST_DENOMINATOR = 16
"""A scale with a larger denominator is written as a decimal, if it is one exactly."""


class Entry(t.Expr):
    """One entry of a named array, or a named number."""

    name: str
    at: tuple[t.Expr, ...]
    shape: tuple[t.Axis, ...]
    role: str = "known"
    """`known`, `primal` for what the model solves for, or `dual` for what its dual does."""
    beside: tuple[tuple[str, str], ...] = ()
    """Arrays of the same shape that are added to it or taken from it, as in `(a - b)[i]`."""
    array: t.Expr | None = None
    """In place of a name, a known array that is written out."""
    symbol: t.Symbol = field(default=t.UNRESOLVED, compare=False, repr=False)

    @property
    def indices(self) -> tuple[Ix, ...]:
        """The members of `at` that are plain indices, and not expressions such as `y[i]`."""
        return tuple(each for each in self.at if isinstance(each, Ix))


_NO_ENTRY = Entry("", (), ())
Factor: TypeAlias = tuple[t.Expr, int]
"""An expression for a single number, and the power to which it is raised."""


@dataclass(frozen=True)
class Term:
    """A monomial: `scale` times the factors, added over the indices `summed` wherever all the
    guards hold."""

    scale: Fraction = Fraction(1)
    factors: tuple[Factor, ...] = ()
    summed: tuple[Ix, ...] = ()
    guards: tuple[t.Expr, ...] = ()

    def entry(self, role: str) -> Entry | None:
        """Return the first factor that is an `Entry` with this role, if there is one."""
        for base, _ in self.factors:
            if isinstance(base, Entry) and base.role == role:
                return base
        return None

    @property
    def primal(self) -> Entry:
        """The variable or piece that the term holds, or an entry with no name if it is known."""
        return self.entry("primal") or _NO_ENTRY

    @property
    def unknown(self) -> str:
        """The name of the variable or piece that the term holds, or "" if the term is known."""
        return self.primal.name

    @property
    def multiple(self) -> Term:
        """The coefficient of the term's variable or piece, with the term's sums and guards."""
        return self.without(entry) if (entry := self.entry("primal")) else self

    def without(self, base: t.Expr) -> Term:
        """Return the term with this factor left out."""
        factors = tuple(each for each in self.factors if each[0] != base)
        return Term(self.scale, factors, self.summed, self.guards)

    def at(self, values: Mapping[str, t.Expr]) -> Term:
        """Return the term with these values in place of the indices that they name."""
        factors = tuple((substituted(base, values), power) for base, power in self.factors)
        guards = tuple(substituted(guard, values) for guard in self.guards)
        return Term(self.scale, factors, self.summed, guards)

    def fixed(self, index: Ix, value: t.Expr) -> Term:
        """Return the term at one value of an index, in place of its sum over that index."""
        return replace(self.at({index.name: value}), summed=others(self.summed, [index]))

    def renewed(self) -> Term:
        """Return an equal term whose summed indices are new, so that they clash with no others."""
        new = {each.name: fresh(each.axis, each.whole) for each in self.summed}
        return replace(self.at(new), summed=tuple(new.values())) if new else self

    def inverse(self) -> Term:
        """Return 1 over the term, which must be plain."""
        return Term(1 / self.scale, tuple((base, -power) for base, power in self.factors))

    @property
    def is_plain(self) -> bool:
        """Whether the term has no summed index and no guard."""
        return not self.summed and not self.guards

    @property
    def indices(self) -> list[Ix]:
        """Each use of an index in the factors and the guards, whether it is summed or not."""
        nodes = [*(base for base, _ in self.factors), *self.guards]
        return [each for node in nodes for each in indices_in(node)]

    @cached_property
    def form(self) -> object:
        """A key that like terms share. It ignores the scale, the order of the factors and the names
        of the summed indices."""
        if not self.summed:
            return frozenset(self.factors), frozenset(self.guards)
        blank = {each.name: Ix("", None, False) for each in self.summed}
        factors = sorted(self.factors, key=lambda each: repr(substituted(each[0], blank)))
        used = [*replace(self, factors=tuple(factors)).indices, *self.summed]
        order = [each for each in dict.fromkeys(used) if each in self.summed]
        names = {each.name: Ix(str(place), each.axis, False) for place, each in enumerate(order)}
        same = self.at(names)
        return frozenset(same.factors), frozenset(same.guards), tuple(names.values())


Sum: TypeAlias = tuple[Term, ...]


def single(base: t.Expr, power: int = 1) -> Sum:
    """Return the sum that is just one factor."""
    return (Term(factors=((base, power),)),)


def known(array: t.Expr, at: tuple[t.Expr, ...]) -> Sum:
    """Return an entry of a known expression as one factor, without expanding the expression."""
    is_vector = len(array.axes) == 1 and not isinstance(array, t.ListOf) and isinstance(at[0], Ix)
    if array.axes and (not indices_in(array) or is_vector):
        return single(Entry("", at, array.axes, array=array))
    return single(entry_of(array, at))


def scaled(terms: Sum, by: Fraction | int) -> Sum:
    return tuple(Term(e.scale * by, e.factors, e.summed, e.guards) for e in terms)


def minus(left: Sum, right: Sum) -> Sum:
    return collected(left + scaled(right, -1))


def collected(terms: Iterable[Term]) -> Sum:
    """Add like terms together, and drop those that come to 0."""
    if not (terms := tuple(terms))[1:]:
        return tuple(term for term in terms if term.scale)
    like: dict[object, Term] = {}
    names = [frozenset(e.name for e, _ in term.factors if isinstance(e, Entry)) for term in terms]
    counts = Counter(names)
    for term, own in zip(terms, names, strict=True):
        # A form is costly, and is needed only to tell apart terms that have the same names.
        first = like.get(form := term.form if counts[own] > 1 else own)
        like[form] = replace(first, scale=first.scale + term.scale) if first else term
    return tuple(term for term in like.values() if term.scale)


def times(left: Sum, right: Sum) -> Sum:
    """Multiply two sums out. Like terms are not collected."""
    return tuple(_merged(a, b.renewed()) for a in left for b in right)


def _merged(left: Term, right: Term) -> Term:
    """Return the product of two terms that share no summed index."""
    powers: dict[t.Expr, int] = {}
    for base, power in left.factors + right.factors:
        powers[base] = powers.get(base, 0) + power
    factors = tuple((base, power) for base, power in powers.items() if power)
    guards = tuple(dict.fromkeys(left.guards + right.guards))
    return Term(left.scale * right.scale, factors, left.summed + right.summed, guards)


def total(terms: Sum, over: tuple[Ix, ...] = (), guards: tuple[t.Expr, ...] = ()) -> Sum:
    """Return the sum of the terms over these indices, wherever these guards hold."""
    return tuple(_merged(Term(summed=over, guards=guards), term) for term in terms)


def given(terms: Sum, guards: tuple[t.Expr, ...]) -> Sum:
    """Drop these guards from the terms, for a place where they are known to hold."""
    return collected(replace(term, guards=others(term.guards, guards)) for term in terms)


def others(items: tuple[Item, ...], left_out: Container[object]) -> tuple[Item, ...]:
    """Return the indices, guards or terms that are not among those left out."""
    return tuple(each for each in items if each not in left_out)


def renaming(old: Entry, new: Entry) -> dict[str, t.Expr]:
    """Map the name of each index of one entry to the index at the same place in another."""
    pairs = zip(old.at, new.at, strict=True)
    return {index.name: other for index, other in pairs if isinstance(index, Ix)}


def moved(terms: Sum, old: Entry, new: Entry) -> Sum:
    """Return a sum in the indices of one entry, at those of another entry of the same array."""
    return placed(terms, renaming(old, new))


def at_entry(guards: tuple[t.Expr, ...], old: Entry, new: Entry) -> tuple[t.Expr, ...]:
    """Return guards on the indices of one entry, at those of another entry of the same array."""
    return tuple(substituted(each, renaming(old, new)) for each in guards)


def unknowns(terms: Sum) -> set[str]:
    """Return the names of the variables and pieces that the terms hold."""
    return {entry.name for term in terms if (entry := term.entry("primal"))}


def has(terms: Sum, role: str) -> bool:
    """Whether any term has an `Entry` with this role."""
    return any(term.entry(role) for term in terms)


def free_indices(terms: Sum) -> tuple[Ix, ...]:
    """Return the indices that the terms use and do not sum over, in order of first use."""
    found = (each for term in terms for each in term.indices if each not in term.summed)
    return tuple(dict.fromkeys(found))


def placed(terms: Sum, values: Mapping[str, t.Expr]) -> Sum:
    """Substitute values for indices, and settle each guard that then compares two numbers."""
    kept = []
    for term in (each.at(values) for each in terms):
        verdicts = {guard: _verdict(guard) for guard in term.guards}
        if False not in verdicts.values():
            kept.append(replace(term, guards=tuple(g for g in verdicts if verdicts[g] is None)))
    return collected(kept)


def _verdict(guard: t.Expr) -> bool | None:
    """Return the truth of a guard such as `1 == 2`, or None if it is of any other kind."""
    if not isinstance(guard, t.Compare) or guard.operator != "==":
        return None
    left, right = literal(guard.left), literal(guard.right)
    return None if left is None or right is None else left == right


def coefficient(terms: Iterable[Term], of: Entry) -> Sum:
    """Return the coefficient of the entry `of`, from the terms that hold an entry of its array.

    A sum over a whole axis collapses to the wanted index. Any other index becomes a guard that it
    equals the wanted one.
    """
    found = []
    for term in (each.renewed() for each in terms if each.unknown == of.name):
        for place, (wanted, axis) in enumerate(zip(of.at, of.shape, strict=True)):
            index = term.primal.at[place]
            if isinstance(index, Ix) and index in term.summed and index.covers(axis):
                term = term.fixed(index, wanted)
            else:
                term = replace(term, guards=(*term.guards, t.Compare("==", index, wanted)))
        found.append(term.multiple)
    return collected(found)


def runs_over(entry: Entry, indices: tuple[t.Expr, ...]) -> bool:
    """Whether these indices, in some order, pick each entry of the array exactly once."""
    pairs = zip(entry.at, entry.shape, strict=True)
    covers = all(isinstance(index, Ix) and index.covers(axis) for index, axis in pairs)
    return covers and len(set(entry.at)) == len(entry.at) and set(entry.at) == set(indices)


def looped(body: t.Expr, over: tuple[Ix, ...]) -> t.Expr:
    """Return the array that holds the body at each value of these indices."""
    axes = (*shape_of(over), *body.axes)
    return t.Comprehension(body, trees.loops(over), axes=axes) if over else body


def shape_of(indices: tuple[Ix, ...]) -> tuple[t.Axis, ...]:
    return tuple(each.axis for each in indices if each.axis is not None)


def length(index: Ix) -> Term:
    """Return the length of an index's axis."""
    if isinstance(index.axis, str):
        return single(Entry(index.axis, (), ()))[0]
    if isinstance(index.axis, t.Length):
        return single(index.axis.value)[0]
    return Term(Fraction(index.axis or 0))


def bracketed(value: Sum) -> Term:
    """Return a known value as one plain term, which can be inverted."""
    return value[0] if len(value) == 1 and value[0].is_plain else single(written(value))[0]


def divided(value: Sum, by: Sum) -> Sum:
    """Return the quotient of a sum by a known sum."""
    return times(value, (bracketed(by).inverse(),))


def named(entry: Entry) -> t.Expr:
    """Return the entry as a model writes it."""
    name = t.Name(entry.name, symbol=entry.symbol, axes=entry.shape, span=entry.span)
    array = entry.array or name
    return t.Index(array, entry.at) if entry.at else array


def written(value: Sum, write: Callable[[Entry], t.Expr] = named) -> t.Expr:
    """Write the value as a checked expression, with a loop for every summed index. `write` gives
    the expression for each entry."""

    def size(term: Term) -> t.Expr:
        factors = [(write(e) if isinstance(e, Entry) else e, power) for e, power in term.factors]
        body, test = product(abs(term.scale), factors), trees.all_of(term.guards)
        if term.summed:
            return t.Reduce("sum", body, trees.loops(term.summed), test)
        return t.Conditional(body, test, number(0)) if test else body

    ordered = sorted(value, key=lambda term: term.scale < 0)
    return trees.signed_sum([(term.scale > 0, size(term)) for term in ordered])


def product(scale: Fraction, factors: list[Factor], numbers: Sequence[Factor] = ()) -> t.Expr:
    """Write a product such as `C/2 * a * b / c`, where C is among the `numbers`."""
    above, below = _powers(numbers, 1), _powers(numbers, -1)
    top, bottom = float(scale), 1
    is_decimal = Fraction(repr(top)) == scale
    if scale.denominator <= _LARGEST_DENOMINATOR and scale.denominator % 5 or not is_decimal:
        top, bottom = scale.numerator, scale.denominator
    above = [number(top), *above] if top != 1 else above
    below = [number(bottom), *below] if bottom != 1 else below
    body, divisors = _powers(factors, 1), _powers(factors, -1)
    if not above and (divisors or all(isinstance(each, t.Name | t.Index) for each in body)):
        below, divisors = [], below + divisors
    if below:
        above = [join("/", join("*", *above or [number(1)]), join("*", *below))]
    product = join("*", *above + body or [number(1)])
    return join("/", product, join("*", *divisors)) if divisors else product


def _powers(factors: Sequence[Factor], sign: int) -> list[t.Expr]:
    """Write the factors that stand above the line (sign 1), or those below it (sign -1)."""
    own = ((base, power * sign) for base, power in factors if power * sign > 0)
    return [base if power == 1 else join("^", base, number(power)) for base, power in own]


def ratio(value: Sum, base: Sum) -> Sum | None:
    """Return the known term r for which `value - r * base` holds no unknown, if there is one."""

    def outside(term: Term) -> Term:
        own = (e for e in term.factors if not set(indices_in(e[0])) & set(term.summed))
        return Term(term.scale, tuple(own))

    for known in islice((outside(term) for term in base if term.entry("primal")), 1):
        for term in value:
            found = times((outside(term),), (known.inverse(),))
            if not has(found, "primal") and not has(minus(value, times(found, base)), "primal"):
                return found
    return None
