"""The sum of the entries."""

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Builder, V
from svmdsl.atoms.typeset import Loops


class Sum(Atom):
    """`sum`, of an array or over loops."""

    name, usage = "sum", "sum(t) or sum(e for i in n)"
    meaning = "The sum of all the entries, or over the indices."
    reduces = takes_loops = skips_zeros = True
    curvature = "affine"

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.total(*arguments)

    def latex_over(self, loops: Loops) -> str:
        return " ".join(rf"\sum{each}" for each in loops.limits)


ATOM = Sum()
