"""Norms over all the entries. `norm` is the Euclidean one, and builds those of other orders."""

import math
from dataclasses import dataclass

from svmdsl.atoms.abs import ABS, Abs
from svmdsl.atoms.atom import Atom, Conjugate, Setting, fraction
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V, cones, np
from svmdsl.atoms.matrix_norm import Nuclear, Spectral
from svmdsl.atoms.max import MAX
from svmdsl.atoms.typeset import SUBSCRIPT, Typeset, bars, fenced, word
from svmdsl.errors import SvmError

_ORDER = Setting("a norm's order", "at least 1, or 0", lambda p: p >= 1 or p == 0)
ANY_NORM = Conjugate("slope", dual_norm="norm(u, 1 / (1 - 1 / p) if p > 1 else inf)")
"""The conjugate of a norm whose order p is not written as a number."""
_LEAST_SHARE = 1e-12
"""A p-norm's curvature is taken at this share of the norm in place of 0, where it may have none."""


class LargestSize(Abs):
    """`norm(e, inf)`, which needs no variable for each `abs(e)`."""

    square_is = None

    def helper_value(self, parts: Numbers, size: int) -> Array:
        return MAX.helper_value([(abs(numbers), owners) for numbers, owners in parts], size)


@dataclass(unsafe_hash=True)
class PNorm(Atom):
    """`norm(e, p)` for 1 < p < inf, other than 2."""

    p: float

    name, written, reduces = "pnorm", "a norm", True
    curvature, monotonicity, value_sign = "convex", ("with size",), "of size"

    def __post_init__(self) -> None:
        self.conjugate = Conjugate("slope", dual_norm=f"norm(u, {fraction(self.p / (self.p - 1))})")

    def reduced_for_export(self, entries: Array, *settings: Array) -> Array:
        unit = np.maximum(abs(entries).max(-1), np.finfo(float).tiny)
        return unit * ((abs(entries) / unit[..., None]) ** self.p).sum(-1) ** (1 / self.p)

    def helper_value(self, parts: Numbers, size: int) -> Array:
        """The entries are taken in units of the largest, so that no power overflows."""
        ((e, owners),) = parts
        unit = np.maximum(LARGEST_SIZE.helper_value(parts, size), np.finfo(float).tiny)
        return unit * np.bincount(owners, (abs(e) / unit[owners]) ** self.p, size) ** (1 / self.p)

    def derivatives(self, parts: Numbers, size: int) -> tuple[Array, Array, Array | None]:
        """At 0, where the norm has no gradient, a slope of 0 still gives a tangent."""
        ((e, owners),) = parts
        norms = self.helper_value(parts, size)
        inverse = np.divide(1, norms, out=np.zeros(size), where=norms > 0)[owners]
        shares, bend = abs(e) * inverse, (self.p - 1) * inverse
        slopes = np.sign(e) * shares ** (self.p - 1)
        return slopes, bend * np.maximum(shares, _LEAST_SHARE) ** (self.p - 2), slopes * bend**0.5

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        graph.cones(graph.u, parts, cones.PNorm(self.p))


class Norm(Atom):
    """`norm`, which is the Euclidean norm unless a second argument gives another order."""

    name, usage = "norm", "norm(w), norm(w, p), norm(w, inf) or norm(W, nuc)"
    meaning = (
        "With an order of 0, the number of entries that are not 0. Otherwise the Euclidean, p- or"
        " largest-entry norm of all the entries, or a matrix norm."
    )
    variants = {"nuc": Nuclear(), "spectral": Spectral()}
    arity, settings = (1, 2), {1: _ORDER}
    reduces = has_exact_form = is_smooth = True
    takes_loops = fences = skips_zeros = True
    curvature, monotonicity = "convex", ("with size",)
    value_sign, square_is = "of size", "squares"
    conjugate = Conjugate("slope", dual_norm="norm(u)")

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        value, p = arguments[0], arguments[1].constant if arguments[1:] else 2
        if p == 1 or (p == math.inf and 0 in value.shape):
            return builder.total(builder.each(ABS, value))
        if p == math.inf and not value.degree:
            return builder.across(MAX, builder.each(ABS, value))
        if p == math.inf:
            return builder.across(LARGEST_SIZE, value)
        if p is None or not p >= 1:
            fix = "to count the entries that are not 0, write norm(w, 0)" if p == 0 else None
            raise SvmError(f"{_ORDER.what} must be one number, and at least 1", help=fix)
        return builder.across(self if p == 2 else PNorm(p), value)

    def helper_value(self, parts: Numbers, size: int) -> Array:
        ((numbers, owners),) = parts
        return np.sqrt(np.bincount(owners, numbers**2, size))

    def derivatives(self, parts: Numbers, size: int) -> tuple[Array, Array, Array | None]:
        """At 0, where the norm has no gradient, a slope of 0 still gives a tangent."""
        ((numbers, owners),) = parts
        norms = self.helper_value(parts, size)
        inverse = np.divide(1, norms, out=np.zeros(size), where=norms > 0)[owners]
        return numbers * inverse, inverse, numbers * inverse * np.sqrt(inverse)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        graph.cones(graph.u, parts)

    def latex(self, arguments: list[Typeset], rank: int) -> Typeset:
        """Typeset a norm. That of a matrix's entries gets `F` or `vec`, since a bare subscript
        would mean an operator norm."""
        text, order = arguments[0].text, arguments[1].text if arguments[1:] else "2"
        if order == word("nuc"):
            order = "*"
        elif order == word("spectral"):
            order = "2"
        elif rank > 1 and order == "2":
            order = "F"
        elif rank > 1:
            text = r"\operatorname{vec}" + fenced(text)
        return Typeset(f"{bars(text, 'Vert')}_{{{order}}}", SUBSCRIPT)


ATOM = NORM = Norm()
LARGEST_SIZE = LargestSize()
