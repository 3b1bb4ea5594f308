"""The options, each declared once: its keyword in Python, and its flag for a command or a cell.

Defaults belong to the Python functions, so a flag that is not given passes no keyword.
"""

import csv
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from numbers import Integral
from typing import Annotated, Any, NamedTuple, TypeAlias, get_args, get_origin

from svmdsl.errors import SvmError
from svmdsl.wording import suggest

ColumnRef = str | int
"""A column's name, or its number from 1."""

SCALES = {"minmax": "scaled by range", "standard": "standardized"}
"""For each way of scaling, the words that describe the scaled features."""


@dataclass(frozen=True)
class Flag:
    name: str
    """The flag as typed: `--label`, or for a switch with an opposite, `--header/--no-header`."""
    metavar: str | None
    """What stands for its value in the help, or None for a switch."""
    help: str
    type: type = str
    read: Callable[[Sequence[str], str], Any] | None = None
    """For a flag that may be repeated: the keyword's value, from its texts and its name."""


Flags: TypeAlias = Mapping[str, Flag]
"""Flags by their keywords."""


def keywords(flags: Flags, parsed: Mapping[str, Any]) -> dict[str, Any]:
    """Give the keyword arguments for what a parser found, where None is a flag not given."""
    return {
        keyword: flag.read(value, flag.name) if flag.read else value
        for keyword, flag in flags.items()
        if (value := parsed[keyword]) is not None
    }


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


def given_twice(flag: str) -> SvmError:
    return SvmError(f"{flag} is given more than once, and it takes one value", help="keep one")


def check_seed(seed: Any) -> None:
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise SvmError(f"--seed is a whole number from 0 to {2**32 - 1}, and it is {seed!r}")


class Sources(NamedTuple):
    """What `--data` or `--test` names: FILEs, and any number of NAME=FILE."""

    files: list[str]
    arrays: dict[str, str]

    @property
    def main(self) -> Any:
        """None, the one file, or the list of them."""
        return self.files if len(self.files) > 1 else next(iter(self.files), None)


def sources(given: Sequence[str], flag: str, several: bool = False) -> Sources:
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


def _settings(given: Sequence[str], flag: str, sweeps: bool = False) -> dict[str, str | list[str]]:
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


@dataclass(frozen=True)
class DataOptions:
    """How to read data. `header` is None to judge from the first row."""

    label: Annotated[
        ColumnRef | None, Flag("--label", "COLUMN", "The label column: a name, or a number from 1.")
    ] = None
    positive: Annotated[
        object, Flag("--positive", "CLASS", "This class is +1, against all the rest.")
    ] = None
    classes: Annotated[
        Sequence[object],
        Flag("--classes", "A,B", "Only these classes, in this order. Of two, B is +1.", read=names),
    ] = ()
    features: Annotated[
        Sequence[ColumnRef], Flag("--features", "COLUMN,...", "Only these features.", read=names)
    ] = ()
    drop: Annotated[
        Sequence[ColumnRef], Flag("--drop", "COLUMN,...", "Leave these columns out.", read=names)
    ] = ()
    drop_missing: Annotated[
        bool, Flag("--drop-missing", None, "Leave out the rows with a missing value.")
    ] = False
    standardize: Annotated[
        bool, Flag("--standardize", None, "Give each feature mean 0 and deviation 1.")
    ] = False
    columns: Annotated[
        Mapping[str, ColumnRef],
        Flag(
            "--column",
            "NAME=COLUMN",
            "The column, or the key in an .npz or .mat file, for the model's data NAME.",
            read=partial(pairs, example="weight=cost"),
        ),
    ] = field(default_factory=dict)
    arrays: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)
    """Files by the names of the arrays in them, as `--data NAME=FILE` gives them."""
    header: Annotated[
        bool | None, Flag("--header/--no-header", None, "Whether the first row holds names.")
    ] = None
    encoding: Annotated[
        str | None, Flag("--encoding", "NAME", "The data's encoding, if it is not UTF-8.")
    ] = None
    sheet: Annotated[
        str | int | None, Flag("--sheet", "NAME", "A workbook's sheet: a name, or a number from 1.")
    ] = None
    scale: Annotated[
        str | None, Flag("--scale", "minmax", "Map each feature's range on to [-1, 1].")
    ] = None
    fill_missing: Annotated[
        bool, Flag("--fill-missing", None, "Fill gaps with the median, or a category of their own.")
    ] = False

    @property
    def scaling(self) -> str | None:
        """One of `SCALES`, if the features are to be scaled."""
        return "standard" if self.standardize else self.scale

    def __post_init__(self) -> None:
        if self.scale not in (None, *SCALES):
            fix = suggest(self.scale, SCALES, "scales")
            raise SvmError(f"there is no scale {self.scale}", help=fix)
        if self.scale not in (None, self.scaling):
            raise SvmError("--standardize and --scale both scale the features", help="keep one")
        for name in ("classes", "drop", "features"):
            given = getattr(self, name)
            items = () if given is None else (given,) if isinstance(given, str | int) else given
            object.__setattr__(self, name, tuple(items))
        for name in ("columns", "arrays"):
            object.__setattr__(self, name, dict(getattr(self, name) or {}))


