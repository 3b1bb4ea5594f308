"""The widest margin along a normal of fixed length, as the shortest normal with a margin of 1.

Before: maximise a gain M with ‖w‖ == r or ‖w‖ <= r, where every other constraint is the same at
        any scale of M and of some variables. Maximising M / ‖w‖ is the same with r = 1.
After:  minimise N = ‖w‖ with M = 1. Each variable that scales stands for its old self over M.

Then M = r / N. This is exact if the new model is feasible and N is above 0.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from svmdsl.atoms.quadratic import PRODUCT
from svmdsl.atoms.signs import NOT_NEGATIVE
from svmdsl.errors import SvmError
from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.spellings import ratios
from svmdsl.language.uses import is_known
from svmdsl.language.walk import literal, walk
from svmdsl.normal import terms, trees
from svmdsl.normal.expansion import Expander
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.signs import Signs


@dataclass(frozen=True)
class Sphere:
    """A constraint that holds a norm, or the square of one, at or below a known size."""

    name: str | None
    """The constraint's key, or None if the model divides by the norm and does not hold it."""
    length: t.Expr
    size: t.Expr
    power: float
    """1 if the length is a norm, and 2 if it is a norm's square."""

    @property
    def norm(self) -> t.Expr:
        return self._root(self.length)

    @property
    def radius(self) -> t.Expr:
        return self._root(self.size)

    def _root(self, node: t.Expr) -> t.Expr:
        """Return the node's square root if the constraint holds a square, and else the node."""
        return node if self.power == 1 else t.Call("sqrt", (node,), span=node.span)


@dataclass(frozen=True)
class Divided:
    """A model that was divided through by its margin."""

    program: Program
    """The new model. Its variables and constraints keep their names."""
    sphere: Sphere
    margin: str | None
    """The variable M, which is now a let of 1. None if the gain is not a lone variable."""
    gain: str | None
    """The added constraint that holds the gain at 1 or more, if there is no variable M."""
    variables: Mapping[str, int]
    """The power of M by which each variable was divided."""
    constraints: Mapping[str, float]
    """The power of M by which each constraint was divided."""


def spheres(program: Program) -> Iterator[Sphere]:
    """Yield each constraint that holds a norm, or its square, at or below a known size."""
    for name, row in program.constraints.items():
        if len(row.sides) != 2 or row.loops or row.condition or row.axes:
            continue
        for (side, size), below in ((row.sides, "<="), (row.sides[::-1], ">=")):
            if row.operators[0] in ("==", below) and is_known(size):
                length = ratios.written_out(side)
                power = ratios.degree(length, program.symbols)
                if power in (1, 2) and _is_length(program, length):
                    yield Sphere(name, length, size, power)


def _is_length(program: Program, node: t.Expr) -> bool:
    """Whether each term is a function that is never negative, or is part of a quadratic form."""
    pieces = Pieces(Signs(program))
    try:
        value = Expander(program, pieces).whole(node)
    except SvmError:
        return False

    def counts(term: terms.Term) -> bool:
        piece = pieces.of(term)
        if piece and piece.atom is PRODUCT:
            return term.scale > 0 and terms.unknowns(piece.body) == terms.unknowns(piece.other)
        return piece is not None and pieces.signs.of((term,)) <= NOT_NEGATIVE

    return all(map(counts, value))


def divided_by_margin(program: Program) -> Divided | None:
    """Return the model with its margin held at 1, or None if it does not maximise a margin."""
    if program.all(t.Then) or not program.objective or program.objective.sense != "maximize":
        return None
    statements, unit = ratios.at_unit_norm(program.statements)
    program = replace(program, statements=tuple(statements))
    gain = ratios.written_out(program.all(t.Objective)[0].value)
    for sphere in [Sphere(None, unit, trees.number(1), 1)] if unit else spheres(program):
        rows = {
            name: ratios.written_out(replace(row, name=name))
            for name, row in program.constraints.items()
            if name != sphere.name
        }
        parts = [*program.all(t.Var), *rows.values()]
        for scaled in ratios.scalings(parts, sphere.length):
            if ratios.degree(gain, scaled) == 1 and ratios.degree(sphere.norm, scaled) == 1:
                return _divided(program, sphere, gain, rows, scaled)
    return None


def _divided(
    program: Program, sphere: Sphere, gain: t.Expr, rows: dict[str, t.Constraint], scaled: set[str]
) -> Divided | None:
    """Build the divided model, in which the `scaled` variables stand for themselves over the
    gain."""
    symbols, one = dict(program.symbols), trees.number(1)
    degrees = {name: ratios.common_degree(row.sides, scaled) for name, row in rows.items()}
    margin = gain.name if isinstance(gain, t.Name) else None
    kept = [e for e in program.statements if not isinstance(e, t.Objective | t.Constraint)]
    if margin:
        var = next(each for each in program.all(t.Var) if each.name == margin)
        is_used = gain in walk(sphere.length)
        if is_used or (var.domain and literal(var.domain.upper) == 0):
            return None
        kept = [t.Let(margin, one, span=var.span) if each is var else each for each in kept]
        symbols[margin] = t.Symbol(margin, "let", var.span, body=one)
        rows = {name: ratios.at_one(row, gain) for name, row in rows.items()}
    else:
        rows = {**rows, _GAIN: _at_least_one(gain)}
    goal = t.Objective("minimize", sphere.norm, span=sphere.length.span)
    after = replace(program, statements=(*kept, goal, *rows.values()), symbols=symbols)
    powers = {var.name: int(var.name in scaled) for var in after.all(t.Var)}
    return Divided(after, sphere, margin, None if margin else _GAIN, powers, degrees)


_GAIN = "least margin"


def _at_least_one(gain: t.Expr) -> t.Constraint:
    """Return the constraint `gain >= 1`, with a row for each entry if the gain is a `min`."""
    row = t.Constraint(_GAIN, (gain, trees.number(1)), (">=",), (), None, span=gain.span)
    match gain:
        case t.Reduce("min", body, loops, test):
            return replace(row, sides=(body, row.sides[1]), loops=loops, condition=test)
        case t.Call("min", (array,)):
            return replace(row, sides=(array, row.sides[1]))
    return row
