"""Eliminating slack variables, and variables that an equation defines.

A defined variable is replaced by its definition. A slack is a variable that constraints bound from
below and that the model wants small, so it equals the largest of its lower bounds. A model with
slacks and one with `max` are thus read alike, as a loss of the largest of some lines.

`normal.slacks` solves a constraint for a variable. Here each constraint's shift is
carried along, so that the constraint's multiplier can be recovered from the losses' slopes.
"""

from dataclasses import replace

from svmdsl.atoms.quadratic import PRODUCT, SQUARE
from svmdsl.atoms.signs import NOT_NEGATIVE, POSITIVE
from svmdsl.language import tree as t
from svmdsl.normal import terms
from svmdsl.normal.pieces import Piece
from svmdsl.normal.problem import Expanded, Variable
from svmdsl.normal.slacks import Line, solved_for
from svmdsl.normal.terms import Entry, Sum, Term, scaled, single, times
from svmdsl.risk.reading.affine import SHIFT
from svmdsl.risk.reading.cells import KnownSum, NotRisk

MOST_LINES = 16
"""The most lines that nested maxima may be expanded into."""


class Elimination:
    """A problem without its slacks and the variables that its equations define."""

    def __init__(self, problem: Expanded, row_axis: t.Axis | None) -> None:
        self.problem, self.pieces, self.row_axis = problem, problem.pieces, row_axis
        self.declared = dict(problem.variables)
        """All the variables, with any that were added."""
        self.variables = dict(problem.variables)
        """The variables that are not eliminated."""
        shifts = ((e, Entry(str(k), e.at, (), SHIFT)) for k, e in enumerate(problem.relations))
        self.relations = [replace(each, body=each.body + single(shift)) for each, shift in shifts]
        """The relations that are not eliminated. Each has its shift, named by the relation's
        number."""
        self.defined: dict[str, Sum] = {}
        """The definition of each variable that was replaced."""
        self.slacks: dict[str, list[Line]] = {}
        """The lower bounds of each slack, of which it is the largest."""
        self.added: dict[str, Sum] = {}
        """Each variable that the model does not have, in terms of those that it has."""
        self.restated: dict[str, Sum] = {}
        """The sum that takes the place of each piece that is restated with an added variable."""
        self.positive: list[KnownSum] = []
        """The numbers that were assumed to be above 0, which must be checked once there is data."""
        self._arguments = [e for piece in self.pieces.values() for e in piece.arguments]
        curved = terms.unknowns(sum(self._arguments, ()))
        arrays = [e for e in problem.variables.values() if e.at and not (e.integer or e.symmetric)]
        by_row = {name for name, v in problem.variables.items() if row_axis in v.entry.shape}
        arrays.sort(key=lambda e: (e.entry.name not in by_row, -len(e.at), e.entry.name in curved))
        for variable in reversed(arrays):
            self._define(variable)
        for variable in (each for each in arrays if each.entry.name not in self.defined):
            is_negative = variable.lower is None and variable.upper == ()
            if is_negative and variable.entry.name in by_row - curved:
                self.declared[variable.entry.name] = replace(variable, upper=None)
                variable = self.substitute(variable, -1)
            self._take_slack(variable)

    def substitute(self, old: Variable, sign: int, rest: Sum = ()) -> Variable:
        """Change variables by `old = sign * new + rest`, and return the new variable. With a sign
        of -1, the old variable must be at most 0, so the new one is at least 0."""
        name = f"stand-in for {old.entry.name}"
        entry = replace(old.entry, name=name, symbol=replace(old.entry.symbol, name=name))
        new = Variable(entry, old.guards, () if sign < 0 else None, None, t.Domain())
        self.variables[name] = self.declared[name] = new
        self.added[name] = scaled(terms.minus(single(old.entry), rest), sign)
        self._replace(old, scaled(single(entry), sign) + rest)
        return new

    def _replace(self, variable: Variable, value: Sum) -> None:
        self.defined[variable.entry.name] = value
        del self.variables[variable.entry.name]
        self.relations = [replace(each, body=self.resolved(each.body)) for each in self.relations]

    def _define(self, variable: Variable) -> None:
        """Replace a variable with an entry for each row by its definition, if it has
        one. Its lower bound becomes a constraint, unless the domain of a function such as `1 / r`
        implies it."""
        name = variable.entry.name
        is_by_row = self.row_axis in (*variable.entry.shape, None)
        for relation in (each for each in self.relations if is_by_row and each.operator == "=="):
            factor, line = solved_for(variable, relation) or (Term(), None)
            if not line or line.over or line.guards != variable.guards:
                continue
            may_vanish = 0 in self.problem.signs.of((factor,))
            if terms.unknowns(line.body) <= self.variables.keys() and not may_vanish:
                self.relations.remove(relation)
                if variable.lower is not None and not any(e.atom.domain for e in self._users(name)):
                    above = replace(relation, at=variable.at, guards=line.guards, operator=">=")
                    self.relations.append(replace(above, body=variable.room(1)))
                self._replace(variable, line.body)
                return

    def _users(self, name: str) -> list[Piece]:
        """Return the pieces that have this variable in an argument."""
        return [e for e in self.pieces.values() if name in terms.unknowns(sum(e.arguments, ()))]

    def _take_slack(self, variable: Variable) -> None:
        """Record the variable as a slack if it is one. Each of its
        constraints must bound it from below, or gain nothing when it grows, as a budget does
        not."""
        name, floors, lines = variable.entry.name, [], []
        for relation in (each for each in self.relations if name in terms.unknowns(each.body)):
            own = [term for term in relation.body if term.unknown == name]
            factors = tuple(replace(term.multiple, summed=()) for term in own)
            is_budget = relation.operator == "==" and not relation.at and all(e.summed for e in own)
            if relation.operator != ">=" and not is_budget:
                return
            if not (is_budget or self.problem.signs.of(scaled(factors, -1)) <= NOT_NEGATIVE):
                if not ((found := solved_for(variable, relation)) and self.is_positive(found[0])):
                    return
                floors.append(relation)
                lines.append(found[1])
            elif self.row_axis in {*terms.shape_of(relation.at)} - {*variable.entry.shape}:
                return  # A threshold between rows would leave a constraint for each pair.
        others = [each for each in self.relations if each not in floors]
        linear = [self.problem.objective, *(each.body for each in others), *self.defined.values()]
        in_slacks = [line.body for own in self.slacks.values() for line in own]
        inner = (term for body in (*self._arguments, *in_slacks) for term in body)
        is_summed = any(term.summed and term.unknown == name for term in inner)
        fitted, floor = [bool(terms.unknowns(line.body)) for line in lines], variable.lower
        by_size = all(e.atom.way(0) == "with size" and not e.body[1:] for e in self._users(name))
        is_elsewhere = name in terms.unknowns(sum(linear + in_slacks, ()))
        may_be_zero = self.problem.signs.of(variable.upper or ()) <= NOT_NEGATIVE
        if floor is None and all(fitted) and by_size and may_be_zero and not is_elsewhere:
            floor = ()  # The model pays only for its size, as in t^2, which is least at 0.
        if any(fitted) and not is_summed and (floor == () or not variable.guards):
            self.relations = others
            self.slacks[name] = lines if floor is None else [*lines, Line(floor)]
            del self.variables[name]

    def is_positive(self, factor: Term) -> bool:
        """Whether the factor is above 0. A number of unknown sign is assumed to be, and is added to
        `positive`."""
        signs = self.problem.signs.of((factor,))
        if signs != POSITIVE and 1 in signs and not terms.free_indices((factor,)):
            self.positive.append(KnownSum((factor,)))
            return True
        return signs == POSITIVE

    def resolved(self, value: Sum) -> Sum:
        """Return the sum with each defined variable replaced. The squared norm of a kernel's
        weights also loses the `max(0, ...)` that guards it against rounding."""
        found: Sum = ()
        for term in value:
            entry, piece = term.primal, self.pieces.of(term)
            if entry.name in self.defined:
                own = self.declared[entry.name]
                body = terms.total(self.defined[entry.name], (), own.guards)
                found += times((term.multiple,), self.resolved(terms.moved(body, own.entry, entry)))
            elif entry.name in self.restated:
                found += times((term.multiple,), self.restated[entry.name])
            elif piece and piece.is_hinge and all(map(self._is_squared_norm, piece.body)):
                found += times((term.multiple,), piece.body)
            else:
                found += (term,)
        return terms.collected(found)

    def _is_squared_norm(self, term: Term) -> bool:
        """Whether the term is a quadratic form, or squares with a plain positive factor."""
        atom = self.pieces.atom_of(term)
        return atom is PRODUCT or (atom is SQUARE and term.scale > 0 and not term.multiple.factors)

    def choices(self, term: Term) -> list[Line] | None:
        """Return the lines of which the term's slack, `max` or `abs` is the largest, or None if the
        term has none of these."""
        entry, piece = term.primal, self.pieces.of(term)
        if entry.name in self.slacks:
            names = terms.renaming(self.declared[entry.name].entry, entry)
            return [line.at(names) for line in self.slacks[entry.name]]
        return lines_of(piece, piece.lines) if piece and piece.lines else None

    def lines(self, value: Sum, depth: int = 0) -> list[Line]:
        """Expand the sum as the largest of some lines that have no slack, `max` or `abs`."""
        value = self.resolved(value)
        for term in value:
            if (choices := self.choices(term)) is None:
                continue
            factor = term.multiple
            if depth > MOST_LINES or not (term.is_plain and self.is_positive(factor)):
                raise NotRisk("a largest value is added up, or subtracted, inside a loss")
            rest, found = terms.minus(value, (term,)), []
            for line in choices:
                inner = self.lines(rest + times((factor,), line.body), depth + 1)
                found += [Line(e.body, line.over + e.over, line.guards + e.guards) for e in inner]
            if len(found) > MOST_LINES:
                raise NotRisk("a loss is the largest of too many lines")
            return found
        return [Line(value)]

    def unknowns(self, value: Sum) -> set[str]:
        """Return the variables that the sum depends on, through any piece, slack or definition."""
        found, waiting = set(), terms.unknowns(value)
        while waiting:
            found.add(name := waiting.pop())
            bodies = self.pieces[name].arguments if name in self.pieces else ()
            bodies += tuple(line.body for line in self.slacks.get(name, ()))
            waiting |= terms.unknowns(sum(bodies, self.defined.get(name, ()))) - found
        return found - self.pieces.keys()


def lines_of(piece: Piece, bodies: tuple[Sum, ...]) -> list[Line]:
    """Return these arguments of a piece as lines, each over the indices that the piece runs
    over."""
    return [Line(body, piece.over, piece.among).at({}) for body in bodies]
