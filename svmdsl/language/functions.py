"""The built-in functions."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Builtin:
    """How a function is called. Unless it `reduces`, it works element by element."""

    usage: str
    most_arguments: int | None = 1
    reduces: bool = False
    """With one array, it gives one number."""
    takes_loops: bool = False
    """It may be written `f(e for i in n)`."""
    takes_unknowns: bool = False
    """The objective and constraints may apply it to unknowns."""


BUILTINS: dict[str, Builtin] = {
    "sum": Builtin("sum(t) or sum(e for i in n)", 1, True, True, True),
    "mean": Builtin("mean(t) or mean(e for i in n)", 1, True, True, True),
    "min": Builtin("min(t), min(e, f) or min(e for i in n)", None, True, True, True),
    "max": Builtin("max(t), max(e, f) or max(e for i in n)", None, True, True, True),
    "norm": Builtin("norm(w), norm(w, 1) or norm(w, inf)", 2, reduces=True, takes_unknowns=True),
    "abs": Builtin("abs(e)", takes_unknowns=True),
    # Each of these is the NumPy ufunc of the same name.
    "sqrt": Builtin("sqrt(e)"),
    "exp": Builtin("exp(e)"),
    "log": Builtin("log(e)"),
    "tanh": Builtin("tanh(e)"),
}
