"""`log(det(A))`, which is concave on the semidefinite matrices."""

import math

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V, cones, np, ones
from svmdsl.atoms.det import Determinant


class LogDeterminant(Atom):
    """`log(det(A))` of a symmetric A, which it holds semidefinite. The helper stands for the
    negative."""

    name, written = "log_det", "log(det(A))"
    reduces, rank, curvature = True, 2, "concave"

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        (matrix,) = arguments
        if not matrix.degree:
            return builder.whole(Determinant(is_log=True), matrix)
        return builder.across(self, builder.symmetric(matrix, self.written))

    def helper_value(self, parts: Numbers, size: int) -> Array:
        matrices = _matrices(parts, size)
        sign, logs = np.linalg.slogdet(matrices)
        return np.where(sign > 0, -logs, np.inf)

    def derivatives(self, parts: Numbers, size: int) -> tuple[Array, Array, Array | None]:
        """The gradient is minus the inverse. Only the diagonal of the Hessian is given."""
        inverses = np.linalg.pinv(_matrices(parts, size), rcond=0, hermitian=True).ravel()
        return -inverses, inverses**2, None

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """The determinant is the largest product of the diagonal of a lower triangular Z for which
        [[A, Z], [Zᵀ, diag(Z)]] is semidefinite."""
        from svmdsl.problem import Expression, Sparse
        from svmdsl.problem.squares import stacked

        A, count = parts[0][0], graph.u.size
        side = math.isqrt(A.size // count)
        rows, columns = np.tril_indices(side)
        Z = graph.variable(count * len(rows))
        # Each entry of the large matrix is a row of A, a row of Z, or the one 0 that follows them.
        places = np.full((count, 2 * side, 2 * side), A.size + Z.size)
        places[:, :side, :side] = np.arange(A.size).reshape(count, side, side)
        places[:, side + columns, rows] = own = A.size + np.arange(Z.size).reshape(count, -1)
        steps, diagonal = side + np.arange(side), own[:, rows == columns]
        places[:, steps, steps] = diagonal
        entries = stacked([A, Z, Expression(np.zeros(1))])
        tails = entries.take(places[:, *np.tril_indices(2 * side)].ravel())
        owners = np.repeat(np.arange(count), tails.size // count)
        graph.cones(Expression(np.zeros(count)), [(tails, owners)], cones.SEMIDEFINITE)
        logs = graph.variable(count * side)
        below = [(logs, np.arange(logs.size)), ones(logs)]
        graph.cones(entries.take(diagonal.ravel()), below, cones.EXPONENTIAL)
        total = logs.mapped_by(Sparse.adding(np.repeat(np.arange(count), side), count))
        graph.above(-total, np.arange(count))


def _matrices(parts: Numbers, size: int) -> Array:
    """Return the argument's entries as a stack of square matrices."""
    side = math.isqrt(len(parts[0][0]) // size)
    return parts[0][0].reshape(size, side, side)


ATOM = LogDeterminant()
