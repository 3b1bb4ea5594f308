"""`log(sum(exp(e)))` of one array, or `log(exp(e) + exp(f) + ...)` element by element."""

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Epigraph, Numbers, Parts, cones, np, ones
from svmdsl.atoms.max import MAX

CLOSE = 100
"""Exponents that lie within this range lose few digits to a common shift."""


class LogSumExp(Atom):
    """The logarithm of a sum of exponentials, computed so that it cannot overflow."""

    name, written = "logsumexp", "log(sum(exp(e)))"
    arity = (1, None)
    reduces = takes_loops = True
    curvature, monotonicity, is_smooth = "convex", ("increasing",), True
    conjugate = Conjugate(
        "share", lower=0, cost="u * log(u)", sums_to_one=True, perspective="u * log(u / c)"
    )
    ufunc = "logaddexp"

    def reduced_for_export(self, entries: Array, *settings: Array) -> Array:
        shift = np.maximum(entries.max(-1), np.finfo(float).min)
        return shift + np.log(np.exp(entries - shift[..., None]).sum(-1))

    def helper_value(self, parts: Numbers, size: int) -> Array:
        shift = np.nan_to_num(MAX.helper_value(parts, size), posinf=0, neginf=0)
        terms = (np.bincount(owners, np.exp(e - shift[owners]), size) for e, owners in parts)
        return shift + np.log(sum(terms, np.zeros(size)))

    def helper_floor(self, floors: Numbers, size: int) -> Array:
        return MAX.helper_floor(floors, size)

    def derivatives(self, parts: Numbers, size: int) -> tuple[Array, Array, Array | None]:
        e, owners = parts[0]
        # One shift serves all the groups if none can then underflow.
        is_close = len(e) and (top := e.max()) - e.min() < CLOSE
        shares = np.exp(e - (top if is_close else MAX.helper_value(parts, size)[owners]))
        shares /= np.bincount(owners, shares, size)[owners]
        return shares, shares, shares

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """Hold a share above `exp(e - u)` for each term, and the sum of the shares at most 1."""
        from svmdsl.problem import Sparse
        from svmdsl.problem.squares import by_owner

        e, owners = by_owner(parts)
        weighted = np.flatnonzero(e.constant > -np.inf)
        e, owners = e.take(weighted), owners[weighted]
        shares, exponents = graph.variable(e.size), e - graph.u.take(owners)
        graph.cones(shares, [(exponents, np.arange(e.size)), ones(e)], cones.EXPONENTIAL)
        graph.require(-shares.mapped_by(Sparse.adding(owners, graph.u.size)) + 1.0)


ATOM = LogSumExp()
