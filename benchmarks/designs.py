"""The data of the map and the targets. Each set is made once, and the seeded ones at any size."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize, scale

from benchmarks.cases import FEWEST_ROWS, Data, libsvm_file, separable, thinned
from benchmarks.cells import LOSSES, Cell

DESIGNS = ("tiny", "tall", "wide", "embeddings", "text", "RBF")

PAST_THE_FIRST = 50
"""With a penalty that selects features, C is about this many times that at which one enters."""


class Missing(Exception):
    """`--public` names no folder with this file."""


@dataclass(frozen=True)
class Source:
    """Where the real files are, and a factor on the row counts. Real data is never enlarged."""

    public: Path | None = None
    scale: float = 1

    def rows(self, count: int) -> int:
        return max(round(count * self.scale), FEWEST_ROWS)

    def path(self, file: str) -> Path:
        if not (self.public and (self.public / file).is_file()):
            raise Missing(f"--public names no folder with {file}")
        return self.public / file

    def cut(self, data: Data, rows: int | None = None) -> Data:
        return thinned(data, self.rows(rows or len(data["y"])))

    def read(self, file: str) -> Data:
        return _read(self.path(file))


_read = cache(libsvm_file)


def numbered(labels) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def signed(data: Data) -> Data:
    """Return the data with the first half of its classes against the rest."""
    classes = numbered(data["y"])
    return {"X": data["X"], "y": np.where(classes > classes.max() / 2, 1.0, -1.0)}


def bundled(name: str, standardise: bool = True) -> Data:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return {"X": scale(X) if standardise else X, "y": y}


def letter(source: Source, rows: int | None = None) -> Data:
    data = source.cut(source.read("letter.gz"), rows)
    return {"X": scale(data["X"].toarray()), "y": numbered(data["y"])}


@cache
def news(source: Source, classes: int = 20) -> Data:
    """Return the first so many newsgroups as tf-idf."""
    data = source.read("20news.gz")
    kept = numbered(data["y"]) < classes
    X = sparse.csr_array(TfidfTransformer().fit_transform(data["X"][kept]))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return source.cut({"X": X, "y": numbered(data["y"][kept])})


def wide(rows: int, features: int, classes: int = 2) -> Data:
    """Return features that share 20 factors, with noisy classes that depend on 50 of them."""
    random = np.random.default_rng(6)
    X = random.standard_normal((rows, features))
    X += random.standard_normal((rows, 20)) @ random.standard_normal((20, features)) / 8
    used = X[:, random.permutation(features)[:50]]
    scores = used @ random.standard_normal((used.shape[1], classes))
    return {"X": X, "y": numbered((scores + 2 * random.gumbel(size=scores.shape)).argmax(axis=1))}


def embeddings(rows: int, features: int, classes: int = 2) -> Data:
    """Return unit rows with a common direction and a falling spectrum, as a text encoder gives."""
    random = np.random.default_rng(7)
    y = random.integers(classes, size=rows)
    centres = 3 + random.standard_normal((classes, features)) * 2.5 / np.sqrt(features)
    centres[:, 1:] -= 3
    X = (random.standard_normal((rows, features)) + centres[y]) / np.sqrt(1 + np.arange(features))
    return {"X": normalize(X @ np.linalg.qr(random.standard_normal((features,) * 2))[0]), "y": y}


@cache
def labelled(source: Source, design: str, several: bool) -> Data:
    """Return the design's data with several classes, or with two."""
    match design, several:
        case "tiny", _:
            return source.cut(bundled("wine" if several else "breast_cancer"))
        case "tall", True:
            return letter(source, 4_000)
        case "tall", False:
            data = source.cut(source.read("a9a.gz"))
            return data | {"X": data["X"].toarray()}
        case "wide", _:
            return wide(source.rows(500), 2_000, 4 if several else 2)
        case "embeddings", _:
            return embeddings(source.rows(5_000), 384, 4 if several else 2)
        case "text", _:
            data = news(source, 4) if several else source.cut(source.read("reuters_acq.gz"))
            return data | {"X": data["X"][:, np.unique(data["X"].indices)]}  # the words that occur
    data = letter(source, 3_000)
    return data | {"y": data["y"] // 7}


@cache
def data_for(source: Source, design: str, labels: str) -> Data:
    if labels == "classes":
        return labelled(source, design, True)
    data = signed(labelled(source, design, False))
    if labels == "numbers":
        noise = np.random.default_rng(8).standard_t(3, len(data["y"]))
        return data | {"y": data["y"] + 0.3 * noise}
    if labels == "separable" and design in ("tiny", "tall", "embeddings"):
        return separable(lambda *_: data, len(data["y"]))
    return data


def cell_at(source: Source, loss: str, penalty: str, design: str) -> Cell:
    labels = LOSSES[loss].labels
    data = data_for(source, design, labels)
    if penalty == "squares":
        return Cell(loss, penalty, data, 0.01 if design == "wide" else 1.0, design == "RBF")
    y = data["y"]
    targets = 2.0 * np.eye(y.max() + 1)[y] if labels == "classes" else y
    first = 1 / np.abs(data["X"].T @ (targets - targets.mean(axis=0))).max()
    return Cell(loss, penalty, data, float(f"{PAST_THE_FIRST * first:.1g}"))
