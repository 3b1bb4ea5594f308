"""A new loss and a new penalty are each one file in a copy of the package."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import cvxpy as cp
import numpy as np
from pytest import approx

import svmdsl

MODEL = """
data X[n, d]
data y[n]
var w[d]
var b
minimize sum(log_cosh(X @ w + b - y)) + 4 * sum(lopsided(w))
decision(x[d]) = w @ x + b
"""
SCRIPT = """
import json, sys
import numpy as np, svmdsl
from scipy import sparse
text, X, y = json.load(sys.stdin)
model = svmdsl.parse(text)
results = [model.solve({"X": form(X), "y": y}) for form in (np.array, sparse.csr_array)]
print(json.dumps([[r.status, r.solver, r.objective, r["w"].tolist()] for r in results]))
"""


def test_they_run_on_dense_and_on_sparse_data(tmp_path):
    package = Path(svmdsl.__file__).parent
    atoms = Path(shutil.copytree(package, tmp_path / "svmdsl")) / "atoms"
    for name in ("log_cosh", "lopsided"):
        shutil.copy(Path(__file__).with_name("examples") / f"{name}.py", atoms)
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 8)) * (random.random((150, 8)) < 0.4)
    y = X @ [2, -2, 0.5, -0.2, 0, 0, 0, 0] + random.standard_t(2, 150) / 3
    given = json.dumps([MODEL, X.tolist(), y.tolist()])
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], input=given, cwd=tmp_path, text=True, capture_output=True
    )
    assert run.returncode == 0, run.stderr

    w, b = cp.Variable(8), cp.Variable()
    errors = X @ w + b - y
    loss = cp.sum(cp.logistic(2 * errors) - errors - np.log(2))
    right = cp.Problem(cp.Minimize(loss + 4 * cp.sum(cp.maximum(w, -3 * w)))).solve("CLARABEL")
    for status, solver, objective, weights in json.loads(run.stdout):
        assert (status, solver, objective) == ("optimal", "newton", approx(right, rel=1e-6))
        assert weights == approx(w.value, abs=1e-4)
        assert np.array_equal(np.equal(weights, 0), np.abs(w.value) < 1e-6)
