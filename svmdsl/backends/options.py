"""A solver's own options, which may arrive as text. None is silently ignored."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from svmdsl.errors import SvmError
from svmdsl.wording import closest

_TRUTHS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


def truth(value: Any) -> bool:
    return _TRUTHS[value.lower()] if isinstance(value, str) else {0: False, 1: True}[value]


def number(value: Any) -> float:
    if isinstance(value, bool) or math.isnan(float(value)):
        raise ValueError(value)
    return float(value)


def whole(value: Any) -> int:
    read = number(value)
    if not read.is_integer():
        raise ValueError(value)
    return int(read)


_READERS: dict[type, tuple[Callable[[Any], Any], str]] = {
    bool: (truth, "true or false"),
    int: (whole, "a whole number in the range that the {} manual gives"),
    float: (number, "a number in the range that the {} manual gives"),
    str: (str, "one of the values in the {} manual that this build supports"),
}


def unknown(solver: str, key: str, known: Iterable[str]) -> SvmError:
    close = closest(key, known)
    help = f"did you mean {close}?" if close else f"the {solver} manual lists its options"
    return SvmError(f"{solver} has no option {key!r}", help=help)


def assign(solver: str, key: str, value: Any, kind: type, put: Callable[[Any], object]) -> None:
    """Read the value as `kind` and `put` it, which refuses by raising or by returning False."""
    read, wanted = _READERS[kind]
    try:
        accepted = put(read(value)) is not False
    except (KeyError, ValueError, TypeError, OverflowError):
        accepted = False
    if not accepted:
        raise SvmError(
            f"{solver} does not accept {key}={value}", help=f"{key} takes {wanted.format(solver)}"
        )


def set_attributes(
    solver: str, target: Any, options: Mapping[str, Any], valid: Callable[[], bool]
) -> dict[str, Any]:
    """For options that are an object's attributes: their values, as set. `valid` asks the solver
    what it thinks."""
    for key, value in options.items():
        known = [n for n in dir(target) if n[0] != "_" and not callable(getattr(target, n))]
        if key not in known:
            raise unknown(solver, key, known)
        old = getattr(target, key)
        choices = getattr(old, "__members__", None)

        def put(read: Any, key: str = key, choices: Any = choices) -> bool:
            setattr(target, key, read if choices is None else choices[read])
            return valid()

        assign(solver, key, value, type(old) if type(old) in _READERS else str, put)
    return {key: getattr(target, key) for key in options}


def over_defaults(
    solver: str, defaults: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The defaults, with each option read as the type of the value that it replaces."""
    return {
        **defaults,
        **set_attributes(solver, SimpleNamespace(**defaults), options, lambda: True),
    }
