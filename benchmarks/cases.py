"""The cases of the speed benchmark, and their seeded data. A new case is one entry in `CASES`.

case = CASES["soft_margin gaussian"]
case.load().solve(case.data(), case.params, case.solver)
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse

MODELS = Path(__file__).with_name("models")
FEATURES = 50
FEWEST_ROWS = 100

Data = dict[str, Any]


def gaussian(rows: int, features: int = FEATURES) -> Data:
    """Two unit clouds whose centres are 2 apart."""
    random = np.random.default_rng(0)
    X, y = random.standard_normal((rows, features)), random.choice([-1.0, 1.0], rows)
    X += y[:, None] / np.sqrt(features)
    return {"X": X, "y": y}


def rough(rows: int, features: int = FEATURES) -> Data:
    """Features correlated at 0.8 with their neighbours, Student-t tails, and 10% positives."""
    random = np.random.default_rng(1)
    X = random.standard_t(3, (rows, features))
    y = np.where(random.random(rows) < 0.1, 1.0, -1.0)
    X += 2 * y[:, None] / np.sqrt(features)
    place = np.arange(features)
    correlation = 0.8 ** np.abs(place[:, None] - place)
    return {"X": X @ np.linalg.cholesky(correlation).T, "y": y}


def separable(kind: Callable[..., Data], rows: int, features: int = FEATURES) -> Data:
    """The classes pushed apart along the line through their means, to leave a gap of 1."""
    data = kind(rows, features)
    X, y = data["X"], data["y"]
    direction = X[y > 0].mean(axis=0) - X[y < 0].mean(axis=0)
    direction /= np.linalg.norm(direction)
    along = X @ direction
    push = (along[y < 0].max() - along[y > 0].min() + 1) / 2
    return {"X": X + np.outer(push * y, direction), "y": y}


def far_apart(rows: int) -> Data:
    """Gaussian clouds whose centres are 5 apart, so that few rows are support rows."""
    data = gaussian(rows)
    return data | {"X": data["X"] + 1.5 * data["y"][:, None] / np.sqrt(FEATURES)}


def weighted(rows: int) -> Data:
    """Rough data, with a cost for each row that favours the rare class."""
    data = rough(rows)
    cost = np.random.default_rng(2).uniform(0.5, 2, rows)
    return data | {"cost": cost * np.where(data["y"] > 0, 5, 1)}


def regression(kind: Callable[..., Data], rows: int) -> Data:
    """A linear function of the features, with heavy-tailed noise."""
    random = np.random.default_rng(3)
    X = kind(rows)["X"]
    w = random.standard_normal(FEATURES) / np.sqrt(FEATURES)
    return {"X": X, "y": X @ w + 1 + 0.5 * random.standard_t(3, rows)}


def queries(rows: int) -> Data:
    """Ten rows a query and 20 features, with five grades of relevance from a noisy score."""
    random = np.random.default_rng(5)
    X = random.standard_normal((rows, 20))
    score = X @ random.standard_normal(20) / np.sqrt(20) + 0.5 * random.standard_normal(rows)
    grades = np.digitize(score, np.quantile(score, [0.2, 0.4, 0.6, 0.8]))
    return {"X": X, "y": grades.astype(float), "query": np.arange(rows) // 10}


def unlabelled(rows: int) -> Data:
    return {"X": gaussian(rows)["X"]}


def noisy(rows: int) -> Data:
    """Gaussian clouds in 20 features, with a deviation of up to 0.2 for each entry."""
    return gaussian(rows, 20) | {"S": np.random.default_rng(4).uniform(0, 0.2, (rows, 20))}


def libsvm_file(path: Path) -> Data:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(path)
    indices, starts = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return {"X": sparse.csr_array((X.data, indices, starts), X.shape), "y": y}


def newsgroups(path: Path) -> Data:
    """Word counts as tf-idf, with the first ten groups against the rest."""
    from sklearn.feature_extraction.text import TfidfTransformer

    data = libsvm_file(path)
    X = sparse.csr_array(TfidfTransformer().fit_transform(data["X"]))
    return {"X": X, "y": np.where(data["y"] <= 10, 1.0, -1.0)}


def guide(path: Path) -> Data:
    """With each feature scaled to [-1, 1], as LIBSVM's guide has it."""
    data = libsvm_file(path)
    X = data["X"].toarray()
    return {"X": 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1, "y": 2.0 * (data["y"] > 0) - 1}


def table_file(path: Path, label: int, delimiter: str | None = None) -> Data:
    table = np.loadtxt(path, delimiter=delimiter)
    y = table[:, label]
    return {"X": np.delete(table, label, axis=1), "y": np.where(y == y.max(), 1.0, -1.0)}


