"""Models that are valid but surely not meant, and models that only look so."""

from contextlib import suppress

import numpy as np
import pytest

import svmdsl
from svmdsl import catalog, duality, kernels
from svmdsl.diagnostics import warnings_for
from svmdsl.errors import SvmError
from tests.diagnostics.models import SHIPPED, SOFT, changed, mended, reports

ROW = "y[i] * (w @ X[i] + b) >= 1 - t[i]"
FREE = ("t[n] >= 0", "t[n]")


@pytest.mark.parametrize(
    "old, new, line, words",
    [
        (*FREE, 6, "`t` has no lower bound"),
        ("1 - t", "1 + t", 9, "`t` has the wrong sign"),
        (">= 1 -", "<= 1 -", 9, "wrong side"),
        (" in {-1, 1}", "", 2, "regression"),
        ("{-1, 1}", "{0, 1}", 2, "regression"),
        ("w @ X[i]", "w * X[i]", 9, "element by element"),
    ],
)
def test_a_warning_whose_edit_mends_the_model(old, new, line, words):
    (report,) = reports(changed(old, new))
    assert report.span.line == line and words in report.message
    assert mended(report) == SOFT


@pytest.mark.parametrize(
    "old, new, line, words",
    [
        ("y[i] * ", "", 2, "reads the labels `y`"),
        ("decision(x[d]) = w @ x + b", "", 2, "no `decision`"),
        ("(w @ X[i] + b)", "(w @ X[i]) + b", 9, "and not `b`"),
        ("(w @ X[i] + b)", "w @ X[i] + b", 9, "and not `b`"),
        ("x + b", "x - b", 10, "one sign in `decision`"),
        ("X[i] + b", "X[i]", 5, "arbitrary"),
        ("sum(t)", "b^2", 6, "costs nothing"),
        ("+ C", "- C", 6, "is rewarded"),
        ("C * ", "", 3, "param `C` is never used"),
        ("var b", "var b\nvar u", 6, "var `u` is never used"),
        ("var b", "var b\ndata z[n]", 6, "data `z` is never used"),
        ("var b", "var b\nlet f(p) = p", 6, "function `f` is never used"),
        ("var b", "var b\nlet half = C / 2", 6, "let `half` is never used"),
        ("sum(t)", "sum(t) + sum(y^i * b for i in n)", 7, "power"),
    ],
)
def test_a_warning(old, new, line, words):
    (report,) = reports(changed(old, new))
    assert report.span.line == line and words in report.message


@pytest.mark.parametrize("product", ["X[i] * w", "w * (2 * X[i]) / 2", "r[i]", "f(X[i])"])
def test_a_product_entry_by_entry_is_seen_in_any_spelling(product):
    lets = "let r = [w * X[i] for i in n]\nlet f(p[d]) = w * p\nminimize"
    found = reports(changed("w @ X[i]", product, "minimize", lets))
    assert sum("element by element" in each.message for each in found) == 1


def test_a_loss_with_the_wrong_sign():
    (report,) = reports(changed("exp(-y", "exp(y", text=SHIPPED["logistic"]))
    assert "wrong side" in report.message


@pytest.mark.parametrize(
    "name",
    [
        "crammer_singer",
        "dwd",
        "max_margin_budget",
        "nu_svm",
        "ordinal",
        "ranking",
        "robust",
        "svdd",
        "svr",
        "twin",
    ],
)
def test_a_slack_that_has_lost_its_bound_in_other_models(name):
    line = next(e for e in SHIPPED[name].splitlines() if e.split()[:1] == ["var"] and " t[" in e)
    (report,) = reports(SHIPPED[name].replace(line, line.partition(">= 0")[0]))
    assert "`t` has no lower bound" in report.message


def test_one_slack_for_both_sides_of_a_tube():
    text = SOFT.replace(" in {-1, 1}", "").replace(*FREE)
    rows = "w @ X[i] + b - y[i] <= {0}t[i] for i in n\n y[i] - w @ X[i] - b <= {0}t[i]"
    assert "no lower bound" in reports(text.replace(ROW, rows.format("0.1 + ")))[0].message
    assert not reports(text.replace(ROW, rows.format("")))


