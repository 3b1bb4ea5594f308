"""Recovering a number such as the intercept b from a support row.

By complementary slackness, a row whose multiplier lies strictly between its bounds is tight, and
has no slack. That is one linear equation. Two numbers, such as b and rho, take two such rows. In a
model that is itself a dual, b is a multiplier, and stationarity gives the equation.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

from svmdsl.atoms.signs import NEGATIVE
from svmdsl.duality.elimination import exclude
from svmdsl.duality.lagrangian import Lagrangian, Multiplier, Unknown
from svmdsl.duality.notation import swapped
from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.terms import Entry, Sum, Term, minus, scaled, times


@dataclass(kw_only=True)
class SupportRow(Unknown):
    """A row at which `zero` is 0, if it passes the guards and `entry` is strictly within bounds."""

    zero: Sum


Recovery = tuple[tuple[SupportRow, ...], dict[str, Sum]]
"""One or two rows, and the value that they give to each number."""


def recoveries(found: Lagrangian) -> list[Recovery]:
    """List the ways to find the model's single numbers from support rows. Call it before the
    variables' last bounds are priced."""
    rows = [_tight(found, each) for each in found.multipliers.values() if each.at and each.tight]
    ways: list[Recovery] = []
    halves: list[SupportRow] = []
    for row in [*rows, *_stationary(found)]:
        rates = _rates(found, row.zero)
        if len(rates) == 1:
            ((name, rate),) = rates.items()
            ways.append(((row,), {name: _signs_cancelled(found, _solved(row.zero, rate))}))
        elif len(rates) == 2:
            halves += _by_class(found, row)
    pairs = (way for pair in combinations(halves, 2) if (way := _from_two(found, *pair)))
    return ways or list(pairs)[:1]


def _tight(found: Lagrangian, multiplier: Multiplier) -> SupportRow:
    """Return a multiplier's row with its slack at its bound. The slack is there wherever the
    multiplier is below the limit that stationarity in the slack sets."""
    own, bounds, guards = multiplier.entry, dict(multiplier.bounds), multiplier.guards
    zero = terms.given(multiplier.tight, guards)
    for term in zero if 1 in bounds else ():
        slack = found.variables.get(term.unknown)
        if not (slack and slack.at and slack.bounds and term.is_plain) or slack.square:
            continue
        ((side, end),) = slack.bounds.items()
        slope = terms.given(terms.moved(found.slope(slack), slack.entry, term.primal), guards)
        slope = tuple(e for e in slope if not any(_differ(a, b) for a in e.guards for b in guards))
        priced = tuple(each for each in slope if (own, 1) in each.factors and each.is_plain)
        rate = found.signs.of(scaled(tuple(each.without(own) for each in priced), side))
        if len(priced) == 1 and rate == NEGATIVE and -1 not in bounds:
            bounds[-1] = terms.divided(minus(priced, slope), (priced[0].without(own),))
            end = times((term.multiple,), terms.moved(end, slack.entry, term.primal))
            zero = minus(zero + end, (term,))
    return SupportRow(own, bounds, guards, zero=zero)


def _differ(*tests: t.Expr) -> bool:
    """Whether two filters exclude each other, as `y[i] == 1` and `y[i] == -1` do."""
    turned = (
        replace(e, left=e.right, right=e.left) if isinstance(e, t.Compare) else e for e in tests
    )
    return exclude(*tests) or exclude(*turned)


def _stationary(found: Lagrangian) -> Iterator[SupportRow]:
    """Yield the slope in each bounded array, if a let names one of the multipliers in it. Within
    the bounds, their own multipliers are 0."""
    named = {
        found.duals[each.value.constraint]: each.name
        for each in found.program.all(t.Let)
        if isinstance(each.value, t.Dual) and not each.value.axes and found.norm is None
    }
    for variable in found.variables.values():
        if not (named and variable.at and variable.limits) or variable.square:
            continue
        zero: Sum = ()
        for term in found.slope(variable):
            if not (entry := term.entry("dual")):
                zero += (term,)
            elif entry.name not in variable.prices:
                names = ((sign, name) for (sign, own), name in named.items() if own == entry.name)
                sign, name = next(names, (1, found.multipliers[entry.name].copies or entry.name))
                new = replace(entry, name=name, role="dual" if entry.at else "primal")
                zero += scaled((swapped(term, entry, new),), sign)
        yield SupportRow(variable.entry, variable.limits, variable.guards, zero=zero)


def _rates(found: Lagrangian, zero: Sum) -> dict[str, Term]:
    """Return the term of each single number that stationarity does not give. Return none if one of
    them is in several terms, or in a sum."""
    given = {*found.pieces, *(name for name, each in found.variables.items() if each.square)}
    own = [term for term in zero if term.unknown and not (term.primal.at or term.unknown in given)]
    rates = {term.unknown: term for term in own if term.is_plain}
    return rates if len(rates) == len(own) else {}


def _solved(zero: Sum, term: Term) -> Sum:
    """Solve `zero == 0` for the unknown of this term."""
    return terms.divided(minus((term,), zero), (term.multiple,))


def _is_sign(found: Lagrangian, base: t.Expr) -> bool:
    """Whether a factor is an entry of data that is declared to be -1 or 1."""
    domains = (e.domain for e in found.program.all(t.Data) if e.name == getattr(base, "name", ""))
    return any(each and each.members == (-1, 1) and not each.missing for each in domains)


def _signs_cancelled(found: Lagrangian, value: Sum) -> Sum:
    """Write y for 1 / y, and 1 for y², where y is -1 or 1."""

    def reduced(term: Term) -> Term:
        powers = ((e, power % 2 if _is_sign(found, e) else power) for e, power in term.factors)
        return replace(term, factors=tuple(each for each in powers if each[1]))

    return terms.collected(map(reduced, value))


def _by_class(found: Lagrangian, row: SupportRow) -> Iterator[SupportRow]:
    """Yield the row for each value of its label, or as it is if it has none. Each gets indices of
    its own."""
    factors = (base for term in _rates(found, row.zero).values() for base, _ in term.factors)
    label = next((e for e in factors if isinstance(e, Entry) and _is_sign(found, e)), None)
    for sign in (1, -1) if label else (1,):
        zero, guards = row.zero, row.guards
        if label:
            odd = tuple(term for term in zero if dict(term.factors).get(label, 0) % 2)
            zero = tuple(term.without(label) for term in scaled(odd, sign) + minus(zero, odd))
            guards += (t.Compare("==", terms.named(label), trees.number(sign)),)
        new = replace(row.entry, at=tuple(trees.fresh(e.axis, e.whole) for e in row.at))
        bounds = {side: terms.moved(end, row.entry, new) for side, end in row.bounds.items()}
        guards = terms.at_entry(guards, row.entry, new)
        yield SupportRow(new, bounds, guards, zero=terms.moved(zero, row.entry, new))


def _from_two(found: Lagrangian, first: SupportRow, second: SupportRow) -> Recovery | None:
    """Solve two rows for their two numbers, if the coefficients are numbers and allow that."""
    one, other = _rates(found, first.zero), _rates(found, second.zero)
    if set(one) != set(other) or any(e.multiple.factors for e in (*one.values(), *other.values())):
        return None
    values = {}
    for name, cancelled in zip(one, reversed(one), strict=True):
        zero = minus(first.zero, scaled(second.zero, one[cancelled].scale / other[cancelled].scale))
        if not (rate := _rates(found, zero).get(name)):
            return None
        values[name] = _solved(zero, rate)
    return (first, second), values
