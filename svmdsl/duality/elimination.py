"""Minimising the Lagrangian over each variable, and saying how to get that variable back.

Where v has the coefficient c, which is affine in the multipliers:

- with a square q·v², v is -c / 2q, and -q·v² is left in the objective;
- a free v needs c == 0, and v >= l needs c >= 0 and leaves l·c. Either way, v comes back as the
  dual of that constraint;
- if v is a slack, in one row only, that constraint is just a bound on the row's multiplier, and v
  comes back as what the row lacks.
"""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations

from svmdsl.atoms.signs import NEGATIVE, NOT_NEGATIVE, POSITIVE
from svmdsl.duality.lagrangian import Lagrangian, Multiplier, Relation, Variable
from svmdsl.duality.notation import array, double_sum, picks_entries, scalar, together
from svmdsl.language import tree as t
from svmdsl.language.walk import literal
from svmdsl.normal import terms, trees
from svmdsl.normal.terms import Entry, Sum, Term, minus, scaled, single, times, total
from svmdsl.normal.trees import Guards, Ix


class Dual:
    """What is left of a Lagrangian once it is minimised over each of the model's variables."""

    def __init__(self, found: Lagrangian) -> None:
        self.lagrangian, self.relations = found, dict(found.relations)
        self.multipliers = {n: replace(e) for n, e in found.multipliers.items()}
        self.value: Sum = tuple(found.parts[""])
        """The Lagrangian's least value, without the squares."""
        self.norms: Sum = ()
        """The squared variables' part of that value, written with their norms."""
        self.squares: Sum = ()
        """The same part as the dual writes it, with any double sums."""
        self.early, self.late = list[t.Let](), list[t.Let]()
        """The lets that give the variables back: those that the objective uses, and the others."""
        self.kernels: dict[str, str] = {}
        """The function for the dot product of each feature map that a double sum uses."""
        self.outcomes: dict[str, list[Relation]] = {name: [] for name in found.variables}
        """For each variable, the relations that follow from minimising over it."""

    def kernel(self, feature_map: str) -> str:
        """Return the name of the function for this feature map's dot product."""
        if feature_map not in self.kernels:
            self.kernels[feature_map] = self.lagrangian.names.new("K")
        return self.kernels[feature_map]


def eliminate(found: Lagrangian) -> Dual:
    """Minimise the Lagrangian over each of the model's variables in turn."""
    dual, slacks, shifted = Dual(found), dict[str, Multiplier](), list[t.Let]()
    free = [each for each in found.variables.values() if not each.bounds and not each.square]
    for name, variable in found.variables.items():
        slope, at, guards = slope_of(found, variable), variable.at, variable.guards
        side, bound = next(iter(variable.bounds.items()), (0, ()))
        dual.value += total(times(bound, slope), at, guards)
        if variable.square:
            _solve_for(dual, variable, slope)
        elif side and (multiplier := _fold(dual, variable, slope, side)):
            slacks[name] = multiplier
        else:
            title = f"{name}_price" if side else "balance" if len(free) == 1 else f"{name}_balance"
            value = _constrain(dual, title, variable.entry, slope, side)
            value = _symmetric(value, at) if variable.symmetric else value
            value = total(bound, (), guards) + value
            lets = shifted if variable.offset else dual.late
            lets.append(t.Let(name, array(value + variable.offset, at)))
    dual.late += shifted + [_shortfall(found, name, slacks) for name in slacks]
    return dual


def slope_of(found: Lagrangian, variable: Variable) -> Sum:
    """Return a variable's coefficient in the Lagrangian. For a symmetric matrix, only the symmetric
    part of the coefficient counts."""
    slope = found.slope(variable)
    if not variable.symmetric:
        return slope
    own = tuple(e for e in slope if (u := e.entry("dual")) and found.multipliers[u.name].psd)
    return _symmetric(minus(slope, own), variable.at) + own


