"""How near is near enough."""

import numpy as np

RELATIVE = 1e-6
"""The share of its constant by which a row may be missed.

The gap may be the same share of the objective.
"""

ROUNDING = 16 * float(np.finfo(float).eps)
"""A sum may be off by this share of the size of its terms."""

SOLVER_NOISE = 1e-7
"""What a branch-and-bound solver, whose bound cannot be checked, does not tell from zero."""
