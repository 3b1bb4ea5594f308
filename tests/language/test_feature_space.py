"""The `kernel` statement, and what may be done on its axis."""

import pytest
from pygments.token import Keyword

import svmdsl
from svmdsl.errors import SvmError
from svmdsl.language import parse, unparse
from svmdsl.notebook.lexer import SvmLexer

HEAD = """data X[n, d]
kernel φ(p[d]) @ φ(q[d]) = (1 + p @ q)^2
var w[φ]
var W[3, φ]
"""


@pytest.mark.parametrize(
    ("line", "place", "says"),
    [
        ("minimize w @ w + w[1]", "w[1]", "an index looks at single features"),
        ("minimize sum(W[1, j] for j in d)", "W[1, j]", "an index"),
        ("minimize sum(1 for j in φ)", "j in φ", "single features"),
        ("var v[φ] >= 0", ">= 0", "a domain"),
        ("minimize norm(abs(w))", "abs(w)", "`abs`"),
        ("minimize 2 * norm(w, 1)", "norm(w, 1)", "the 1-norm"),
        ("minimize ‖w‖∞", "‖w‖∞", "the inf-norm"),
        ("minimize sum(w)", "sum(w)", "`sum`"),
        ("minimize norm(w + 1)", "w + 1", "this `+`"),
        ("minimize norm(w * w)", "w * w", "this `*`"),
        ("minimize norm(w^2)", "w^2", "this `^`"),
        ("minimize w @ [1, 2]", "w @ [1, 2]", "this `@`"),
        ("minimize norm(w[1..2])", "w[1..2]", "single features"),
        ("minimize norm(concat(w, 1))", "concat(w, 1)", "single features"),
        ("let m = max(W[c] for c in 1..3)", "max(W[c] for c in 1..3)", "single features"),
        ("let v = w if n > 1 else 1", "w if n > 1 else 1", "this choice"),
        ("subject to\n w >= 0", "w >= 0", "this constraint"),
        ("subject to\n w == 1", "w == 1", "this constraint"),
        ("let f(v[2]) = v[1]\nminimize f(w)", "f(w)", "`f`"),
        ("data u[φ]", "data u[φ]", "single features"),
        ("minimize w @ w / φ", "φ", "has no length"),
        ("let S = φ(X).T @ φ(X)", "φ(X).T @ φ(X)", "two axes"),
        ("minimize w @ X[1]", "w @ X[1]", "φ(X[1])"),
        ("minimize w @ φ(X[:, 1])", "X[:, 1]", "maps a vector over d"),
        ("var c[d]\nminimize w @ φ(c)", "c", "must be known"),
        ("var c[d]\nlet f(p[d]) = w @ φ(p)\nminimize f(c)", "p", "must be known"),
        ("kernel ψ(p[d]) @ φ(q[d]) = 1", "kernel ψ(p[d]) @ φ(q[d])", "one map"),
        ("kernel ψ(p[d]) @ ψ(q[d]) = p * q", "p * q", "a single value"),
        ("kernel ψ(p[d]) @ ψ(q[d]) = w @ w", "w @ w", "must be known"),
        ("kernel ψ(p[d]) = 1", "=", "the form is kernel φ"),
    ],
)
def test_refusals(line, place, says):
    with pytest.raises(SvmError) as caught:
        parse(HEAD + line)
    assert caught.value.span.text == place
    assert says in caught.value.brief


def test_kernel_is_still_a_name():
    text = "param kernel = 2\nvar x\nsubject to\nkernel: x >= kernel\nx <= 3\nkernel <= x"
    assert len(parse(text).constraints) == 3
    tokens = SvmLexer().get_tokens(HEAD + "let z = kernel if abs(n) > 1 else kernel(X[1])")
    assert [word for kind, word in tokens if kind in Keyword].count("kernel") == 1


def test_printing_and_typesetting():
    model = svmdsl.parse(HEAD + "minimize sum(w^2) + norm(W @ φ(X[1]))")
    assert parse(unparse(model.program)) == model.program
    latex = model.latex()
    assert r"\varphi(p)^{\top} \varphi(q) = " in latex
    assert r"w \in \mathcal{H}_{\varphi}" in latex and r"W \in \mathcal{H}_{\varphi}^{3}" in latex
    assert r"w^{\top} w" in latex
