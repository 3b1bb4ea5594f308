"""Replacing each piece of the Lagrangian by its conjugate. With a weight c >= 0,

    c·f(e)   = max of u·e - c·cost(u / c)   over u / c in the domain of the atom's conjugate
    c·‖e‖    = max of u·e                   over u whose dual norm is at most c
    c·e²     = max of c·(2u·e - u²)         over every u
    c·e² / f = max of u·e - s·f             over u² / 4c <= s, and e·log(e / f) likewise

so each piece brings a multiplier, and leaves terms that are affine in what it was applied to.
"""

from dataclasses import replace
from fractions import Fraction

from svmdsl.atoms.abs import ABS
from svmdsl.atoms.atom import Conjugate
from svmdsl.atoms.divide import QUADRATIC_OVER_LINEAR
from svmdsl.atoms.entropy import ATOM as ENTROPY
from svmdsl.atoms.huber import Huber
from svmdsl.atoms.max import HINGE
from svmdsl.atoms.norm import ANY_NORM
from svmdsl.atoms.quadratic import PRODUCT, ROOT, SQUARE
from svmdsl.atoms.signs import NEGATIVE, NOT_NEGATIVE, POSITIVE, multiplied
from svmdsl.duality import balls, forms, notation
from svmdsl.duality.lagrangian import ENDS, Lagrangian, Multiplier, Relation, Variable, refusal
from svmdsl.duality.notation import scalar
from svmdsl.language import tree as t
from svmdsl.language.spellings.applications import template
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Piece
from svmdsl.normal.terms import Sum, has, minus, scaled, single, times, total


def replace_pieces(found: Lagrangian) -> None:
    """Replace each piece by its conjugate. The outer pieces come first, since their multipliers are
    the weights of the pieces inside them."""
    for piece in reversed(found.pieces.values()):
        uses = tuple(found.parts.pop(piece.entry.name, ()))
        if not (weight := terms.coefficient(uses, piece.entry)):
            continue
        if piece.atom is PRODUCT:
            forms.add_form(found, piece, terms.collected(uses))
            continue
        is_square = piece.atom is SQUARE
        conjugate = None if is_square or piece.atom is ROOT else _conjugate(piece)
        strictly = _whole_variable(found, piece) if is_square else conjugate and conjugate.cost
        _require_convex(found, piece, weight, bool(strictly))
        if conjugate is None:
            (_add_square if is_square else forms.add_root)(found, piece, weight)
        else:
            is_perspective = piece.other and not conjugate.sums_to_setting
            (_add_perspective if is_perspective else _add_conjugate)(found, piece, weight)


def _conjugate(piece: Piece) -> Conjugate:
    """Return the conjugate of the piece's atom, or of the function whose perspective the atom
    is."""
    atom = SQUARE if piece.atom is QUADRATIC_OVER_LINEAR else piece.atom
    name = atom.written or atom.name
    if atom.conjugate is None:
        raise refusal(f"no conjugate is known for `{name}`", piece.span)
    if piece.other and atom not in (SQUARE, ENTROPY) and not atom.conjugate.sums_to_setting:
        raise refusal(f"`{name}` has several arguments", piece.span)
    return HINGE if piece.is_hinge else ANY_NORM if piece.order else atom.conjugate


def _require_convex(found: Lagrangian, piece: Piece, weight: Sum, strictly: bool) -> None:
    """Refuse a piece whose weight may be negative, unless narrowing an input's domain prevents
    that, or whose argument may lie where it is not convex."""
    if not found.signs.secure(weight, strictly):
        if 1 not in found.signs.of(weight):
            fix = "minimise it or hold it below a bound; a concave term goes the other way round"
            raise found.non_convex(piece.span, fix)
        fix = "build its weight from params and data that are declared > 0"
        if has(weight, "dual"):
            fix = "give it a variable of its own, as in t >= e and t >= 0 for max(0, e)"
        raise refusal("the declarations do not show that this term is convex", piece.span, fix)
    if not found.pieces.is_in_domain(piece):
        fix = "give its argument a variable of its own, and declare that >= 0"
        raise refusal("this is convex only where its argument is not negative", piece.span, fix)


