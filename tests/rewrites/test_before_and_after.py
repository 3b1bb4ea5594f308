"""Each rewrite, as a model before and a model after, and the way back."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl import rewrites, solving
from svmdsl.backends import Settings
from svmdsl.certify import check_point, is_unbounded
from svmdsl.rewrites import Chain
from tests.rewrites.fix_integer import fix_integer

LONG = "data c[n] = [" + ", ".join(str(k % 7 - 3 + k / 500) for k in range(201)) + "]\n"
PLANE = (
    "data X[n, d] = [[0, 1], [1, 0], [3, 4], [5, 2]]\ndata y[n] = [-1, -1, 1, 1]\nvar w[d]\nvar b\n"
)


@dataclass(frozen=True)
class Case:
    rewrite: rewrites.Rewrite
    before: str
    after: str
    """With its variables and constraints in the order that the rewrite leaves them."""


CASES = {
    "unit norm": Case(
        rewrites.unit_norm,
        PLANE + "var M\nmaximize 3 * M\nsubject to\nw @ w == 4\ny * (X @ w + b) >= M",
        PLANE + "minimize norm(w)\nsubject to y * (X @ w + b) >= 1",
    ),
    "endless margin": Case(
        rewrites.endless_margin,
        PLANE + "var M\nmaximize M\nsubject to\nw @ w == 1\ny * (X @ w) + b >= M",
        PLANE + "subject to\ny * (X @ w) + b > 1\nw == 0",
    ),
    "relax": Case(
        rewrites.relax,
        "var x[2]\nmaximize [3, 4] @ x\nsubject to x @ x == 4",
        "var x[2]\nmaximize [3, 4] @ x\nsubject to x @ x <= 4",
    ),
    "strict bound": Case(
        rewrites.strict,
        "var x\nmaximize x\nsubject to\nx > 1\nx <= 2",
        "var x\nmaximize x\nsubject to\nx >= 1\nx <= 2",
    ),
    "strict homogeneous": Case(
        rewrites.strict,
        "var x[2] in [-1, 1]\nsubject to\nx[1] > 2 * x[2]\nx[2] > 0",
        "var x[2]\nsubject to\nx[1] >= 2 * x[2] + 1\nx[2] >= 1",
    ),
    "strict with constants": Case(
        rewrites.strict,
        "var x\nsubject to\nx > 1\nx < 2",
        "var x\nvar s in [0, 1]\nmaximize s\nsubject to\nx >= 1 + s\nx + s <= 2",
    ),
    "squared variable": Case(
        rewrites.squared_variable,
        "var R in [-1, 5]\nvar c\nminimize R^2\nsubject to (c - [1, 7])^2 <= R^2",
        "var c\nvar S in [0, 25]\nminimize S\nsubject to (c - [1, 7])^2 <= S",
    ),
    "squared negative variable": Case(
        rewrites.squared_variable,
        "var R in [-5, -2]\nvar c\nminimize 2 * R^2\nsubject to (c - [1, 7])^2 <= R^2",
        "var c\nvar S in [4, 25]\nminimize 2 * S\nsubject to (c - [1, 7])^2 <= S",
    ),
    "square": Case(
        rewrites.square,
        "var x[2]\nminimize 3 * norm(x - 1) + 5\nsubject to x[1] + 2 * x[2] >= 8",
        "var x[2]\nminimize sum((x - 1)^2) / 2\nsubject to x[1] + 2 * x[2] >= 8",
    ),
    "conic ball": Case(
        rewrites.conic,
        "var x[2]\nmaximize [3, 4] @ x\nsubject to x @ x <= 4",
        "var x[2]\nmaximize [3, 4] @ x\nsubject to norm(x) <= 2",
    ),
    "conic bowl": Case(
        rewrites.conic,
        "var x\nvar a\nminimize a - 3 * x\nsubject to x^2 <= a",
        "var x\nvar a\nminimize a - 3 * x\nsubject to norm([2 * x, a - 1]) <= a + 1",
    ),
    "shorten": Case(
        rewrites.shorten,
        LONG + "var m\nminimize norm(c * m - 1) + m",
        LONG + "var m\nlet along = sum(c) / norm(c)\n"
        "minimize norm([norm(c) * m - along, 0 * m + sqrt(n - along^2)]) + m",
    ),
    "lift": Case(
        rewrites.lift,
        PLANE + "minimize 2 * sum((X @ w + b - y)^2) + w @ w",
        PLANE + "var r[n]\nminimize 2 * sum(r^2) + w @ w\nsubject to r - (X @ w + b - y) == 0",
    ),
    "centre": Case(
        rewrites.centre,
        PLANE + "minimize w @ w\nsubject to y * ((X + 100) @ w + b) >= 1",
        PLANE + "minimize w @ w\nsubject to y * (X @ w - [2.25, 1.75] @ w + b) >= 1",
    ),
    "scale": Case(
        rewrites.scale,
        "var x[2] in [0, 4096]\nminimize 8 * x[1] + 2048 * x[2]\n"
        "subject to x[1] / 4 + 64 * x[2] >= 16",
        "var x[2] in [0, [64, 16384]]\nminimize x[1] + x[2]\nsubject to x[1] + x[2] >= 1",
    ),
}
SWITCHES = Case(
    rewrites.switches,
    "var x in [-0.5, 3]\nminimize x\nsubject to abs(x) >= 1",
    "var x in [-0.5, 3]\nvar t in [0, 3]\nvar z[2] in {0, 1}\nminimize x\nsubject to\nt >= 1\n"
    "x - t >= -3.5 * (1 - z[1])\n-x - t >= -6 * (1 - z[2])\nsum(z) == 1",
)
"""Apart from the others: its helper becomes an ordinary variable."""
each_case = pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))


def compiled(text):
    return svmdsl.parse(text).compile()


def observed(problem, values):
    """The objective and each constraint's room, where the variables have these values and each
    helper of the compiler's is what it stands for. No name is compared."""
    x, used = {}, 0
    for name, block in problem.variables.items():
        x[name], used = values[used : used + block.size], used + block.size
        used -= block.size * (block.definition is not None)
    helped = problem.completed(x)
    for cones in problem.cones.values():
        if cones.defines:
            helped[cones.defines] = cones.norms(helped)
    found = {"cost": [problem.cost(helped)], ">=": [], ">": [], "==": []}
    for rows in problem.rows.values():
        found[rows.relation] += list(rows.body.value(helped))
    for cones in (each for each in problem.cones.values() if not each.defines):
        found[">="] += list(cones.head.value(helped) - cones.norms(helped))
    for block in (each for each in problem.variables.values() if each.grid.size):
        if not any(cones.defines == block.name for cones in problem.cones.values()):
            found["cost"] += [*block.lower, *block.upper]
    return found


