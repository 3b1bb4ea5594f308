"""Faults that only the data shows are told at their place, and guards keep them from arising."""

import numpy as np
import pytest

import svmdsl

pytestmark = pytest.mark.filterwarnings("error")

HEAD = "data c[d] = [2, 0, -1]\nparam g = 1 in [0, inf]\nvar w[d]\n"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("minimize sum(w[j + 1] for j in d)", "j + 1", "index 4 is out of range"),
        ("subject to w[j - 1] >= 0 for j in d", "j - 1", "index 0 is out of range"),
        ("minimize sum(w[j] for j in 1..4)", "j", "index 4 is out of range"),
        ("minimize sum(w[j] for j in 0..2)", "j", "index 0 is out of range"),
        ("minimize w[d / 2]", "d / 2", "whole number, and this is 1.5"),
        ("minimize sum(w[j] for j in 1..d / 2)", "d / 2", "whole number"),
        ("minimize sum(w / c)", "w / c", "division by zero"),
        ("minimize w[1] + sum(1 / c)", "1 / c", "division by zero"),
        ("minimize w[1] + c[2] / c[2]", "c[2] / c[2]", "division by zero"),
        ("minimize w @ log(c)", "log(c)", "above 0"),
        ("minimize w @ sqrt(c)", "sqrt(c)", "at least 0"),
        ("minimize w @ c^0.5", "c^0.5", "not defined"),
        ("minimize w @ exp(1000 * c)", "exp(1000 * c)", "too large"),
        ("minimize w @ (1 / c if c != 0 else 0)", "1 / c", "guards nothing"),
        ("minimize w @ [1, 2]", "w @ [1, 2]", "lengths 3 and 2"),
        ("minimize sum(w + [w[j] for j in 1..2])", "w + [w[j] for j in 1..2]", "lengths 3 and 2"),
        ("var u[d] >= [1, 2]", "[1, 2]", "lengths 3 and 2"),
        ("minimize max(w[1], inf)", "max(w[1], inf)", "infinite"),
        ("data h[d] = c in [0, 5]", "in [0, 5]", r"h\[3\] is -1"),
        ("param h = g + 1e-9 in [0, 1]", "in [0, 1]", "h is 1.000000001,"),
        ("var u in [g, 0]", "in [g, 0]", "no value"),
        ("minimize max(w[j] for j in 4..d)", "max(w[j] for j in 4..d)", "no entries"),
        ("minimize mean([w[j] for j in 4..d])", "mean([w[j] for j in 4..d])", "no entries"),
        ("minimize 1e200 * sum(1e200 * w)", "1e200 * sum(1e200 * w)", "too large"),
        ("minimize max(1e200 * sum(1e200 * w), 0)", "max(1e200 * sum(1e200 * w), 0)", "too large"),
        ("minimize norm(w + inf)", "norm(w + inf)", "infinite"),
        ("minimize (w[1] + inf)^2", "(w[1] + inf)^2", "infinite"),
        ("subject to w >= inf", "w >= inf", "infinite"),
        ("minimize sum(w[1] for j in 1..1e12 * g)", "j in 1..1e12 * g", "limit"),
    ],
)
def test_fault_is_told_at_its_place(text, place, words):
    model = svmdsl.parse(HEAD + text)
    with pytest.raises(svmdsl.SvmError, match=words) as caught:
        model.compile()
    assert caught.value.span.text == place


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"G": 1}, "did you mean g"),
        ({"cost": 1}, "its parameters are g"),
        ({"g": -1}, "g is -1, which is outside its domain"),
        ({"g": "big"}, "must be a number"),
        ({"g": np.nan}, "must be a number"),
        ({"g": np.inf}, "infinite"),
    ],
)
def test_bad_parameter(params, words):
    with pytest.raises(svmdsl.SvmError, match=words):
        svmdsl.parse(HEAD + "minimize g * sum(w)").compile(params=params)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("sum(w[j] / c[j] for j in d if c[j] != 0)", 1 / 2 - 100),
        ("sum(w[j] * log(c[j]) if c[j] > 0 else w[j] for j in d)", np.log(2) + 110),
        ("w[1] + (sum(w[j] for j in 1..c[d + 1]) if d > 3 else 0)", 1),
        ("sum(sum(c for j in 1..c[d + 1]) if d > 3 else w)", 111),
        ("w[1] + (max([w[j] for j in 4..d]) if d > 3 else 0)", 1),
        ("w[1] + norm([c[j] for j in 4..d], inf) + norm([w[j] for j in 4..d])", 1),
        ("max(0 * abs(w[1]), w[2]) - abs(0 * w[3] - 2)", 8),
        ("sum(w[m] for i in d, j in 1..i, m in 1..[1, 2, 3][i - j + 1])", 3 * 1 + 2 * 11 + 111),
    ],
)
def test_what_a_guard_or_a_zero_leaves_out_plays_no_part(text, value):
    problem = svmdsl.parse(f"{HEAD}minimize {text}").compile()
    assert problem.cost(problem.completed({"w": np.array([1.0, 10, 100])})) == pytest.approx(value)


def test_given_data_must_fit_data_written_in_the_model():
    model = svmdsl.parse("data c[d] = [2, 0, -1]\ndata h[d] = [1, 1, 1]\nvar w[d]\nminimize h @ w")
    with pytest.raises(svmdsl.SvmError, match="h has 3 entries along d, and c has 2") as caught:
        model.compile({"c": [1, 2]})
    assert caught.value.span.line == 2


def test_integer_bound_is_not_moved_by_rounding():
    assert 0.28 * 25 > 7 and 0.29 * 100 < 29
    block = svmdsl.parse("var m integer in [0.28 * 25, 0.29 * 100]").compile().variables["m"]
    assert (block.lower[0], block.upper[0]) == (7, 29)


@pytest.mark.parametrize(
    "text",
    [
        "subject to x[1] + x[2] == 0.3 - 0.1 - 0.2",
        "subject to x[1] + x[2] <= 0.3 - 0.1 - 0.2",
        "subject to x[1] + 0.1 + x[2] + 0.2 <= 0.3",
        "subject to sum(x) <= 100.3 - 100.1 - 0.2 - (0.7 - 0.4 - 0.3)",
        "param p = 0.1\nsubject to sum(x) + 3 * p <= 0.3",
        "var z in [0, 0.3 - 0.1 - 0.2]",
        "var z in [0.1 + 0.2, 0.3]",
    ],
)
def test_what_rounding_leaves_of_a_sum_is_nothing(text):
    result = svmdsl.parse(f"var x[2] >= 0\nminimize x[1] + 2 * x[2]\n{text}").solve()
    assert (result.status, result.objective) == ("optimal", pytest.approx(0, abs=1e-12))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e16 + 2 - 1e16", 2),
        ("1e-20 - 3e-20", -2e-20),
        ("1 + 2^-40 - 1", 2**-40),
        ("1e16 - 1e16 + 0.5", 0.5),
        ("1000000000.1 - 1000000000.1 + 1e-8", 1e-8),
    ],
)
def test_a_small_difference_that_is_meant_stands(text, value):
    problem = svmdsl.parse(f"var x >= {text}\nminimize x + {text}").compile()
    found = problem.variables["x"].lower[0], problem.objective.constant[0]
    assert found == pytest.approx((value, value), rel=1e-15, abs=0)
