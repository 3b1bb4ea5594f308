"""Separable public data sets: thin margins, raw features, many rows and many columns."""

import pytest
from pytest import approx

import svmdsl
from tests.solving.solvers import solve

SETS = [
    pytest.param(("sonar.csv", {}, 0.00108045), id="sonar"),
    pytest.param(("wdbc.data", {"label": "Diagnosis", "drop": "ID"}, 4.13714e-5), id="wdbc"),
    pytest.param(("agaricus.txt.train", {}, 0.27496), id="agaricus", marks=pytest.mark.slow),
    pytest.param(("colon-cancer.txt", {"label": 1}, 5.35206), id="colon", marks=pytest.mark.slow),
]


@pytest.fixture(scope="module", params=SETS)
def known(request, public):
    file, options, margin = request.param
    return svmdsl.load("hard_margin").prepare(public / file, **options), margin


def scores(result, data):
    return data.arrays["y"] * (data.arrays["X"] @ result["w"] + result["b"])


def test_hard_margin(known):
    data, margin = known
    result = solve("hard_margin", data, "auto")
    assert (1 / result.objective, result.fit.margin) == approx((margin, margin), rel=1e-5)
    assert scores(result, data).min() == approx(1)
    assert result.bound_source == "checked"


def test_max_margin(known):
    data, margin = known
    result = solve("max_margin", data, "auto")
    assert (result["M"], scores(result, data).min()) == approx((margin, margin), rel=1e-5)
    assert result["w"] @ result["w"] == approx(1)
    assert result.bound_source == "checked"


def test_feasibility(known):
    data, margin = known
    result = solve("feasibility", data, "auto", "feasible")
    assert scores(result, data).min() > 0
    assert max(*abs(result["w"]), abs(result["b"])) <= 1
    assert result.fit.margin <= margin * (1 + 1e-5)
