"""Norms over all the entries: the Euclidean one, and the way to every other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from svmdsl.atoms import typeset
from svmdsl.atoms.abs import ABS, Abs
from svmdsl.atoms.atom import (
    Atom,
    Conjugate,
    Setting,
)
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V
from svmdsl.atoms.max import MAX
from svmdsl.atoms.nuclear import Nuclear
from svmdsl.atoms.pnorm import PNorm
from svmdsl.atoms.signs import Possible
from svmdsl.atoms.spectral import Spectral
from svmdsl.atoms.typeset import Typeset
from svmdsl.errors import SvmError

_ORDER = Setting("a norm's order", "at least 1", lambda p: p >= 1)


class LargestSize(Abs):
    """`norm(e, inf)`, which needs no variable for each `abs(e)`."""

    def root_of(self, settings: Sequence[float | None]) -> None:
        return None

    def helper_value(self, parts: Numbers, size: int) -> Array:
        sizes = [(abs(numbers), owners) for numbers, owners in parts]
        return MAX.helper_value(sizes, size)


class Norm(Atom):
    name, usage = "norm", "norm(w), norm(w, p), norm(w, inf) or norm(W, nuc)"
    meaning = "The Euclidean, p- or largest-entry norm of all the entries, or a matrix norm."
    variants = {"nuc": Nuclear(), "spectral": Spectral()}
    arity, settings = (1, 2), {1: _ORDER}
    reduces = has_exact_form = is_smooth = True
    takes_loops = fences = skips_zeros = True
    curvature, monotonicity = "convex", ("with size",)
    conjugate = Conjugate("slope", dual_norm="norm(u)")

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return ABS.sign(arguments)

    def root_of(self, settings: Sequence[float | None]) -> Literal["squares"] | None:
        return "squares" if all(p == 2 for p in settings) else None

    def build(self, builder: Builder[V], arguments: Sequence[V]) -> V:
        value, p = arguments[0], arguments[1].constant if arguments[1:] else 2
        if p == 1 or (p == math.inf and 0 in value.shape):
            return builder.total(builder.each(ABS, value))
        if p == math.inf and not value.degree:
            return builder.across(MAX, builder.each(ABS, value))
        if p == math.inf:
            return builder.across(LARGEST_SIZE, value)
        if p is None or not _ORDER.admits(p):
            raise SvmError(f"{_ORDER.what} must be one number, and {_ORDER.rule}")
        return builder.across(self if p == 2 else PNorm(p), value)

    def helper_value(self, parts: Numbers, size: int) -> Array:
        import numpy as np

        ((numbers, owners),) = parts
        return np.sqrt(np.bincount(owners, numbers**2, size))

    def derivatives(self, parts: Numbers, size: int) -> tuple[Array, Array, Array | None]:
        """At the tip, where it has none, the slope of 0 still gives a tangent."""
        import numpy as np

        ((numbers, owners),) = parts
        norms = self.helper_value(parts, size)
        inverse = np.divide(1, norms, out=np.zeros(size), where=norms > 0)[owners]
        return numbers * inverse, inverse, numbers * inverse * np.sqrt(inverse)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        graph.cones(graph.u, parts)

    def latex(self, arguments: Sequence[Typeset], rank: int) -> Typeset:
        """A matrix's norm is over its entries, which a bare subscript would not say."""
        text, order = arguments[0].text, arguments[1].text if arguments[1:] else "2"
        if order == typeset.word("nuc"):
            order = "*"
        elif order == typeset.word("spectral"):
            order = "2"
        elif rank > 1 and order == "2":
            order = "F"
        elif rank > 1:
            text = r"\operatorname{vec}" + typeset.fenced(text)
        return Typeset(f"{typeset.bars(text, 'Vert')}_{{{order}}}", typeset.SUBSCRIPT)


ATOM = NORM = Norm()
LARGEST_SIZE = LargestSize()
