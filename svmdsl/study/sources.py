"""The data sets of a study, each with its name and its test data."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from svmdsl.data.reading import is_source
from svmdsl.errors import SvmError
from svmdsl.wording import count, quoted


class Source(NamedTuple):
    name: str | None
    """None if it is the only one."""
    data: Any
    test: Any


def sources_of(data: Any, test: Any) -> list[Source]:
    """`data` is one source, or a list of sources and pairs of a name and a source."""
    given = list(data) if _is_list(data) else [data]
    tests = list(test) if _is_list(test) else [test] * (len(given) if test is None else 1)
    if len(tests) != len(given):
        raise SvmError(
            f"--test is given {count(len(tests), 'time')} for {count(len(given), 'data set')}",
            help="give one --test for each --data, in the same order",
        )
    names: Sequence[str | None] = _names(given) if len(given) > 1 else [None]
    unnamed = (each[1] if _is_named(each) else each for each in given)
    return [*map(Source, names, unnamed, tests)]


def _is_list(given: Any) -> bool:
    several = isinstance(given, list | tuple) and len(given) > 0
    return several and all(is_source(each) or _is_named(each) for each in given)


def _is_named(given: Any) -> bool:
    is_pair = isinstance(given, tuple) and len(given) == 2
    return is_pair and isinstance(given[0], str) and is_source(given[1])


def _names(given: Sequence[Any]) -> list[str]:
    """For each, the shortest that no other could have."""
    options = [list(_possible_names(each, place)) for place, each in enumerate(given, 1)]
    found = []
    for own in options:
        others = {name for each in options if each is not own for name in each}
        found.append(next((name for name in own if name not in others), own[-1]))
    for name in found:
        if found.count(name) > 1:
            raise SvmError(f"the data set {quoted(name)} is given twice", help="keep one")
    return found


def _possible_names(given: Any, place: int) -> Iterable[str]:
    if _is_named(given):
        return [given[0]]
    if isinstance(given, str | os.PathLike):
        return PurePath(given).stem, PurePath(given).name, str(os.fspath(given))
    return [f"data {place}"]
