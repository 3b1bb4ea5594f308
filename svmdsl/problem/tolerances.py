"""How near is near enough."""

import numpy as np

RELATIVE = 1e-6
"""For a row against its constant, and for the gap against the objective."""

ROUNDING = 16 * float(np.finfo(float).eps)
"""A sum may be off by this share of the size of its terms."""

SOLVER_NOISE = 1e-7
"""What a branch-and-bound solver, whose bound cannot be checked, does not tell from zero."""
