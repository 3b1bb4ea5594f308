"""Reformulations, one a file, each with its maps forward and back; and the registry of them."""

from __future__ import annotations

from dataclasses import dataclass

from svmdsl.problem import Status
from svmdsl.rewrites.centre import centre, centre_rows
from svmdsl.rewrites.chain import Chain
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
from svmdsl.rewrites.switches import switches
from svmdsl.rewrites.unit_norm import unit_norm

__all__ = ["CENTRING", "EXACT", "KERNELS", "LIFTING", "TENTATIVE", "Chain", "Step", "lift", "scale"]


@dataclass(frozen=True)
class Tentative:
    """A rewrite whose answer may settle nothing, so that the problem must be solved without it."""

    rewrite: Rewrite
    sequels: tuple[tuple[Status, Rewrite], ...] = ()
    """The rewrites to try before that, each if the rewritten problem ended in its status."""


KERNELS: list[Rewrite] = [factor, explicit, form]
"""These rewrites run first, until no kernel is left unformed. No other needs to know of kernels."""

TENTATIVE: list[Tentative] = [
    Tentative(unit_norm, (("optimal", endless_margin),)),
    Tentative(relax),
]
"""A solve goes on with the first of these rewrites that applies."""

EXACT: list[Rewrite] = [strict, squared_variable, switches, square, conic, shorten]
"""These rewrites run until none applies, so none may undo another."""

LIFTING: list[Rewrite] = [lift, narrow]
"""These rewrites run once, and the solvers are judged on what they leave."""

CENTRING: list[Rewrite] = [centre, centre_rows]
"""These rewrites run once for each solver that is tried. `scale` comes last, and is retried."""
