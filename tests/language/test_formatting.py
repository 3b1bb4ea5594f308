"""Formatting changes only white space, keeps the meaning, and settles in one pass."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svmdsl import catalog
from svmdsl.errors import SvmError
from svmdsl.language import parse
from svmdsl.language.printing.formatting import formatted
from tests.language.test_printer import HEAD, expressions

PIECE = re.compile(r"#.*|subject to|[\d.]+e[-+]\d+|\d+\.\d+|\w+|[<>=!]=|\.\.|\.T|‖₁|\S")


def disturbed(text, seed):
    """With odd spacing, line breaks inside brackets and after operators, and comments."""
    chance, lines, depth = random.Random(seed), [], 0
    for line in text.splitlines():
        lines += chance.choice([[], [], [""], ["", " "], [f"\t#  note {len(lines)} "]])
        out = chance.choice(["", "   ", "\t"])
        for piece in PIECE.findall(line):
            depth += (piece in "([{") - (piece in ")]}")
            may_break = (depth or piece in "+*=,") and not piece.startswith("#")
            breaks = ["\n", f" # why {len(out)}\n", "\n  # more\n\n"] if may_break else []
            out += piece + chance.choice([" ", " ", "  ", "\t", *[" "] * 20, *breaks])
        lines.append(out + chance.choice(["", "", "#end"]))
    return "\n".join(lines)


def holds(text):
    tidy = formatted(text)
    assert "".join(tidy.split()) == "".join(text.split())
    assert re.findall("#.*", tidy) == [each.rstrip() for each in re.findall("#.*", text)]
    assert parse(tidy).statements == parse(text).statements
    assert parse(tidy).description == parse(text).description
    assert formatted(tidy) == tidy


@settings(max_examples=80)
@given(expressions(depth=3), st.integers())
def test_random_expressions(expression, seed):
    holds(disturbed(f"{HEAD}let r = {expression}", seed))


@settings(max_examples=60)
@given(st.sampled_from(catalog.names()), st.integers())
def test_shipped_models_with_odd_spacing(name, seed):
    holds(disturbed(catalog.shipped(name).source.text, seed))


@pytest.mark.parametrize("name", ["soft_margin", "max_margin_budget", "kernel_rbf", "twin"])
def test_a_cramped_model_gets_the_shipped_layout(name):
    source = catalog.shipped(name).source.text
    lines = (line if "#" in line else " ".join(line.split()) for line in source.splitlines())
    assert formatted("\n".join(filter(None, lines))) == source


@pytest.mark.parametrize(
    ("written", "tidy"),
    [
        ("minimise ½‖ w ‖²+C×∑( t )", "minimise  ½‖w‖² + C × ∑(t)"),
        ("let a=w^T x+wᵀx+⟨ w,x ⟩+wᵀ Q (x)", "let    a = w^T x + wᵀx + ⟨w, x⟩ + wᵀ Q (x)"),
        ("let a=- x ^ - 1 - -1/2+a /b", "let    a = -x^-1 - -1/2 + a / b"),
        ("let a=x² ³+((x))[ : ,1 .. 2]", "let    a = x² ³ + ((x))[:, 1..2]"),
        ("var M [d,d]   psd", "var    M[d, d] psd"),
        ("s.t. x≥1 ∀i=1,...,n # all", "s.t.\n  x ≥ 1  ∀ i = 1, ..., n  # all"),
        ("subject   to :\n-x<=1 if a>0", "subject to:\n  -x <= 1  if a > 0"),
        ("data A[2]=[\n1,\n2\n]", "data   A[2] = [\n  1,\n  2\n]"),
        ("# e\u0301  \x07 kept\nvar x", "# e\u0301  \x07 kept\n\nvar    x"),
    ],
)
def test_spellings(written, tidy):
    assert formatted(written) == tidy + "\n" == formatted(tidy)


def test_windows_files_stay_so():
    assert formatted("\ufeffvar x\r\nvar y") == "\ufeffvar    x\r\nvar    y\r\n"


def test_a_mistake_of_syntax_is_raised():
    with pytest.raises(SvmError, match="never closed"):
        formatted("var x\nminimize (x")
