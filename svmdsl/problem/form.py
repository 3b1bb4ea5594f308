"""How far a problem is prepared before a solver sees it."""

from __future__ import annotations

from enum import Flag


class Form(Flag):
    """The rewrites that a solver asks for. They help most solvers and would hinder some: one that
    works on a kernel, or on the rows of sparse data, needs the matrix as it came."""

    PLAIN = 0
    LIFTED = 1
    """Each squared expression is a variable, so a sum of squares has a diagonal Hessian; and free
    variables that outnumber their rows are narrowed to as many."""
    CENTRED = 2
    SCALED = 4
    REDUCED = 8
    """It may be given a working set of rows or variables in place of the whole problem."""
    CONDITIONED = LIFTED | CENTRED | SCALED | REDUCED
    DUAL = 16
    """A kernel's primal comes as its dual."""

    @property
    def is_plain(self) -> bool:
        """Whether the matrices are left as they came, and a kernel unformed."""
        return not self & Form.CONDITIONED