def _symmetric(value: Sum, at: tuple[Ix, ...]) -> Sum:
    """Return the mean of a matrix and its transpose."""
    turned = terms.placed(value, {at[0].name: at[1], at[1].name: at[0]})
    return scaled(terms.collected(value + turned), Fraction(1, 2))


def _solve_for(dual: Dual, variable: Variable, slope: Sum) -> None:
    """Put a squared variable at the value where its derivative is 0."""
    weight, at, name = variable.square, variable.at, variable.entry.name
    origin, guards = variable.origin, variable.guards
    if len(weight) > 1 or not weight[0].is_plain:
        weight = single(scalar(weight))
    value = times(scaled(slope, Fraction(-1, 2)), (weight[0].inverse(),))
    dual.outcomes[name] = [Relation(single(variable.entry), "==", origin + value, at, guards)]
    value = total(value, (), guards)
    simple = len(value) <= 1 and all(term.is_plain and len(term.factors) <= 3 for term in value)
    own = value if simple else variable.distance("dual")
    by_norm = written = total(times(scaled(weight, -1), times(own, own)), at)
    is_length = not simple and len(at) == 1 and not terms.free_indices(weight)
    if is_length and (pairs := double_sum(value, at[0], dual.kernel)):
        written, simple = times(scaled(weight, -1), pairs), True
    dual.norms, dual.squares = dual.norms + by_norm, dual.squares + written
    (dual.late if simple else dual.early).append(t.Let(name, array(origin + value, at)))


def _fold(dual: Dual, variable: Variable, slope: Sum, side: int) -> Multiplier | None:
    """Turn `side * slope >= 0` into a bound on a multiplier, if the variable is a slack of just
    that multiplier's row. Return the multiplier, or None if nothing was done."""
    found, name = dual.lagrangian, variable.entry.name
    priced = tuple(term for term in slope if term.entry("dual"))
    cost = terms.others(slope, priced)
    entry = priced[0].entry("dual") if len(priced) == 1 else None
    if entry is None or not terms.runs_over(entry, variable.at):
        return None
    multiplier = dual.multipliers[entry.name]
    guards = terms.at_entry(multiplier.guards, multiplier.entry, entry)
    rate, price = terms.given(priced, guards)[0].without(entry), found.signs.of(scaled(cost, side))
    if guards != variable.guards and (variable.guards or not price <= NOT_NEGATIVE):
        return None
    # Over pairs of rows, a constraint's dual is as sparse as its filter, and a let is not.
    if guards and (variable.bounds[side] or len(set(entry.shape)) < len(entry.shape)):
        return None
    end = sum(sign := found.signs.of(scaled((rate,), side)))
    own = [term.primal for term in multiplier.row or () if term.unknown == name]
    is_alone = len(own) == 1 and not found.has_piece(multiplier.row or ())
    if not (is_alone and rate.is_plain and terms.runs_over(own[0], multiplier.at)):
        return None
    if sign not in (POSITIVE, NEGATIVE) or end in multiplier.bounds or price == NEGATIVE:
        return None
    limit, operator = terms.divided(scaled(cost, -1), (rate,)), ">=" if end == 1 else "<="
    dual.outcomes[name] = [Relation(single(entry), operator, limit, variable.at, guards)]
    multiplier.bounds = {**multiplier.bounds, end: terms.moved(limit, entry, multiplier.entry)}
    return multiplier


