"""How a dual reads, and what is refused."""

import subprocess
import sys

import pytest

import svmdsl


def lines(model):
    found = (" ".join(line.split()) for line in model.dual().source.split("\n"))
    return [line for line in found if line and not line.startswith("#")]


def test_soft_margin_reads_like_the_textbook():
    assert lines(svmdsl.load("soft_margin")) == [
        "data X[n, d]",
        "data y[n] in {-1, 1}",
        "param C = 1 in (0, inf)",
        "var margin[n] in [0, C]",
        "maximize sum(margin) - 1/2 * sum(margin[i] * margin[j] * y[i] * y[j] * (X[i] @ X[j])"
        " for i in n, j in n)",
        "subject to",
        "balance: y @ margin == 0",
        "let w = sum(margin[i] * y[i] * X[i] for i in n)",
        "let b = dual(balance)",
        "let t = max(0, 1 - y * (X @ w + b))",
        "decision(x[d]) = w @ x + b",
    ]


def test_the_heading_names_the_model_and_owns_up_to_squaring():
    description = svmdsl.load("hard_margin").dual().description
    assert "dual of hard_margin" in description and "squared first" in description
    assert "squared" not in svmdsl.load("soft_margin").dual().description


def test_a_hinge_gives_the_same_box_as_a_slack():
    model = svmdsl.parse("""
        data X[n, d]
        data y[n] in {-1, 1}
        param C = 1 > 0
        var w[d]
        var b
        minimize ½‖w‖² + C * sum(max(0, 1 - y * (X @ w + b)))
    """)
    assert {"var hinge[n] in [0, C]", "balance: y @ hinge == 0"} <= set(lines(model))


def test_transport_with_constraints_named_as_its_data():
    """Dantzig's problem, whose optimum is 153.675."""
    model = svmdsl.parse("""
        data supply[plants] = [350, 600]
        data demand[markets] = [325, 300, 275]
        data miles[plants, markets] = [[2.5, 1.7, 1.8],
                                       [2.5, 1.8, 1.4]]
        var ship[plants, markets] >= 0
        minimize 0.09 * sum(miles * ship)
        subject to
          supply: sum(ship[p]) <= supply[p]  for p in plants
          demand: sum(ship[:, m]) >= demand[m]  for m in markets
        let cost = 0.09 * sum(miles * ship)
    """)
    assert "maximize demand @ demand' - supply @ supply'" in lines(model)
    result = model.dual().solve()
    assert (result.objective, result["cost"]) == pytest.approx((153.675, 153.675))


def test_entries_named_one_by_one():
    """Hillier and Lieberman's Wyndor Glass, and its published dual."""
    model = svmdsl.parse("""
        var x[2] >= 0
        maximize 3 * x[1] + 5 * x[2]
        subject to
          x[1] <= 4
          2 * x[2] <= 12
          3 * x[1] + 2 * x[2] <= 18
    """)
    assert lines(model)[3:7] == [
        "minimize 4 * u1 + 12 * u2 + 18 * u3",
        "subject to",
        "x_price_1: u1 + 3 * u3 >= 3",
        "x_price_2: 2 * u2 + 2 * u3 >= 5",
    ]
    assert model.dual().solve()["x"] == pytest.approx([2, 6])


@pytest.mark.parametrize("term", ["C * x^2", "C * abs(x)", "C * (x - 0.5)^2"])
def test_a_weight_of_unknown_sign_gets_a_domain(term):
    model = svmdsl.parse(f"param C = 2\nvar x in [1, 3]\nminimize {term}")
    assert model.dual().solve().objective == pytest.approx(0.5 if "0.5" in term else 2)
    with pytest.raises(svmdsl.SvmError, match="C"):
        model.dual().solve(params={"C": -1})


def test_a_weight_that_may_be_zero_is_not_divided_by():
    dual = svmdsl.parse("param C = 2 >= 0\nvar x >= 1\nminimize C * x^2 + x\ns.t. x <= 5").dual()
    assert [dual.solve(params={"C": C}).objective for C in (0, 2)] == pytest.approx([1, 3])


