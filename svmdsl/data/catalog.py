"""The samples: three that ship with svmdsl, and four that scikit-learn bundles."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from svmdsl.data.cells import column_of
from svmdsl.data.loaded import Loaded, Table

_DRAWN = {
    "separable": "Two clouds in the plane that a tilted line separates",
    "overlapping": "Two clouds in the plane that overlap a little, so no line separates them",
    "rings": "One class in a ring round the other, which needs a curved boundary",
}
BUNDLED = {
    "iris": ("load_iris", "150 flowers of 3 species (Fisher; Anderson)"),
    "wdbc": ("load_breast_cancer", "569 breast tumours (Wolberg, Street and Mangasarian)"),
    "wine": ("load_wine", "178 wines of 3 cultivars (Forina and others)"),
    "digits": ("load_digits", "1797 handwritten digits, 8 by 8 (Alpaydin and Kaynak)"),
}


def samples() -> dict[str, str]:
    """Each sample's name and description."""
    return _DRAWN | {name: f"{about}, from scikit-learn" for name, (_, about) in BUNDLED.items()}


def sample_path(name: str) -> Path:
    return Path(__file__).with_name("samples") / f"{name}.csv"


def read_bundled(name: str) -> Loaded:
    """One of scikit-learn's data sets, with the names of its classes in the column `class`."""
    from sklearn import datasets

    bunch = getattr(datasets, BUNDLED[name][0])()
    names = [*map(str, bunch.feature_names), "class"]
    values = [*bunch.data.T, bunch.target_names[bunch.target]]
    columns = tuple(map(column_of, names, range(len(names)), values))
    return Loaded(name, Table(columns, np.arange(1, len(bunch.data) + 1)))
