"""A two-class model on many classes, beside scikit-learn.

python -m benchmarks.classes FOLDER [letter] [20news]

The folder holds letter.gz and 20news.gz in LIBSVM's format, with their test files letter.t.gz and
20news.t.gz. Each fit is timed from arrays in memory, after one on a few of its rows.
"""

import pickle
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import SVC, LinearSVC

import svmdsl


def timed(job, *arguments):
    started, used = time.perf_counter(), time.process_time()
    found = job(*arguments)
    return found, np.array([time.perf_counter() - started, time.process_time() - used])


def report(what, ours, theirs, peer):
    times = f"svmdsl {ours[0]:.2f} s, {peer} {theirs[0]:.2f} s"
    ratios = ours / theirs
    print(f"  {what}: {times}: {ratios[0]:.1f} times as long, and {ratios[1]:.1f} times the CPU")


def compare(solve, peer, X, y, new, truth):
    name, few = type(peer).__name__, np.isin(y, np.unique(y)[:3])
    solve({"X": X[few], "y": y[few]})
    result, ours = timed(solve, {"X": X, "y": y})
    ours += timed(result.fitted)[1]  # The predictor is made when it is first asked for.
    print(f"  {len(result.pairs)} fits on {result.solver}: {result.status}")
    report("fit", ours, timed(peer.fit, X, y)[1], name)
    (predicted, ours), (expected, theirs) = timed(result.predict, new), timed(peer.predict, new)
    report("predict", ours, theirs, name)
    right = np.mean(predicted == truth), np.mean(expected == truth)
    print(
        f"  right: svmdsl {right[0]:.2%}, {name} {right[1]:.2%}; "
        f"they differ on {np.sum(predicted != expected)} of {len(truth):,} rows"
    )
    with tempfile.TemporaryDirectory() as folder:
        result.save(path := Path(folder) / "fit")
        sizes = path.stat().st_size / 1e6, len(pickle.dumps(peer)) / 1e6
    print(f"  saved: svmdsl {sizes[0]:.1f} MB, {name} pickled {sizes[1]:.1f} MB")


def letter(X, y, new, truth):
    """One against one, with the Gaussian kernel."""
    solve = svmdsl.load("soft_margin").with_kernel("rbf").solve
    compare(solve, SVC(), X.toarray(), y, new.toarray(), truth)


def news(X, y, new, truth):
    """One against the rest, on tf-idf."""
    weights = TfidfTransformer().fit(X)
    X = weights.transform(X)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    solve = partial(svmdsl.load("soft_margin").solve, multiclass="ovr")
    compare(solve, LinearSVC(loss="hinge", random_state=0), X, y, weights.transform(new), truth)


CASES = {"letter": letter, "20news": news}


def main(folder, *names):
    for name in names or CASES:
        print(f"{name}: {CASES[name].__doc__}")
        CASES[name](*load_svmlight_files([f"{folder}/{name}.gz", f"{folder}/{name}.t.gz"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