def thinned(data: Data, rows: int) -> Data:
    """At most so many rows, evenly spaced."""
    total = data["X"].shape[0]
    if rows >= total:
        return data
    kept = np.linspace(0, total - 1, rows).astype(int)
    return {name: array[kept] for name, array in data.items()}


@dataclass(frozen=True)
class Faster:
    """At least `times` as fast as the fastest of these peers."""

    times: float
    peers: tuple[str, ...] = ("CVXPY",)
    case: str | None = None
    """Another case, in which they solved the same problem."""


@dataclass(frozen=True)
class Within:
    """At most `times` our own time on another case, or our own extra memory there (`growth`); or
    an extra memory of `times` that of X, or of so many megabytes."""

    times: float
    of: Literal["time", "growth", "memory", "MB"]
    case: str | None = None


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    """A file in benchmarks/models, or else a shipped model. `FORMULATIONS` has the same key."""
    make: Callable[..., Data]
    """Takes the number of rows, or the path of `file`."""
    rows: int
    peers: tuple[str, ...] = ("CVXPY",)
    targets: tuple[Faster | Within, ...] = ()
    params: Mapping[str, float] = field(default_factory=dict)
    solver: str = "auto"
    status: str = "optimal"
    """The right status at full size."""
    file: str | None = None
    cap: float = 8
    """Seconds for a peer, unless a target needs more to be shown met."""
    ours: str = "svmdsl"
    rbf: bool = False
    """With the RBF kernel at γ = 1/d, which is added if the model has no kernel of its own."""

    def load(self) -> Any:
        import svmdsl

        path = MODELS / f"{self.model}.svm"
        model = svmdsl.load(path if path.exists() else self.model)
        return model.with_kernel("rbf") if self.rbf and "gamma" not in model.parameters else model

    def data(self, scale: float = 1, public: str | Path | None = None) -> Data:
        rows = max(round(self.rows * scale), FEWEST_ROWS)
        if self.file is None:
            return self.make(rows)
        if public is None:
            raise ValueError(f"{self.name} needs the folder that holds {self.file}")
        return thinned(self.make(Path(public) / self.file), rows)


KINDS = {"gaussian": gaussian, "rough": rough}
SPECIALISTS = ("LinearSVC", "ReHLine")
LOGISTIC = ("lbfgs", "newton-cholesky")
EVERYONE = ("CVXPY", *SPECIALISTS, "SVC", "Pyomo")


def soft(name: str, make: Callable[..., Data], rows: int, *rest: Any, **more: Any) -> Case:
    return Case(f"soft_margin {name}", "soft_margin", make, rows, *rest, params={"C": 1}, **more)


def custom(model: str, make: Callable[..., Data], **params: float) -> Case:
    return Case(model, model, make, 30_000, targets=(Faster(20),), params=params)


def smooth(name: str, model: str, make: Callable[..., Data], **params: float) -> Case:
    return Case(f"smooth {name}", model, make, 100_000, targets=(Faster(20),), params=params)


def rbf(name: str, model: str, make: Callable[..., Data], *rest: Any, **params: float) -> Case:
    return Case(f"rbf {name}", model, make, *rest, params=params, rbf=True)


def rbf_pair(
    name: str,
    make: Callable[..., Data],
    rows: int,
    peers: tuple[str, ...],
    *targets: Faster | Within,
    file: str | None = None,
) -> list[Case]:
    """The soft margin with a kernel, and its hand-written dual, which shares its peers' runs."""
    primal = replace(rbf(name, "soft_margin", make, rows, peers, targets, C=1), file=file)
    shared = (replace(t, case=primal.name) if isinstance(t, Faster) else t for t in targets)
    dual = replace(primal, name=f"{primal.name} dual", model="kernel_rbf", peers=())
    return [replace(primal, cap=15), replace(dual, targets=tuple(shared))]


LARGE_RBF = ("SVC", "Intel"), Faster(4, ("SVC",)), Faster(1, ("Intel",)), Within(500, "MB")

