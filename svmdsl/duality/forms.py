"""Quadratic forms with a known matrix, such as a kernel's double sum, by their tangents.

With q(x) = B(x, x) convex and B symmetric, a copy u of the variables gives

    q(x)     = max of 2·B(u, x) - q(u)
    c·q(x)   = max of 2·B(u, x) - q(u) / c     where c is a multiplier
    c·√q(x)  = max of B(u, x)                  over √q(u) <= c

None of these inverts the matrix, so it may be singular.
"""

from dataclasses import replace
from fractions import Fraction

from svmdsl.atoms.quadratic import PRODUCT
from svmdsl.atoms.signs import NOT_NEGATIVE
from svmdsl.duality.lagrangian import Lagrangian, Relation, refusal
from svmdsl.duality.notation import scalar
from svmdsl.normal import terms, trees
from svmdsl.normal.canonical import have_one_value
from svmdsl.normal.pieces import Piece
from svmdsl.normal.terms import Sum, Term, others, scaled, single, times, total
from svmdsl.normal.trees import Ix


def add_form(found: Lagrangian, piece: Piece, uses: Sum) -> None:
    """Replace a product of unknowns by its tangent. `uses` are the terms of the Lagrangian that
    hold it."""
    if known := tuple(term for term in uses if not term.entry("dual")):
        gain, form = _tangent(found, piece, known, (), (Term(),))
        found.add(gain + scaled(form, -1))
    for term in uses:
        if not (price := term.entry("dual")):
            continue
        at, rest = price.indices, term.without(price)
        if rest.entry("dual") or not found.signs.of(single(price)) <= NOT_NEGATIVE:
            fix = "hold it below a bound, or move it to the objective"
            raise refusal("the declarations do not show that this term is convex", piece.span, fix)
        outer = tuple(each for each in rest.guards if set(trees.indices_in(each)) <= set(at))
        rest = replace(rest, summed=others(rest.summed, at), guards=others(rest.guards, outer))
        gain, form = _tangent(found, piece, (rest,), at, single(price))
        cost = trees.join("/", scalar(form), scalar(single(price)))
        found.add(total(gain + scaled(single(cost), -1), at, outer))


def add_root(found: Lagrangian, piece: Piece, weight: Sum) -> None:
    """Replace the root of a quadratic form by its tangent."""
    at, guards = piece.entry.indices, piece.guards
    gain, form = _tangent(found, piece, piece.body, at, None)
    size = single(trees.call("sqrt", scalar(form)))
    found.require("slope_norm", Relation(size, "<=", terms.given(weight, guards), at, guards))
    found.add(total(scaled(gain, Fraction(1, 2)), at, guards))


def _tangent(
    found: Lagrangian, piece: Piece, form: Sum, at: tuple[Ix, ...], one: Sum | None
) -> tuple[Sum, Sum]:
    """Return 2·B(u, x) and q(u), with a copy u of the variables for each value of `at`.

    `one` stands for the copy of the number 1. If it is None, that copy is a multiplier too.
    """
    copies: dict[str, str] = {}

    def copy(term: Term) -> Sum:
        if not term.unknown and one is not None:
            return times((term,), one)
        if (key := term.unknown) not in copies:
            own = found.variables[key].at if key else ()
            name = copies[key] = found.names.multiplier(f"{key}'" if key else "unit")
            made = found.multiplier(name, f"`{piece.quoted}`", at + own, signed=False)
            made.copies = key if one == (Term(),) else ""
            found.notes.append(f"{name} stands for {key or 1} in {piece.quoted}.")
        new = replace(found.multipliers[copies[key]].entry, at=at + term.primal.at)
        return times((term.multiple,), single(new))

    gain: Sum = ()
    value: Sum = ()
    for weight, *factors in [_product(found, piece, term) for term in form]:
        left, right = (tuple(new for term in each for new in copy(term)) for each in factors)
        gain += times((weight,), times(factors[0], right))
        gain += tuple(_mirrored(found, e) for e in times((weight,), times(left, factors[1])))
        value += times((weight,), times(left, right))
    return terms.collected(gain), terms.collected(map(_copies_first, value))


def _mirrored(found: Lagrangian, term: Term) -> Term:
    """Return an equal term, in which a symmetric factor has the indices of the two unknowns
    exchanged. The two halves of a kernel's gradient are then like terms."""
    own, copy = term.primal, term.entry("dual")
    if not (copy and own.indices and copy.indices):
        return term
    i, j, factors = own.indices[-1], copy.indices[-1], []
    for base, power in term.factors:
        turned = trees.substituted(base, {i.name: j, j.name: i})
        has_both = base not in (own, copy) and {i, j} <= set(trees.indices_in(base))
        is_symmetric = has_both and have_one_value(found.program, base, turned)
        factors.append((turned if is_symmetric else base, power))
    return replace(term, factors=tuple(factors))


def _copies_first(term: Term) -> Term:
    """Put the multipliers before the other factors, as a textbook does."""
    order = sorted(term.factors, key=lambda each: getattr(each[0], "role", "") != "dual")
    return replace(term, factors=tuple(order))


def _product(found: Lagrangian, outer: Piece, term: Term) -> tuple[Term, Sum, Sum]:
    """Split a term of a form into a weight, whose sums run over it all, and two affine factors."""
    piece, weight = found.pieces.of(term), term.multiple
    left, right = (piece.body, piece.other or piece.body) if piece else ((Term(),), (Term(),))
    if piece and piece.atom is PRODUCT:
        _require_matrix(found, piece, times((weight,), times(left, right)))
    elif found.has_piece(left) or not found.signs.secure((weight,), strictly=False):
        fix = "write it as a norm"
        raise refusal("the declarations do not show that this root is convex", outer.span, fix)
    return weight, left, right


def _require_matrix(found: Lagrangian, piece: Piece, form: Sum) -> None:
    """Refuse a product that is no quadratic form with a matrix. Only the data can show that the
    matrix is semidefinite, so the dual states that as a premise."""
    factors = (base for term in form for base, _ in term.factors)
    known = (base for base in factors if getattr(base, "role", "known") == "known")
    has_matrix = any(len(set(trees.indices_in(base))) > 1 for base in known)
    is_square = terms.unknowns(piece.body) == terms.unknowns(piece.other)
    if found.has_piece(piece.body) or not (has_matrix and is_square):
        fix = "write a sum of squares as in norm(A @ x)^2, or a semidefinite form as in x @ Q @ x"
        raise refusal("this multiplies two different unknowns", piece.span, fix)
    if all(term.scale < 0 for term in form):
        fix = "minimise a quadratic form, or hold it below a bound"
        raise found.non_convex(piece.span, fix)
    premise = f"It holds only if the quadratic form with `{piece.quoted}` is semidefinite."
    found.premises.append(premise)
