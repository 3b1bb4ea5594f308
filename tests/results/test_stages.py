"""Models of several problems."""

import json

import cvxpy as cp
import numpy as np
import pytest
from pygments.token import Keyword, Name

import svmdsl
from svmdsl import SvmError, solving
from svmdsl.language import parse, unparse
from svmdsl.notebook.lexer import SvmLexer
from svmdsl.report import records
from svmdsl.report.result import describe

REWEIGHTED = """
data X[n, d]
data y[n] in {-1, 1}
var u[d]
var c
var s[n] >= 0
minimize 1/2 * norm(u)^2 + sum(s)
subject to
  first: y * (X @ u + c) >= 1 - s
let price = 1 / (0.1 + abs(u))
then
var w[d]
var b
minimize sum(price * abs(w)) + sum(max(0, 1 - y * (X @ w + b))^2 / (1 + s + dual(first)))
decision(x[d]) = w @ x + b
"""
APART = "var a\nminimize a\nsubject to\n a >= 2\nthen\nvar b\nmaximize b\nsubject to\n b <= 5\n"


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 3))
    return {"X": X, "y": np.sign(X[:, 0] - X[:, 1] / 2 + random.normal(size=60) / 2)}


def test_a_later_problem_uses_the_values_and_duals_of_an_earlier(data, tmp_path):
    X, y = data.values()
    u, c, s, w, b = cp.Variable(3), cp.Variable(), cp.Variable(60), cp.Variable(3), cp.Variable()
    rows = cp.multiply(y, X @ u + c) >= 1 - s
    exact = {"solver": "CLARABEL", "tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12}
    first = cp.Problem(cp.Minimize(cp.sum_squares(u) / 2 + cp.sum(s)), [rows, s >= 0])
    first.solve(**exact)
    losses = cp.pos(1 - cp.multiply(y, X @ w + b)) ** 2 @ (1 / (1 + s.value + rows.dual_value))
    second = cp.Problem(cp.Minimize(cp.abs(w) @ (1 / (0.1 + abs(u.value))) + losses))
    second.solve(**exact)

    result = svmdsl.parse(REWEIGHTED).solve(data)
    record = json.loads(json.dumps(records.of_result(result)))
    objectives = [each["objective"] for each in record["stages"]]
    assert objectives == pytest.approx([first.value, second.value], rel=1e-6)
    assert [each["bound"] for each in record["stages"]] == pytest.approx(objectives, rel=1e-6)
    assert (result.status, result.objective) == ("optimal", objectives[1])
    assert result["u"] == pytest.approx(u.value, abs=1e-5)
    result.save(tmp_path / "fit")
    for fit in (result, svmdsl.load_fit(tmp_path / "fit")):
        assert fit.decision_function(X) == pytest.approx(X @ w.value + b.value, abs=1e-4)
    assert "stages" in describe(result)


def test_the_run_ends_at_the_first_problem_that_is_not_solved():
    text = APART + " b >= a + 4\nthen\nvar c\nminimize c^2"
    result = svmdsl.parse(text).solve()
    assert [each.status for each in result.stages] == ["optimal", "infeasible"]
    assert (result.status, result.objective) == ("infeasible", None)
    assert result.reason.startswith("problem 2 of 3: ") and "constraint 3" in result.conflict
    result = svmdsl.parse(APART.replace("minimize", "maximize") + "let r = a + b").solve()
    assert [each.status for each in result.stages] == ["unbounded"]


def test_the_problems_share_one_time_limit(monkeypatch):
    limits, solve = [], solving.solve

    def slow(problem, solver, settings, *rest):
        limits.append(settings.time_limit)
        found = solve(problem, solver, settings, *rest)
        return type(found)(found.answer, found.solver, found.violation, 30.0, 10.0)

    monkeypatch.setattr(solving, "solve", slow)
    svmdsl.parse(APART).solve(time_limit=100)
    assert limits[0] == 100 and 55 < limits[1] <= 60  # compiling takes its share too


def test_what_was_solved_is_known_everywhere():
    text = (
        APART + "then\nvar z[a + 1] >= b\nminimize sum(z[j] * log(a) for j in 1..3 if j <= a + 1)"
    )
    assert svmdsl.parse(text).solve().objective == pytest.approx(15 * np.log(2))


def test_each_problem_is_explained_and_exported(data, tmp_path):
    assert repr(svmdsl.parse(APART).explain()).count("as solved") == 2
    model = svmdsl.parse(REWEIGHTED)
    assert "once the problems above are solved" in repr(model.explain(data))
    assert model.explain().then[0].variables == ("w[d]", "b")
    files = model.export(tmp_path / "m.lp", data).files
    assert [each.name for each in files] == ["m.lp", "m-2.lp"]
    assert "w(1)" in files[1].read_text() and "u(1)" not in files[1].read_text()
    assert model.to_pyomo(data, stage=2).component("w") is not None
    with pytest.raises(SvmError, match="has 2 problems"):
        model.to_pyomo(data)
    with pytest.raises(SvmError, match="several problems"):
        model.dual()


def test_it_is_printed_typeset_and_coloured():
    for text in (REWEIGHTED, APART):
        assert parse(unparse(parse(text))) == parse(text)
    assert r"\text{then }\underset{b}" in svmdsl.parse(APART).latex()
    tokens = SvmLexer().get_tokens("then # next\nlet then = 1\nscore a = score")
    kinds = [kind for kind, word in tokens if word in ("then", "score")]
    assert kinds == [Keyword, Name, Keyword.Declaration, Name]


def test_then_and_score_are_still_names():
    text = "var then\nvar score\nminimize 2 *\nthen\n + score\nsubject to\n then\n >= 1\nscore >= 3"
    result = svmdsl.parse(text).solve()
    assert (result.objective, result.stages) == (pytest.approx(5), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (APART + "then", "after this `then` has no unknowns"),
        ("then\n" + APART, "before this `then` has no unknowns"),
        (APART + "then\nvar c\nc >= 1", "after `subject to`"),
        (APART + "minimize b", "at most one objective"),
        (APART + "param p = a", "not known until its problem is solved"),
        (APART + "then\nvar a", "already a var"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(SvmError, match=message):
        parse(text)
