import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl.problem import Answer
from svmdsl.rewrites import Chain, narrow

RANDOM = np.random.default_rng(0)
X, y = RANDOM.standard_normal((12, 400)), RANDOM.standard_normal(12)
ROWS = "data X[n, d]\ndata y[n]\nvar w[d]\nsubject to c: X @ w >= y"


def test_the_model_before_becomes_one_with_a_variable_for_each_direction():
    """Two rows, each given twice, see a plane: so w becomes two variables, at right angles."""
    before = svmdsl.parse(ROWS).compile({"X": np.tile(X[:2], (2, 1)), "y": y[:4]})
    chain = Chain(before).then(narrow)
    after = chain.problem.rows["c"].body
    A = after.linear["w"].dense()
    assert (A.shape, list(after.constant)) == ((4, 2), list(-y[:4]))
    assert np.linalg.matrix_rank(A) == 2

    z = {"w": RANDOM.standard_normal(2)}
    assert before.rows["c"].body.value(chain.back(Answer("unsolved", z)).x) == approx(
        after.value(z)
    )


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (ROWS.replace("w[d]", "w[d] >= 0"), X),
        (ROWS.replace("subject", "minimize w @ w\nsubject"), X),
        (ROWS, np.vstack([X[:11], X[0] + 1e-12 * X[11]])),
    ],
    ids=["bounded", "curved", "rank in doubt"],
)
def test_where_it_does_not_apply(text, data):
    assert narrow(svmdsl.parse(text).compile({"X": data, "y": y})) is None


@pytest.mark.parametrize(
    "features",
    [X, X - X.mean(axis=0), X * 10 ** RANDOM.uniform(-6, 6, 400), np.tile(X[:6], (2, 1))],
    ids=["plain", "centred", "mixed units", "repeated rows"],
)
def test_least_squares_with_more_features_than_rows(features):
    model, data = svmdsl.load("least_squares"), {"X": features, "y": y}
    assert model.explain(data).solved.variables <= 25
    design = np.c_[features / np.abs(features).max(axis=0), np.ones(12)]
    expected = design @ np.linalg.lstsq(design, y, rcond=None)[0]
    result = model.solve(data)
    assert result.status == "optimal"
    assert result.predict(features) == approx(expected, abs=1e-8)
