"""A kernel's formula is found on stand-in rows, and must hold for any rows and parameters."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import svmdsl
from svmdsl.compiler.direct import Indirect, kernel_of

P, Q = np.split(np.random.default_rng(0).normal(size=(9, 3)), [4])
SQUARES = cdist(P, Q, "sqeuclidean")


def kernel(text):
    head = "data X[n, d]\nparam g = 1\nvar b\nlet h = 1 / (2 * g)\nlet m = mean(X)\n"
    program = svmdsl.parse(f"{head}let k(p[d], q[d]) = {text}").program
    named = {"n": 5, "d": 3, "X": Q}
    return lambda g, *rows: kernel_of(program, program.symbols["k"], named | {"g": g}, *rows)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("exp(-h * norm(p - q)^2)", lambda g: np.exp(-SQUARES / (2 * g))),
        ("exp(-g * sum((p[j] - q[j])^2 for j in 1..d) / d)", lambda g: np.exp(-g * SQUARES / 3)),
        ("(g * p @ q + n)^2", lambda g: (g * P @ Q.T + 5) ** 2),
        ("p @ q if g > 1 else norm(p - q)", lambda g: P @ Q.T if g > 1 else SQUARES**0.5),
        ("max(p @ q, g)", lambda g: np.maximum(P @ Q.T, g)),
    ],
)
def test_each_setting_of_the_parameters_has_its_own_formula(text, expected, layout):
    matrix = kernel(text)
    for g in (0.5, 2, 0.5):
        assert matrix(g, layout(P), layout(Q)).dense() == pytest.approx(expected(g))


@pytest.mark.parametrize(
    "text",
    [
        "p @ q + m",
        "p @ q if p @ q > g else 0",
        "p @ q if p[1] > 0 else 0",
        "p @ q + (1 if p[1] > 9 else 0)",
        "abs(p) @ abs(q)",
        "sum(p[j] * q[j] for j in d if p[j] > 0)",
        "sum(p[j] * q[j] for j in d if p[j] + q[j] > 0)",
        "sum(p[j] * q[d + 1 - j] for j in d)",
    ],
)
def test_a_kernel_that_needs_more_of_the_data_is_left_to_the_evaluator(text):
    with pytest.raises(Indirect):
        kernel(text)(1, P, Q)


def test_a_polynomial_kernel_of_sparse_rows_is_proved_semidefinite():
    model = svmdsl.load("soft_margin").with_kernel("poly")
    problem = model.compile({"X": sparse.csr_array(Q), "y": [1, 1, -1, -1, 1]})
    assert problem.grams and all(gram.is_proved for gram in problem.grams)
