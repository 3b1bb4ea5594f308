"""A new function is one file, here added to a copy of the package."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import svmdsl

MODEL = """
data X[n, d]
data y[n]
param C = 2 in (0, inf)
var w[d]
var b
let e = X @ w + b - y
minimize 1/2 * norm(w)^2 + C * sum(LOSS)
let losses = LOSS
decision(x[d]) = w @ x + b
"""
LOSSES = {"called": "example_huber(e)"}
SCRIPT = """
import json, sys
from svmdsl import language, SvmError
texts, data = json.load(sys.stdin)
programs = {name: language.parse(text) for name, text in texts.items()}
found = {"checked without NumPy": "numpy" not in sys.modules}

import svmdsl
from svmdsl.duality import dual
from svmdsl.notebook.lexer import SvmLexer
for name, text in texts.items():
    model = svmdsl.parse(text)
    result = model.solve(data)
    other = svmdsl.parse(language.unparse(dual(programs[name], name))).solve(data)
    found[name] = {
        "status": [result.status, other.status],
        "objective": [result.objective, other.objective],
        "predictions": [each.predict(data["X"]).tolist() for each in (result, other)],
        "losses": result["losses"].tolist(),
        "latex": model.latex(),
    }
found["token"] = str(next(SvmLexer().get_tokens("example_huber(e)"))[0])
for text in ("minimize example_huber(b, 1)", "maximize example_huber(b)"):
    try:
        svmdsl.parse("var b\\n" + text).compile()
    except SvmError as error:
        found[text] = [error.message, error.span.text]
print(json.dumps(found))
"""
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(12, 3)), 2 * RANDOM.normal(size=12)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    home, package = tmp_path_factory.mktemp("extended"), Path(svmdsl.__file__).parent
    shutil.copytree(package, home / "svmdsl")
    for outside in {"grammars", "models"} - {each.name for each in package.iterdir()}:
        shutil.copytree(package.parent / outside, home / "svmdsl" / outside)
    atoms = home / "svmdsl" / "atoms"
    shutil.copy(Path(__file__).with_name("huber.py"), atoms / "example_huber.py")
    texts = {name: MODEL.replace("LOSS", loss) for name, loss in LOSSES.items()}
    given = json.dumps([texts, {"X": X.tolist(), "y": Y.tolist()}])
    command = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, input=given, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("spelling", LOSSES)
def test_it_and_its_dual_are_solved_and_certified(found, spelling):
    w, b = cp.Variable(3), cp.Variable()
    losses = cp.huber(X @ w + b - Y, 1) / 2
    best = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * cp.sum(losses))).solve("CLARABEL")
    assert losses.value.min() < 0.5 < losses.value.max()
    assert found[spelling]["status"] == ["optimal", "optimal"]
    assert found[spelling]["objective"] == pytest.approx([best, best], rel=1e-6)
    assert found[spelling]["losses"] == pytest.approx(losses.value, abs=1e-4)
    for predictions in found[spelling]["predictions"]:
        assert predictions == pytest.approx(X @ w.value + b.value, abs=1e-4)


def test_it_is_checked(found):
    assert found["checked without NumPy"]
    assert "does not take 2 arguments" in found["minimize example_huber(b, 1)"][0]
    message, place = found["maximize example_huber(b)"]
    assert "non-convex" in message and place == "example_huber(b)"


def test_it_is_typeset_and_coloured(found):
    assert r"\sum_{i=1}^{n} \operatorname{H}(e_{i})" in found["called"]["latex"]
    assert found["token"] == "Token.Name.Builtin"
