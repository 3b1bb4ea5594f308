"""Large models work or are refused; none overflows the stack."""

import random

import pytest

from svmdsl.catalog import find
from svmdsl.errors import SvmError
from svmdsl.language import parse, unparse
from svmdsl.language.checking.limits import MAX_CHARACTERS, MAX_DEPTH
from svmdsl.language.walk import literal


def chain(first, step, count):
    return "\n".join([first, *(step.format(i=i + 1, j=i) for i in range(count))])


@pytest.mark.parametrize("count", [33, 34, 600, 4000])
def test_a_long_sum_keeps_its_value(count):
    terms = random.Random(count).choices([*range(-99, 0), *range(1, 100)], k=count)
    program = parse("var b\nlet r = " + " ".join(f"{term:+}" for term in terms))
    assert literal(program.statements[-1].value) == sum(terms)
    assert parse(unparse(program)) == program


def test_long_sums_in_brackets_print_back():
    run = " - ".join(["b"] * 30)
    program = parse(f"var b\nminimize (({run}) + {run}) - ({run}) + {run}")
    assert parse(unparse(program)) == program


def test_a_long_list():
    program = parse(f"data c[m] = {list(range(5000))} >= 0\nvar b")
    assert len(program.statements[0].value.items) == 5000


NESTINGS = [
    ("abs(", ")"),
    ("-", ""),
    ("‖", "‖"),
    ("[1, 2][", "]"),
    ("1 * (", ")"),
    ("", " * 1"),
    ("", "^1"),
    ("1 if 1 > 0 else ", ""),
]


@pytest.mark.parametrize("before, after", NESTINGS)
def test_nesting_within_the_limit_works(before, after):
    depth = MAX_DEPTH - 4
    program = parse(f"var b\nminimize sum({before * depth}1{after * depth})")
    assert parse(unparse(program)) == program


@pytest.mark.parametrize("before, after", [("(", ")"), *NESTINGS])
def test_nesting_past_the_limit_is_refused(before, after):
    depth = 10_000 if before == "(" else 1200
    with pytest.raises(SvmError, match=f"more than {MAX_DEPTH} levels"):
        parse(f"var b\nminimize {before * depth}b{after * depth}")


@pytest.mark.parametrize(
    "lines, cause",
    [
        (chain("let r0 = b", "let r{i} = r{j} + r{j}", 60), "numbers, names and operations"),
        (chain("let f0(p) = p", "let f{i}(p) = f{j}(p) + f{j}(p)", 60), "numbers, names"),
        (chain("let f0(p) = p + p", "let f{i}(p) = f{j}(f{j}(p))", 60), "numbers, names"),
        ("let f(p) = p + p\nlet r = " + "f(" * 40 + "b" + ")" * 40, "numbers, names"),
        ("let r = " + "(1 if 0 < " * 30 + "1" + " < 2 else 0)" * 30, "numbers, names"),
        (chain("let r0 = b", "let r{i} = r{j}", 400), "levels deep"),
        (chain("let f0(p) = p", "let f{i}(p) = f{j}(p)", 400), "levels deep"),
    ],
    ids=["lets", "calls", "composition", "arguments", "comparisons", "aliases", "forwarding"],
)
def test_growth_through_lets_and_calls_is_refused(lines, cause):
    with pytest.raises(SvmError, match=cause):
        parse("var b\n" + lines)


@pytest.mark.parametrize(
    "line, cause",
    [
        ("let r = " + "[" * 17 + "b" + "]" * 17, "16 axes"),
        (f"var u{[2] * 17}", "16 axes"),
        ("let r = sum(b " + " ".join(f"for i{i} in 1..2" for i in range(33)) + ")", "32 indices"),
    ],
    ids=["list", "declaration", "indices"],
)
def test_too_many_axes_or_indices_are_refused(line, cause):
    with pytest.raises(SvmError, match=cause):
        parse("var b\n" + line)


def test_a_long_chain_of_lets_within_the_limit_works():
    count = MAX_DEPTH - 2
    program = parse(chain("var r0", "let r{i} = r{j}", count) + f"\nminimize r{count}")
    assert program.shapes[f"r{count}"] == ()


def test_the_length_of_a_file(tmp_path):
    path = tmp_path / "long.svm"
    path.write_text("var b\n".ljust(MAX_CHARACTERS, "#"))
    assert find(path).shapes == {"b": ()}
    path.write_text("var b\n".ljust(MAX_CHARACTERS + 1, "#"))
    with pytest.raises(SvmError, match="longer than"):
        find(path)
