"""The smallest entry: `min(e)` is `-max(-e)`."""

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Builder, V
from svmdsl.atoms.max import MAX


class Min(Atom):
    """`min`, which is built from `max` and has no helper of its own."""

    name, usage = "min", "min(t), min(e, f) or min(e for i in n)"
    meaning = "The smallest entry of one array, or the smallest of several element by element."
    arity = (1, None)
    reduces = takes_loops = needs_entries = True
    curvature, symbol = "concave", r"\min"
    is_piecewise_linear = True

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return MAX.build(builder, [each.negated() for each in arguments]).negated()


ATOM = Min()
