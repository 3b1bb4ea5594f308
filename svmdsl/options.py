"""The options that Python, the commands and a notebook's cell share, by keyword and by flag."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any

from svmdsl.errors import SvmError
from svmdsl.flags import Flag, assignments, names, pairs, settings, sources
from svmdsl.wording import suggest

ColumnRef = str | int
"""A column's name, or its number: from 1, or from -1 for the last."""

SCALES = {"minmax": "scaled by range", "standard": "standardized"}
"""For each way of scaling, the words that describe the scaled features."""


MOST_LANDMARKS = 20_000

CHARTS = ("weights", "roc", "ranks")


def _folds(text: str) -> int | str:
    return int(text) if text.strip().removeprefix("-").isdecimal() else text


def check_chart(chart: Any, is_held_out: bool, is_swept: bool, datasets: int) -> None:
    """Refuse a chart that a study of this design cannot have."""
    if chart not in (None, *CHARTS):
        raise SvmError(f"there is no chart {chart}", help=suggest(chart, CHARTS, "charts"))
    if chart == "weights" and not is_swept:
        raise SvmError("--chart weights follows a sweep", help="add one, as in --set C=0.01,0.1,1")
    if chart == "ranks" and datasets < 2:
        raise SvmError("--chart ranks is for several data sets", help="give --data for each")
    if chart in ("roc", "ranks") and not is_held_out:
        raise SvmError(f"--chart {chart} is of held-out rows", help="add --cv 5, or --test FILE")


def check_predictions(is_held_out: bool) -> None:
    if not is_held_out:
        raise SvmError("--predictions are of held-out rows", help="add --cv 5, or --test FILE")


def check_seed(seed: Any) -> None:
    """Refuse a seed that NumPy's and scikit-learn's generators do not take."""
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise SvmError(f"--seed is a whole number from 0 to {2**32 - 1}, and it is {seed!r}")


def check_workers(jobs: Any, cluster: Any) -> None:
    if not (jobs is None or (isinstance(jobs, Integral) and (int(jobs) >= 1 or jobs == -1))):
        fix = "give 1 or more, or -1 for one a core"
        raise SvmError(f"--jobs is a number of processes, and it is {jobs!r}", help=fix)
    if cluster is not None and jobs not in (None, 1):
        message = "--jobs is for this machine, and --cluster runs the work elsewhere"
        raise SvmError(message, help="keep one")


def check_landmarks(most: Any) -> None:
    """Refuse a number of landmarks that is no count, or whose kernel is too large to factorise."""
    if isinstance(most, bool) or not (
        isinstance(most, Integral) and 1 <= int(most) <= MOST_LANDMARKS
    ):
        wanted = f"a whole number from 1 to {MOST_LANDMARKS:,}"
        raise SvmError(f"--landmarks is {wanted}, and it is {most!r}")


@dataclass(frozen=True)
class DataOptions:
    """How to read data. `DATA` has each field's flag, with its meaning."""

    label: ColumnRef | None = None
    positive: object = None
    classes: Sequence[object] = ()
    features: Sequence[ColumnRef] = ()
    drop: Sequence[ColumnRef] = ()
    drop_missing: bool = False
    standardize: bool = False
    columns: Mapping[str, ColumnRef] = field(default_factory=dict)
    arrays: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)
    """Files by the names of the arrays in them, as `--data NAME=FILE` gives them."""
    header: bool | None = None
    """With None, the first row is judged by its cells."""
    encoding: str | None = None
    sheet: str | int | None = None
    scale: str | None = None
    fill_missing: bool = False
    weights: Any = None
    """A column, an array's name, or a number for each row."""
    class_weight: str | Mapping[Any, float] | None = None
    keep: Sequence[ColumnRef] = ()
    """The columns that `predict` copies to its output."""

    @property
    def scaling(self) -> str | None:
        """The way of scaling, as a key of `SCALES`, or None if the features are not scaled."""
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


DEFAULTS = DataOptions()

