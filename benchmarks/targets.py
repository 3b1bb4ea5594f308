"""Everyday jobs, each with a target and its verdict: python -m benchmarks.targets

Where a job has one objective, each peer has the loosest tolerance at which it reaches the optimum
to 1e-6, as in the map. `SVC` and `GridSearchCV` have their defaults. Results go to standard error
as they come, and a Markdown table to standard output at the end.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import lasso_path
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, LinearSVC

import svmdsl
from benchmarks import evaluation, local, tables
from benchmarks.cases import CASES, Faster, gaussian
from benchmarks.cells import Cell
from benchmarks.contestants import dense, printed_by, saved
from benchmarks.designs import Missing, bundled, embeddings, letter, news, signed, wide
from benchmarks.measuring import Run, in_child, measure
from benchmarks.racing import (
    ACCURACY,
    OURS,
    TOLERANCES,
    Races,
    as_it_is,
    best_time,
    capped,
    error,
    fastest,
    parser_for,
)
from benchmarks.specialists import ENDLESS, general_peers, peers_of
from benchmarks.speed import HEADROOM, chosen
from svmdsl.sklearn import SvmClassifier

CAP, LEAST_PATIENCE = 20, 2
GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
GRID_OPTIONS = ["--set=C=2^-5..2^15:11", "--set=gamma=2^-15..2^3:10", "--cv=5", "--scale=minmax"]
GRID_SCRIPT = """
import sys
import numpy as np, pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
frame = pd.read_csv(sys.argv[1])
y, X = frame.pop("y").to_numpy(), frame.to_numpy()
grid = {"svc__C": 2.0 ** np.arange(-5, 16, 2), "svc__gamma": 2.0 ** np.arange(-15, 4, 2)}
folds = StratifiedKFold(5, shuffle=True, random_state=0)
search = GridSearchCV(make_pipeline(MinMaxScaler((-1, 1)), SVC()), grid, cv=folds)
print(search.fit(X, y).best_score_)
"""


@dataclass(frozen=True)
class Target:
    """A job that must be `times` as fast as the fastest of its peers."""

    run: Callable[..., None]
    """Takes the `Races`, the target's name, its `patience` and what is `given`, and records the
    runs."""
    times: float
    given: tuple = ()
    megabytes: float = np.inf

    def patience(self, seconds):
        """Return how long a peer may run, which is enough to show the target met."""
        return max(HEADROOM * self.times * seconds, LEAST_PATIENCE)


def pair(races, name, patience, ours, peer, theirs):
    """Time two jobs, each of which returns its status."""
    run = races.time(name, OURS, ours)
    races.time(name, peer, theirs, patience(run.seconds if run.status == "optimal" else 0))


def fitting(estimator, data):
    """Return a job that fits the estimator. svmdsl's raises an error unless it is certified."""

    def job():
        estimator.fit(data["X"], data["y"])
        return "optimal"

    return job


def worst(statuses):
    return next((each for each in statuses if each != "optimal"), "optimal")


def estimator(races, name, patience, make, kernel, probability=False):
    data, peer = make(races.source), SVC(kernel=kernel)
    ours = SvmClassifier(kernel=None if kernel == "linear" else kernel, probability=probability)
    peer = CalibratedClassifierCV(peer, ensemble=False) if probability else peer
    pair(races, name, patience, fitting(ours, data), "SVC", fitting(peer, data))


def one_against_rest(races, name, patience):
    data, peer = news(races.source), LinearSVC(loss="hinge", random_state=0)
    ours = SvmClassifier(multiclass="ovr")
    pair(races, name, patience, fitting(ours, data), "LinearSVC", fitting(peer, data))


def inside_a_search(races, name, patience, make):
    data, grid = make(races.source), {"C": [0.1, 1, 10, 100], "gamma": [0.001, 0.01, 0.1]}
    ours, theirs = (
        fitting(GridSearchCV(each, grid, error_score="raise"), data)
        for each in (SvmClassifier(kernel="rbf"), SVC())
    )
    pair(races, name, patience, ours, "SVC", theirs)


def dense_file(file, source):
    data = source.cut(source.read(file))
    return data | {"X": dense(data["X"])}


