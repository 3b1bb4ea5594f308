"""The array form of a problem and of an answer, and the tests of a problem's class and
convexity."""

from svmdsl.problem.answer import Answer, Status
from svmdsl.problem.expression import Expression, Point, Products
from svmdsl.problem.feature import Feature
from svmdsl.problem.flat import Flat, flatten
from svmdsl.problem.kind import class_name, features
from svmdsl.problem.operators import Array, Dense, Diagonal, Operator, Sparse
from svmdsl.problem.problem import Cones, Definition, Grid, Problem, Rows, Variables

__all__ = [
    "Answer",
    "Array",
    "Operator",
    "Cones",
    "Definition",
    "Dense",
    "Diagonal",
    "Expression",
    "Feature",
    "Flat",
    "Grid",
    "Point",
    "Problem",
    "Products",
    "Rows",
    "Sparse",
    "Status",
    "Variables",
    "class_name",
    "features",
    "flatten",
]
