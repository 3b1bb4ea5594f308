"""Replacing each slack by the value that it takes at an optimum.

A variable t is a slack if some rows only hold it up, as `t[i] >= e` and `t >= 0` do, and nothing
else in the problem gains from a larger t. Then t may be taken to be `max(e, 0)`.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

from svmdsl.atoms.max import MAX
from svmdsl.atoms.signs import NOT_NEGATIVE, POSITIVE
from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.directions import Use, uses_in
from svmdsl.normal.pieces import Piece
from svmdsl.normal.problem import Expanded, Relation, Variable
from svmdsl.normal.terms import Sum, Term, minus, scaled, total
from svmdsl.normal.trees import Ix


@dataclass(frozen=True)
class Line:
    """One argument of a `max`, or a family with one for each value of `over` that passes the
    guards. Once nested maxima are expanded the body is affine, as in `1 - y[i] * f(X[i])`."""

    body: Sum
    over: tuple[Ix, ...] = ()
    guards: tuple[t.Expr, ...] = ()

    def at(self, values: Mapping[str, t.Expr]) -> "Line":
        """Return the line with these values for its free indices, and with new indices for
        `over`."""
        own = {each.name: trees.fresh(each.axis, each.whole) for each in self.over}
        guards = tuple(trees.substituted(each, {**values, **own}) for each in self.guards)
        return Line(terms.placed(self.body, {**values, **own}), tuple(own.values()), guards)


def solved_for(variable: Variable, relation: Relation) -> tuple[Term, Line] | None:
    """Solve a relation for the variable, if each of its rows has just one entry of the variable.
    Return that entry's factor, and the solution at the variable's own indices."""
    own = tuple(term for term in relation.body if term.unknown == variable.entry.name)
    if len(own) != 1 or not (own[0].is_plain and terms.runs_over(entry := own[0].primal, entry.at)):
        return None
    body = terms.divided(minus(own, relation.body), (own[0].multiple,))
    line = Line(body, terms.others(relation.at, entry.at), relation.guards)
    line = line.at(terms.renaming(entry, variable.entry))
    return (own[0].multiple, line) if {*variable.guards} <= {*line.guards} else None


def without_slacks(problem: Expanded, kept: Container[str] = ()) -> Expanded:
    """Return the problem with its bounds as relations, and with no slack that is not `kept`. Each
    slack becomes a piece of the same name, whose one argument is the slack's value."""
    rows, variables = list(problem.relations), dict(problem.variables)
    for v in variables.values():
        for side in v.bounds:
            row = Relation("", v.at, v.guards, v.room(side), ">=", side < 0, v.domain.span)
            rows.append(replace(row, operator=">") if side in v.strict else row)
    for name, v in problem.variables.items():
        if v.at and not (name in kept or v.integer or v.symmetric):
            floors = [_floor(problem, v, row) for row in rows]
            others = [row for row, floor in zip(rows, floors, strict=True) if not floor]
            if value := _best_value(problem, v, [*filter(None, floors)], others):
                problem.pieces[name] = Piece(MAX, (value,), (), t.NOWHERE, entry=v.entry)
                rows = others
                del variables[name]
    return replace(problem, variables=variables, relations=tuple(rows))


def _floor(problem: Expanded, variable: Variable, row: Relation) -> Line | None:
    """Return the lower bound that a row puts on the variable, if it has no other use for it."""
    found = solved_for(variable, row) if row.operator == ">=" else None
    if found is None or problem.signs.of(found[:1]) != POSITIVE:
        return None
    return None if _uses(problem, variable, found[1].body) else found[1]


def _uses(problem: Expanded, variable: Variable, value: Sum) -> list[Use]:
    return [use for use in uses_in(problem, value) if use.entry.name == variable.entry.name]


def _best_value(problem: Expanded, slack: Variable, lines: list[Line], rows: list[Relation]) -> Sum:
    """Return the value that a variable may be given at an optimum, or nothing if it is no slack.
    The lines bound it below, and the rows are all the other relations."""
    costs = [problem.objective, *(scaled(row.body, -1) for row in rows)]
    costs += [row.body for row in rows if row.operator == "=="]
    wanted = {_wanted_small(problem, use) for cost in costs for use in _uses(problem, slack, cost)}
    zero = Line((), (), slack.guards)
    lines = [*lines, zero] if wanted == {"size"} else lines
    guards, *more = {() if e.over else e.guards for e in lines if e != zero} or [None]
    # Only a floor of 0 settles a slack whose size counts, or whose rows a filter leaves out.
    is_settled = guards == slack.guards and wanted == {"value"}
    is_settled |= zero in lines and slack.guards in (guards, ())
    # A variable that nothing else uses stays, since its rows may hold a function's domain.
    if not wanted or None in wanted or guards is None or more or not is_settled:
        return ()
    inner = (Piece(MAX, (e.body,), (), t.NOWHERE, e.over, e.guards) for e in lines)
    values = tuple(problem.pieces.new(each) if each.over else each.body for each in inner)
    return total(problem.pieces.new(Piece(MAX, values, guards, t.NOWHERE)), (), guards)


def _wanted_small(problem: Expanded, use: Use) -> str | None:
    """Return `value` if this use loses nothing when the variable is made smaller, `size` if it
    loses nothing when the variable is brought nearer to 0, and otherwise None. A use inside
    another slack gives None."""
    pieces = [each.piece for each in use.path[1:] if each.piece]
    is_lone = len(use.within) == 1 and not use.within[0].summed
    by_size = bool(pieces and pieces[0].atom.monotonicity == ("with size",) and is_lone)
    if any(each.atom.domain or each.entry.name in problem.variables for each in pieces[by_size:]):
        return None
    rises = use.path[by_size].slope(problem.signs.of) <= NOT_NEGATIVE
    return ("size" if by_size else "value") if rises else None
