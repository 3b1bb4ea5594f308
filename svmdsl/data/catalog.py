"""The samples: five that ship with svmdsl, and four that scikit-learn bundles."""

from pathlib import Path

from svmdsl.data.loaded import Column, Loaded, Table

_DRAWN = {
    "separable": "Two clouds in the plane that a tilted line separates",
    "overlapping": "Two clouds in the plane that overlap a little, so no line separates them",
    "rings": "One class in a ring round the other, which needs a curved boundary",
    "mislabelled": "Two clouds in the plane, with 15% of the labels wrong, far from the boundary",
    "clean": "Further rows from those two clouds, all with the right label",
}
BUNDLED = {
    "iris": ("load_iris", "150 flowers of 3 species (Fisher; Anderson)"),
    "wdbc": ("load_breast_cancer", "569 breast tumours (Wolberg, Street and Mangasarian)"),
    "wine": ("load_wine", "178 wines of 3 cultivars (Forina and others)"),
    "digits": ("load_digits", "1797 handwritten digits, 8 by 8 (Alpaydin and Kaynak)"),
}


def samples() -> dict[str, str]:
    """Give each sample's description, by its name."""
    return _DRAWN | {name: f"{about}, from scikit-learn" for name, (_, about) in BUNDLED.items()}


def sample_path(name: str) -> Path:
    return Path(__file__).with_name("samples") / f"{name}.csv"


def read_bundled(name: str) -> Loaded:
    """Load a data set from scikit-learn, with the names of its classes in the column `class`."""
    from sklearn import datasets

    bunch = getattr(datasets, BUNDLED[name][0])()
    names = [*map(str, bunch.feature_names), "class"]
    values = [*bunch.data.T, bunch.target_names[bunch.target]]
    columns = map(Column.at, range(len(names)), names, values)
    return Loaded(name, Table.of(columns, len(bunch.data)))
