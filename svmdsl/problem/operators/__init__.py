"""Matrices that stay as they came, one kind a file, behind one interface."""

from svmdsl.problem.operators.base import CACHE_ENTRIES, Array, Operator, chunks
from svmdsl.problem.operators.dense import Dense
from svmdsl.problem.operators.diagonal import Diagonal
from svmdsl.problem.operators.kernel import Kernel
from svmdsl.problem.operators.pairwise.gram import Gram, sharing_grams
from svmdsl.problem.operators.sparse import Sparse
from svmdsl.shifted import as_dense

__all__ = [
    "CACHE_ENTRIES",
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
