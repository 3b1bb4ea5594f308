"""The k-th smallest entry of a known vector."""

from svmdsl.atoms.atom import Atom, Setting
from svmdsl.atoms.builders import Array, Builder, V, np
from svmdsl.errors import SvmError

TIED = 1e-11
"""A value that is within this share of a ranked entry compares as equal to it. Distances that are
worked out in two ways can differ by a tenth of this."""
_K = Setting("k", "a whole number, 1 or more", lambda k: k >= 1 and k.is_integer())


class Smallest(Atom):
    """`smallest(v, k)`, in which equal entries each count."""

    name, usage = "smallest", "smallest(v, k)"
    meaning = "The k-th smallest entry of a known vector."
    arity, settings = (2, 2), {1: _K}
    reduces, rank, value_sign = True, 1, "of argument"

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.whole(self, *arguments)

    def value(self, *arguments: Array) -> Array:
        vectors, k = arguments
        length = vectors.shape[-1]
        if len(wrong := k[(k < 1) | (k > length) | (k % 1 != 0)]):
            rule = f"a whole number from 1 to {length}, the number of entries"
            raise SvmError(f"k must be {rule}, and it is {wrong[0]:g}")
        places = k.astype(int)[..., None] - 1
        return np.take_along_axis(np.partition(vectors, np.unique(places)), places, -1)[..., 0]

    def reduced_for_export(self, entries: Array, *settings: Array) -> Array:
        """A k that is out of range gives 0 / 0."""
        chosen = settings[0][..., None] == np.arange(entries.shape[-1]) + 1
        return np.where(chosen, np.sort(entries), 0).sum(-1) / chosen.sum(-1)


class Gap(Atom):
    """A value less a ranked entry, which is 0 where the two differ only by rounding. So a row's
    k-th nearest neighbour is always within the k-th smallest distance."""

    name, arity = "gap", (2, 2)

    def value(self, *arguments: Array) -> Array:
        left, right = arguments
        return np.where(np.isclose(left, right, rtol=TIED, atol=0), 0.0, left - right)


ATOM, GAP = Smallest(), Gap()
