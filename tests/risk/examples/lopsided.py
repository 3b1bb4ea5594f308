"""A penalty with a kink, under which a negative weight costs three times a positive one."""

import numpy as np

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.signs import NOT_NEGATIVE


class Lopsided(Atom):
    name, usage = "lopsided", "lopsided(e)"
    curvature, conjugate = "convex", Conjugate("slope", -3, 1)

    def sign(self, arguments):
        return NOT_NEGATIVE

    def value(self, e):
        return np.maximum(e, -3 * e)


ATOM = Lopsided()
