"""A `Program` and data to a `Problem`; evaluating expressions at a point."""

from svmdsl.compiler.assembly import compile_problem
from svmdsl.compiler.inputs import Inputs, bind

__all__ = ["Inputs", "bind", "compile_problem"]
