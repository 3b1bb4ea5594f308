"""-1, 0 or 1, as a known value is below, at or above 0."""

from svmdsl.atoms.atom import Atom


class Sign(Atom):
    """`sign(e)`, which takes only known values."""

    name, usage = "sign", "sign(e)"
    meaning = "-1, 0 or 1, element by element, on known values."
    ufunc, value_sign = "sign", "of argument"


ATOM = Sign()
