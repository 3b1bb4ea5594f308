"""Files of the first version open for ever, and predict what scikit-learn does."""

import hashlib
import json
import subprocess
import sys
import zipfile

import numpy as np
from pytest import approx
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, OneClassSVM

import svmdsl
from tests.results.saving import version_1 as v1
from tests.results.saving.version_1 import FOLDER, NEW, X


def agrees(name, peer, new, given=None):
    fit, given = svmdsl.load_fit(FOLDER / f"{name}.fit"), new if given is None else given
    assert fit.decision_function(given) == approx(peer.decision_function(new), abs=1e-4)
    return fit, fit.predict(given).tolist()


def test_linear_with_categories_and_standardizing():
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    peer = make_pipeline(columns, StandardScaler(), SVC(kernel="linear", C=2, tol=1e-10))
    peer.fit(v1.fruit(X), v1.RIPE)
    new = v1.fruit(NEW)
    fit, predicted = agrees("linear", peer, new, new[["sugar", "mass", "colour"]])
    assert predicted == peer.predict(new).tolist()
    assert (fit.model, fit.params, fit.task) == ("soft_margin", {"C": 2}, "binary")
    assert fit.classes == ("hard", "ripe")
    assert fit.feature_names == ("mass", "colour=green", "colour=red", "colour=yellow", "sugar")
    assert "decision(x[d]) = w @ x + b" in fit.source


def test_kernel():
    peer = SVC(C=5, gamma=0.5, tol=1e-10).fit(X, v1.RING)
    assert agrees("kernel", peer, NEW)[1] == peer.predict(NEW).tolist()


def test_sparse_kernel_against_the_rest():
    peer = SVC(kernel="poly", degree=3, gamma=1, coef0=1, tol=1e-10)
    peer.fit(v1.thinned(X).toarray()[:, [0, 2]], v1.THIRDS == 5)
    new = v1.thinned(NEW).toarray()[:, [0, 2]]
    predicted = agrees("sparse", peer, new, v1.thinned(NEW))[1]
    assert predicted == [5 if five else "not 5" for five in peer.predict(new)]


def test_multiclass():
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, tol=1e-10, random_state=0)
    peer.fit(X, v1.THIRDS)
    assert agrees("multiclass", peer, NEW)[1] == peer.predict(NEW).tolist()


def test_regression():
    peer = SVR(kernel="linear", epsilon=0.2, tol=1e-10).fit(X, v1.VALUES)
    predicted = svmdsl.load_fit(FOLDER / "regression.fit").predict(NEW)
    assert predicted == approx(peer.predict(NEW), abs=1e-4)


def test_outliers():
    peer = OneClassSVM(nu=0.3, gamma=1 / 3, tol=1e-10).fit(X)
    assert agrees("outliers", peer, NEW)[1] == peer.predict(NEW).tolist()


def test_the_documented_layout_is_enough_to_predict():
    with zipfile.ZipFile(FOLDER / "regression.fit") as archive:
        for line in archive.read("SHA256SUMS").decode().splitlines():
            digest, name = line.split("  ")
            assert hashlib.sha256(archive.read(name)).hexdigest() == digest
        plane = json.loads(archive.read("fit.json"))["decision"]["affine"]
        w, b = (np.load(archive.open(plane[part])) for part in ("weights", "offset"))
    peer = SVR(kernel="linear", epsilon=0.2, tol=1e-10).fit(X, v1.VALUES)
    assert NEW @ w + b == approx(peer.predict(NEW), abs=1e-4)


def test_predicting_imports_no_solver(tmp_path):
    np.savetxt(tmp_path / "new.csv", NEW, delimiter=",")
    script = """
import sys
from svmdsl.cli import main
try:
    main()
finally:
    solvers = {"highspy", "pyomo", "clarabel", "piqp", "pyscipopt", "svmdsl.backends"}
    print("imported", sorted(solvers & set(sys.modules)))
"""
    arguments = ["predict", FOLDER / "kernel.fit", "--data", tmp_path / "new.csv"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    lines = done.stdout.splitlines()
    assert (done.returncode, len(lines), lines[-1]) == (0, len(NEW) + 2, "imported []")