def _multiplier(found: Lagrangian, piece: Piece, wanted: str, signed: bool) -> Multiplier:
    name, at = found.names.multiplier(wanted), piece.entry.indices + piece.over
    found.notes.append(f"{name} is the multiplier of {piece.quoted}.")
    return found.multiplier(name, f"`{piece.quoted}`", at, signed, piece.guards + piece.among)


def _is_rising(found: Lagrangian, piece: Piece) -> bool:
    """Whether the piece's argument holds other pieces and is never below 0.

    A function that grows with its argument's size then needs no negative slope, which would give
    the inner pieces a negative weight.
    """
    return found.has_piece(piece.body) and found.signs.of(piece.body) <= NOT_NEGATIVE


def _lone(piece: Piece) -> terms.Entry | None:
    """Return the unknown of a piece whose body is a multiple of each entry of one unknown."""
    body = piece.body
    lone = body[0].entry("primal") if len(body) == 1 and body[0].is_plain else None
    return lone if lone and terms.runs_over(lone, piece.entry.indices) else None


def _whole_variable(found: Lagrangian, piece: Piece) -> Variable | None:
    """Return the variable, unless it is symmetric, if the piece's body is a multiple of each of
    its entries."""
    variable = found.variables.get(lone.name) if (lone := _lone(piece)) else None
    return None if variable and variable.symmetric else variable


def _add_square(found: Lagrangian, piece: Piece, weight: Sum) -> None:
    """Add a weighted square. That of a whole variable is kept, and any other gets a multiplier for
    what is squared."""
    body, at, signed = piece.body, piece.entry.indices, _is_rising(found, piece)
    if has(weight, "dual"):
        if not balls.add_ball(found, piece, weight):
            _add_conjugate(found, piece, weight)
        return
    if lone := _lone(piece):
        folded = times(weight, times((body[0].multiple,), (body[0].multiple,)))
        if variable := _whole_variable(found, piece):
            own = terms.moved(folded, lone, variable.entry)
            if found.signs.of(own := terms.given(own, variable.guards)) == POSITIVE:
                variable.square = terms.collected(variable.square + own)
                found.written[:0] = total(times(folded, single(lone, 2)), at)
                return
        inner = found.pieces.get(lone.name)
        if inner and (inner.atom is ABS or inner.is_hinge):
            body, weight, signed = inner.at(lone).body, folded, inner.is_hinge
    if piece.let and body is piece.body and found.signs.of(weight) == POSITIVE:
        name = found.names.new(piece.let, own=piece.let, replacing=True)
    else:
        name = found.names.multiplier("residual")
        found.notes.append(f"{name} stands for what is squared in {piece.quoted}.")
    new = found.multiplier(name, f"`{piece.quoted}`", at, signed, piece.guards)
    own = single(new.entry)
    new.tight = minus(body, own)
    found.add_product(times(scaled(weight, 2), own), body, at, piece.guards)
    found.add(total(times(scaled(weight, -1), times(own, own)), at, piece.guards))