def grid(races, name, patience, file):
    data, model = dense_file(file, races.source), svmdsl.load("soft_margin").with_kernel("rbf")

    def ours():
        study = svmdsl.compare(model, data, GRID, cv=5, scale="minmax", best=True)
        return worst("unsolved" if run.cv.failed else run.status for run in study)

    search = GridSearchCV(
        make_pipeline(MinMaxScaler((-1, 1)), SVC()),
        {f"svc__{each}": values for each, values in GRID.items()},
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    )
    pair(races, name, patience, ours, "GridSearchCV", fitting(search, data))


def grid_process(races, name, patience, file):
    with tempfile.TemporaryDirectory() as folder:
        path = saved(dense_file(file, races.source), Path(folder))
        command = ["compare", "soft_margin", "--kernel=rbf", "--data", path, *GRID_OPTIONS]

        def ours():
            runs = printed_by("-m", "svmdsl", *command, "--best", "--json")
            return worst("unsolved" if run["cv"]["failed"] else run["status"] for run in runs)

        def theirs():
            printed_by("-c", GRID_SCRIPT, path)
            return "optimal"

        pair(races, name, patience, ours, "GridSearchCV", theirs)


def solve_process(races, name, patience):
    case = CASES["soft_margin whole process"]
    for shown, contestant in [(OURS, case.ours), *zip(case.peers, case.peers, strict=True)]:
        run = measure(case, contestant, races.cap)
        races.record(name, shown, replace(run, objective=None))


def sweep(races, name, patience):
    model, data = svmdsl.load("soft_margin"), gaussian(races.source.rows(100_000))
    values = np.logspace(-2, 2, 20)

    def together():
        return worst(run.status for run in svmdsl.compare(model, data, {"C": values}))

    def singly():
        return worst(model.solve(data, {"C": C}).status for C in values)

    races.time(name, OURS, together)
    run = in_child(partial(as_it_is, singly), races.cap)
    races.record(name, "one solve", replace(run, seconds=run.seconds and run.seconds / len(values)))


def path_of_lassos(races, name, patience):
    """Fit 50 values of C, over two decades from that at which the first weight enters. There is no
    intercept, since `lasso_path` has none."""
    cell = Cell("squares", "1-norm", reuters(races.source), intercept="none")
    X, y, model = cell.data["X"], cell.data["y"], svmdsl.parse(cell.text())
    values = np.logspace(0, 2, 50) / np.abs(X.T @ y).max()

    def ours(folder, tell):
        job = partial(svmdsl.compare, model, cell.data, {"C": values})
        seconds, study = capped(job, tell)
        bounds = [run.bound for run in study]
        return Run(worst(run.status for run in study), best_time(job, seconds), bound=bounds)

    def theirs(folder, tell):
        for tolerance in TOLERANCES:
            alphas = 1 / (values * len(y))
            job = partial(lasso_path, X, y, alphas=alphas, tol=tolerance, max_iter=ENDLESS)
            seconds, (_, weights, _) = capped(job, tell)
            found = [
                replace(cell, C=C).objective(w, 0) for C, w in zip(values, weights.T, strict=True)
            ]
            if error(np.array(found), np.array(run.bound)).max() <= ACCURACY:
                return Run("optimal", best_time(job, seconds), tolerance=tolerance)
        return Run("never")

    run = races.record(name, OURS, in_child(ours, races.cap))
    if run.status == "optimal":
        races.record(name, "lasso_path", in_child(theirs, patience(run.seconds)))


def specialists(races, name, patience, make, loss, penalty, C=1.0, shipped=None, peers=peers_of):
    cell = Cell(loss, penalty, make(races.source), C, shipped=shipped)
    races.race(name, cell, peers(cell), patience)


def solved(model, data, **params):
    return lambda: model.solve(data, params).status


def weston_watkins(races, name, patience, make):
    data = make(races.source)
    ours, other = (solved(svmdsl.load(each), data) for each in ("weston_watkins", "crammer_singer"))
    pair(races, name, patience, ours, "crammer_singer", other)


def smooth_kernel(races, name, patience, model, rows):
    data = gaussian(races.source.rows(rows), 30)
    ours = solved(svmdsl.load(model).with_kernel("rbf"), data, gamma=1 / 30)
    races.time(name, OURS, ours)
    races.record(name, "SVC", svc_on_gaussian(races, rows))


