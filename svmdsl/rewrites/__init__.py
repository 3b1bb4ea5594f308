"""Reformulations, each with its way back, and the order in which they run."""

from svmdsl.rewrites.centre import centre
from svmdsl.rewrites.conic import conic
from svmdsl.rewrites.factor import factor
from svmdsl.rewrites.form import explicit, form
from svmdsl.rewrites.lift import lift
from svmdsl.rewrites.narrow import narrow
from svmdsl.rewrites.relax import relax
from svmdsl.rewrites.scale import scale
from svmdsl.rewrites.shorten import shorten
from svmdsl.rewrites.square import square
from svmdsl.rewrites.squared_variable import squared_variable
from svmdsl.rewrites.step import Chain, Rewrite, Step
from svmdsl.rewrites.strict import strict
from svmdsl.rewrites.switches import switches
from svmdsl.rewrites.unit_norm import endless_margin, unit_norm

__all__ = ["EXACT", "KERNELS", "LAST", "TENTATIVE", "Chain", "Step", "lift", "scale"]

KERNELS: list[Rewrite] = [factor, explicit, form]
"""These rewrites run first, until no kernel is left unformed. No other needs to know of kernels."""

TENTATIVE: dict[Rewrite, list[Rewrite]] = {unit_norm: [endless_margin], relax: []}
"""A solve goes on with the first of these rewrites that applies. Its answer may settle nothing, so
that the problem must be solved without it. Before that, the rewrites listed beside it are tried, if
it did reach an optimum."""

EXACT: list[Rewrite] = [strict, squared_variable, switches, square, conic, shorten]
"""These rewrites run until none applies, so none may undo another."""

LAST: list[Rewrite] = [lift, narrow, centre]
"""These rewrites run once, and the solvers are judged on what they leave. Only `scale` follows,
and it is tried again with other scales if an answer fails its check."""
