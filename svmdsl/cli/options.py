"""The shared options for Typer, and as the arguments of the Python API."""

import functools
import inspect
from collections.abc import Callable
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


class Given(dict[str, Any]):
    """The values of the shared flags that were given, by their keywords."""

    @property
    def files(self) -> list[str]:
        """The data files that the flags name."""
        sources = (value for value in self.values() if isinstance(value, Sources))
        return [file for each in sources for file in (*each.files, *each.arrays.values())]

    def arguments(self) -> dict[str, Any]:
        """Give the keywords for the Python API, in which `--data NAME=FILE` is `arrays`."""
        found = {name: v.main if isinstance(v, Sources) else v for name, v in self.items()}
        if "data" in self:
            found["arrays"] = self["data"].arrays
        if "test" in self and (arrays := self["test"].arrays):
            from svmdsl.data import read

            reading = {name: self[name] for name in self.keys() & DATA.keys() - {"data"}}
            found["test"] = read(found["test"], DataOptions(**reading, arrays=arrays))
        return found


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
        command(given=Given(keywords(flags, parsed)), **own)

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
