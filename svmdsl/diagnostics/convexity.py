"""Finding with no data what makes a model not convex. What is in doubt is passed."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial

from svmdsl.atoms.divide import RECIPROCAL
from svmdsl.atoms.quadratic import PRODUCT, QUADRATIC, SQUARE
from svmdsl.atoms.real_power import RealPower
from svmdsl.atoms.signs import ANY, NEGATIVE
from svmdsl.diagnostics.sketch import Sketch
from svmdsl.errors import SvmError
from svmdsl.language.tree import Objective, Program
from svmdsl.normal import divided_by_margin
from svmdsl.normal.directions import Use, is_free, uses_in
from svmdsl.normal.pieces import Unreadable
from svmdsl.normal.problem import Expanded
from svmdsl.normal.steps import Step, StepExpander
from svmdsl.normal.terms import Sum, scaled, unknowns

NOT_CONVEX = "the model is not convex, or cannot be shown to be, so its answer may be only `local`"
STEPS = (
    "it is solved by convex steps, each with a tangent in place of this; `svmdsl explain` shows one"
)


class NonConvex(SvmError):
    """A note that a model is not convex. It is reported as an error is, but is never raised."""

    severity = "note"


def convexity_reports(sketch: Sketch) -> Iterator[SvmError]:
    """Yield the first part of each objective and constraint that is not convex, at the defaults of
    the params: as a note if the problem can be solved all the same, and otherwise as an error."""
    for place, (problem, demands) in zip(sketch.changed, sketch.problems, strict=True):
        first = {e.span: e.error for e in problem.unread if not isinstance(e.error, Unreadable)}
        for each in demands:
            for use in uses_in(problem, scaled(each.value[::-1], -1), partial(_context, problem)):
                if error := _fault(problem, use, isinstance(each.statement, Objective)):
                    first.setdefault(each.statement.span, error)
        if first and not divided_by_margin(sketch.program) and _has_steps(sketch.program, place):
            yield from (
                NonConvex(NOT_CONVEX, e.span, e.label or e.help, STEPS) for e in first.values()
            )
        else:
            yield from (each for each in first.values() if not isinstance(each, NonConvex))


def _has_steps(program: Program, stage: int) -> bool:
    with suppress(SvmError):
        step = Step(program, stage, StepExpander(program))
        return step.is_usable and all(isinstance(e.error, Unreadable) for e in step.problem.unread)
    return False


def _context(problem: Expanded, use: Use) -> Hashable:
    """Give all that `_fault` reads from the pieces round a use."""
    in_norm = any(_may_be_norm(problem, each) for each in use.path)
    return use.slope(problem.signs.of), in_norm, all(map(_is_whole, use.path))


def _fault(problem: Expanded, use: Use, is_objective: bool) -> SvmError | None:
    """Say what is wrong with this use of a piece, in a sum that the model wants small."""
    piece, around = use.piece, use.outer and use.outer.piece
    if piece is None or any(_may_be_norm(problem, each) for each in use.path):
        return None
    atom, last, slope = piece.atom, piece.arguments[-1], use.slope(problem.signs.of)
    is_factor = bool(around and around.atom is PRODUCT and atom is not RECIPROCAL)
    is_wrong = is_factor or (-1 in slope and slope != ANY)
    may_come_off = is_objective and all(map(_is_whole, use.path[atom is SQUARE :]))
    is_negative = is_free(problem, last) or problem.signs.of(last) - {0} == NEGATIVE
    if atom.domain == "declared" and is_negative and not (may_come_off and atom.trend(-1, 1)):
        return atom.unsigned(piece.span)
    if may_come_off:
        return None
    if atom is SQUARE and is_wrong and around and not around.atom.takes_quadratics:
        is_sure = len(_curved(problem, use.within)) == 1
        return QUADRATIC.misuse(around.span, is_alone=False) if is_sure else None
    is_cubic = is_factor and atom in (SQUARE, PRODUCT)
    if is_cubic or (atom.is_piecewise_linear and -1 in slope and slope != ANY):
        return NonConvex(NOT_CONVEX, around.span if around and is_cubic else piece.span)
    if atom.has_exact_form or atom.is_piecewise_linear or not (is_wrong or not atom.curvature):
        return None
    others = [each for part in (use.within, *piece.arguments) for each in _curved(problem, part)]
    return atom.misuse(piece.span, is_alone=len(others) == 1 and not around)


def _curved(problem: Expanded, value: Sum) -> set[str]:
    return unknowns(value) & problem.pieces.keys()


def _is_whole(use: Use) -> bool:
    """Say whether the piece is a function of one number, and is the only unknown in its sum. Such a
    function can be taken off an objective, if it is monotone."""
    is_simple = use.piece is not None and not use.piece.over and not use.piece.other
    return is_simple and len(unknowns(use.within)) == 1 and not any(e.summed for e in use.weight)


def _may_be_norm(problem: Expanded, use: Use) -> bool:
    """Say whether the piece is the root of a quadratic whose square the compiler may complete."""
    piece = use.piece
    if not piece or piece.atom != RealPower(0.5):
        return False
    inner = (problem.pieces.of(term) for term in piece.body if term.scale > 0)
    return any(each and each.atom in (SQUARE, PRODUCT) for each in inner)
