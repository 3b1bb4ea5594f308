"""One interface for matrices that are dense, sparse, diagonal, or made from a kernel that is not
formed."""

from svmdsl.problem.operators.base import Array, Dense, Diagonal, Operator, Sparse, chunks
from svmdsl.problem.operators.kernel import Kernel
from svmdsl.problem.operators.pairwise.gram import Gram, sharing_grams
from svmdsl.shifted import as_dense

__all__ = [
    "Array",
    "Dense",
    "Diagonal",
    "Gram",
    "Kernel",
    "Operator",
    "Sparse",
    "as_dense",
    "chunks",
    "sharing_grams",
]