@cache
def svc_on_gaussian(races, rows):
    job = fitting(SVC(gamma="auto"), gaussian(races.source.rows(rows), 30))
    return in_child(partial(as_it_is, job), races.cap)


def tenfold(races, name, patience, model, make, size):
    """Time the model at ten times the size, beside itself at the size."""
    small, large = (solved(svmdsl.load(model), make(races.source, n)) for n in (size, 10 * size))
    races.time(name, "a tenth", small)
    races.time(name, OURS, large)


def weighted(races, name, patience, kernel, rows):
    model, data = svmdsl.load("soft_margin").with_kernel(kernel), gaussian(races.source.rows(rows))
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(data["y"]))
    races.time(name, "no weights", solved(model, data))
    races.time(name, OURS, lambda: model.solve(data, weights=weights).status)


def reuters(source):
    return source.cut(source.read("reuters_acq.gz"))


def two_news(source):
    return signed(news(source))


@cache
def wide_rows(source):
    return signed(wide(source.rows(5_000), 2_000))


@cache
def embedded(source):
    return signed(embeddings(source.rows(50_000), 768))


def wdbc(source):
    return source.cut(bundled("breast_cancer"))


def digits(source):
    return source.cut(bundled("digits", standardise=False))


def with_features(source, features):
    return gaussian(source.rows(10_000), features)


def with_classes(source, classes):
    return wide(source.rows(5_000), 50, classes)


TEXTS = {"reuters_acq": reuters, "20news": two_news}
MANY_CLASSES = {"letter": letter, "20news": news}
DENSE = {"50,000×768": (embedded, 1), "5,000×2,000": (wide_rows, 0.01)}

TARGETS = {
    "estimator, iris": Target(estimator, 1 / 2, (lambda _: bundled("iris", False), "rbf")),
    "estimator, 100 rows": Target(estimator, 1 / 2, (lambda _: gaussian(100, 4), "linear")),
    "estimator, wdbc, linear": Target(estimator, 1, (wdbc, "linear")),
    "estimator, wdbc, RBF": Target(estimator, 1, (wdbc, "rbf")),
    "estimator, digits": Target(estimator, 1, (digits, "rbf")),
    "estimator, digits, probabilities": Target(estimator, 1, (digits, "rbf", True)),
    "estimator, letter": Target(estimator, 2, (partial(dense_file, "letter.gz"), "rbf")),
    "estimator, 20news, one against the rest": Target(one_against_rest, 1),
    "estimator in GridSearchCV, wdbc": Target(inside_a_search, 1, (wdbc,)),
    "grid, svmguide1": Target(grid, 6, ("svmguide1",)),
    "grid as a process, svmguide1": Target(grid_process, 3, ("svmguide1",)),
    "grid as a process, a1a": Target(grid_process, 3, ("a1a",)),
    "20 values of C, 100,000×50": Target(sweep, 1 / 5),
    "50 lasso fits, reuters_acq": Target(path_of_lassos, 1),
    **{
        f"{loss}, {penalty}, {data}": Target(specialists, 1, (make, loss, penalty, C))
        for data, make, loss, penalty, C in [
            ("reuters_acq", reuters, "logistic", "1-norm", 10),
            ("reuters_acq", reuters, "logistic", "elastic net", 10),
            ("reuters_acq", reuters, "squares", "1-norm", 0.5),
            ("20news", two_news, "squared hinge", "1-norm", 1),
            ("20news", two_news, "logistic", "1-norm", 10),
            ("5,000×2,000", wide_rows, "logistic", "1-norm", 0.05),
            ("5,000×2,000", wide_rows, "squares", "elastic net", 0.01),
        ]
    },
    **{
        f"{model}, {data}": Target(
            specialists, 2, (TEXTS[data], loss, penalty, 1, model, general_peers)
        )
        for model, data, loss, penalty in [
            ("l1_norm", "reuters_acq", "hinge", "1-norm"),
            ("elastic_net", "reuters_acq", "hinge", "elastic net"),
            ("hard_margin", "reuters_acq", "hard margin", "squares"),
            ("l1_norm", "20news", "hinge", "1-norm"),
        ]
    },
    "ls_svm, 20news": Target(specialists, 1, (two_news, "squares", "squares", 1, "ls_svm")),
    **{
        f"{model}, {data}": Target(run, times, (make, *given))
        for model, run, times, given in [
            ("softmax", specialists, 1, ("softmax", "squares")),
            ("crammer_singer", specialists, 2, ("Crammer-Singer", "squares", 1, "crammer_singer")),
            ("weston_watkins", weston_watkins, 1 / 3, ()),
        ]
        for data, make in MANY_CLASSES.items()
    },
    **{
        f"{model}, {size}": Target(specialists, 1, (make, loss, "squares", C, model))
        for size, (make, C) in DENSE.items()
        for model, loss in [("soft_margin", "hinge"), ("logistic", "logistic")]
    },
    **{
        f"RBF {model}, {rows:,}×30": Target(smooth_kernel, 1 / 2, (model, rows), megabytes=1000)
        for rows in (5_000, 30_000)
        for model in ("logistic", "huber_hinge", "dwd")
    },
    "soft_margin, 200 to 2,000 features": Target(
        tenfold, 1 / 20, ("soft_margin", with_features, 200)
    ),
    "crammer_singer, 3 to 30 classes": Target(tenfold, 1 / 20, ("crammer_singer", with_classes, 3)),
    "solve as a process, 100 rows": Target(solve_process, 1),
    **{
        f"{loss}, {shown}": Target(run, times, (loss, *given))
        for shown, run, times, given in [
            ("100,000×50", local.beside_convex, 1 / 10, (100_000, 50, None)),
            ("RBF, 10,000×20", local.beside_convex, 1 / 10, (10_000, 20, "rbf")),
            ("20,000×20", local.beside_cvxpy, 50, ()),
        ]
        for loss in local.LOSSES
    },
    **{
        f"{penalty}, {n:,}×{d:,}": Target(local.beside_skglm, 1, (penalty, n, d))
        for n, d in [(20_000, 200), (1_000, 5_000)]
        for penalty in local.PENALTIES
    },
    **{
        f"leave-one-out, wdbc, {shown}": Target(evaluation.leave_one_out, 10, (wdbc, *given))
        for shown, given in [
            ("linear", ("linear", {})),
            ("RBF", ("rbf", {"gamma": 1 / 30})),
            ("RBF, default gamma", ("rbf", {})),
        ]
    },
    "with weights, 100,000×50": Target(weighted, 1 / 1.1, (None, 100_000)),
    "with weights, RBF, 10,000×50": Target(weighted, 1 / 1.1, ("rbf", 10_000)),
    "weights from neighbours, 5,000×13": Target(local.by_neighbours, 1),
}


