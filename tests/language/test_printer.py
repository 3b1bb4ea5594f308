"""Printing and parsing undo each other, and damaged text never gives a traceback."""

import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svmdsl.errors import SvmError
from svmdsl.language import parse, unparse

HEAD = "data X[n, n]\nparam C = 1\nvar w[n]\nvar b\nlet f(p, q[n]) = p * sum(q)\n"

# Forms of each type, in which S, V, M and B stand for a scalar, vector, matrix and condition.
LEAVES = {"S": ["b", "n", "2", "0.25", "1e-07", "1e+22"], "V": ["w"], "M": ["X"], "B": ["C > 0"]}
FORMS = {
    "S": [
        *("S + S", "S - S", "S * S", "S / S", "S^S", "-S", "S²", "½S", "V @ V", "V · V"),
        *("S if B else S", "f(S, V)", "max(S, S)", "‖V‖", "‖V‖₁", "norm(M, inf)", "V[S * n]"),
        *("sum(S for I in n if B)", "mean(S for I in S * n..n + S)"),
    ],
    "V": ["V - V", "S * V", "V^S", "-V", "M @ V", "M[:, 1]", "[S for I in n]", "V if B else S"],
    "M": ["M.T", "M @ M", "M / S", "[V for I in n]", "exp(M)"],
    "B": ["S < S", "S != S", "S <= S <= S", "B and B", "B or B", "not B"],
}


@st.composite
def expressions(draw, kind="S", depth=4):
    """Text with every operand in parentheses, so that its meaning rests on no precedence."""
    if depth == 0 or draw(st.integers(0, 5)) == 5:
        return draw(st.sampled_from(LEAVES[kind]))
    form = draw(st.sampled_from(FORMS[kind])).replace("I", f"i{depth}")
    return re.sub("[SVMB]", lambda slot: f"({draw(expressions(slot[0], depth - 1))})", form)


@settings(max_examples=150)
@given(expressions())
def test_parsing_undoes_printing(text):
    program = parse(f"{HEAD}let r = {text}")
    assert parse(unparse(program)) == program


def grouping_pairs(text):
    opened = []
    for place, character in enumerate(text):
        if character == "(":
            opened.append(place)
        elif character == ")" and not text[(start := opened.pop()) - 1 : start].isalpha():
            yield start, place


@settings(max_examples=60)
@given(expressions(depth=3))
def test_every_printed_parenthesis_is_needed(text):
    program = parse(f"{HEAD}let r = {text}")
    printed = unparse(program.statements[-1])
    for start, end in grouping_pairs(printed):
        try:
            other = parse(HEAD + printed[:start] + printed[start + 1 : end] + printed[end + 1 :])
        except SvmError:
            continue
        assert other != program


@pytest.mark.parametrize(
    "line",
    [
        "data c[m, 2] = [[1, 2], [3, 4]] >= 0",
        "data y[n] in k",
        "param p = (1 if C > 0 else 2) integer in (0, inf)",
        "var u[n] in {-1, 1}",
        "var u < 1/2",
        "let g(p[n]) = -p^2 + (-p)^2",
        "maximize 1/2 * norm(w)^2 - (b - C)",
        "decision(x[n]) = w @ x + b",
    ],
)
def test_a_statement_prints_as_it_is_written(line):
    assert unparse(parse(HEAD + line).statements[-1]) == line


def test_damaged_models_parse_or_get_a_message():
    root = Path(__file__).resolve().parents[2]
    page = (root / "docs" / "language.md").read_text(encoding="utf-8")
    models = [
        re.findall(r"\w+|\.\.|[<>=!]=|\s+|.", re.sub("#.*", "", block))
        for block in re.findall(r"```svm\n(.*?)```", page, re.S)
    ]
    pieces = sorted({piece for model in models for piece in model})
    rng = random.Random(0)
    refused = 0
    for _ in range(600):
        model = list(rng.choice(models))
        place = rng.randrange(len(model))
        model[place : place + rng.randrange(3)] = rng.sample(pieces, rng.randrange(3))
        try:
            program = parse("".join(model))
        except SvmError as error:
            refused += 1
            assert error.span is None or "^" in str(error)
        else:
            assert parse(unparse(program)) == program
    assert 0 < refused < 600
