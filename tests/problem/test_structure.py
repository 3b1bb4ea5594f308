"""Slacks, losses and intercepts are read from the coefficients, however a model is spelt."""

import gc
import weakref

import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl.problem.structure import analyse
from tests.samples import HEADER, clouds

DATA = clouds(0, 30, 3)
PLANE = HEADER + "var w[d]\nvar b\nlet m = y * (X @ w + b)\n"


def structure_of(text):
    return analyse(svmdsl.parse(PLANE + text).compile(DATA))


@pytest.mark.parametrize(
    ("name", "slacks", "intercepts"),
    [
        ("soft_margin", {"t"}, ["b"]),
        ("max_margin_budget", {"t"}, ["b"]),
        ("nu_svm", {"t"}, ["b", "rho"]),
        ("ls_svm", {"e"}, ["b"]),
        ("hard_margin", set(), ["b"]),
        ("crammer_singer", {"t"}, []),
        ("kernel_rbf", set(), []),
    ],
)
def test_shipped_models(name, slacks, intercepts):
    found = analyse(svmdsl.load(name).compile(DATA))
    assert set(found.slacks) == slacks
    assert [block.name for block in found.intercepts] == intercepts


@pytest.mark.parametrize(
    ("text", "loss"),
    [
        ("minimize w @ w + 3 * sum(max(0, 1 - m))", lambda m: 3 * np.maximum(0, 1 - m)),
        (
            "minimize norm(w, 1) + sum(max(1 - m, (m - 1) / 4))",
            lambda m: np.maximum(1 - m, (m - 1) / 4),
        ),
        (
            "var t[n] >= 0\nminimize w @ w + sum(t)\nsubject to m >= 1 - 2 * t",
            lambda m: np.maximum(0, 1 - m) / 2,
        ),
        (
            "var t[n]\nminimize w @ w + t @ t\nsubject to m >= 1 - t",
            lambda m: np.maximum(0, 1 - m) ** 2,
        ),
    ],
)
def test_a_regulariser_plus_a_loss_for_each_row(text, loss):
    composite = structure_of(text).composite
    (found,) = composite.losses
    x = {"w": np.array([0.3, -1, 2]), "b": np.array([0.5])}
    t = found.values(x).max(axis=0)
    each = found.cost * found.weight * (t**2 / 2 if found.squared else t)
    assert each == approx(loss(DATA["y"] * (DATA["X"] @ x["w"] + 0.5)))
    x = composite.regulariser.completed(x)
    assert composite.regulariser.cost(x) == approx(3.3 if "norm" in text else 5.09)


def test_a_slack_that_stands_for_an_expression_comes_before_the_one_that_it_feeds():
    text = "var t[n] >= 0\nvar u[n]\nminimize sum(t)\nsubject to u >= m\nu >= -m\nt >= u - 1"
    slacks = structure_of(text).slacks
    assert [(name, slack.passes_on) for name, slack in slacks.items()] == [
        ("u", True),
        ("t", False),
    ]


def test_the_analysis_does_not_keep_a_problem_alive():
    found = structure_of("minimize w @ w + sum(max(0, 1 - m))")
    assert found.composite is analyse(found.problem).composite
    alive = weakref.ref(found.problem)
    gc.disable()
    try:
        del found
        assert alive() is None
    finally:
        gc.enable()