@pytest.mark.parametrize(
    ("text", "optimum"),
    [
        ("var x >= 1\nvar idle[2]\nvar z >= 2\nminimize x + z\ns.t. x >= 3", 5),
        ("var i[2]\nminimize i @ i\ns.t. sum: i[1] + i[2] >= 2\nnorm: i >= -5", 2),
        ("var balance\nvar u1 >= 0\nminimize u1\ns.t. u1 >= balance + 1\nbalance >= 2", 3),
        ("let f(x) = 2 * x\nparam k = f(2)\nvar x\nminimize f(x)\ns.t. x >= k", 8),
        ("data c[d] = [1, 2]\nvar x[3] in [0, 1]\nmaximize sum(c[j] * x[j] for j in d) - x[3]", 3),
        ("data c[d] = [1, 2, 4]\nvar x[2] in [0, 1]\nmaximize sum(c[j] * x[j] for j in 1..2)", 3),
        ("data c[d] = [1, 2, 4]\nvar x[3] in [0, c]\nmaximize c @ x", 21),
        (
            "data c[d] = [1, 2]\nvar S[d, d] >= 0\nminimize sum(S)\ns.t. S[j, j] >= j for j in d",
            3,
        ),
        (
            "data c[d] = [0, 2]\nvar x[d] >= 0\nminimize sum(x)\n"
            "s.t. x[j] / c[j] >= 1 for j in d if c[j] != 0",
            2,
        ),
    ],
)
def test_awkward_names_and_axes(text, optimum):
    assert svmdsl.parse(text).dual().solve().objective == pytest.approx(optimum)


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("var z integer\nminimize z", "integer", "not continuous"),
        ("s.t. x >= 1", "x >= 1", "no objective"),
        ("var M > 0\nmaximize M\ns.t. M <= 1", "> 0", "strict"),
        ("minimize sum(x)\ns.t. x @ x >= 1", "x @ x", "non-convex"),
        ("data Q[d, d]\nmaximize x @ Q @ x", "x @ Q @ x", "non-convex"),
        ("param p = 3\nminimize sum(abs(x)^p)", "p", "not written as a number"),
        ("minimize sum(x)\ns.t. sum(x^4) <= 1", "x^4", "no known positive weight"),
        ("minimize x[1] * x[2]", "x[1] * x[2]", "different unknowns"),
        ("maximize norm(x)^2", "norm(x)^2", "non-convex"),
        ("minimize sum(x)\ns.t. abs(x) >= 1", "abs(x)", "non-convex"),
        ("minimize sum(x)\ns.t. abs(x) == 1", "abs(x)", "do not show"),
        ("param C = -1\nminimize C * x @ x", "C * x @ x", "do not show"),
        ("param C = 1\nminimize (1 - C) * norm(x)^2", "norm(x)^2", "do not show"),
        ("minimize sum(x[j] for i in d, j in 1..i)", "j in 1..i", "depends on an index"),
        ("minimize x @ x", "minimize x @ x", "no variables"),
        ("param sum = 1\nminimize x @ x\ns.t. x >= 1", "param sum = 1", "built-in `sum`"),
    ],
)
def test_refusals_point_at_the_cause(text, place, cause):
    model = svmdsl.parse(f"data c[d]\nvar x[d]\n{text}")
    with pytest.raises(svmdsl.SvmError, match=cause) as refused:
        model.dual()
    assert refused.value.span.text == place and refused.value.help


def test_the_command_writes_the_dual_or_leaves_the_file_alone(tmp_path):
    file = tmp_path / "dual.svm"
    for name, code in (("soft_margin", 0), ("ramp_loss", 2)):
        line = [sys.executable, "-m", "svmdsl", "dual", name, "-o", file]
        assert subprocess.run(line, capture_output=True).returncode == code
        assert file.read_text(encoding="utf-8") == svmdsl.load("soft_margin").dual().source
