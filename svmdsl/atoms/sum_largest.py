"""The sum of the k largest entries, which is the least of `k * t + sum(max(0, e - t))` over t."""

from svmdsl.atoms.atom import Atom, Conjugate, Setting
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V, np
from svmdsl.atoms.typeset import Typeset, applied
from svmdsl.errors import SvmError


class SumLargest(Atom):
    """`sum_largest(e, k)`. A k of 2.5 takes two entries and half of the third."""

    name, usage = "sum_largest", "sum_largest(e, k)"
    meaning = "The sum of the k largest entries."
    arity, settings = (2, 2), {1: Setting("k", "above 0", lambda k: k > 0, may_vary=True)}
    reduces = True
    curvature, monotonicity, value_sign = "convex", ("increasing",), "of argument"
    conjugate = Conjugate("share", 0, 1, sums_to_setting=True)

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.across(self, *arguments)

    def reduced_for_export(self, entries: Array, *settings: Array) -> Array:
        shares = (settings[0][..., None] - np.arange(entries.shape[-1])[::-1]).clip(0, 1)
        return np.where(shares > 0, shares * np.sort(entries), 0).sum(-1)

    def helper_value(self, parts: Numbers, size: int) -> Array:
        e, owners = parts[0]
        shares = self.derivatives(parts, size)[0]
        return np.bincount(owners, shares * np.where(shares > 0, e, 0), size)

    def helper_floor(self, floors: Numbers, size: int) -> Array:
        return self.helper_value(floors, size) if floors[1:] else np.full(size, -np.inf)

    def derivatives(self, parts: Numbers, size: int) -> tuple[Array, Array, Array | None]:
        """The slope is 1 above the threshold. The entries on it share what is left of k."""
        (e, owners), (k, _) = parts
        threshold = THRESHOLD.helper_value(parts, size)[owners]
        above, on = e > threshold, e == threshold
        left = (k - np.bincount(owners, above, size)) / np.bincount(owners, on, size)
        return above + on * left[owners], np.zeros(len(e)), None

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        from svmdsl.problem import Sparse

        (e, owners), k, size = parts[0], parts[1][0].constant, graph.u.size
        _require_entries(k, e.size // size)
        threshold, excess = graph.variable(), graph.variable(e.size, 0.0)
        graph.require(excess + threshold.take(owners) - e)
        total = threshold.scaled(k) + excess.mapped_by(Sparse.adding(owners, size))
        graph.above(total, np.arange(size))

    def latex(self, arguments: list[Typeset], rank: int) -> Typeset:
        return applied(r"\operatorname{sum\_largest}", arguments)


class Threshold(Atom):
    """The least entry that has a share in `sum_largest(e, k)`, which is a best t. It is asked only
    for its value at a point."""

    name, reduces, settings = "threshold", True, SumLargest.settings

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.across(self, *arguments)

    def helper_value(self, parts: Numbers, size: int) -> Array:
        (e, _), (k, _) = parts
        _require_entries(k, count := len(e) // size)
        ascending = np.sort(e.reshape(size, count))
        return ascending[np.arange(size), count - np.ceil(k.clip(max=count)).astype(int)]


def _require_entries(k: Array, count: int) -> None:
    """Refuse a k that is not above 0, or that is more than the entries by more than rounding."""
    if len(wrong := k[~((k > 0) & (k <= count * (1 + 1e-15)))]):
        rule = f"above 0 and at most {count}, the number of entries"
        raise SvmError(f"k must be {rule}, and it is {wrong[0]:g}")


ATOM = SUM_LARGEST = SumLargest()
THRESHOLD = Threshold()
