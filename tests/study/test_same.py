"""`same` tells wrong formulations from equivalent ones."""

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC

import svmdsl
from benchmarks.mutations import SLIPS, soft_margin_with
from svmdsl.study.equivalence.instances import draw

HINGE = """
data A[m, p]
data label[m] in {-1, 1}
param cost = 5 > 0
var v[p]
var c
minimize 1/2 * v @ v + cost * sum(max(0, 1 - label * (A @ v + c)))
decision(z[p]) = v @ z + c
"""


TWO_PARAMETERS = "param a = 2 > 0\nparam b = 2 > 0\nvar x >= {}\nminimize x + 3 * {}"


def changed(name, old, new):
    source = svmdsl.load(name).source
    assert old in source
    return svmdsl.parse(source.replace(old, new))


@pytest.fixture(scope="module")
def slips():
    return dict(zip(SLIPS, svmdsl.same("soft_margin", map(soft_margin_with, SLIPS)), strict=True))


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_shown_on_a_few_round_numbers(slip, slips):
    assert slips[slip].verdict == "differs"
    found = slips[slip].counterexample
    X, y, C = found.arrays["X"], found.arrays["y"], found.params["C"]
    assert len(y) <= 8 and np.array_equal(X, X.round(2))
    wrong = soft_margin_with(slip).solve(found.arrays, found.params)
    if wrong.solved:
        # No multiple of its hyperplane reaches the optimum that scikit-learn finds.
        def cost(w, b):
            return w @ w / 2 + C * np.maximum(0, 1 - y * (X @ w + b)).sum()

        peer = SVC(kernel="linear", C=C, tol=1e-10).fit(X, y)
        least = min(cost(k * wrong["w"], k * wrong["b"]) for k in np.geomspace(1e-3, 1e3, 6001))
        assert least > cost(peer.coef_[0], peer.intercept_[0]) * (1 + 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "is_past"),
    [
        ("w[d]", "w[d] in [-20, 20]", lambda X, C, w, b, t: abs(w).max() > 20),
        ("var    b", "var b in [-100, 100]", lambda X, C, w, b, t: abs(b) > 100),
        ("t[n] >= 0", "t[n] in [0, 10]", lambda X, C, w, b, t: t.max() > 10),
        ("+ C *", "+ min(C, 100) *", lambda X, C, w, b, t: C > 100),
        ("subject to", "s.t.\nw[j] == 0 for j in d if j > 3", lambda X, C, w, b, t: w[3:].any()),
        ("for i in n", "for i in 1..30", lambda X, C, w, b, t: len(X) > 30),
    ],
    ids=["weights", "intercept", "slacks", "parameter", "features", "rows"],
)
def test_the_search_goes_past_a_number_that_only_one_model_has(old, new, is_past):
    (found,) = svmdsl.same("soft_margin", changed("soft_margin", old, new))
    assert found.verdict == "differs"
    arrays, C = found.counterexample.arrays, found.counterexample.params["C"]
    X, y = arrays["X"], arrays["y"]
    peer = SVC(kernel="linear", C=C, tol=1e-8).fit(X, y)
    assert is_past(X, C, peer.coef_[0], peer.intercept_[0], 1 - y * peer.decision_function(X))


@pytest.mark.parametrize("decision", ["sign({})", "2 * tanh({})", "1 if {} >= 0 else -1"])
def test_a_decision_that_keeps_only_the_sign_has_the_same_fit(decision):
    signed = changed("soft_margin", "= w @ x + b", "= " + decision.format("w @ x + b"))
    (found,) = svmdsl.same("soft_margin", signed, trials=3)
    assert found.verdict == "same" and "the same fit and predictions" in found.reason


@pytest.mark.parametrize("decision", ["-1 * sign(w @ x + b)", "sign(w @ x - b)"])
def test_a_sign_hides_no_difference(decision):
    signed = changed("soft_margin", "= w @ x + b", f"= {decision}")
    assert svmdsl.same("soft_margin", signed)[0].verdict == "differs"


def test_equivalent_forms_show_no_difference():
    scaled = changed("soft_margin", "1/2 * norm(w)^2 + C * sum(t)", "norm(w)^2 / C + 2 * sum(t)")
    stretched = changed("soft_margin", "= w @ x + b", "= 3 * (w @ x + b)")
    thousand = changed("soft_margin", "1/2 * norm(w)^2 + C *", "500 * norm(w)^2 + 1000 * C *")
    forms = ["soft_margin_dual", scaled, stretched, thousand]
    verdicts = svmdsl.same("soft_margin", forms, trials=15)
    assert [(e.reason, e.proved) for e in verdicts] == [("no difference in 15 trials", False)] * 4


def test_another_spelling_under_other_names_is_proved_the_same():
    (found,) = svmdsl.same("soft_margin", svmdsl.parse(HINGE))
    assert (found.verdict, found.proved, found.trials) == ("same", True, 0)


