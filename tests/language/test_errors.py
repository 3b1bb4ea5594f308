"""Each slip is reported at its place, with its cause and its fix."""

import re

import pytest

from svmdsl.errors import SvmError
from svmdsl.language import parse

HEAD = """\
data X[n, d]
data y[n] in {-1, 1}
param C = 1
var w[d]
var b
var t[n] >= 0
"""

# The lines after HEAD, the text under the carets, and words that the report must hold.
SYNTAX = [
    ("minimize 2 w[1]", "2 w", "write 2 * w"),
    ("minimize 2b", "2b", "write 2 * b"),
    ("minimize 1/2 ‖w‖²", "2 ‖", "write 2 * ‖"),
    ("s.t. y[i] (w @ X[i]) >= 1 for i in n", "] (", "never implied"),
    ("minimize C (b + 1)", "C (b + 1)", "C * (...)"),
    ("s.t. t(1) >= 0", "t(1)", "t[...]"),
    ("s.t. b => 1", "=>", "write >="),
    ("s.t. b =< 1", "=<", "write <="),
    ("var u => 0", "=>", "write >="),
    ("minimize b // cost", "//", "starts with #"),
    ("minimize (b + 1\nsubject to\n b >= 0", "(", "never closed"),
    ("minimize sum(t]", "(", "`]` comes first"),
    ("minimize b)", ")", "closes nothing"),
    ("minimize ‖w", "‖", "never closed"),
    ("minimize ‖w‖_p", "_p", "norm(w, p)"),
    ("minimize |b|", "|b|", "abs(b)"),
    ("minimize b;", ";", "one statement a line"),
    ("minimize 1. * b", ".", "needs a digit"),
    ("minimize 1e999 * b", "1e999", "too large"),
    ("minimize w' w", "w' w", "w @ x"),
    ("minimize b +\nsubject to\n b >= 0", "", "ends after `+`: expected a value"),
    ("minimize", "", "expected a value"),
    ("minimize b * * b", "*", "expected a value"),
    ("minimize b subject b", "b subject", "operator is missing"),
    ("minimize t[i] for i in n", "for", "sum(e for i in n)"),
    ("minimize b var u", "var", "new line"),
    ("Minimize b", "Minimize", "did you mean `minimize`?"),
    ("min b", "min", "did you mean `minimize`?"),
    ("subjectto\n b >= 0", "subjectto", "did you mean `subject to`?"),
    ("Subject To\n b >= 0", "Subject", "did you mean `subject to`?"),
    ("b >= 0", "b >= 0", "after `subject to`"),
    ("r = 2", "r = 2", "let r = ..."),
    ("s.t. t[i] >= 0  i in n", "i", "`for` is missing"),
    ("s.t. t[i] >= 0, i in n", ",", "`for` is missing"),
    ("minimize sum(t[i], i in n)", "i in", "`for` is missing"),
    ("s.t. t[i] >= 0, for i in n", ",", "remove the comma"),
    ("s.t. t[i] >= t[j] for i, j in n", "i,", "for i in n, j in n"),
    ("s.t. t[i] >= 0 for all i in n", "all i", "for i in n"),
    ("s.t. t[i] >= 0 for i in 3", "3", "1..n"),
    ("s.t. t[i] >= 0 for i in 1:n", "i in 1:n", "i in 1..n"),
    ("s.t. t[i] >= 0 forall i in n", "forall", "did you mean `for`?"),
    ("s.t. t[i] >= 0 for i in n where i > 1", "where", "did you mean `if`?"),
    ("var u in 4", "4", "`(` or `[` or `{`"),
    ("s.t. b + 1", "b + 1", "compares nothing"),
    ("s.t. b >= 1\n - t[1]", "- t[1]", "end the line above"),
    ("s.t. b in [0, 1]", "in", "chain"),
    ("s.t. b >= 0 and b <= 1", "and", "own line"),
    ("s.t. b >= 1 if C > 0 else 2", "else", "parentheses"),
    ("param p = 1 if C > 0 else 2", "if", "parentheses"),
    ("let r = 1 if C > 0", "", "expected `else`"),
    ("var in", "in", "keyword"),
    ("var inf", "inf", "keyword"),
    ("let data = 1", "data", "keyword"),
    ("s.t.\n data: b >= 0", "data", "keyword"),
    ("var u, v", ",", "one declaration"),
    ("var z binary", "binary", "in {0, 1}"),
    ("var u = 1", "1", "let u"),
    ("var u == 1", "== 1", "domain"),
    ("var u[0]", "0", "1 or more"),
    ("var u(d)", "var u(d)", "var u[d]"),
    ("var u >= 0 > 1", "> 1", "same side"),
    ("var u integer in {0, 1}", "in {0, 1}", "by itself"),
    ("var u in {1, 1}", "in {1, 1}", "twice"),
    ("param p", "param p", "needs a default"),
    ("param p[d] = 1", "param p[d] = 1", "data p[d] = 1"),
    ("let r[n] = y", "[", "let r = X @ w + b"),
    ("decision = b", "decision", "decision(x[d])"),
    ("let r = [t[i] for i in n if i > 1]", "i > 1", "no filter"),
]
NAMES = [
    ("minimize c * b", "c", "did you mean `C`?"),
    ("minimize nrom(w)", "nrom", "did you mean `norm`?"),
    ("minimize dot(w, w)", "dot", "w @ w"),
    ("minimize w' @ w", "w'", "prime is part of a name"),
    ("s.t. t_i >= 0 for i in n", "t_i", "t[i]"),
    ("s.t. t[i] >= 0", "i", "for i in n"),
    ("minimize sum(t[i] for i in n) + t[i]", "i", "for i in n"),
    ("minimize u\nvar u", "u", "on line 8"),
    ("var u[m]\ndata A[m]", "var u[m]", "before it is declared"),
    ("let f(p) = f(p)", "f", "no recursion"),
    ("var w", "var w", "line 4"),
    ("var n", "var n", "already an axis"),
    ("var u[m]", "var u[m]", "no data gives the axis `m`"),
    ("var u[N]", "var u[N]", "did you mean `n`?"),
    ("var u[C]", "var u[C]", "a param, not an axis"),
    ("data A[C]", "data A[C]", "a param, not an axis"),
    ("s.t. b >= 0 for i in y", "i in y", "not an axis"),
    ("s.t. b >= 0 for i in n, i in d", "i in d", "already an index"),
    ("s.t. b >= 0 for d in n", "d in n", "already an axis"),
    ("let f(p, p) = p", "p", "already a parameter"),
    ("s.t. c1: b >= 0\n c1: b <= 1", "c1: b <= 1", "already a constraint"),
    ("s.t. b: b >= 0", "b: b >= 0", "already a var"),
    ("s.t. c1: b >= 0\nlet r = c1", "c1", "dual(c1)"),
    ("var mean\nminimize mean(t)", "mean(t)", "hides the built-in"),
    ("minimize norm", "norm", "norm(w)"),
    ("let f(p) = p\nminimize f", "f", "f(p)"),
    ("minimize b\nmaximize b", "maximize b", "at most one objective"),
]
AXES = [
    ("s.t. y + w >= 1", "y + w", "X @ w"),
    ("s.t. y >= w", "y >= w", "y is over n, w is over d"),
    ("let r = X * w", "X * w", "use @"),
    ("let r = X + X.T", "X + X.T", ".T"),
    ("let r = w @ X", "w @ X", "did you mean X @ w?"),
    ("let r = X @ X", "X @ X", ".T"),
    ("let r = C @ w", "C @ w", "with *"),
    ("let r = b.T", "b.T", "cannot transpose"),
    ("let r = [1, 2] + [1, 2, 3]", "[1, 2] + [1, 2, 3]", "length 2"),
    ("let r = [1, 2] + y + w", "[1, 2] + y + w", "over n"),
    ("let r = [[1, 2], [3]]", "[3]", "length 1"),
    ("let r = w + [w[j] for j in 2..d]", "w + [w[j] for j in 2..d]", "over 2..d"),
    ("let r = max(y, 0, w)", "max(y, 0, w)", "cannot compare"),
    ("let r = w if y > 0 else 0", "w if y > 0 else 0", "cannot mix"),
    ("minimize t", "t", "sum(...)"),
    ("minimize w[0]", "0", "start at 1"),
    ("minimize w[-1]", "-1", "the last is [d]"),
    ("minimize w[1.5]", "1.5", "whole number"),
    ("var u[3]\nminimize u[4]", "4", "out of range"),
    ("minimize w[1, 1]", "w[1, 1]", "too many indices"),
    ("minimize sum(w[i] for i in n)", "i", "runs over n"),
    ("data c[n] in k\nminimize sum(w[c[i]] for i in n)", "c[i]", "runs over k"),
    ("let r = w[y]", "y", "single value"),
    ("let r = sum(t[i] for i in n if y > 0)", "y > 0", "one entry at a time"),
    ("let r = sum(t[i] for i in n if y[i])", "y[i]", "y[i] != 0"),
    ("let r = sum(y > 0)", "y > 0", "(1 if y > 0 else 0)"),
    ("let r = sum(j for j in 1..inf)", "inf", "whole number"),
    ("let r = [[1 for j in 1..i] for i in n]", "[1 for j in 1..i]", "cannot depend"),
    ("let r = abs(t[i] for i in n)", "abs(t[i] for i in n)", "abs([e for i in n])"),
    ("let r = norm(w, 0.5)", "0.5", "at least 1"),
    ("let r = abs(b, b)", "abs(b, b)", "2 arguments"),
    ("let f(p[d]) = p @ w\nlet r = f(y)", "y", "a vector over d"),
    ("let f(p) = p\nlet r = f(1, 2)", "f(1, 2)", "write f(p)"),
    ("var u[n] >= [1 for j in d]", "[1 for j in d]", "cannot be a bound"),
    ("data c = [1, 2]", "[1, 2]", "data c[d]"),
    ("data p[m] = [1, 2]\ndata q[m] = [1, 2, 3]", "[1, 2, 3]", "but 2 in `p`"),
    ("decision(x[d]) = w * x", "w * x", "must be a number"),
    ("decision(x[n]) = t @ x", "x[n]", "decision(x[d])"),
    ("decision(x) = x", "x", "decision(x[d])"),
]
DOMAINS = [
    ("var u in [1, 0]", "in [1, 0]", "no number"),
    ("var u >= inf", ">= inf", "no number"),
    ("var u in {0, 1, 3}", "in {0, 1, 3}", "evenly spaced"),
    ("var u[n] in k", "in k", "only a data vector"),
    ("data c[n] in n", "in n", "axis of their own"),
    ("param p = 0 in (0, inf)", "0", "outside the domain"),
    ("param p = 1.5 integer", "1.5", "outside the domain"),
    ("data c[m] = [1, -2] >= 0", "-2", "outside the domain"),
    ("s.t. b != 0", "b != 0", "cannot be a constraint"),
    ("s.t. 0 <= b >= 1", "0 <= b >= 1", "one way"),
]
UNKNOWNS = [
    ("var u >= b", "b", "as a constraint"),
    ("param p = b", "b", "must be known"),
    ("minimize 2^b", "b", "an exponent"),
    ("minimize w[b]", "b", "an index"),
    ("minimize norm(w, b)", "b", "order"),
    ("minimize sum(1 for j in 1..b)", "b", "range"),
    ("minimize sum(w[j] for j in d if b > 0)", "b", "a condition"),
    ("s.t. t[i] >= 1 for i in n if t[i] > 0", "t[i]", "a condition"),
    ("s.t. c: b >= 0\nminimize dual(c)", "dual(c)", "after the solve"),
    ("s.t. c: b >= 0\nlet r = dual(c)\nlet s = r\n b <= s", "dual(c)", "after the solve"),
    ("s.t. c: 0 <= b <= 1\nlet r = dual(c)", "dual(c)", "chain"),
    ("s.t. low: b >= 0\nlet r = dual(lwo)", "lwo", "did you mean `low`?"),
    ("s.t. c: t[j] >= 0 for i in n, j in 1..i\nlet r = dual(c)", "dual(c)", "no array"),
]
STRICT = [
    ("minimize b\ns.t. m: t[i] > b for i in n", "t[i] > b", "m: t[i] >= b  for i in n"),
    ("var u > 0\nminimize u", "> 0", "var u >= 0"),
    ("var u in (0, 1)\nmaximize u", "in (0, 1)", "var u in (0, 1]"),
    ("var u > 0\nmaximize u + b", "> 0", "var u >= 0"),
    ("maximize b\ns.t. 0 < b < 1", "b < 1", "0 < b <= 1"),
    ("maximize b\ns.t. b > t[1]", "b > t[1]", "b >= t[1]"),
    ("let r = 2 * b\nmaximize r\ns.t. r > 0", "r > 0", "r >= 0"),
]


