"""The shipped models, and finding a model by its name or path."""

import os
from functools import cache
from importlib import resources

from svmdsl import language
from svmdsl.errors import Source, SvmError
from svmdsl.language.reading import program_of, read_text, source_of
from svmdsl.wording import advice, closest, listing

SUFFIX = ".svm"


def names() -> list[str]:
    return sorted(shipped_texts())


def shipped(name: str) -> language.Program:
    return language.parse(shipped_texts()[name], name + SUFFIX)


@cache
def shipped_texts() -> dict[str, str]:
    """Read each shipped model's text, by its name. An estimator asks for one at every fit, so they
    are cached."""
    files = (
        each for each in resources.files("svmdsl.models").iterdir() if each.name.endswith(SUFFIX)
    )
    return {each.name.removesuffix(SUFFIX): each.read_text(encoding="utf-8") for each in files}


@cache
def _shipped_source(name: str) -> Source:
    return source_of(shipped_texts()[name], name + SUFFIX)


def find(model: str | os.PathLike[str]) -> language.Program:
    """Parse the model in the file of that name, or else the shipped model of that name."""
    return program_of(source(model))


def source(model: str | os.PathLike[str]) -> Source:
    """Read the text of the file of that name, or else of the shipped model of that name."""
    name = os.fspath(model)
    if name in shipped_texts() and not os.path.isfile(name):
        return _shipped_source(name)
    if os.path.exists(name):
        return source_of(read_text(name), name, os.path.abspath(name))
    if "\n" in name:
        raise SvmError("this is a model's text, not its name", help="use svmdsl.parse(text)")
    close = name + SUFFIX
    meant = close if os.path.isfile(close) else closest(name.removesuffix(SUFFIX), names())
    where = advice(
        "`svmdsl models` lists the shipped ones",
        f"the shipped ones are {listing(names(), len(names()))}",
    )
    raise SvmError(
        f"there is no file or shipped model named {name}",
        help=f"did you mean {meant}? {where}" if meant else where,
    )
