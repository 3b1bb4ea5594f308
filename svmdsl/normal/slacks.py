"""Replacing each slack by the value that it takes at an optimum.

A variable t is a slack if some rows only hold it up, as `t[i] >= e` and `t >= 0` do, and nothing
else in the problem gains from a larger t. Then t may be taken to be `max(e, 0)`. A free variable
that one equality defines is replaced by that definition.
"""

from collections.abc import Container, Iterator
from dataclasses import replace

from svmdsl.atoms.max import MAX
from svmdsl.atoms.signs import NEGATIVE, NOT_NEGATIVE, POSITIVE
from svmdsl.normal import terms
from svmdsl.normal.directions import Use, uses_in
from svmdsl.normal.pieces import Piece
from svmdsl.normal.problem import Expanded, Relation, Variable
from svmdsl.normal.terms import Entry, Sum, Term, minus, scaled, single, times, total


def without_slacks(problem: Expanded, kept: Container[str] = ()) -> Expanded:
    """Return the problem with its bounds as relations, and with every slack replaced that is not
    `kept`."""
    bounds = [row for each in problem.variables.values() for row in _bounds(each)]
    problem = replace(problem, relations=(*problem.relations, *bounds))
    for name, variable in problem.variables.items():
        if name in kept or variable.integer or variable.psd or not variable.at:
            continue
        rows = [row for row in problem.relations if _line(problem, row, variable)]
        others = [row for row in problem.relations if row not in rows]
        # A variable that nothing else uses stays, since its rows may hold a function's domain.
        rest = (term for each in (problem.objective, *(e.body for e in others)) for term in each)
        is_used = any(_holds(problem, term, name) for term in rest)
        if is_used and (value := _best_value(problem, variable, rows, others)) is not None:
            problem = _replaced(replace(problem, relations=tuple(others)), variable.entry, value)
    return problem


def _bounds(variable: Variable) -> Iterator[Relation]:
    """Yield a variable's bounds as relations with no name."""
    own, domain = single(variable.entry), variable.domain
    ends = (variable.lower, 1, domain.lower_strict), (variable.upper, -1, domain.upper_strict)
    for end, side, strict in ends:
        if end is not None:
            body, at, guards = scaled(minus(own, end), side), variable.at, variable.guards
            yield Relation("", at, guards, body, ">" if strict else ">=", side < 0, domain.span)


def _line(problem: Expanded, row: Relation, variable: Variable) -> Piece | None:
    """Solve a row for the variable, if the row only bounds it below or sets it.

    The result is the largest value of that bound over the row's other indices, at the variable's
    own indices.
    """
    name = variable.entry.name
    own = [term for term in row.body if _holds(problem, term, name)]
    entry = own[0].entry("primal") if len(own) == 1 and own[0].is_plain else None
    if not entry or entry.name != name or not terms.runs_over(entry, entry.at):
        return None
    rate = (own[0].multiple,)
    signs = [POSITIVE, NEGATIVE][: {">": 0, ">=": 1, "==": 2}[row.operator]]
    if problem.signs.of(rate) not in signs:
        return None
    solved = terms.divided(minus((own[0],), row.body), rate)
    line = terms.placed(solved, terms.renaming(entry, variable.entry))
    guards = terms.at_entry(row.guards, entry, variable.entry)
    over = tuple(index for index in row.at if index not in entry.at)
    return Piece(MAX, (line,), () if over else guards, row.span, over, guards if over else ())


def _best_value(
    problem: Expanded, variable: Variable, rows: list[Relation], others: list[Relation]
) -> Sum | None:
    """Return the value that the variable may be given at an optimum, or None if it is no slack.
    `rows` bound it below or set it, and `others` are all the other relations."""
    pieces, own = problem.pieces, variable.guards
    lines = [line for row in rows if (line := _line(problem, row, variable))]
    if any(row.operator == "==" for row in rows):
        is_defined = len(lines) == 1 and not lines[0].over and lines[0].guards == own
        return total(lines[0].body, (), own) if is_defined else None
    costs = [problem.objective, *(scaled(row.body, -1) for row in others)]
    costs += [row.body for row in others if row.operator == "=="]
    uses = (use for cost in costs for use in uses_in(problem, cost))
    wanted = {_wanted_small(problem, use) for use in uses if use.entry.name == variable.entry.name}
    if not any(each.body for each in lines) or None in wanted:
        return None
    values = [pieces.new(each) if each.over else each.body for each in lines]
    has_zero = any(not each.body and not each.over and each.guards == own for each in lines)
    if not has_zero and "size" in wanted:
        if "value" in wanted:
            return None
        values, has_zero = [*values, ()], True
    guards, *more = {each.guards for each in lines if each.body or each.guards != own}
    if more or (guards != own and (own or not has_zero)):
        return None
    largest = Piece(MAX, tuple(values), guards, rows[0].span)
    return total(pieces.new(largest) if values[1:] else values[0], (), guards)


def _wanted_small(problem: Expanded, use: Use) -> str | None:
    """Return `value` if this use loses nothing when the variable is made smaller, `size` if it
    loses nothing when the variable is brought nearer to 0, and otherwise None."""
    _, *around = use.path
    atom = use.outer and use.outer.piece and use.outer.piece.atom
    is_lone = len(use.within) == 1 and not use.within[0].summed
    by_size = bool(atom and atom.monotonicity == ("with size",) and is_lone)
    has_domain = any(each.piece and each.piece.atom.domain for each in around[by_size:])
    slope = (around[0] if by_size else use).slope(problem.signs.of)
    if has_domain or not slope <= NOT_NEGATIVE:
        return None
    return "size" if by_size else "value"


def _holds(problem: Expanded, term: Term, name: str) -> bool:
    """Whether the term depends on this variable, directly or through a piece."""
    return any(use.entry.name == name for use in uses_in(problem, (term,)))


def _replaced(problem: Expanded, variable: Entry, by: Sum) -> Expanded:
    """Return the problem with a sum in place of the variable, inside pieces too."""

    def changed(value: Sum) -> Sum:
        return terms.collected(new for term in value for new in changed_term(term))

    def changed_term(term: Term) -> Sum:
        entry = term.entry("primal")
        if entry is None or not _holds(problem, term, variable.name):
            return (term,)
        if piece := problem.pieces.of(term):
            new = problem.pieces.new(replace(piece, arguments=tuple(map(changed, piece.arguments))))
        else:
            new = terms.placed(tuple(map(Term.renewed, by)), terms.renaming(variable, entry))
        return times((term.multiple,), new)

    variables = {name: each for name, each in problem.variables.items() if name != variable.name}
    rows = tuple(replace(row, body=changed(row.body)) for row in problem.relations)
    objective = changed(problem.objective)
    return replace(problem, variables=variables, objective=objective, relations=rows)