def _add_conjugate(found: Lagrangian, piece: Piece, weight: Sum) -> None:
    """Add a piece's multiplier, with the domain and the cost that its conjugate gives."""
    conjugate, at, guards = _conjugate(piece), piece.entry.indices, piece.guards
    if piece.atom.way(0) == "with size" and _is_rising(found, piece):
        conjugate, lone = replace(conjugate, lower=0), _lone(piece)
        if isinstance(piece.atom, Huber) and lone and (inner := found.pieces[lone.name]).is_hinge:
            # A slope that is not negative does the hinge's work.
            body = times((piece.body[0].multiple,), inner.at(lone).body)
            piece = replace(piece, arguments=(body,))
    new = _multiplier(found, piece, conjugate.multiplier, signed=conjugate.lower == 0)
    name, own = new.entry.name, single(new.entry)
    if conjugate.upper == 0:
        found.signs.declare(name, multiplied(NEGATIVE, NOT_NEGATIVE))
    weight = terms.given(weight, new.guards)
    for side, end in (1, conjugate.lower), (-1, conjugate.upper):
        limit = scaled(weight, Fraction(repr(end))) if end else ()
        if has(limit, "dual"):
            row = Relation(own, ">=" if side == 1 else "<=", limit, new.at, new.guards)
            found.require(f"{name}_{ENDS[side]}", row)
        elif end is not None:
            new.bounds[side] = limit
    if conjugate.sums_to_one or conjugate.sums_to_setting:
        shared = total(own, piece.over, piece.among)
        whole = times(piece.other, weight) if conjugate.sums_to_setting else weight
        found.require(f"{name}_total", Relation(shared, "==", whole, at, guards))
    if conjugate.dual_norm:
        u = notation.sliced(new.entry, piece.over)
        size = _filled(conjugate.dual_norm, u=u, p=piece.order or trees.number(2))
        found.require(f"{name}_norm", Relation(size, "<=", weight, at, guards))
    found.add_product(own, piece.body, new.at, guards + piece.among)
    if conjugate.cost:
        cost = _cost(found, piece, conjugate, own, weight)
        found.add(total(scaled(cost, -1), new.at, guards + piece.among))
    if (conjugate == HINGE or piece.atom is ABS) and len(new.bounds) == 2:
        new.tight = piece.body
    if conjugate == HINGE and not found.has_piece(piece.body):
        for room, sign in ((own, -1), (minus(weight, own), 1)):
            excess = trees.call("max", trees.number(0), scalar(scaled(piece.body, sign)))
            product = times(notation.bracketed(room, ()), single(excess))
            found.slackness.append(Relation(product, "==", (), at, guards))


def _cost(found: Lagrangian, piece: Piece, conjugate: Conjugate, own: Sum, weight: Sum) -> Sum:
    """Return c·cost(u / c), where u is `own` and c is the weight."""
    assert conjugate.cost is not None
    perspective = conjugate.perspective
    if conjugate.softness:
        perspective = f"u^2 / ({2 / conjugate.softness:g} * c)"
    if has(weight, "dual") and perspective:
        return _filled(perspective, u=scalar(own), c=scalar(weight))
    if has(weight, "dual") or found.signs.of(weight) != POSITIVE:
        fix = "move it to the objective, with a weight that is declared > 0"
        raise refusal("this term has no known positive weight", piece.span, fix)
    if conjugate.softness == 1 and len(weight) == 1 and weight[0].is_plain:
        return terms.divided(times(own, own), scaled(weight, 2))
    is_one = weight == (terms.Term(),)
    share = scalar(own) if is_one else trees.join("/", scalar(own), scalar(weight))
    return times(weight, _filled(conjugate.cost, u=share))


def _add_perspective(found: Lagrangian, piece: Piece, weight: Sum) -> None:
    """Add f·g(e / f), with a multiplier for e and one for f. The second must be at least the
    conjugate of g at the first."""
    is_rising = piece.atom is QUADRATIC_OVER_LINEAR and _is_rising(found, piece)
    above = _multiplier(found, piece, "slope", signed=is_rising)
    below = _multiplier(found, piece, "rate", signed=True)
    at, guards, own, rate = above.at, piece.guards, single(above.entry), single(below.entry)
    least = _cost(found, piece, _conjugate(piece), own, terms.given(weight, guards))
    found.require(f"{below.entry.name}_least", Relation(least, "<=", rate, at, guards))
    found.add_product(own, piece.body, at, guards)
    found.add_product(scaled(rate, -1), piece.other, at, guards)


def _filled(text: str, **values: t.Expr) -> Sum:
    """Return one of a conjugate's formulas, with these values for its letters."""
    return single(trees.substituted(template(text), values, t.Name))
