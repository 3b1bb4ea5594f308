"""Predicting with a Gaussian kernel, beside scikit-learn's SVC.

python benchmarks/prediction.py TRAIN TEST

The files are in LIBSVM's format, such as a9a and a9a.t. SVC is fitted to only the support rows that
svmdsl found, which gives it the same boundary in a fraction of the time.
"""

import sys
import time

import numpy as np
from sklearn.datasets import load_svmlight_files
from sklearn.svm import SVC

import svmdsl


def timed(predict, rows):
    started = time.perf_counter()
    return predict(rows), time.perf_counter() - started


def main(train: str, test: str) -> None:
    X, y, new, _ = load_svmlight_files([train, test])
    X, new = X.toarray(), new.toarray()  # on which SVC is quicker
    result = svmdsl.load("kernel_rbf").solve({"X": X, "y": y})
    support = np.flatnonzero(result["a"])
    peer = SVC(gamma="auto", cache_size=2000).fit(X[support], y[support])
    ours, seconds = timed(result.predict, {"X": new})
    theirs, peer_seconds = timed(peer.predict, new)
    print(f"{len(new):,} rows; {len(support):,} support rows, and {len(peer.support_):,} for SVC")
    print(f"svmdsl {seconds:.2f} s, SVC {peer_seconds:.2f} s: {peer_seconds / seconds:.1f}×")
    print(f"the predictions differ on {np.count_nonzero(ours != theirs)} rows")


if __name__ == "__main__":
    main(*sys.argv[1:])
