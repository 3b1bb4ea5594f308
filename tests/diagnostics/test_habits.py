"""What other languages write gets advice that is right, and where it is definite, an edit."""

import pytest

from svmdsl.diagnostics import analyse
from svmdsl.language import parse
from svmdsl.language.reading import source_of
from svmdsl.language.syntax.habits import habit
from tests.diagnostics.models import SHIPPED, changed, mended, reports

# For each part of the model: what is typed in its place, and what the edit makes of that.
EDITS = {
    "sum(t)": {
        "sum(t[i] for i in n)": [
            *("sum_i t[i]", "Σ t[i]", "∑ t[i]", "∑ᵢ t[i]", r"\sum_{i=1}^n t_i"),
            *(r"\sum_{i=1}^{n} t[i]", "sum{i in 1..n} t[i]", "sum(i in n) t[i]"),
            *("sum(t[i] for i in range(n))", "sum(ti for i in n)"),
        ],
        "sum(t[i] * y[i]^2 for i in n) + b": ["sum_i t[i] * y[i]^2 + b"],
        "sum(t[i] for i in 1..n)": ["sum(t[i] for i = 1:n)"],
        "sum(t)": ["sum t", "t.sum()", "np.sum(t)", "sum(t);", "summ(t)"],
        "sum(max(0, t - 1) + t)": ["sum(pos(t - 1) + t)", "sum([t - 1]_+ + t)"],
        "sum((t + b)^2)": ["sum_squares(t + b)", "sum((t + b).^2)"],
    },
    "norm(w)^2": {
        "norm(w)^2": ["np.linalg.norm(w)^2", "norm(w)^{2}", "norm2(w)^2", "norm(w, 'fro')^2"],
        "||w||^2": [r"\|w\|^2"],
        "(w @ w)": ["w.dot(w)", "<w, w>", "dot(w, w)"],
        "norm(w, 1)": ["norm1(w)"],
        "norm(w, inf)": ["norm(w, 'inf')"],
        "sqrt(2) * norm(w)": [r"\sqrt{2} * norm(w)", r"sqrt(2) * norm(\mathbf{w})"],
    },
    "1/2 *": {"1/2 *": [r"\frac{1}{2} *", "1/2", "1÷2 *"], "0.5 *": ["0,5 *"]},
    "C * sum": {"C * sum": ["C sum", "c * sum", "Csum", r"C \times sum"]},
    "X[i]": {"X[i]": ["X^i", "x^(i)", "x_i", "X_{i}", "x[i]", "xᵢ"], "X[i, :]": ["X(i, :)"]},
    "  for i in n": {
        " for i in n": [
            *(", i = 1, ..., n", "  i = 1, ..., n", " (i = 1, ..., n)", " i in n", ", i in n"),
            *(" for all i", " ∀i", " for all i in n", " for i in N", " forall i in n"),
        ]
    },
    "var w[d]": {
        "var w[d]": [
            *("w = cp.Variable(d)", "var w = cp.Variable(d)", "var w{1..d}", "var w in R^d"),
            *("var w ∈ ℝ^d", "var w(d)", "variable w[d]", "var w[1..d]", "var w[D]"),
        ]
    },
    "var t[n] >= 0": {
        "var t[n] >= 0": [
            *("t = cp.Variable(n, nonneg=True)", "var t[n] > 0", "var t[n] => 0"),
            *("var t{i in 1..n} >= 0", "var t[n] nonneg"),
        ]
    },
    "data X[n, d]": {"data X[n, d]": ["data X[n][d]", "param X{1..n, 1..d}"]},
    "{-1, 1}": {"{-1, 1}": ["{±1}"]},
    "param C = 1 in (0, inf)": {
        "param C = 1": [
            "C = 1",
            "param C := 1",
            "param C default 1",
            "param C = 1 % cost",
            "param C = 1 // cost",
        ]
    },
    "minimize": {"minimize": ["min", "min_{w,b}", "minimize cost:", "Minimize", "argmin"]},
    "subject to": {"subject to": ["", "Subject To", "st", "such that", "s.t"]},
    "margin: y[i] * (w @ X[i] + b) >= 1 - t[i]  for i in n": {
        "margin: y[i] * (w @ X[i] + b) >= 1 - t[i]  for i in n": [
            "margin{i in 1..n}: y[i] * (w @ X[i] + b) >= 1 - t[i];",
            "margin: y^i * (w @ X^i + b) >= 1 - t^i  for i in n",
            "margin: y[i](w @ X[i] + b) >= 1 - t[i]  for i in n",
        ]
    },
    "decision(x[d])": {"decision(x[d])": ["decision(x)"]},
    "var b": {"var b": ["b = cp.Variable()", "import cvxpy as cp\nvar b"]},
    "1 - t[i]  for i in n": {
        "1 - t[i] for i in n if i != 1": ["1 - t[i] for i in n if i <> 1"],
        "1 - t[i] for i in n if 1 < 2 <= i": ["1 - t[i] for i in n if 1 < 2 =< i"],
    },
    "x[d]) =": {"x[d]) =": ["x[d]) :="]},
    "minimize 1/2 * norm(w)^2 + C * sum(t)": {
        "minimize norm(w) + C * sum(t)": ["goal = cp.Minimize(norm(w) + C * sum(t))"]
    },
}

