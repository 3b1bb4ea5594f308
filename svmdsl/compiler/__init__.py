"""The compiler, which turns a `Program` and its data into a `Problem`. It also evaluates a model's
expressions once the unknowns have values."""

from svmdsl.compiler.assembly import compile_problem
from svmdsl.compiler.inputs import Inputs, bind

__all__ = ["Inputs", "bind", "compile_problem"]