@pytest.mark.parametrize(
    ("reference", "model"),
    [
        ("param a = 2\nvar x >= a\nminimize x", "param a = 2\nvar x >= a\nmaximize -x"),
        (TWO_PARAMETERS.format("a", "b"), TWO_PARAMETERS.format("b", "a")),
    ],
    ids=["the optimum has the other sign", "the parameters change places"],
)
def test_a_model_that_only_looks_the_same_is_not_proved(reference, model):
    (found,) = svmdsl.same(svmdsl.parse(reference), svmdsl.parse(model), trials=5)
    assert (found.verdict, found.proved) == ("differs", False)


def test_numbers_that_change_places_are_aimed_at():
    bounded = "var    w[d] in [-{0}, {0}]\nvar    b in [-{1}, {1}]"
    first, second = (
        changed("soft_margin", "var    w[d]\nvar    b", bounded.format(*ends))
        for ends in ((500, 9000), (9000, 500))
    )
    assert svmdsl.same(first, second, trials=20)[0].verdict == "differs"


@pytest.mark.parametrize(
    ("reference", "model", "verdict"),
    [
        ("max_margin", "hard_margin", "same"),
        ("hard_margin", svmdsl.load("hard_margin").dual, "same"),
        ("feasibility", lambda: changed("feasibility", "in [-1, 1]", "in [-5, 5]"), "same"),
        ("feasibility", "hard_margin", "differs"),
        ("hard_margin", "soft_margin", "differs"),
        ("svr", lambda: changed("svr", "= w @ x + b", "= 2 * (w @ x + b)"), "differs"),
        (
            "crammer_singer",
            lambda: changed("crammer_singer", "= W @ x", "= 2 * W @ x + sum(x)"),
            "same",
        ),
        ("crammer_singer", lambda: changed("crammer_singer", "C * sum", "sum"), "differs"),
        ("kernel_rbf", lambda: changed("kernel_rbf", "-gamma *", "-2 * gamma *"), "differs"),
        ("one_class", "one_class", "same"),
    ],
)
def test_other_models(reference, model, verdict):
    (found,) = svmdsl.same(reference, model() if callable(model) else model, trials=12)
    assert found.verdict == verdict and (found.trials or found.proved)


def test_two_optima_of_a_tie_are_no_difference():
    """With each feature there twice, a 1-norm does not mind which copy has the weight."""
    text = """
    data X[n, d]
    data y[n]
    var w[d]
    var v[d]
    minimize norm(w, 1) + norm(v, 1) + sum((X @ (w + v) - y)^2)
    decision(x[d]) = {} @ x
    """
    first, second = (svmdsl.parse(text.format(name)) for name in "wv")
    data = {"X": [[1.0], [2], [3]], "y": [2, 4, 6]}
    assert first.solve(data).fit.w != approx(second.solve(data).fit.w)
    assert svmdsl.same(first, second, trials=10)[0].verdict == "same"


def test_a_model_with_no_data_is_compared_by_its_optimum():
    text = "param cap = 4 > 0\nvar x[2] >= 0\nmaximize {}\nsubject to\nsum(x) <= cap"
    reference, *others = (svmdsl.parse(text.format(e)) for e in ("sum(x)", "x[1]", "2 * x[1]"))
    assert [each.verdict for each in svmdsl.same(reference, others, 5)] == ["same", "differs"]


def test_a_model_that_cannot_be_tried_is_an_error_and_the_rest_go_on(tmp_path):
    (tmp_path / "broken.svm").write_text("var\n")
    models = [
        tmp_path / "broken.svm",
        tmp_path / "absent.svm",
        changed("soft_margin", "decision(x[d]) = w @ x + b", ""),
        changed("soft_margin", "for i in n", "for i in 1..n + 1"),
        "soft_margin",
    ]
    verdicts = svmdsl.same("soft_margin", models, trials=3)
    assert [each.verdict for each in verdicts] == ["error"] * 4 + ["same"]
    assert "no trial gave evidence" in verdicts[3].reason


@pytest.mark.parametrize("seed", range(20))
def test_the_data_meets_the_declarations(seed):
    model = svmdsl.parse("""
    data X[n, d] >= 0
    data y[n] in k
    data share[n] in (0, 1)
    data count[d] integer in [1, 4]
    data flag[n] in {0, 5}
    param low = 2 in [1, 3]
    param high = 5 > low
    param steps = 3 integer >= 2
    var w[d]
    """)
    instance = draw(model, frozenset(), np.random.default_rng(seed))
    assert model.bind(model.prepare(instance.arrays), instance.params).params == instance.params


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("soft_margin", "C * sum(t)", "b^2"),
        ("ramp_loss", "+ C * sum", "- C * sum"),
        ("nearest_hulls", "minimize  norm(p - q)", "minimize  norm(p + q)"),
    ],
    ids=["a decision of 0", "the same with integers", "a decision that cannot be held"],
)
def test_a_fit_that_is_hard_to_rate_still_differs(name, right, wrong):
    slip = svmdsl.parse(svmdsl.load(name).source.replace(right, wrong))
    assert svmdsl.same(name, slip, trials=10)[0].verdict == "differs"
