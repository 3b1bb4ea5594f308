"""A convex step as the lines of a model, for `explain`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from textwrap import shorten

from svmdsl.atoms.quadratic import SQUARE
from svmdsl.duality import notation
from svmdsl.language import tree as t
from svmdsl.language.printing.printer import unparse
from svmdsl.language.spellings.applications import template
from svmdsl.language.walk import names_in
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Piece, Pieces
from svmdsl.normal.steps import Step
from svmdsl.normal.terms import Entry, Sum, scaled, single, times


def places(step: Step) -> tuple[str, ...]:
    """Quote each part of the problem that gives way to a tangent, with its line."""
    pieces = (each.piece for each in step.tangents)
    return tuple(dict.fromkeys(f"{_quoted(each)}, on line {each.span.line}" for each in pieces))


def _quoted(piece: Piece) -> str:
    return shorten(piece.quoted, 50, placeholder=" ...") if piece.quoted[50:] else piece.quoted


def lines(step: Step) -> tuple[str, ...]:
    """Write what the step changes in the problem, and then what its new names stand for. The
    objective's constant is left out."""
    problem, found = step.problem, list[t.Statement]()
    if step.objective != problem.objective:
        unknown = tuple(term for term in step.objective if term.unknown)
        value = notation.scalar(_shown(scaled(unknown, problem.sense), problem.pieces))
        found.append(t.Objective("minimize" if problem.sense > 0 else "maximize", value))
    for row in step.relations:
        sides = _shown(row.body, problem.pieces), ()
        found.append(notation.constraint(sides, [row.operator], row.at, row.guards))
    heads = ("subject to " * isinstance(each, t.Constraint) for each in found)
    written = map(str.__add__, heads, (unparse(step.names.spelled(each)) for each in found))
    meanings = dict(_meanings(step))
    used: dict[str, list[str]] = {}
    for name in filter(meanings.get, dict.fromkeys(names_in(*found))):
        used.setdefault(meanings[name], []).append(name)
    return (*written, *(f"{', '.join(names)}: {meaning}" for meaning, names in used.items()))


def _meanings(step: Step) -> Iterator[tuple[str, str]]:
    """Yield each name that the step adds, with its meaning."""
    yield step.price.name, "a number that is raised until no excess is left"
    for row, excess in step.relaxed:
        yield excess.name, f"a variable for how far line {row.span.line} is broken"
    for each in step.tangents:
        for entry in (*(slope.entry for slope in each.slopes), each.level):
            yield entry.name, f"from the tangent of {_quoted(each.piece)} at the last point"
        for last, weight in each.squares:
            yield last.name, "the value at the last point of what it is subtracted from"
            yield weight.name, "enlarged until the step lowers the model's own objective"


def _shown(value: Sum, pieces: Pieces) -> Sum:
    """Return the sum with each piece written out, over whole arrays where that can be done."""
    found: Sum = ()
    for term in value:
        if (piece := pieces.of(term)) is None:
            found += (term,)
            continue
        sign = -1 if piece.atom.curvature == "concave" else 1
        found += times(scaled((term.multiple,), sign), _factor(piece, pieces))
    return found


def _factor(piece: Piece, pieces: Pieces) -> Sum:
    """Write the atom of a piece as one factor."""
    at, arguments = piece.entry.indices, [_shown(each, pieces) for each in piece.arguments]
    is_square = piece.atom is SQUARE
    if is_square and arguments[0] == single(arguments[0][0].primal):
        return single(arguments[0][0].primal, 2)
    if piece.among:
        where = trees.loops(piece.over), trees.all_of(piece.among)
        return single(t.Reduce(piece.atom.name, notation.scalar(arguments[0]), *where))
    arrays, left = notation.together(arguments, at)
    if is_indexed := bool(left or piece.over or piece.guards or at != piece.entry.at):
        arrays = [notation.array(each, piece.over) for each in arguments]
    node = arrays[0] if is_square else _applied(piece, arrays)
    whole = Entry("", at, terms.shape_of(at), "primal", array=node)
    return single(node if is_indexed and at else whole, 1 + is_square)


def _applied(piece: Piece, arguments: list[t.Expr]) -> t.Expr:
    """Write an atom of these arguments, by its formula if a model has no name for it."""
    atom = piece.atom
    letters = dict.fromkeys(re.findall(r"\b[efu]\b", atom.written))
    if len(letters) == len(arguments):
        formula = template(atom.written)
        return trees.substituted(formula, dict(zip(letters, arguments, strict=True)), t.Name)
    settings = (trees.number(vars(atom)[key]) for key in ("delta", "p") if key in vars(atom))
    return trees.call(atom.name.replace("pnorm", "norm"), *arguments, *settings)