def test_every_rewrite_has_a_case():
    registered = {rewrites.scale, *rewrites.EXACT, *rewrites.LAST, *rewrites.TENTATIVE}
    registered = registered.union(*rewrites.TENTATIVE.values())
    # The basis that narrow picks is not unique, so test_narrow.py compares it with its model.
    cases = [*CASES.values(), SWITCHES]
    assert registered - {rewrites.narrow} == {case.rewrite for case in cases}


def assert_same(got, expected):
    for values in np.random.default_rng(0).standard_normal((3, 500)):
        for key, each in observed(got, values).items():
            assert each == approx(observed(expected, values)[key]), key


@each_case
def test_the_model_before_becomes_the_model_after(case):
    assert_same(case.rewrite(compiled(case.before)).problem, compiled(case.after))


def test_choices_become_binary_variables_and_the_answer_goes_back():
    chain = Chain(compiled(SWITCHES.before)).then(SWITCHES.rewrite)
    plain = [replace(each, definition=None) for each in chain.problem.variables.values()]
    assert_same(chain.problem.including(*plain), compiled(SWITCHES.after))
    assert [each.integer for each in plain] == [False, False, True]
    answer = chain.back(solving.solve(chain.problem, "highs", Settings()).answer)
    assert (answer.status, answer.x["x"]) == ("optimal", approx([1]))
    assert answer.x.keys() == chain.original.variables.keys()


@each_case
def test_an_answer_goes_back_to_one_of_the_model_before(case):
    chain = Chain(compiled(case.before)).then(case.rewrite)
    inner = solving.solve(chain.problem, "clarabel", Settings()).answer
    outer = chain.back(inner)
    assert outer.status != "unsolved", outer.reason
    if outer.status == "unbounded":
        assert is_unbounded(chain.original, outer.x, outer.ray)
        return
    assert check_point(chain.original, outer.x).violation <= 1e-7
    if outer.status == "optimal":
        assert outer.bound == approx(chain.original.cost(outer.x), rel=1e-6)


def test_a_new_rewrite_is_one_file_and_one_line(monkeypatch):
    model = svmdsl.parse(
        "var j integer in [0.5, 1.5]\nvar k integer in [2, 2.5]\nvar x\nminimize (x - j)^2 + k"
    )
    with pytest.raises(svmdsl.SvmError, match="integer"):
        model.solve(solver="piqp")
    monkeypatch.setattr(rewrites, "EXACT", [*rewrites.EXACT, fix_integer])
    assert [each.summary for each in model.explain().rewrites[:2]] == ["fix j", "fix k"]
    result = model.solve(solver="piqp")
    assert (result.status, result.objective, result["x"]) == ("optimal", approx(2), approx(1))
