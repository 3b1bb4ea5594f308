"""`huber(e, delta)`: `e^2 / 2` up to `abs(e) = delta`, and linear beyond."""

from dataclasses import dataclass

from svmdsl.atoms.atom import Argument, Atom, Conjugate, not_known
from svmdsl.atoms.builders import Array, Builder, Epigraph, Parts, V
from svmdsl.atoms.typeset import Typeset, applied
from svmdsl.errors import Span, SvmError

_POSITIVE = "huber's delta must be above 0, and finite"


@dataclass(unsafe_hash=True)
class Huber(Atom):
    """Huber's function with one fixed delta."""

    delta: float = 1.0
    is_one_sided: bool = False
    """Whether the function is that of `max(0, e)`, and so is 0 below 0."""

    name, usage, arity = "huber", "huber(e, delta)", (2, 2)
    meaning = "e^2 / 2 up to abs(e) = delta, and linear beyond, element by element."
    curvature, is_smooth = "convex", True

    def __post_init__(self) -> None:
        self.value_sign = "not negative" if self.is_one_sided else "of size"
        self.monotonicity = ("increasing" if self.is_one_sided else "with size",)
        self._least_slope = 0 if self.is_one_sided else -self.delta
        self.conjugate = Conjugate("slope", self._least_slope, self.delta, cost="u^2 / 2")

    def trend(self, least: float, most: float) -> int:
        return 0 if self.is_one_sided else super().trend(least, most)

    def degree(self, arguments: list[Argument], span: Span) -> int:
        if arguments[1].degree:
            raise not_known("huber's delta", arguments[1].span)
        return 1

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        """Where delta is not one number, build delta² times the function of e / delta with a delta
        of 1."""
        if len(arguments) == 1:
            return builder.each(self, *arguments)
        e, delta = arguments
        if (number := delta.constant) is not None:
            if not 0 < number < float("inf"):
                raise SvmError(_POSITIVE)
            return builder.each(Huber(number), e)
        delta = builder.positive(delta, _POSITIVE)
        unit = builder.each(self, builder.quotient(e, delta))
        return builder.product(builder.product(delta, delta), unit)

    def value(self, *arguments: Array) -> Array:
        slope = arguments[0].clip(self._least_slope, self.delta)
        return slope * (arguments[0] - slope / 2)

    def slopes(self, e: Array) -> tuple[Array, Array]:
        slope = e.clip(self._least_slope, self.delta)
        return slope, 1.0 * (slope == e)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """The function is the least r + delta·|e - s| with r >= s² / 2, which is a cone."""
        ((e, owners),) = parts
        s, r = graph.variable(), graph.variable()
        graph.cones(r + 0.5, [(s, owners), (r + -0.5, owners)])
        for slope in (self.delta, self._least_slope):
            graph.above(r + (e - s).scaled(slope), owners)

    def latex(self, arguments: list[Typeset], rank: int) -> Typeset:
        return applied(rf"\operatorname{{huber}}_{{{arguments[1].text}}}", arguments[:1])


ATOM = Huber()