_CASES = [
    *(
        soft(
            name,
            kind,
            100_000,
            ("CVXPY", *SPECIALISTS),
            (Faster(100), Faster(10, SPECIALISTS)),
            cap=10,
        )
        for name, kind in KINDS.items()
    ),
    *(
        soft(
            f"{name} million",
            kind,
            1_000_000,
            SPECIALISTS,
            (Within(15, "time", f"soft_margin {name}"), Within(2, "memory")),
            cap=5,
        )
        for name, kind in KINDS.items()
    ),
    *(
        Case(f"{model} {name} {form}", model, make, 100_000, cap=4, **more)
        for model, solved in [
            ("hard_margin", "optimal"),
            ("max_margin", "optimal"),
            ("feasibility", "feasible"),
        ]
        for name, kind in KINDS.items()
        for form, make, more in [
            ("separable", partial(separable, kind), {"status": solved, "targets": (Faster(20),)}),
            ("overlapping", kind, {"status": "infeasible", "targets": (Faster(20),)}),
        ]
    ),
    # The default budget is n / 2. These clouds need about 0.38 n, and w = 0 needs about n.
    custom("soft_margin_budget", gaussian),
    custom("l1_norm", rough, C=0.1),
    custom("squared_hinge", rough, C=1),
    custom("nu", gaussian, nu=0.5),
    custom("row_weighted", weighted, C=1),
    custom("sign_constrained", rough, C=1),
    custom("epsilon_regression", partial(regression, rough), C=1, epsilon=0.5),
    custom("pinball", gaussian, C=1, tau=0.3),
    Case("ranking pairs", "ranking_pairs", queries, 20_000, targets=(Faster(10),), params={"C": 1}),
    soft("a1a.t", libsvm_file, 30_956, EVERYONE, (Faster(5),), file="a1a.t", cap=5),
    soft(
        "spambase",
        partial(table_file, label=-1, delimiter=","),
        4_601,
        EVERYONE,
        (Faster(5),),
        file="spambase.data",
        cap=5,
    ),
    soft(
        "colon-cancer", partial(table_file, label=0), 62, EVERYONE, file="colon-cancer.txt", cap=5
    ),
    *(
        Case(
            f"sparse {model} {name}",
            model,
            make,
            rows,
            ("LinearSVC",),
            (Faster(1 / within, ("LinearSVC",)),),
            {"C": 1},
            file=f"{name}.gz",
        )
        for name, make, rows, within in [
            ("reuters_acq", libsvm_file, 2_000, 5),
            ("20news", newsgroups, 11_314, 1.5),
            ("a9a", libsvm_file, 32_561, 1.5),
            ("w8a", libsvm_file, 49_749, 1.5),
        ]
        for model in ("soft_margin", "squared_hinge")
    ),
    *(
        Case(
            f"smooth logistic {name}",
            "logistic_loss",
            kind,
            100_000,
            ("CVXPY", *LOGISTIC),
            (Faster(20), Faster(1 / 1.5, LOGISTIC)),
            {"C": 1},
            cap=4,
        )
        for name, kind in KINDS.items()
    ),
    smooth("huber", "rounded_hinge", gaussian, C=1, delta=0.5),
    smooth("dwd", "inverse_distances", gaussian, C=1),
    smooth("svdd", "enclosing_ball", unlabelled, C=0.05),
    Case(
        "cones chance",
        "noisy_rows",
        noisy,
        20_000,
        targets=(Faster(1),),
        params={"C": 1, "kappa": 2},
        cap=4,
    ),
    Case("cones mpm", "class_spreads", partial(gaussian, features=20), 20_000),
    soft(
        "highs",
        partial(gaussian, features=20),
        10_000,
        EVERYONE,
        (Faster(5, ("Pyomo",)),),
        solver="highs",
    ),
    *rbf_pair("a1a", libsvm_file, 1_605, ("SVC",), Faster(1 / 1.5, ("SVC",)), file="a1a"),
    *rbf_pair("svmguide1", guide, 3_089, ("SVC",), Faster(1 / 1.5, ("SVC",)), file="svmguide1"),
    *rbf_pair("gaussian", gaussian, 20_000, *LARGE_RBF),
    *rbf_pair("a9a", libsvm_file, 32_561, *LARGE_RBF, file="a9a.gz"),
    *rbf_pair("cod-rna", libsvm_file, 59_535, *LARGE_RBF, file="cod-rna.gz"),
    rbf("apart", "soft_margin", far_apart, 50_000, (), (), C=1),
    rbf(
        "apart 200,000",
        "soft_margin",
        far_apart,
        200_000,
        (),
        (Within(5, "growth", "rbf apart"),),
        C=1,
    ),
    *(
        rbf(model, model, make, 15_000, ("SVC",), (Faster(2, ("SVC",)),), **params)
        for model, make, params in [
            ("svr", partial(regression, gaussian), {"C": 1, "epsilon": 0.1}),
            ("nu_svm", gaussian, {"nu": 0.5}),
            ("one_class", unlabelled, {"nu": 0.5}),
            ("pinball", gaussian, {"C": 1, "tau": 0.3}),
        ]
    ),
    soft(
        "whole process",
        partial(gaussian, features=4),
        100,
        ("CVXPY script",),
        (Faster(1, ("CVXPY script",)),),
        ours="svmdsl solve",
    ),
]
CASES = {case.name: case for case in _CASES}
