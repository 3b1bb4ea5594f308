"""A model as sums of indexed monomials, in which its spellings are one. No data is needed."""

from svmdsl.normal.arrays import Written, as_array
from svmdsl.normal.canonical import Canonical, canonical
from svmdsl.normal.margins import Divided, divided_by_margin
from svmdsl.normal.pieces import Piece, Pieces
from svmdsl.normal.problem import Expanded, Relation, Unread, Variable, expanded
from svmdsl.normal.squares import in_squares
from svmdsl.normal.terms import Entry, Sum, Term
from svmdsl.normal.trees import Ix

__all__ = [
    "Canonical",
    "Divided",
    "Entry",
    "Expanded",
    "Ix",
    "Piece",
    "Pieces",
    "Relation",
    "Sum",
    "Term",
    "Unread",
    "Variable",
    "Written",
    "as_array",
    "canonical",
    "divided_by_margin",
    "expanded",
    "in_squares",
]
