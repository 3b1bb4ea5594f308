"""A loss written piece by piece is read whole, whatever its params may be."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize

import svmdsl
from tests.samples import DECISION, HEADER

ROUNDED = "0 if s < 0 else (s^2 / (2 * delta) if s < delta else s - delta / 2)"
MIRRORED = "s - delta / 2 if s > delta else (s^2 / (2 * delta) if s > 0 else 0)"


@pytest.mark.parametrize("cost", [ROUNDED, MIRRORED])
@pytest.mark.parametrize("solver", ["newton", "clarabel"])
@pytest.mark.parametrize(
    "domain, default",
    [("(0, inf)", 0.5), ("[0.1, 1e12]", 0.5), ("[0.5, 0.5]", 0.5), ("(0, inf)", 1e12)],
)
def test_no_piece_is_lost_to_a_wide_domain(cost, solver, domain, default):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 2))
    y = np.sign(X[:, 0] + random.normal(size=60))
    model = svmdsl.parse(f"""{HEADER}
var w[d]
var b
param delta = {default} in {domain}
let cost(s) = {cost}
minimize 1/2 * norm(w)^2 + sum(cost(1 - y[i] * (w @ X[i] + b)) for i in n)
{DECISION}""")

    def objective(point):
        s = 1 - y * (X @ point[:2] + point[2])
        return point[:2] @ point[:2] / 2 + np.select([s < 0, s < 0.5], [0, s**2], s - 0.25).sum()

    result = model.solve({"X": X, "y": y}, {"delta": 0.5}, solver)
    assert result.status == "optimal"
    assert result.objective == approx(minimize(objective, np.zeros(3)).fun, rel=1e-6)
