"""Minimising the Lagrangian over each variable, and saying how to get that variable back.

Where v has the coefficient c, which is affine in the multipliers:

- with a square q·v², v is -c / 2q, and -q·v² is left in the objective;
- a free v needs c == 0, and v >= l needs c >= 0 and leaves l·c. Either way, v comes back as the
  dual of that constraint;
- if v is a slack, in one row only, that constraint is just a bound on the row's multiplier, and v
  comes back as what the row lacks.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations

from svmdsl.atoms.signs import NEGATIVE, NOT_NEGATIVE, POSITIVE
from svmdsl.duality import terms, trees
from svmdsl.duality.lagrangian import Lagrangian, Multiplier, Relation
from svmdsl.duality.notation import picks_entries, scalar
from svmdsl.duality.pieces import refusal
from svmdsl.duality.terms import Entry, Sum, minus, scaled, single, times, total
from svmdsl.duality.trees import Ix
from svmdsl.language import tree as t
from svmdsl.language.walk import literal


@dataclass(frozen=True)
class Recovery:
    """A variable's value, held by `max` or `min` to a bound if it has a `clip`."""

    name: str
    at: tuple[Ix, ...]
    value: Sum
    clip: tuple[str, Sum] | None = None


@dataclass
class Recoveries:
    early: list[Recovery] = field(default_factory=list)
    """Those that the dual's objective uses."""
    late: list[Recovery] = field(default_factory=list)


@dataclass(frozen=True)
class _Slack:
    variable: Entry
    bound: Sum
    side: int
    multiplier: Multiplier


def eliminate(found: Lagrangian) -> Recoveries:
    """Leave only the multipliers in the Lagrangian."""
    bounds = {var.name: _bounds(found, var) for var in found.program.all(t.Var)}
    for name, sides in bounds.items():
        _bounds_to_rows(found, found.variables[name], sides)
    free = [name for name, sides in bounds.items() if not sides and name not in found.squares]
    recoveries, slacks = Recoveries(), []
    for name, variable in found.variables.items():
        slope = terms.coefficient(found.parts.pop(name, ()), variable)
        if name in found.squares:
            _solve_for(found, variable, slope, recoveries)
            continue
        side, bound = next(iter(bounds[name].items()), (0, ()))
        found.add(total(times(bound, slope), variable.indices))
        if side and (multiplier := _fold(found, variable, slope, side)):
            slacks.append(_Slack(variable, bound, side, multiplier))
            continue
        title = f"{name}_price" if side else "balance" if len(free) == 1 else f"{name}_balance"
        value = bound + _constrain(found, title, variable, slope, side)
        recoveries.late.append(Recovery(name, variable.indices, value))
    by_name = {each.variable.name: each for each in slacks}
    recoveries.late += [_shortfall(each, by_name) for each in slacks]
    return recoveries


def _bounds(found: Lagrangian, var: t.Var) -> dict[int, Sum]:
    """The finite bounds: the lower under 1, and the upper under -1."""
    domain, sides = var.domain or t.Domain(), {}
    ends = ((1, domain.lower, domain.lower_strict), (-1, domain.upper, domain.upper_strict))
    for side, end, strict in ends:
        if end is None or literal(end) == -side * math.inf:
            continue
        if strict:
            raise refusal("this bound is strict", domain.span, "write >= or <=")
        inlined = found.expander.inlined(end, {})
        sides[side] = terms.collected(found.expander.expand(inlined, found.variables[var.name].at))
    return sides


def _bounds_to_rows(found: Lagrangian, variable: Entry, sides: dict[int, Sum]) -> None:
    """Give a multiplier to each bound that cannot be folded away, and take it out of `sides`."""
    squared = variable.name in found.squares
    if squared and sides == {1: ()}:
        slope = terms.coefficient(found.parts[variable.name], variable)
        if found.signs.of(scaled(slope, -1)) <= NOT_NEGATIVE:
            return
    for side in list(sides)[0 if squared else 1 :]:
        name = found.names.new(f"{variable.name}_{'lower' if side == 1 else 'upper'}")
        body = scaled(minus(single(variable), sides.pop(side)), side)
        found.add_row(name, body, variable.indices, signed=True)


def _solve_for(found: Lagrangian, variable: Entry, slope: Sum, recoveries: Recoveries) -> None:
    weight, at = found.squares[variable.name], variable.indices
    if len(weight) > 1 or not weight[0].is_plain:
        weight = single(scalar(weight))
    value = times(scaled(slope, Fraction(-1, 2)), (weight[0].inverse(),))
    simple = len(value) <= 1 and all(term.is_plain and len(term.factors) <= 3 for term in value)
    own = value if simple else single(replace(variable, role="dual"))
    (recoveries.late if simple else recoveries.early).append(Recovery(variable.name, at, value))
    found.add(total(times(scaled(weight, -1), times(own, own)), at))


