"""The widest margin along a normal of fixed length, as the shortest normal with a margin of 1.

Before: maximise a gain M with ‖w‖ == r or ‖w‖ <= r, where every other constraint is the same at
        any scale of M and of some variables. Maximising M / ‖w‖ is the same with r = 1.
After:  minimise N = ‖w‖ with M = 1. Each variable that scales stands for its old self over M.

Then M = r / N. This is exact if the new model is feasible and N is above 0.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from svmdsl.atoms.quadratic import PRODUCT
from svmdsl.atoms.signs import NOT_NEGATIVE
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.lengths import ONE
from svmdsl.language.spellings import ratios
from svmdsl.language.uses import is_known
from svmdsl.language.walk import literal, walk
from svmdsl.normal import terms
from svmdsl.normal.expansion import Expander
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.signs import Signs

GAIN = "least margin"


@dataclass(frozen=True)
class Sphere:
    """A constraint that holds a norm, or the square of one, at or below a known size."""

    name: str | None
    """The constraint's key, or None if the model divides by the norm and does not hold it."""
    length: t.Expr
    size: t.Expr
    power: int
    """1 if the length is a norm, and 2 if it is a norm's square."""
    side: int = 1
    """1 if the size is the constraint's right side, and -1 if it is the left."""

    def dual(self, margin: Any, size: Any) -> Any:
        """Return the constraint's dual, from the values of the widest margin and of the size."""
        return self.side * margin / size / self.power

    def root(self, node: t.Expr) -> t.Expr:
        """Return the node's square root if the constraint holds a square, and else the node."""
        return node if self.power == 1 else t.Call("sqrt", (node,), span=node.span)


@dataclass(frozen=True)
class Divided:
    """A model that was divided through by its margin."""

    program: t.Program
    """The new model. Its variables and constraints keep their names."""
    sphere: Sphere
    margin: str | None
    """The variable M, which is now a let of 1. If the gain is not a lone variable, this is None,
    and an added constraint `GAIN` holds the gain at 1 or more."""
    variables: Mapping[str, int]
    """The power of M by which each variable was divided."""
    constraints: Mapping[str, float]
    """The power of M by which each constraint was divided."""


def spheres(program: t.Program) -> Iterator[Sphere]:
    """Yield each constraint that holds a norm, or its square, at or below a known size."""
    for name, row in program.constraints.items():
        if len(row.sides) != 2 or row.loops or row.condition or row.axes:
            continue
        for side, below in ((1, "<="), (-1, ">=")):
            written, size = row.sides[::side]
            if row.operators[0] in ("==", below) and is_known(size):
                length = ratios.written_out(written)
                power = ratios.degree(length, program.symbols)
                if power in (1, 2) and _is_length(program, length):
                    yield Sphere(name, length, size, int(power), side)


def _is_length(program: t.Program, node: t.Expr) -> bool:
    """Whether each term is a function that is never negative, or is part of a quadratic form."""
    pieces = Pieces(Signs(program))

    def counts(term: terms.Term) -> bool:
        if (piece := pieces.of(term)) and piece.atom is PRODUCT:
            return term.scale > 0 and terms.unknowns(piece.body) == terms.unknowns(piece.other)
        return piece is not None and pieces.signs.of((term,)) <= NOT_NEGATIVE

    with suppress(SvmError):
        return all(map(counts, Expander(program, pieces).whole(node)))
    return False


def divided_by_margin(program: t.Program) -> Divided | None:
    """Return the model with its margin held at 1, or None if it does not maximise a margin."""
    if program.all(t.Then) or not program.objective or program.objective.sense != "maximize":
        return None
    statements, unit = ratios.at_unit_norm(program.statements)
    program = replace(program, statements=tuple(statements))
    gain = ratios.written_out(program.all(t.Objective)[0].value)
    for sphere in [Sphere(None, unit, ONE, 1)] if unit else spheres(program):
        named = (replace(row, name=key) for key, row in program.constraints.items())
        rows = {str(row.name): ratios.written_out(row) for row in named if row.name != sphere.name}
        for scaled in ratios.scalings([*program.all(t.Var), *rows.values()], sphere.length):
            if all(ratios.degree(each, scaled) == 1 for each in (gain, sphere.root(sphere.length))):
                degrees = {name: ratios.common_degree(e.sides, scaled) for name, e in rows.items()}
                margin, own = getattr(gain, "name", None), program.all(t.Var)
                powers = {var.name: int(var.name in scaled) for var in own if var.name != margin}
                after = _with_gain_of_one(program, sphere, gain, [*rows.values()])
                return Divided(after, sphere, margin, powers, degrees) if after else None
    return None


def _with_gain_of_one(
    program: t.Program, sphere: Sphere, gain: t.Expr, rows: list[t.Constraint]
) -> t.Program | None:
    """Return the model that minimises the sphere's norm, subject to these rows and a gain of 1."""
    kept = [e for e in program.statements if not isinstance(e, t.Objective | t.Constraint)]
    kept.append(t.Objective("minimize", sphere.root(sphere.length), span=sphere.length.span))
    if not isinstance(gain, t.Name):
        return replace(program, statements=(*kept, *rows, _at_least_one(gain)))
    var = next(each for each in program.all(t.Var) if each.name == gain.name)
    if gain in walk(sphere.length) or (var.domain and literal(var.domain.upper) == 0):
        return None
    kept[kept.index(var)] = t.Let(var.name, ONE, span=var.span)
    kept += (ratios.at_one(row, gain) for row in rows)
    symbols = {**program.symbols, var.name: t.Symbol(var.name, "let", var.span, body=ONE)}
    return replace(program, statements=tuple(kept), symbols=symbols)


def _at_least_one(gain: t.Expr) -> t.Constraint:
    """Return the constraint `gain >= 1`, with a row for each entry if the gain is a `min`."""
    match gain:
        case t.Reduce("min", body, loops, test):
            return t.Constraint(GAIN, (body, ONE), (">=",), loops, test, span=gain.span)
        case t.Call("min", (array,)):
            gain = array
    return t.Constraint(GAIN, (gain, ONE), (">=",), (), None, span=gain.span)
