"""`norm(e, 0)`, the number of entries that are not 0. It is not convex, so a search finds which
entries are 0."""

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Array, Builder, Epigraph, Parts, V, cones, np
from svmdsl.errors import SvmError


class ZeroNorm(Atom):
    """`norm(e, 0)`, which adds up `NonZero` and has no helper of its own."""

    name, written = "zero_norm", "the 0-norm"
    reduces = skips_zeros = True
    monotonicity, value_sign = ("with size",), "of size"

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.total(builder.each(NON_ZERO, *arguments))


class NonZero(Atom):
    """1 where e is not 0, and 0 where it is, element by element."""

    name, written = "nonzero", "norm(e, 0)"
    monotonicity, value_sign = ("with size",), "of size"
    has_exact_form = jumps_at_zero = True

    def value(self, *arguments: Array) -> Array:
        return 1.0 * (arguments[0] != 0)

    def trend(self, least: float, most: float) -> int:
        return 0

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """Hold u >= 1 or |e| <= 0. That choice needs no bound on e."""
        if graph.exact:
            message = "the 0-norm may only be minimised or bounded above"
            fix = "an entry may be as near 0 as it likes, so count with a var in {0, 1} instead"
            raise SvmError(message, None, "the model can gain from a larger value here", fix)
        ((e, owners),) = parts
        size = graph.variable(lower=0.0, upper=-np.minimum(graph.floor(e), graph.floor(-e)))
        graph.require(size - e)
        graph.require(size + e)
        shortfalls = [(-graph.u + 1.0, owners), (size, owners)]
        graph.cones(type(e)(np.zeros(e.size)), shortfalls, cones.CHOICE)


ATOM = ZeroNorm()
NON_ZERO = NonZero()
