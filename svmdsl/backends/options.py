"""A solver's own options, which may arrive as text. None is silently ignored."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from svmdsl.errors import SvmError
from svmdsl.wording import closest

Options: TypeAlias = Mapping[str, Any]

_TRUTHS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


def _truth(value: Any) -> bool:
    return _TRUTHS[value.lower()] if isinstance(value, str) else {0: False, 1: True}[value]


def _number(value: Any) -> float:
    if isinstance(value, bool) or math.isnan(float(value)):
        raise ValueError(value)
    return float(value)


def _whole(value: Any) -> int:
    if not (read := _number(value)).is_integer():
        raise ValueError(value)
    return int(read)


_READERS: dict[type, tuple[Callable[[Any], Any], str]] = {
    bool: (_truth, "true or false"),
    int: (_whole, "a whole number in the range that the {} manual gives"),
    float: (_number, "a number in the range that the {} manual gives"),
    str: (str, "one of the values in the {} manual that this build supports"),
}


def unknown(solver: str, key: str, known: Iterable[str]) -> SvmError:
    """Return the error for an option that the solver does not have."""
    close = closest(key, known)
    help = f"did you mean {close}?" if close else f"the {solver} manual lists its options"
    return SvmError(f"{solver} has no option {key!r}", help=help)


def read_options(
    solver: str,
    known: Options,
    options: Options,
    put: Callable[[str, Any], object] = lambda key, value: True,
) -> dict[str, Any]:
    """Return each option, read as the type of its `known` value. `put` hands an option to the
    solver, which refuses it by raising or by returning False."""
    found = {}
    for key, value in options.items():
        if key not in known:
            raise unknown(solver, key, known)
        read, wanted = _READERS.get(type(known[key]), _READERS[str])
        choices = getattr(known[key], "__members__", None)
        try:
            found[key] = choices[value] if choices else read(value)
            accepted = put(key, found[key]) is not False
        except Exception:  # Each solver refuses in its own way.
            accepted = False
        if not accepted:
            help = f"{key} takes {wanted.format(solver)}"
            raise SvmError(f"{solver} does not accept {key}={value}", help=help)
    return found


def attributes(settings: object) -> dict[str, Any]:
    """Return the public attributes of a solver's object of settings, by name."""
    found = {name: getattr(settings, name) for name in dir(settings) if name[0] != "_"}
    return {name: value for name, value in found.items() if not callable(value)}
