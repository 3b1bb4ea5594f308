"""Leave-one-out beside `cross_val_score` with `SVC`, for `targets`."""

from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.svm import SVC

import svmdsl
from benchmarks.racing import OURS


def leave_one_out(races, name, patience, make, kernel, params):
    """Race on the same rows and parameters. svmdsl must get right just the rows that a closely
    solved `SVC` does."""
    data, model = make(races.source), svmdsl.load("soft_margin").with_kernel(kernel)

    def theirs(tol=1e-3):
        peer = SVC(kernel=kernel, tol=tol, **params)
        return cross_val_score(peer, data["X"], data["y"], cv=LeaveOneOut()).tolist()

    expected = theirs(1e-6)

    def ours():
        (run,) = svmdsl.compare(model, data, params, cv="loo")
        found = [fold.scores and fold.scores.accuracy for fold in run.cv.folds]
        return run.status if found == expected else "other predictions"

    races.time(name, OURS, ours)
    races.time(name, "SVC", lambda: theirs() and "optimal")