DATA = {
    "data": Flag(
        "--data",
        "FILE",
        "A file, a sample, or - for a pipe. NAME=FILE adds an array.",
        read=sources,
    ),
    "label": Flag(
        "--label", "COLUMN", "The label column: a name, a number from 1, or -1, the last."
    ),
    "positive": Flag("--positive", "CLASS", "This class is +1, against all the rest."),
    "classes": Flag(
        "--classes", "A,B", "Only these classes, in this order. Of two, B is +1.", read=names
    ),
    "features": Flag("--features", "COLUMN,...", "Only these features.", read=names),
    "drop": Flag("--drop", "COLUMN,...", "Leave these columns out.", read=names),
    "drop_missing": Flag("--drop-missing", None, "Leave out the rows with a missing value."),
    "fill_missing": Flag(
        "--fill-missing", None, "Fill gaps with the median, or a category of their own."
    ),
    "standardize": Flag("--standardize", None, "Give each feature mean 0 and deviation 1."),
    "scale": Flag("--scale", "minmax", "Map each feature's range on to [-1, 1]."),
    "weights": Flag("--weights", "COLUMN", "A row with the weight k counts as k copies of it."),
    "class_weight": Flag(
        "--class-weight", "balanced|A=10,B=1", "Weigh the rows of each class by its name."
    ),
    "columns": Flag(
        "--column",
        "NAME=COLUMN",
        "The column, or the key in an .npz or .mat file, for the model's data NAME.",
        read=partial(pairs, example="weight=cost"),
    ),
    "header": Flag("--header", None, "The first row holds names.", other="--no-header"),
    "encoding": Flag("--encoding", "NAME", "The data's encoding, if it is not UTF-8."),
    "sheet": Flag("--sheet", "NAME", "A workbook's sheet: a name, or a number from 1."),
}
KERNEL = Flag(
    "--kernel", "NAME", "Give the model a kernel: linear, rbf, poly, laplace or precomputed."
)
PROBLEM = {
    "params": Flag(
        "--set", "NAME=VALUE", "A parameter's value. Repeat it for more.", read=settings
    ),
    "solver": Flag("--solver", "NAME", "See `svmdsl solvers`. The default is auto."),
}
LANDMARKS = {
    "landmarks": Flag(
        "--landmarks", "M", "Solve a kernel model in the span of M random rows.", int
    ),
    "seed": Flag("--seed", "N", "The seed for folds, landmarks and starts. The default is 0.", int),
}
SOLVING = {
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
    **LANDMARKS,
    "starts": Flag("--starts", "N", "Solve a model that is not convex from N starts.", int),
    "exact": Flag("--exact", None, "Prove a small LP's or QP's optimum in fractions."),
    "rows": Flag("--rows", None, "Show each row's decision, loss, multiplier and case."),
    "fix": Flag(
        "--fix", "NAME=VALUE,...", "Hold variables, as in w=[1/2,1/2],b=-2.", read=assignments
    ),
    "test": Flag(
        "--test", "FILE", "Further data to score the fit on. NAME=FILE adds an array.", read=sources
    ),
}
STUDY = {
    "params": Flag(
        "--set",
        "NAME=VALUE,...",
        "A parameter's values, such as C=1,10 or C=2^-5..2^15:11. Repeat it for more.",
        read=partial(settings, sweeps=True),
    ),
    "tune": Flag(
        "--tune",
        "NAME=VALUE,...",
        "Choose among these values inside each fit, by an inner cross-validation.",
        read=partial(settings, sweeps=True),
    ),
    "best": Flag("--best", None, "Mark the run with the best cross-validated score."),
    "kernels": Flag(
        "--kernel", "NAME,...", "Run each model with each of these kernels.", read=names
    ),
    "solvers": Flag("--solver", "NAME,...", "Run each model on each of these.", read=names),
    "cv": Flag("--cv", "K|loo", "Cross-validate on K folds, or leave one row out.", _folds),
    "repeats": Flag("--repeats", "R", "Shuffle and cross-validate R times.", int),
    "baselines": Flag(
        "--baseline",
        "NAME,...",
        "Add rows for svc, tuned_svc, knn, majority or a class of scikit-learn.",
        read=names,
    ),
    "chart": Flag("--chart", "|".join(CHARTS), "What --plot draws in place of the fits."),
    "match": Flag("--match", None, "Find the parameters that give the first model's fit."),
}
LARGE = {
    "memory": Flag(
        "--memory", "SIZE", "Read data in blocks if it needs more than this, such as 2GB."
    ),
    "jobs": Flag("--jobs", "N", "Share the work among N cores, or with -1 among all.", int),
    "cluster": Flag("--cluster", "ADDRESS", "Share the work among this Dask scheduler's workers."),
}
DATASETS = {
    keyword: replace(flag, help=f"{flag.help} {more}", read=partial(sources, several=True))
    for keyword, flag, more in (
        ("data", DATA["data"], "Repeat it for more data sets."),
        ("test", SOLVING["test"], "Give one for each data set."),
    )
}
"""In a study, these take the place of the flags for one data set."""