OTHER_FUNCTIONS = ("sin", "tan", "log2", "logm", "median", "cumsum", "sqrtm", "argmin")
ADVICE = [
    ("sum(t)", "Σt[i]", "sum(e for i in n)"),
    ("sum(t)", "∑t", "sum(e for i in n)"),
    ("sum(t)", r"\sum_i \sum_j t_j", "with two indices"),
    ("sum(t)", "sum(t.value)", "w @ x or X.T"),
    ("var w[d]", "var w in R^{k x d}", "var W[k, d]"),
    ("param C = 1 in (0, inf)", "C = cp.Parameter()", "param C = 1"),
    ("sum(t)", "sum(t, axis=0)", "an index for the axis"),
    ("sum(t)", "sum(t[i] for i in range(1, n))", "both ends"),
    ("sum(t)", "sum(t) / X.shape[0]", "sum(t) / n"),
    ("sum(t)", "sum(t[1:n])", "w[2..d]"),
    ("sum(t)", "sum(e^t)", "exp("),
    ("norm(w)^2", "|w|^2", "norm(w)"),
    ("norm(w)^2", "norm(w, ord=1)", "norm(w, 1)"),
    ("w @ X[i]", "w X[i]", "w @ X"),
    ("X[i]", "X", "w @ X[i]"),
    ("margin:", "margin", "colon"),
    ("t[n]", "t[i]", "not an index"),
    ("C = 1 in (0, inf)", "C;", "param C = 1"),
    ("var b", "var b\nset I := 1..n;", "for i in n"),
    ("var b", "var b\nlet K(p, q) = p @ q", "p[d]"),
    ("var b", "var b\nprob = cp.Problem(obj, cons)", "subject to"),
    ("decision(x[d])", "decision", "decision(x[d])"),
    ("decision(x[d])", "f(x)", "decision(x[d])"),
    ("decision(x[d]) =", "def f(x):\n  return", "let f("),
]


@pytest.mark.parametrize(
    "old, typed, meant",
    [(old, each, meant) for old, rows in EDITS.items() for meant in rows for each in rows[meant]],
)
def test_the_edit_gives_the_model_that_was_meant(old, typed, meant):
    (report,) = reports(changed(old, typed))
    found, wanted = (parse(text).statements for text in (mended(report), changed(old, meant)))
    assert found == wanted


@pytest.mark.parametrize("old, typed, words", ADVICE)
def test_advice(old, typed, words):
    (report,) = reports(changed(old, typed))
    assert words in report.help


def test_no_habit_is_seen_in_a_statement_that_is_right():
    for name, text in SHIPPED.items():
        for each in analyse(source_of(text, name)).parsed:
            assert habit(each.span) is None


@pytest.mark.parametrize(
    "old, typed, words",
    [
        *(("var b", f"var b\nvar K[n, n] {sign} 0", "⪰") for sign in ("≻", r"\succ")),
        ("sum(t)", "sum(pinv(X))", "no pseudo-inverse"),
        *(("sum(t)", f"sum({name}(t))", "define it") for name in OTHER_FUNCTIONS),
        *(("sum(t)", f"{name} * sum(t)", "declare it") for name in ("eps", "sigma", "w_0", "Σ")),
        *(("sum(t)", f"sum(t) {sign} 1", "what it means") for sign in "±≈⊗"),
        ("sum(t)", "sum(t ⊙ t)", "write *"),
        ("sum(t)", "sum(t) // 2", "to divide"),
        ("sum(t)", "sum(t) % n", "no remainder"),
        ("sum(t)", "sum(logistic(t))", "sigmoid"),
        ("sum(t)", r"\begin{cases} b \end{cases}", "plain text"),
        ("1/2", "1/2C", "(2 * C)"),
        ("minimize", r"min_{t \ge 0}", "subject to"),
        ("margin:", "b == 1 => b >= 0\n  margin:", "depend"),
        ("var w[d]", "w = cp.Variable(d, nonpos=True)", "domain"),
    ],
)
def test_no_advice_changes_the_model(old, typed, words):
    report = reports(changed(old, typed))[0]
    assert words in report.help and not report.edits
    assert "remove" not in report.help and "did you mean" not in report.help


def test_a_fraction_keeps_its_whole_denominator():
    (report,) = reports(changed("1/2", r"\frac{1}{2C}"))
    assert report.help == "write 1/(2C)"
