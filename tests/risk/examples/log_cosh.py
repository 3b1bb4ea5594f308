"""`log(cosh(e))`, a smooth loss that is a square near 0 and an absolute value far from it."""

import numpy as np

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.signs import NOT_NEGATIVE


class LogCosh(Atom):
    name, usage = "log_cosh", "log_cosh(e)"
    curvature, monotonicity, is_smooth = "convex", ("with size",), True

    def sign(self, arguments):
        return NOT_NEGATIVE

    def value(self, e):
        return np.logaddexp(e, -e) - np.log(2)

    def slopes(self, e):
        return np.tanh(e), 1 - np.tanh(e) ** 2


ATOM = LogCosh()
