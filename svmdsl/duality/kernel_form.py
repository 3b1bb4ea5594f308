"""Formulas in the multipliers and the kernel K, in place of the weights and the feature map."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from svmdsl.atoms.quadratic import SQUARE
from svmdsl.duality import notation
from svmdsl.duality.elimination import Dual
from svmdsl.language import tree as t
from svmdsl.language.walk import mapped
from svmdsl.normal import terms
from svmdsl.normal.expansion import Expander
from svmdsl.normal.pieces import Unreadable
from svmdsl.normal.terms import Entry, Sum, times


def in_multipliers(dual: Dual, value: Sum) -> Sum:
    """Multiply out each square, and put in the value that stationarity gives for each variable."""
    variables, result = dual.lagrangian.variables, list[terms.Term]()
    solved = [name for name, each in variables.items() if each.square and not each.guards]
    for term in with_squares(dual, value, bracketed=False):
        product: Sum = (replace(term, factors=()),)
        for base, power in term.factors:
            own = terms.single(base, power)
            if isinstance(base, Entry) and base.name in solved:
                (outcome,), entry = dual.outcomes[base.name], variables[base.name].entry
                own = terms.moved(outcome.right, entry, base)
                own = times(own, own) if power == 2 else own
            product = times(product, own)
        # The features are summed last, so that their sum becomes a dot product.
        result += (
            replace(e, summed=terms.others(e.summed, term.summed) + term.summed) for e in product
        )
    return terms.collected(result)


def with_squares(dual: Dual, value: Sum, bracketed: bool = True) -> Sum:
    """Write out each piece, or raise `Unreadable` if one is no square of an affine expression."""
    found, result = dual.lagrangian, list[terms.Term]()
    for term in value:
        if not (piece := found.pieces.get(term.unknown)):
            result.append(term)
            continue
        if piece.atom is not SQUARE or found.has_piece(body := piece.at(term.primal).body):
            raise Unreadable("this is no square", piece.span)
        body = notation.bracketed(body, term.summed) if bracketed else body
        result += times((term.multiple,), times(body, body))
    return tuple(result)


def with_kernels(dual: Dual, node: Any) -> Any:
    """Write K for each dot product of two mapped points. A decision is first written in the
    multipliers."""
    if isinstance(node, t.Decision) and dual.kernels and not node.body.axes:
        found = dual.lagrangian
        with suppress(Unreadable):
            value = in_multipliers(dual, Expander(found.program, found.pieces).whole(node.body))
            node = replace(node, body=found.names.spelled(notation.scalar(value)))
    match node:
        case t.Binary("@", t.Mapped() as p, t.Mapped() as q) if len(p.axes + q.axes) <= 2:
            return t.Apply(dual.kernel(p.function), (p.argument, q.argument))
        case t.Binary("^", t.Call("norm", (t.Mapped() as p,)), t.Number(2)) if len(p.axes) <= 1:
            return t.Apply(dual.kernel(p.function), (p.argument, p.argument))
    return mapped(node, lambda child: with_kernels(dual, child))
