"""The shared options for Typer, and as the arguments of the Python API."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, get_args

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from svmdsl.options import DATA, KERNEL, DataOptions, Flag, Sources, given_twice, keywords

Json = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A .svm file or a shipped model.")]
ModelNames = Annotated[
    list[str], Argument(metavar="MODEL...", help=".svm files or shipped models.")
]
Kernel = Annotated[str | None, Option(KERNEL.name, metavar=KERNEL.metavar, help=KERNEL.help)]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")]

Given = Mapping[str, Any]
"""The keywords of the flags that were given."""


class Command(TyperCommand):
    """A command that refuses a second value for an option, where Typer would take the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in (each for each in given if isinstance(each, TyperOption)):
            has_value = option.secondary_opts or not option.is_flag
            if has_value and given.count(option) > 1 and not option.multiple:
                raise given_twice(max(option.opts, key=len))
        return super().parse_args(ctx, args)


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a flag for each of FLAGS in place of `given: Annotated[Given, FLAGS]`."""
    declared = inspect.signature(command).parameters
    flags = get_args(declared["given"].annotation)[1]

    @functools.wraps(command)
    def run(**parsed: Any) -> None:
        own = {name: value for name, value in parsed.items() if name not in flags}
        command(given=keywords(flags, parsed), **own)

    shown: list[inspect.Parameter] = []
    for name, each in declared.items():
        shown += [_parameter(*pair) for pair in flags.items()] if name == "given" else [each]
    run.__dict__["__signature__"] = inspect.Signature(shown)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return run


def _parameter(keyword: str, flag: Flag) -> inspect.Parameter:
    kind: Any = list[str] if flag.read else flag.type if flag.metavar else bool
    option = Option(flag.name, metavar=flag.metavar, help=flag.help)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        keyword, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def arguments(given: Given) -> dict[str, Any]:
    """The keywords for the Python API, which takes the files of `--data NAME=FILE` as `arrays`."""
    found = dict(given)
    if data := found.get("data"):
        found["data"], found["arrays"] = data.main, data.arrays
    if test := found.get("test"):
        from svmdsl.data import read

        reading = {name: given[name] for name in given.keys() & DATA.keys() - {"data"}}
        found["test"] = (
            read(test.main, DataOptions(**reading, arrays=test.arrays))
            if test.arrays
            else test.main
        )
    return found


def data_files(given: Given) -> Iterator[str]:
    for value in given.values():
        if isinstance(value, Sources):
            yield from (*value.files, *value.arrays.values())