@pytest.mark.parametrize(
    "changes",
    [
        (*FREE, "sum(t)", "sum(t^2)"),
        (*FREE, "sum(t)", "sum(max(t, 0))"),
        (*FREE, "sum(t)", "norm(t, 1)"),
        (*FREE, "subject to", "subject to\n t >= 0"),
        (*FREE, "subject to", "subject to\n t[i] >= -1 for i in n"),
        (*FREE, ROW, "t[i] >= max(0, 1 - y[i] * (w @ X[i] + b))"),
        (*FREE, ROW, "t[i] >= log(1 + exp(-y[i] * (w @ X[i] + b)))"),
        (*FREE, ROW, "t[i] >= (y[i] - w @ X[i] - b)^2"),
        (*FREE, ROW, "t[i] == y[i] * (w @ X[i] + b)", "+ C * sum(t)", "+ b^2 - C * mean(t)"),
        ("t[n] >= 0", "t[n] <= 0", "+ C", "- C", "1 - t", "1 + t"),
        (ROW, "1 - t[i] - y[i] * w @ X[i] <= y[i] * b"),
        (ROW, "-y[i] * (w @ X[i] + b) <= t[i] - 1"),
        ("X[i] + b", "X[i] - b", "x + b", "x - b"),
        ("var b", "var b\nlet width = 2 / norm(w)"),
        ("var b", "var b\ndata items[m]\nvar u[m] >= 0", "sum(t)", "sum(t) + sum(u)"),
        ("minimize 1/2 * norm(w)^2 + C", "maximize -1/2 * norm(w)^2 - C"),
    ],
)
def test_no_warning_for_another_way_to_write_it(changes):
    assert [each.message for each in reports(changed(*changes))] == []


def test_a_class_among_its_own_rivals_is_a_bound():
    own = "(0 if c == y[i] else 1) - t[i]"
    text = changed("1 - t[i]", own, " if c != y[i]", "", text=SHIPPED["crammer_singer"])
    assert not reports(text.replace(">= 0", ""))


@pytest.mark.parametrize("name", SHIPPED)
def test_no_shipped_model_gets_one_nor_its_dual_nor_its_kernel_form(name):
    program = catalog.shipped(name)
    assert not warnings_for(program)
    with suppress(SvmError):
        assert not warnings_for(duality.dual(program, name))
    with suppress(SvmError):
        assert not warnings_for(kernels.with_kernel(program, "rbf"))


def solved(text, **options):
    return svmdsl.parse(text).solve("overlapping", **options)


def test_solve_shows_them_and_compare_shows_them_once():
    model = svmdsl.parse(changed(*FREE))
    (warning,) = model.solve("overlapping").warnings
    assert "no lower bound (<model>:6:1)" in warning
    assert svmdsl.compare([model], "overlapping", cv=2).table(200).count("no lower bound") == 1


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("y[i] * ", "", "reads the labels"),
        ("(w @ X[i] + b)", "(w @ X[i]) + b", "and not `b`"),
        (">= 1 -", "<= 1 -", "wrong side"),
        (">= 1 -", ">= -", "at no cost"),
    ],
)
def test_the_cause_of_a_constant_decision(old, new, cause):
    warning = solved(changed(old, new)).warnings[-1]
    assert "the same for every row" in warning and cause in warning


def test_features_that_say_nothing_are_not_blamed_on_the_model():
    data = {"X": np.array([[0.0], [1], [0], [1]]), "y": [1, 1, -1, -1]}
    tie, warning = svmdsl.load("soft_margin").solve(data).warnings
    assert "b may be anywhere in [-1, 1]" in tie  # With w = 0, the hinges add up to 4 there.
    assert "costs more than it gains" in warning


def test_a_slack_with_the_wrong_sign_is_not_blamed_on_the_data():
    result = solved(changed("1 - t", "1 + t"))
    assert result.status == "infeasible"
    assert "wrong sign" in result.reason and "separable" not in result.reason


def test_two_valued_labels_taken_as_a_regression():
    model, X = svmdsl.load("least_squares"), np.arange(4.0)[:, None]
    assert "only two values" in model.solve({"X": X, "y": [0, 0, 1, 1]}).warnings[0]
    assert not model.solve({"X": X, "y": [0, 1, 1, 2]}).warnings
