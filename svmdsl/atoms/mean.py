"""The mean of the entries."""

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Builder, V
from svmdsl.atoms.sum import Sum
from svmdsl.atoms.typeset import Loops, fraction


class Mean(Sum):
    """`mean`, of an array or over loops."""

    name, usage = "mean", "mean(t) or mean(e for i in n)"
    meaning = "The mean of all the entries, or over the indices."
    needs_entries = True

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.mean(*arguments)

    def latex_over(self, loops: Loops) -> str:
        if loops.count is None:
            return Atom.latex_over(self, loops)
        return f"{fraction('1', loops.count).text} {super().latex_over(loops)}"


ATOM = Mean()
