"""Spellings that must give one tree, and the trees that they must give."""

import math

import pytest

from svmdsl.language import parse, walk
from svmdsl.language import tree as t
from svmdsl.language.syntax import parser
from svmdsl.language.walk import literal

HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nparam C = 1\nvar w[d]\nvar b\nvar t[n] >= 0\n"


def value_of(expression):
    return parse(f"{HEAD}let r = {expression}").statements[-1].value


@pytest.mark.parametrize(
    "text, value",
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        ("2 ** 3 * 2", 16),
        ("8 / 4 / 2", 1),
        ("8 - 4 - 2", 2),
        ("1 + 2 * 3", 7),
        ("2 * -3", -6),
        ("-3²", -9),
        ("2¹⁰", 1024),
        ("½4²", 8),
        ("½(1 + 3)", 2),
        ("½ * 4", 2),
        ("½ - 1", -0.5),
        ("1e-3", 0.001),
        ("1e−3", 0.001),
        ("2.5E+2", 250),
        (".5", 0.5),
        ("3 − 1 – 1", 1),
        ("2 × 3 · 4 ⋅ 5", 120),
        ("+∞", math.inf),
    ],
)
def test_arithmetic_binds_as_in_mathematics(text, value):
    assert literal(value_of(text)) == value


@pytest.mark.parametrize(
    "written, plain",
    [
        ("½‖w‖²", "0.5 * norm(w)^2"),
        ("||w||**2", "norm(w)^2"),
        ("‖w‖₁ + ||w||_1", "norm(w, 1) + norm(w, 1)"),
        ("‖w‖₂² + ||w||_2^2", "norm(w, 2)^2 + norm(w, 2)^2"),
        ("‖w‖∞ + ‖w‖_∞ + ||w||_inf", "norm(w, inf) + norm(w, inf) + norm(w, inf)"),
        ("||||w|| - t||", "norm(norm(w) - t)"),
        ("‖t - ‖w‖‖", "norm(t - norm(w))"),
        ("w·w + C·b", "w @ w + C * b"),
        ("C·X·w", "(C * X) @ w"),
        ("2 * X @ w", "(2 * X) @ w"),
        ("w.T @ w", "w @ w"),
        ("1 if 0 < C ≤ 2 else 0", "1 if 0 < C and C <= 2 else 0"),
        ("not C ≠ 1 or C ≥ 2 and C < 3", "(not (C != 1)) or (C >= 2 and C < 3)"),
        ("1 if C > 1 else 2 if C > 0 else 3", "1 if C > 1 else (2 if C > 0 else 3)"),
        ("sum(X[i, j] for i ∈ n for j in 2..d)", "sum(X[i, j] for i in n, j in 2 .. d)"),
        ("[1, 2,]", "[1, 2]"),
    ],
)
def test_an_expression_has_other_spellings(written, plain):
    assert value_of(written) == value_of(plain)


@pytest.mark.parametrize(
    "written, plain",
    [
        ("minimise b\ns.t. b = 1", "minimize b\nsubject to\nb == 1"),
        ("maximise: b subject  to: b ≤ 1", "maximize b\nsubject to\nb <= 1"),
        ("minimize\n\n  b", "minimize b"),
        ("minimize b +  # more\n  # follows\n  C", "minimize b + C"),
        ("minimize b\n + C\n - 1\n * 2\n / 3", "minimize b + C - 1 * 2 / 3"),
        ("minimize w\n @ w", "minimize w @ w"),
        ("minimize max(b\n, 1\n)", "minimize max(b, 1)"),
        ("minimize ‖\nw\n‖", "minimize norm(w)"),
        ("let r =\n b", "let r = b"),
        ("s.t. c:\n t[i]\n >= 0\n for i in n\n if i > 1", "s.t. c: t[i] >= 0 for i in n if i > 1"),
        ("s.t. X[i, j] >= b for i in n,\n j in d", "s.t. X[i, j] >= b ∀ i ∈ n, j ∈ d"),
        ("subject to\n -b <= 1\n -b >= 0", "s.t. (-b) <= 1\n (-b) >= 0"),
        ("s.t. b >= 1 -\n C", "s.t. b >= 1 - C"),
        ("var u in (0, 1]\nvar v", "var u > 0 <= 1\nvar v in (-inf, inf)"),
        ("var u in {+1, −1}", "var u in {-1, 1}"),
        ("data c[m] >= 0 = [1, 2]", "data c[m] = [1, 2] >= 0"),
        ("var w′\nminimize w’", "var w'\nminimize w'"),
        ("var y\u0302\nminimize \u0177", "var \u0177\nminimize \u0177"),
    ],
)
def test_a_statement_has_other_spellings(written, plain):
    assert parse(HEAD + written) == parse(HEAD + plain)


@pytest.mark.parametrize("name", ["α", "ξ₁", "w''", "β_0", "重み", "index", "data2", "inf'", "s"])
def test_names(name):
    program = parse(f"var {name}\nminimize {name}²")
    assert program.objective.value.left.name == name


def test_the_opening_comment_is_the_description():
    program = parse("\n# One line.\n#\n#  Another.\n\n# Not this.\nvar b  # nor this")
    assert program.description == "One line.\n\nAnother."
    assert parse("var b\n# late").description == ""


def test_a_constraint_keeps_its_parts():
    program = parse(HEAD + "s.t. box: 0 <= t[i] <= C for i in n if y[i] > 0\n b == 0")
    box = program.constraints["box"]
    assert [side.span.text for side in box.sides] == ["0", "t[i]", "C"]
    assert box.operators == ("<=", "<=")
    assert [(loop.name, loop.over) for loop in box.loops] == [("i", "n")]
    assert box.condition.span.text == "y[i] > 0"
    assert list(program.constraints) == ["box", "constraint 2"]


def test_spans_cover_the_text_as_written():
    spans = [node.span.text for node in walk(value_of("(b + 1) * ‖X[1]‖²"))]
    assert spans[:2] == ["(b + 1) * ‖X[1]‖²", "(b + 1)"]
    assert spans[2:] == ["b", "1", "‖X[1]‖²", "‖X[1]‖", "X[1]", "X", "1", "²"]


def test_domains():
    program = parse("param p = 3 integer >= 1\ndata y[n] in k\nvar a in [0, p)\nvar z in {4, 0, 2}")
    p, y, a, z = (each.domain for each in program.statements)
    assert (p.integer, p.lower.value, p.upper) == (True, 1, None)
    assert y.classes == "k"
    assert (a.lower_strict, a.upper_strict, a.upper.name) == (False, True, "p")
    assert z.members == (0, 2, 4)
    assert parse("var u in [0, inf)").all(t.Var)[0].domain.upper is None


def test_the_parsers_tables_are_kept_and_are_built_again_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(parser, "cache_from_source", lambda _: tmp_path / "parser.pyc")
    built = parser._lark.__wrapped__()
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(b"damaged")
    parser._lark.__wrapped__()
    monkeypatch.setattr(parser.Lark, "__init__", None)  # Now they can only be loaded.
    assert parser._lark.__wrapped__().parse("var w[d] >= 0\n") == built.parse("var w[d] >= 0\n")
