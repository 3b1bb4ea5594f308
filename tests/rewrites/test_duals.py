"""A dual is the rate at which the optimum moves with the right side, whatever was rewritten."""

import numpy as np
import pytest
from pytest import approx

import svmdsl
from tests.samples import HEADER, clouds, separable

PLANE = HEADER + "var w[d]\nvar b\n"
SCORE = "y[i] * (w @ X[i] + b)"


def rate(text, data, step=1e-5):
    """By central differences on the constant δ."""
    model = svmdsl.parse("param δ = 0\n" + text)
    up, down = (model.solve(data, {"δ": each}).objective for each in (step, -step))
    return model.solve(data), (up - down) / (2 * step)


@pytest.mark.parametrize(
    "body",
    [
        f"minimize 3 * norm(w) + 1\nsubject to c: {SCORE} >= 1 + δ for i in n",
        f"minimize norm(w)\nsubject to c: 1 <= {SCORE} + δ for i in n",
        f"maximize -norm(w)^2\nsubject to c: {SCORE} >= 1 + δ for i in n",
        f"maximize -norm(w)\nsubject to c: -{SCORE} <= -1 + δ for i in n",
        f"minimize norm(w, 1)\nsubject to {SCORE} >= 1 for i in n\nc: w[1] == 0.1 + δ",
        f"var M > 0\nmaximize M\nsubject to c: norm(w) == 3 + δ\n{SCORE} >= M for i in n",
        f"var M > 0\nmaximize M\nsubject to c: 4 == w @ w + δ\n{SCORE} >= M for i in n",
        f"var M\nmaximize M\nsubject to c: 2 * norm(w) <= 1 + δ\n{SCORE} >= M for i in n",
    ],
)
def test_against_finite_differences(body):
    result, expected = rate(PLANE + body, separable(0))
    assert np.sum(result.duals["c"]) == approx(expected, rel=1e-4)


def test_the_budget_of_a_unit_normal():
    text = PLANE + (
        "var M > 0\nvar t[n] >= 0\nmaximize M\nsubject to\nnorm(w) == 1\n"
        f"rows: {SCORE} >= M * (1 - t[i]) for i in n\nc: sum(t) <= 30 + δ"
    )
    result, expected = rate(text, clouds(1))
    assert result.duals["c"] == approx(expected, rel=1e-4)
    # Stationarity in t[i] > 0: M times the row's rate cancels the budget's.
    assert result.duals["rows"][result["t"] > 1e-6] == approx(-expected / result["M"], rel=1e-4)


def test_margin_rows_of_a_unit_normal_share_a_rate_of_one():
    """Adding δ to every right side takes exactly δ from M."""
    assert svmdsl.load("max_margin").solve(separable(2)).duals["margin"].sum() == approx(-1)


def test_filtered_rows_give_zero_and_a_chain_has_none():
    result = svmdsl.parse("""
        data c[n] = [1, 2, 3]
        var x[n] >= 0
        minimize c @ x
        subject to
          some: x[i] >= 1 for i in n if i != 2
          chain: 0 <= x[1] <= 5
    """).solve()
    assert result.duals.keys() == {"some"}
    assert result.duals["some"] == approx([1, 0, 3])


def test_a_norm_of_zero_has_no_duals():
    result = svmdsl.parse("var x[2]\nminimize norm(x)\nsubject to c: x[1] >= -1").solve()
    assert (result.status, result.objective, result.duals) == ("optimal", 0, {})