def refusal(text):
    with pytest.raises(SvmError) as caught:
        parse(text, "mine.svm")
    return caught.value


@pytest.mark.parametrize("lines, place, words", SYNTAX + NAMES + AXES + DOMAINS + UNKNOWNS + STRICT)
def test_a_slip_is_placed_and_explained(lines, place, words):
    error = refusal(HEAD + lines)
    assert error.span.text == place
    assert words in str(error)
    assert not re.search(r"\b_?[A-Z][A-Z_]{2,}\b|\$END", str(error).replace("UTF-8", ""))


def test_the_whole_report():
    assert str(refusal(HEAD + "minimize b\nsubject to\n  margin: y + w >= 1\n")) == (
        "cannot add a vector over n to a vector over d\n"
        "  --> mine.svm:9:11\n"
        "   |\n"
        " 9 |   margin: y + w >= 1\n"
        "   |           ^^^^^ y is over n, w is over d\n"
        "help: for a vector over n, write X @ w"
    )


@pytest.mark.parametrize("text", ["", "\n\n", "# only a comment", "data X[n, d]"])
def test_a_model_needs_an_unknown(text):
    assert "no unknowns" in refusal(text).message


def test_a_multiclass_decision_scores_every_class():
    text = "data X[n, d]\ndata y[n] in k\nvar w[d]\ndecision(x[d]) = w * x"
    assert "must be a vector over k" in refusal(text).message


@pytest.mark.parametrize("labels", ["data p[n] in {-1, 1}\ndata q[n] in k", "data y[n, m]"])
def test_unclear_labels_are_not_taken_for_an_outlier_model(labels):
    text = f"data X[n, d]\n{labels}\nvar w[d]\ndecision(x[d]) = w @ x"
    assert "which data" in refusal(text).message


def test_a_report_holds_no_terminal_escape():
    assert "\x1b" not in str(refusal(HEAD + "minimize q  # \x1b[31m"))