def _fold(found: Lagrangian, variable: Entry, slope: Sum, side: int) -> Multiplier | None:
    """Make `side * slope >= 0` a bound on the one multiplier in it, if it is no more than that."""
    cost = tuple(term for term in slope if not term.entry("dual"))
    priced = [term for term in slope if term.entry("dual")]
    entry = priced[0].entry("dual") if len(priced) == 1 and priced[0].is_plain else None
    if entry is None or not terms.runs_over(entry, variable.at):
        return None
    multiplier, rate = found.multipliers[entry.name], priced[0].without(entry)
    sign = found.signs.of(scaled((rate,), side))
    if multiplier.row is None or sign not in (POSITIVE, NEGATIVE):
        return None
    unknowns = [each for term in multiplier.row if (each := term.entry("primal"))]
    own = [each for each in unknowns if each.name == variable.name]
    if any(each.name not in found.variables for each in unknowns) or len(own) != 1:
        return None
    taken = multiplier.upper if sign == NEGATIVE else multiplier.lower
    if taken is not None or not terms.runs_over(own[0], multiplier.at):
        return None
    if found.signs.of(scaled(cost, side)) == NEGATIVE:
        return None
    indices = {index.name: new for index, new in zip(entry.indices, multiplier.at, strict=True)}
    limit = terms.placed(times(scaled(cost, -1), (rate.inverse(),)), indices)
    if sign == NEGATIVE:
        multiplier.upper = limit
    else:
        multiplier.lower = limit
    return multiplier


def _shortfall(slack: _Slack, others: dict[str, _Slack]) -> Recovery:
    """The value that just meets the slack's row, with any other slack in it at its bound."""
    rest: Sum = ()
    for term in slack.multiplier.row or ():
        entry = term.entry("primal")
        if entry is None or entry.name not in others:
            rest += (term,)
            continue
        other = others[entry.name]
        indices = {old.name: new for old, new in zip(other.variable.indices, entry.at, strict=True)}
        if other is slack:
            rate, at, bound = term.without(entry), entry.indices, terms.placed(slack.bound, indices)
        else:
            rest += times((term.without(entry),), terms.placed(other.bound, indices))
    value = terms.collected(times(scaled(rest, -1), (rate.inverse(),)))
    return Recovery(slack.variable.name, at, value, ("max" if slack.side == 1 else "min", bound))


def _constrain(found: Lagrangian, title: str, variable: Entry, slope: Sum, side: int) -> Sum:
    """Require `side * slope >= 0`, or 0 if it has no side. Gives the distance from the bound."""
    at, shape = variable.indices, variable.shape
    distance: Sum = ()
    if len(at) == 1 and isinstance(shape[0], int) and picks_entries(slope, at[0]):
        for place in range(1, shape[0] + 1):
            entry, position = replace(variable, at=(), shape=()), trees.number(place)
            own = terms.placed(slope, {at[0].name: position})
            here = t.Compare("==", position, at[0])
            distance += total(_constrain(found, f"{title}_{place}", entry, own, side), (), (here,))
        return distance
    cases = _cases(slope)
    for place, (guards, case) in enumerate(cases, 1):
        name = found.names.new(f"{title}_{place}" if len(cases) > 1 else title)
        scale, left, right = _sides(case)
        operator = "==" if not side else ">=" if side * scale > 0 else "<="
        found.relations.append(Relation(name, left, operator, right, at, guards))
        dual = Entry(f"dual({name})", at, shape)
        distance += scaled(single(dual), -scale * found.sense)
    return distance


def _sides(slope: Sum) -> tuple[Fraction, Sum, Sum]:
    """A scale, and two sides that differ by the slope times it, with the multipliers first."""
    first = next((term for term in slope if term.entry("dual")), slope[0])
    alike = len({abs(term.scale) for term in slope}) == 1
    scale = 1 / first.scale if alike else Fraction(1 if first.scale > 0 else -1)
    slope = scaled(slope, scale)
    left = tuple(term for term in slope if term.entry("dual"))
    if len(left) == len(slope) and not _is_difference(slope):
        left = tuple(term for term in slope if term.scale > 0)
    return scale, left, minus(left, slope)


def _is_difference(case: Sum) -> bool:
    """Whether this reads best as `sum(a - b) == 0`."""
    return len(case) == 2 and all(term.summed for term in case)


def _cases(slope: Sum) -> list[tuple[tuple[t.Expr, ...], Sum]]:
    """The slope split by its guards, if no two of them can hold together."""
    cases: dict[tuple[t.Expr, ...], Sum] = {}
    for term in slope:
        outer = tuple(g for g in term.guards if not set(trees.indices_in(g)) & set(term.summed))
        inner = tuple(guard for guard in term.guards if guard not in outer)
        cases[outer] = (*cases.get(outer, ()), replace(term, guards=inner))
    if all(any(_exclude(a, b) for a in x for b in y) for x, y in combinations(cases, 2)):
        return list(cases.items())
    return [((), slope)]


def _exclude(first: t.Expr, second: t.Expr) -> bool:
    if not isinstance(first, t.Compare) or not isinstance(second, t.Compare):
        return first == trees.opposite(second) or second == trees.opposite(first)
    if first.operator == second.operator == "==" and first.right == second.right:
        one, other = literal(first.left), literal(second.left)
        return one is not None and other is not None and one != other
    holds = [{"==": "=", "!=": "<>"}.get(each.operator, each.operator) for each in (first, second)]
    same = (first.left, first.right) == (second.left, second.right)
    return same and not set(holds[0]) & set(holds[1])
