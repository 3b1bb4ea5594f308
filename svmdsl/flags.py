"""Parsing the words of a command, or of a `%%svm` line, into keyword arguments.

Defaults belong to the Python functions, so a flag that is not given passes no keyword.
"""

import argparse
import csv
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeAlias

from svmdsl.errors import SvmError
from svmdsl.wording import closest


@dataclass(frozen=True)
class Flag:
    """An option as it is typed, such as `--label COLUMN`."""

    name: str
    metavar: str | None
    """What stands for the flag's value in the help, or None for a switch."""
    help: str
    type: Callable[[str], Any] = str
    read: Callable[[Sequence[str], str], Any] | None = None
    """For a flag that may be repeated, the function of its texts and its name that gives the
    keyword's value."""
    other: str | None = None
    """A short name for the flag, or for a switch the name of its opposite."""


class Argument(NamedTuple):
    """A word that follows no flag, such as MODEL. `nargs` is as in argparse."""

    metavar: str
    help: str
    nargs: str | None = None


Flags: TypeAlias = Mapping[str, Flag | Argument]
"""Flags and arguments by their keywords."""


class Parser(argparse.ArgumentParser):
    """A parser of these flags and arguments. Its help lists them under the titles of any `groups`,
    which give the keywords in order. It raises an `SvmError` with the `advice` where
    argparse would exit, and refuses a second value where argparse would take the last."""

    def __init__(
        self, flags: Flags, advice: str, groups: Mapping[str, str] = {}, **settings: Any
    ) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **settings)
        self.advice = advice
        self.flags = {keyword: each for keyword, each in flags.items() if isinstance(each, Flag)}
        sections = {title: self.add_argument_group(title) for title in groups}
        homes = {k: sections[title] for title, own in groups.items() for k in own.split()}
        for keyword in sorted(flags, key=lambda k: [*homes, k].index(k)):
            add, each = homes.get(keyword, self).add_argument, flags[keyword]
            if isinstance(each, Argument):
                add(keyword, **each._asdict())
            elif each.metavar:
                shown: dict[str, Any] = {"metavar": each.metavar, "help": each.help}
                spellings = filter(None, (each.other, each.name))
                add(*spellings, dest=keyword, action="append", type=each.type, **shown)
            else:
                switch: dict[str, Any] = {"dest": keyword, "action": "append_const"}
                add(each.name, **switch, const=True, help=each.help)
                if each.other:
                    add(each.other, **switch, const=False, help="The opposite.")

    def error(self, message: str) -> NoReturn:
        raise SvmError(f"{self.prog}: {message}", help=self.advice)

    def keywords(self, words: Sequence[str]) -> dict[str, Any]:
        """Give the value of each flag and argument that is among the words."""
        parsed, unknown = self.parse_known_intermixed_args([*self._joined(words)])
        if unknown:
            known = [flag.name for flag in self.flags.values() if unknown[0].startswith("-")]
            meant = closest(unknown[0].partition("=")[0], known)
            fix = f"did you mean {meant}?" if meant else self.advice
            raise SvmError(f"{self.prog}: unrecognized arguments: {' '.join(unknown)}", help=fix)
        return {
            keyword: _value(self.flags[keyword], given) if keyword in self.flags else given
            for keyword, given in vars(parsed).items()
        }

    def _joined(self, words: Sequence[str]) -> Iterator[str]:
        """Join each flag to its value by =. Otherwise argparse takes the value in `--classes -1,1`
        for another flag. A word after `--` is a file, even if it begins with a minus."""
        valued, rest = {flag.name for flag in self.flags.values() if flag.metavar}, iter(words)
        for word in rest:
            if word == "--":
                yield from (f"./{each}" if re.match("-.", each) else each for each in rest)
            else:
                value = next(rest, None) if word in valued else None
                yield word if value is None else f"{word}={value}"


def _value(flag: Flag, given: list[Any]) -> Any:
    """Give a keyword's value from what its flag was given each time."""
    if flag.read:
        return flag.read(given, flag.name)
    if len(given) > 1 and (flag.metavar or flag.other):
        message = f"{flag.name} is given more than once, and it takes one value"
        raise SvmError(message, help="keep one")
    return given[0]


def names(given: Sequence[str], flag: str) -> list[str]:
    """Read the names in comma-separated lists. A name with a comma in it goes in double quotes."""
    found = []
    for text in given:
        cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
        if not (filled := [cell.strip() for cell in cells if cell.strip()]):
            raise SvmError(f"{flag} names nothing", help="give a name, or leave the option out")
        found += filled
    return found


def pairs(given: Sequence[str], flag: str, example: str) -> dict[str, str]:
    """Read texts of the form NAME=VALUE. A message about a bad one shows the `example`."""
    found: dict[str, str] = {}
    for text in given:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise SvmError(
                f"{flag} needs a name, = and a value, and it was given {text!r}",
                help=f"write it as in {flag} {example}",
            )
        if found.setdefault(name, value) != value:
            raise SvmError(
                f"{flag} gives {name} twice, as {found[name]} and as {value}", help="keep one"
            )
    return found


def assignments(given: Sequence[str], flag: str) -> dict[str, str]:
    """Read texts such as `w=[1,2],b=3`, in which a value may itself hold commas."""
    before_name = r"[,;\s]+(?=[^\W\d][\w']*\s*(?:\[[^\]=]*\]\s*)?=)"
    parts = [part for text in given for part in re.split(before_name, text.strip())]
    return pairs(parts, flag, "w=[1/2,1/2],b=-2")


class Sources(NamedTuple):
    """The files that `--data` or `--test` names, as FILE or as NAME=FILE."""

    files: list[str]
    arrays: dict[str, str]

    @property
    def main(self) -> Any:
        """The `data` for the Python API: None, the only file, or the list of files."""
        return self.files if len(self.files) > 1 else next(iter(self.files), None)


def sources(given: Sequence[str], flag: str, several: bool = False) -> Sources:
    """Read the values of `--data` or `--test`. Only a study takes `several` files with no name."""

    def is_named(text: str) -> bool:
        name, equals, _ = text.partition("=")
        return bool(equals) and name.strip().isidentifier() and not os.path.exists(text)

    files = [each for each in given if not is_named(each)]
    if len(files) > 1 and (not several or len(files) < len(given)):
        raise SvmError(
            f"{flag} names {len(files)} files: {', '.join(files)}",
            help=f"give one, with --test FILE for test data or {flag} NAME=FILE for an array",
        )
    arrays = pairs([each for each in given if is_named(each)], flag, "y=labels.csv")
    return Sources(files, arrays)


def settings(given: Sequence[str], flag: str, sweeps: bool = False) -> dict[str, str | list[str]]:
    """Read parameters' values. With `sweeps`, each may have a list of them."""
    found = pairs(given, flag, "C=10")
    return {name: _values(flag, name, text, sweeps) for name, text in found.items()}


def _values(flag: str, name: str, text: str, sweeps: bool) -> str | list[str]:
    values = [value.strip() for value in text.split(",")]
    if len(values) == 1:
        return text
    if "=" in text:
        cause, fix = "sets more than one parameter", f"give each its own {flag}"
    elif not all(values):
        cause, fix = "has a comma with no value beside it", "leave no spaces in the list"
    elif not sweeps:
        cause = "is not one number"
        fix = "write decimals with a point; to try several values, use svmdsl compare"
    elif any(re.match(r"0\d", value) for value in values[1:]):
        cause = "looks like one number with a comma in it"
        fix = "commas part the values, so write 1000 or 0.05"
    else:
        return values
    raise SvmError(f"{flag} {name}={text} {cause}", help=fix)