DATA: Flags = {
    "data": Flag(
        "--data",
        "FILE",
        "A file, a sample, or - for a pipe. NAME=FILE adds an array.",
        read=sources,
    ),
    **{f.name: get_args(f.type)[1] for f in fields(DataOptions) if get_origin(f.type) is Annotated},
}
KERNEL = Flag("--kernel", "NAME", "Give the model a kernel: linear, rbf, poly or laplace.")
PROBLEM: Flags = {
    "params": Flag(
        "--set", "NAME=VALUE", "A parameter's value. Repeat it for more.", read=_settings
    ),
    "solver": Flag("--solver", "NAME", "See `svmdsl solvers`. The default is auto."),
}
SOLVING: Flags = {
    "time_limit": Flag("--time-limit", "SECONDS", "Give up a solve after this long.", float),
    "solver_options": Flag(
        "--option",
        "KEY=VALUE",
        "An option of the named solver. Repeat it for more.",
        read=partial(pairs, example="presolve=off"),
    ),
    "verbose": Flag("--verbose", None, "Show the solver's log on standard error."),
    "metrics": Flag(
        "--metric", "NAME,...", "Further scores, such as f1 or roc_auc, or the model's.", read=names
    ),
    "multiclass": Flag(
        "--multiclass", "ovo|ovr", "On more than two classes: each pair, or each against the rest."
    ),
    "probability": Flag("--probability", None, "Learn probabilities too, by five more fits."),
    "groups": Flag("--groups", "COLUMN", "Keep rows that share this column's value in one fold."),
    "seed": Flag("--seed", "N", "The seed that shuffles the folds. The default is 0.", int),
    "test": Flag(
        "--test", "FILE", "Further data to score the fit on. NAME=FILE adds an array.", read=sources
    ),
}
STUDY: Flags = {
    "params": Flag(
        "--set",
        "NAME=VALUE,...",
        "A parameter's values, such as C=1,10 or C=2^-5..2^15:11. Repeat it for more.",
        read=partial(_settings, sweeps=True),
    ),
    "tune": Flag(
        "--tune",
        "NAME=VALUE,...",
        "Choose among these values inside each fit, by an inner cross-validation.",
        read=partial(_settings, sweeps=True),
    ),
    "best": Flag("--best", None, "Mark the run with the best cross-validated score."),
    "kernels": Flag(
        "--kernel", "NAME,...", "Run each model with each of these kernels.", read=names
    ),
    "solvers": Flag("--solver", "NAME,...", "Run each model on each of these.", read=names),
    "cv": Flag("--cv", "K", "Cross-validate on K folds.", int),
    "repeats": Flag("--repeats", "R", "Shuffle and cross-validate R times.", int),
    "baselines": Flag("--baseline", "NAME,...", "Add rows for svc, knn or majority.", read=names),
    "match": Flag("--match", None, "Find the parameters that give the first model's fit."),
    "jobs": Flag("--jobs", "N", "Solve in N processes, or with -1 in one a core.", int),
    "cluster": Flag("--cluster", "ADDRESS", "Solve on this Dask scheduler's workers."),
}
DATASETS: Flags = {
    keyword: replace(flag, help=f"{flag.help} {more}", read=partial(sources, several=True))
    for keyword, flag, more in (
        ("data", DATA["data"], "Repeat it for more data sets."),
        ("test", SOLVING["test"], "Give one for each data set."),
    )
}
"""In a study, these take the place of the flags for one data set."""
