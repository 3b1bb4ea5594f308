"""Reformulations, one a file, each with its maps forward and back; and the registry of them."""

from __future__ import annotations

from dataclasses import dataclass

from svmdsl.problem import Status
from svmdsl.problem.form import Form
from svmdsl.rewrites.centre import centre, centre_rows
from svmdsl.rewrites.chain import Chain
from svmdsl.rewrites.common_square import common_square
from svmdsl.rewrites.conic import conic
from svmdsl.rewrites.endless_margin import endless_margin
from svmdsl.rewrites.explicit import explicit
from svmdsl.rewrites.factor import factor
from svmdsl.rewrites.form import form
from svmdsl.rewrites.lift import lift
from svmdsl.rewrites.narrow import narrow
from svmdsl.rewrites.relax import relax
from svmdsl.rewrites.scale import scale
from svmdsl.rewrites.shorten import shorten
from svmdsl.rewrites.square import square
from svmdsl.rewrites.squared_variable import squared_variable
from svmdsl.rewrites.step import Rewrite, Step
from svmdsl.rewrites.strict import strict
from svmdsl.rewrites.substitute import substitute
from svmdsl.rewrites.switches import switches
from svmdsl.rewrites.unit_norm import unit_norm

__all__ = ["EXACT", "FOR_FORM", "TENTATIVE", "Chain", "Step", "centre", "lift", "scale", "strict"]


@dataclass(frozen=True)
class Tentative:
    """A rewrite whose answer may settle nothing, so that the problem must be solved without it."""

    rewrite: Rewrite
    sequels: tuple[tuple[Status, Rewrite], ...] = ()
    """What to try before that, each if the rewritten problem ended in its status."""


TENTATIVE: list[Tentative] = [
    Tentative(unit_norm, (("optimal", endless_margin),)),
    Tentative(relax),
]
"""A solve opens with the first of these that applies."""

EXACT: list[Rewrite] = [
    strict,
    squared_variable,
    switches,
    square,
    common_square,
    conic,
    substitute,
    shorten,
]
"""These run until none applies, so none may undo another."""

KERNELS: list[Rewrite] = [factor, explicit, form]
"""These leave no kernel unformed, for the solvers that cannot take one."""

FOR_FORM: dict[Form, list[Rewrite]] = {
    Form.LIFTED: [lift, narrow],
    Form.CENTRED: [centre, centre_rows],
}
"""These run once, for a solver that asks for their form. `scale` comes last, and is retried."""


def formed(chain: Chain) -> Chain:
    """On to a problem with all its entries worked out, and the exact rewrites that this allows."""
    return chain.exhausting(KERNELS).exhausting(EXACT) if chain.problem.grams else chain
