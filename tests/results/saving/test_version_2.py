"""Files of the second version open for ever, and predict what scikit-learn does."""

import json

import numpy as np
import pytest
from pytest import approx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.svm import SVC, OneClassSVM

import svmdsl
from tests.results.saving import version_1 as v1
from tests.results.saving import version_2 as v2
from tests.results.saving.version_1 import NEW, RING, THIRDS, X

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def opened(name):
    return svmdsl.load_fit(v2.FOLDER / f"{name}.fit")


def agrees(name, peer, new=NEW):
    fit = opened(name)
    assert fit.decision_function(new) == approx(peer.decision_function(new), abs=1e-4)
    return fit


def test_kernel():
    assert agrees("kernel", SVC(C=5, tol=1e-8).fit(X, RING)).kernel == "rbf"


def test_ball():
    """With a Gaussian kernel it is the one-class SVM, whose weights add up to nu n and not to 1."""
    theirs = OneClassSVM(nu=0.31, tol=1e-8).fit(X).decision_function(NEW)
    assert opened("ball").decision_function(NEW) == approx(2 * theirs / (0.31 * len(X)), abs=1e-5)


def test_hulls():
    """The nearest points of the hulls give the hard margin's boundary."""
    ours = opened("hulls").decision_function(NEW)
    theirs = SVC(C=1e6, tol=1e-8).fit(X, RING).decision_function(NEW)
    assert ours / np.linalg.norm(ours) == approx(theirs / np.linalg.norm(theirs), abs=1e-4)


def test_pairs_with_probabilities():
    peer = SVC(tol=1e-8).fit(X, THIRDS)
    fit = agrees("pairs", peer)
    assert (fit.task, fit.classes) == ("multiclass", (3, 5, 9))
    assert fit.predict(NEW).tolist() == peer.predict(NEW).tolist()
    sure = 1.5 * np.eye(3)
    assert fit.predict_proba(sure).argmax(axis=1).tolist() == [0, 1, 2]
    assert fit.predict_proba(sure).sum(axis=1) == approx(1)


def test_pairs_of_a_dual_on_sparse_rows():
    peer = SVC(gamma="auto", tol=1e-8).fit(v1.thinned(X), THIRDS)
    agrees("dual_pairs", peer, v1.thinned(NEW))


def test_against_the_rest_with_probabilities():
    peer = OneVsRestClassifier(SVC(kernel="linear", tol=1e-8)).fit(X, THIRDS)
    calibrated = CalibratedClassifierCV(peer, cv=FOLDS, ensemble=False).fit(X, THIRDS)
    assert agrees("rest", peer).predict_proba(NEW) == approx(
        calibrated.predict_proba(NEW), abs=1e-4
    )


def test_pairs_that_share_nothing():
    for found, (a, b) in zip(
        opened("separate").vote.parts.on(NEW).T, [(3, 5), (3, 9), (5, 9)], strict=True
    ):
        rows = np.isin(THIRDS, [a, b])
        signs = np.where(THIRDS[rows] == b, 1, -1)
        kernel = np.exp(-((NEW[:, None] - X[rows]) ** 2).sum(axis=2))
        assert found == approx(kernel @ signs / len(signs) - signs.mean(), abs=1e-6)


def test_filling_scaling_and_metrics():
    columns = make_column_transformer(
        (OneHotEncoder(), ["colour"]), remainder=SimpleImputer(strategy="median")
    )
    peer = make_pipeline(columns, MinMaxScaler((-1, 1)), SVC(kernel="linear", tol=1e-8))
    frame = v2.with_gaps(X)
    fit = agrees("filled", peer.fit(frame, THIRDS == 5), v2.with_gaps(NEW))
    found = fit.apply(frame.assign(y=np.append(THIRDS[:-1], 7)))
    assert found.scores.metrics["f1"] == approx(
        f1_score(THIRDS[:-1] == 5, peer.predict(frame)[:-1])
    )
    assert "not one of the fit's classes: '7'" in found.notes[-1]


def test_further_arguments_and_a_score():
    def design(matrix):
        return np.column_stack([matrix, matrix[:, 2] > 0, matrix[:, 2] <= 0])

    expected = design(NEW) @ np.linalg.lstsq(design(X), v1.VALUES)[0]
    found = opened("arguments").apply({"X": NEW, "site": v2.sites(NEW), "y": expected + 2})
    assert found.predictions == approx(expected, abs=1e-6)
    assert found.scores.metrics == approx({"closeness": -2})


@pytest.mark.parametrize("name", v2.SOLVES)
def test_a_new_file_has_the_manifest_of_its_version(name, tmp_path):
    """A change to what is written needs a new version number, and new fixtures beside these."""
    v2.solved(name).save(tmp_path / "new")
    paths = tmp_path / "new", v2.FOLDER / f"{name}.fit"
    new, old = (json.loads(np.load(path)["fit.json"]) for path in paths)
    zero, old_zero = (each["decision"].pop("zero") for each in (new, old))
    assert zero == approx(old_zero, rel=1e-3) if old_zero else 0 <= zero < 1e-6
    assert new.pop("params") == approx(old.pop("params"))
    assert new == old
