"""What a sweep costs: a grid beside `GridSearchCV`, and a path beside single solves.

python -m benchmarks.sweeps grid FILE    (FILE is svmguide1, in LIBSVM's format)
python -m benchmarks.sweeps path

Each runs on one thread, from arrays in memory, after a small run that loads the libraries.
"""

import statistics
import sys
import time

import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import svmdsl
from benchmarks.cases import gaussian

GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
PATH = np.logspace(-2, 2, 20)
ROUNDS = 5


def timed(job, *arguments, **keywords):
    """What it gives, and its CPU seconds, which other work on the machine changes least."""
    started = time.process_time()
    found = job(*arguments, **keywords)
    return found, time.process_time() - started


def grid(file):
    X, y = load_svmlight_file(file)
    X, model = X.toarray(), svmdsl.load("soft_margin").with_kernel("rbf")
    options = {"cv": 5, "scale": "minmax", "best": True}
    svmdsl.compare(model, {"X": X[::4], "y": y[::4]}, **options)
    study, ours = timed(svmdsl.compare, model, {"X": X, "y": y}, GRID, **options)
    if any(run.status != "optimal" or run.cv.failed for run in study):
        sys.exit("some fit was not proved optimal")
    best = study.best
    print(f"svmdsl: {ours:.1f} s, {dict(best.params)} at {best.cv.accuracy.mean:.3%}", flush=True)
    search = GridSearchCV(
        make_pipeline(MinMaxScaler((-1, 1)), SVC()),
        {f"svc__{name}": values for name, values in GRID.items()},
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    )
    _, theirs = timed(search.fit, X, y)
    chosen = {name: float(search.best_params_[f"svc__{name}"]) for name in GRID}
    print(f"GridSearchCV: {theirs:.1f} s, {chosen} at {search.best_score_:.3%}")
    print(f"svmdsl is {theirs / ours:.1f} times as fast")


def path():
    model, data, ratios = svmdsl.load("soft_margin"), gaussian(100_000, 50), []
    svmdsl.compare(model, gaussian(5000, 5), {"C": PATH[:2]})
    for _ in range(ROUNDS):
        alone, seconds = zip(*(timed(model.solve, data, {"C": C}) for C in PATH), strict=True)
        study, together = timed(svmdsl.compare, model, data, {"C": PATH})
        for warm, cold in zip(study, alone, strict=True):
            if warm.status != "optimal" or abs(warm.objective / cold.objective - 1) > 1e-6:
                sys.exit(f"the sweep differs from a single solve at {dict(warm.params)}")
        single = statistics.mean(seconds)
        ratios.append(together / single)
        print(f"{len(PATH)} values: {together:.2f} s; one alone: {single:.3f} s; {ratios[-1]:.1f}")
    print(f"the sweep costs {statistics.median(ratios):.1f} single solves")


if __name__ == "__main__":
    with threadpool_limits(1):
        {"grid": grid, "path": path}[sys.argv[1]](*sys.argv[2:])
