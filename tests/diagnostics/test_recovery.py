"""Every mistake is reported, and nothing that only follows from one."""

import pytest
from hypothesis import given, seed, settings

from svmdsl.diagnostics import analyse
from svmdsl.diagnostics.analysis import MOST_ERRORS
from svmdsl.diagnostics.convexity import convexity_reports
from svmdsl.diagnostics.sketch import Sketch
from svmdsl.errors import SvmError
from svmdsl.language import parse
from svmdsl.language.reading import source_of
from tests.diagnostics.models import SHIPPED, SOFT, changed, half_typed, mended, reports


def lines(text):
    return [each.span.line for each in reports(text)]


@pytest.mark.parametrize(
    "changes, expected",
    [
        (("t[n] >= 0", "t[n] => 0", "norm", "nrom", "w @ X[i]", "w + y"), [6, 7, 9]),
        (("X[n, d]", "X[n, d", "sum(t)", "summ(t)", "x + b", "x + + "), [1, 7, 10]),
        (("C = 1", "C = 0", "C * sum(t)", "C * t", "x + b", "x + bias"), [3, 7, 10]),
        (("var b", "var b;", "sum(t)", "sum(t", ">= 1", "> 1 $"), [5, 7, 9]),
        (("1 - t", "1 - zeta", "sum(t)", "sum(t) + (1 if b > 0 else 0)"), [7, 9]),
        (("subject to\n", "", "x + b", "x + c"), [8, 9]),
        (("subject to", "subject to\n b > 0\n b < 1\n b != 1"), [9, 10, 11]),
        (("subject to", "subject to\n t[i] <= 9\n t[i] <= 8"), [9, 10]),
        (("subject to", "subject to\n (b <= 9\n b <= zeta\n cap: (b <=\n top: b <= w[0]"),
         [9, 10, 11, 12]),
        (("subject to", "minimize b\nmaximize zeta\nsubject to"), [8, 9, 9]),
    ],
)  # fmt: skip
def test_independent_mistakes_are_all_reported(changes, expected):
    assert lines(changed(*changes)) == expected


@pytest.mark.parametrize(
    "old, new",
    [
        ("data X[n, d]\n", ""),
        ("data X[n, d]", "dat X[n, d]"),
        ("var b\n", ""),
        ("var b", "var bb"),
        ("var w[d]\nvar b", "var w[d], b"),
        ("var w[d]", "var w[m]"),
        ("var w[d]", "var w(d)"),
        ("var w[d]", "w = cp.Variable(d)"),
        ("var w[d]", "var w[d]\nvar w"),
        ("param C", "C"),
        ("subject to", "subjet to\n b <= 9"),
        ("subject to", "b <= 9"),
        ("subject to", "subject to\n for i in n:\n  t[i] <= 9"),
        ("1 - t[i]", "1\n  - t[i]"),
        ("sum(t)", "sum(t[i]\n  t[i] for i in n)"),
        ("sum(t)", "\\\n  sum(t)"),
        ("var b", "var b\nlet r = X @ zeta\nlet s = r + 1\nlet u = s[1]"),
        ("var b", "var b\nlet r = w @ w\nlet s = r[1]\nlet u = r[2]"),
        ("x + b", "x + (b\nscore s = decision(X[1])"),
        ("for i in n", "for i in m\nlet a = dual(margin)"),
    ],
)
def test_one_mistake_is_one_error(old, new):
    assert len(reports(changed(old, new))) == 1


@pytest.mark.parametrize("name", SHIPPED)
def test_a_bracket_left_open_in_any_statement_is_one_error(name):
    source = source_of(SHIPPED[name], name)
    for each in analyse(source).parsed[1::2]:
        closers = [token.span.start for token in each.tokens if token in (")", "]", "}")]
        for place in closers[-1:]:
            (report,) = reports(source.text[:place] + source.text[place + 1 :])
            assert each.span.start <= report.span.start < each.span.end


@pytest.mark.parametrize("declared", ["var w", "var w[n]"])
def test_wrong_axes_are_traced_to_their_declaration(declared):
    (report,) = reports(changed("var w[d]", declared))
    assert "line 4" in report.help and mended(report) == SOFT


def test_a_file_of_data_gets_a_bounded_list():
    assert len(reports("1,2,a\n" * 5000)) == MOST_ERRORS


@seed(1)
@settings(max_examples=250, deadline=None, database=None)
@given(half_typed())
def test_check_agrees_with_the_strict_reader_on_half_typed_models(text):
    found = analyse(source_of(text, "mine.svm"))
    try:
        for error in convexity_reports(Sketch(parse(text, "mine.svm"))):
            if error.severity == "error":
                raise error
    except SvmError:
        assert found.program is None and found.diagnostics
        assert all(each.severity != "warning" for each in found.diagnostics)
    else:
        assert found.program and all(each.severity != "error" for each in found.diagnostics)
    for each in found.diagnostics:
        assert str(each)
        for span in filter(None, [each.span, *(edit.span for edit in each.edits)]):
            assert 0 <= span.start <= span.end <= len(found.source.text)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("sum(t)", "sum(t) - exp(b)"),
        ("1 - t", "1 + t"),
        ("C = 1 in (0, inf)", "C = -1"),
        ("x + b", "x - b"),
        ("minimize exp(u)", "maximize exp(u) + u"),
        ("var u", "var u >= 0\nvar v"),
        ("K = 1", "K = -1"),
        ("then\n", ""),
    ],
)
def test_an_earlier_version_of_the_model_hides_no_report(old, new):
    text = f"{SOFT}\nthen\nparam K = 1\nvar u\nminimize exp(u) + K * exp(-u) + u\n"
    earlier, source = analyse(source_of(text, "m")), source_of(text.replace(old, new), "m")
    assert not earlier.diagnostics
    expected = [*map(str, analyse(source).diagnostics)]
    assert expected and [*map(str, analyse(source, earlier.program).diagnostics)] == expected