def _shortfall(found: Lagrangian, name: str, slacks: dict[str, Multiplier]) -> t.Let:
    """Return the let of a slack that just meets its row, with any other slack there at its bound.
    `slacks` holds the multiplier of each slack's row."""
    rest, test = list[Term](), trees.all_of(slacks[name].guards)
    for term in slacks[name].row or ():
        if (entry := term.primal).name not in slacks:
            rest.append(term)
            continue
        slack = found.variables[entry.name]
        ((side, bound),) = slack.bounds.items()
        bound = terms.moved(bound, slack.entry, entry)
        if entry.name == name:
            rate, at, clip, end = term.multiple, entry.indices, "max" if side == 1 else "min", bound
        else:
            rest += times((term.multiple,), bound)
    rest.sort(key=lambda term: bool(term.unknown))
    values = end, terms.collected(terms.divided(scaled(tuple(rest), -1), (rate,)))
    sides, over = ([*map(scalar, values)], at) if test else together(values, at)
    body = trees.call(clip, *sides)
    body = t.Conditional(body, test, trees.number(0)) if test else body
    return t.Let(name, terms.looped(body, over))


def _constrain(dual: Dual, title: str, variable: Entry, slope: Sum, side: int) -> Sum:
    """Require `side * slope >= 0`, or `slope == 0` if the side is 0. Return the variable's distance
    from its bound, which is the dual of the new constraint."""
    at, shape, found = variable.indices, variable.shape, dual.lagrangian
    within = found.variables[variable.name].guards
    distance: Sum = ()
    if len(at) == 1 and isinstance(shape[0], int) and picks_entries(slope, at[0]) and not within:
        for place in range(1, shape[0] + 1):
            entry, position = replace(variable, at=(), shape=()), trees.number(place)
            own = terms.placed(slope, {at[0].name: position})
            here = t.Compare("==", position, at[0])
            distance += total(_constrain(dual, f"{title}_{place}", entry, own, side), (), (here,))
        return distance
    cases = _cases(slope)
    for place, (guards, case) in enumerate(cases, 1):
        name = found.names.new(f"{title}_{place}" if len(cases) > 1 else title)
        scale, left, right = _sides(case)
        operator = "==" if not side else ">=" if side * scale > 0 else "<="
        dual.relations[name] = Relation(left, operator, right, at, within + guards)
        dual.outcomes[variable.name].append(dual.relations[name])
        distance += scaled(single(Entry(f"dual({name})", at, shape)), -scale * found.sense)
    return distance


def _sides(slope: Sum) -> tuple[Fraction, Sum, Sum]:
    """Return a scale, and two sides whose difference is the slope times that scale. The multipliers
    are on the left."""
    first = next((term for term in slope if term.entry("dual")), slope[0])
    alike = len({abs(term.scale) for term in slope}) == 1
    scale = 1 / first.scale if alike else Fraction(1 if first.scale > 0 else -1)
    slope = scaled(slope, scale)
    left = tuple(term for term in slope if term.entry("dual"))
    is_difference = len(slope) == 2 and all(term.summed for term in slope)  # sum(a - b) == 0
    if len(left) == len(slope) and not is_difference:
        left = tuple(term for term in slope if term.scale > 0)
    return scale, left, minus(left, slope)


def _cases(slope: Sum) -> list[tuple[Guards, Sum]]:
    """Split the slope by its guards, if no two of them can hold together."""
    cases: dict[Guards, Sum] = {}
    for term in slope:
        outer = tuple(g for g in term.guards if not set(trees.indices_in(g)) & set(term.summed))
        cases[outer] = cases.get(outer, ()) + terms.given((term,), outer)
    is_split = all(any(exclude(a, b) for a in x for b in y) for x, y in combinations(cases, 2))
    return list(cases.items()) if is_split else [((), slope)]


def exclude(first: t.Expr, second: t.Expr) -> bool:
    """Whether two conditions can be seen never to hold together."""
    if not isinstance(first, t.Compare) or not isinstance(second, t.Compare):
        return first == trees.opposite(second) or second == trees.opposite(first)
    if first.operator == second.operator == "==" and first.right == second.right:
        return len({literal(first.left), literal(second.left)} - {None}) == 2
    one, other = ({"!=": "<>"}.get(each.operator, each.operator) for each in (first, second))
    return (first.left, first.right) == (second.left, second.right) and set(one).isdisjoint(other)
