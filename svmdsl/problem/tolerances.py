"""The tolerances that are shared by the compiler, the backends and the certifier."""

import numpy as np

RELATIVE = 1e-6
"""The share of its constant by which a row may be missed.

The gap may be the same share of the objective.
"""

ROUNDING = 16 * float(np.finfo(float).eps)
"""The rounding error of a sum, as a share of the size of its terms."""

SOLVER_NOISE = 1e-7
"""The size below which a branch-and-bound solver, whose bound cannot be checked, does not tell a
number from zero."""
