"""The shared options, and their meaning as arguments of the Python API."""

import csv
import os
import re
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from svmdsl.errors import SvmError
from svmdsl.options import pairs

Json = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A .svm file or a shipped model.")]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")]
SolverName = Annotated[str, Option(metavar="NAME", help="See `svmdsl solvers`.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row holds names.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The data's encoding, if it is not UTF-8.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="A workbook's sheet: a name, or a number from 1.")
]


@dataclass(frozen=True)
class DataFlags:
    data: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="A file, a sample, or - for a pipe. NAME=FILE adds an array.",
        ),
    ] = None
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The label column: a name, or a number from 1.")
    ] = None
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="This class is +1, against all the rest.")
    ] = None
    classes: Annotated[
        list[str] | None, Option(metavar="A,B", help="Only these classes. Of two, B is +1.")
    ] = None
    features: Annotated[
        list[str] | None, Option(metavar="COLUMN,...", help="Only these features.")
    ] = None
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN,...", help="Leave these columns out.")
    ] = None
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out the rows with a missing value.")
    ] = False
    standardize: Annotated[
        bool, Option("--standardize", help="Give each feature mean 0 and deviation 1.")
    ] = False
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME=COLUMN", help="The column for the model's data NAME[n]."),
    ] = None
    header: Header = None
    encoding: Encoding = None
    sheet: Sheet = None

    def paths(self) -> list[str]:
        return [e.partition("=")[2].strip() if _is_named(e) else e for e in self.data or ()]

    def keywords(self) -> dict[str, Any]:
        named = [each for each in self.data or () if _is_named(each)]
        files = [each for each in self.data or () if each not in named]
        if len(files) > 1:
            raise SvmError(
                f"--data names {len(files)} files: {', '.join(files)}",
                help="give one, with --test FILE for test data or --data NAME=FILE for an array",
            )
        return {
            "data": files[0] if files else None,
            "label": self.label,
            "positive": self.positive,
            "classes": split(self.classes, "--classes"),
            "features": split(self.features, "--features"),
            "drop": split(self.drop, "--drop"),
            "drop_missing": self.drop_missing,
            "standardize": self.standardize,
            "columns": pairs(self.column or (), "--column", "weight=cost"),
            "arrays": pairs(named, "--data", "K=kernel.npy"),
            "header": self.header,
            "encoding": self.encoding,
            "sheet": self.sheet,
        }


@dataclass(frozen=True)
class ParamFlags:
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A parameter's value; in compare, a list such as C=1,10. Repeat it for more.",
        ),
    ] = None

    def keywords(self, sweeps: bool = False) -> dict[str, Any]:
        given = pairs(self.settings or (), "--set", "C=10")
        return {"params": {name: _values(name, text, sweeps) for name, text in given.items()}}


@dataclass(frozen=True)
class SolveFlags(ParamFlags):
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Give up a solve after this long.")
    ] = None
    option: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="An option of the named solver. Repeat it for more."),
    ] = None
    verbose: Annotated[
        bool, Option("--verbose", help="Show the solver's log on standard error.")
    ] = False
    test: Annotated[
        str | None, Option(metavar="FILE", help="Further data to score the fit on.")
    ] = None

    def keywords(self, sweeps: bool = False) -> dict[str, Any]:
        return {
            **super().keywords(sweeps),
            "time_limit": self.time_limit,
            "solver_options": pairs(self.option or (), "--option", "presolve=off"),
            "verbose": self.verbose,
            "test": self.test,
        }


def split(given: list[str] | None, option: str) -> list[str]:
    """The names in comma-separated lists. A name with a comma in it goes in double quotes."""
    names = []
    for text in given or ():
        cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
        found = [cell.strip() for cell in cells if cell.strip()]
        if not found:
            raise SvmError(f"{option} names nothing", help="give a name, or leave the option out")
        names += found
    return names


def _values(name: str, text: str, sweeps: bool) -> str | list[str]:
    values = [value.strip() for value in text.split(",")]
    if len(values) == 1:
        return text
    if "=" in text:
        cause, fix = "sets more than one parameter", "give each its own --set"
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
    raise SvmError(f"--set {name}={text} {cause}", help=fix)


def _is_named(text: str) -> bool:
    name, equals, _ = text.partition("=")
    return bool(equals) and name.strip().isidentifier() and not os.path.exists(text)