def row(name, runs):
    """Return the target's row of the table."""
    target, ours, peer = TARGETS[name], runs[OURS], fastest(runs)
    faster = Faster(target.times, (peer or "a peer",))
    if ours.status != "optimal":
        measured, outcome = ours.status.partition(":")[0], "missed"
    elif any(run.status == "below the bound" for run in runs.values()):
        measured, outcome = "wrong bound", "missed"
    elif peer is None or runs[peer].status not in ("optimal", "capped"):
        measured, outcome = "no peer reached the optimum", "not shown"
    else:
        measured, outcome = tables.against_peers(ours, [runs[peer]], faster)
    wanted = tables.wording(faster)
    if target.megabytes < np.inf:
        wanted += f", in {target.megabytes:,} MB"
        measured += f", {tables.megabytes(ours)} MB"
        outcome = "missed" if (ours.memory or 0) > 1e6 * target.megabytes else outcome
    times = tables.seconds(ours), tables.seconds(runs[peer]) if peer else "–"
    return [name, *times, wanted, measured, "**missed**" if outcome == "missed" else outcome]


def main():
    parser = parser_for("targets", __doc__)
    options = parser.parse_args()
    names = chosen(parser, options.only, TARGETS)
    races = Races(options, CAP)
    for name in names:
        target = TARGETS[name]
        try:
            target.run(races, name, target.patience, *target.given)
        except Missing as why:
            print(f"{name}: skipped, as {why}", file=sys.stderr)
    header = ["Case", "svmdsl, s", "Peer, s", "Target", "Measured", "Verdict"]
    rows = [row(name, runs) for name, runs in races.runs.items()]
    print(tables.table("Targets", header, rows, tables.machine()))
    if options.scale != 1:
        print(f"\nRow counts were scaled by {options.scale:g}. The targets are for full size.")


if __name__ == "__main__":
    main()
