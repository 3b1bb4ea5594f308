"""The notation for arrays and sets, and that of pasted mathematics."""

import pytest

import svmdsl
from svmdsl.errors import SvmError
from svmdsl.language import parse
from svmdsl.language.printing import latex
from svmdsl.language.printing.printer import unparse

HEAD = "data X[n, d]\ndata y[n]\ndata A[d, d]\nvar w[d]\nvar b\n"


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        ("wᵀX[1] + b", "w @ X[1] + b"),
        ("w^T w + w^Tw + w^{T}w + w^⊤ w", "w @ w + w @ w + w @ w + w @ w"),
        ("½ wᵀ A w", "0.5 * (w @ A @ w)"),
        ("(w - 1)ᵀ A (w - 1)", "(w - 1) @ A @ (w - 1)"),
        ("y * wᵀXᵀ", "y * (w @ X.T)"),
        ("X^T @ y", "X.T @ y"),
        ("Xᵀ[1]", "X.T[1]"),
        ("wᵀabs(w)", "w @ abs(w)"),
        ("2 / ⟨w, w + 1⟩", "2 / (w @ (w + 1))"),
        ("⟨A, A⟩", "sum(A * A)"),
        ("∑(y[i] for i = 1..n)", "sum(y[i] for i in 1..n)"),
        ("∑(X[i, j] for i = 1, ..., n, j = 1,…,d)", "sum(X[i, j] for i in 1..n, j in 1..d)"),
        ("∑(y[i] for i = 1, 2, ..., n)", "sum(y[i] for i in 1..n)"),
        ("∑(y[i] ∀ i ∈ {2, ..., n})", "sum(y[i] for i in 2..n)"),
    ],
)
def test_pasted_mathematics(pasted, typed):
    assert parse(f"{HEAD}let e = {pasted}") == parse(f"{HEAD}let e = {typed}")


def test_labels_that_may_be_missing_are_printed_and_typeset():
    program = parse("data y[n] in {-1, 1} or missing\nvar b")
    assert parse(unparse(program)) == program
    assert r"\{-1, 0, 1\}^{n}" in latex.for_paper(program)


def test_a_declared_t_is_a_power():
    assert "let e = w^T\n" in unparse(parse(f"{HEAD}param T = 2\nlet e = w^T"))


@pytest.mark.parametrize(
    ("text", "typeset"),
    [
        ("var u[2 * d + 1, n]", r"\mathbb{R}^{(2 d + 1) \times n}"),
        ("data c[d - 1] >= 0", r"j = 1, \dots, d - 1"[1:]),
        ("let f(p[d + 1]) = p @ concat(w, b)", r"p^{\top} (w; b)"),
        ("let e = X[2, 1..2] + X[1..3, 2..3][1]", r"_{:,2:3}"),
        ("let e = trace(diag(w)) + diag(A)[1]", r"\operatorname{tr}(\operatorname{diag}(w))"),
        ("let e = norm(w[j] for j in d if j > 1)", r"\lVert (w_{j})_{j = 1, \dots, d,\, j > 1}"),
        (
            "var t[i in n, j in n if y[i] == y[j]] >= 0",
            r"t_{ij} = 0 \ \text{ unless } y_{i} = y_{j}",
        ),
    ],
)
def test_printed_and_typeset(text, typeset):
    program = parse(HEAD + text)
    assert parse(unparse(program)) == program
    assert typeset in latex.for_paper(program)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("var u[d + 1]\nlet e = X @ u", "cannot contract the axis d with the axis d + 1"),
        ("let e = concat(w, b) + w", "cannot add a vector of length d + 1 to a vector over d"),
        ("var u[b + 1]", "a length must be known before the solve"),
        ("let e = concat(X, 1)", "`concat` joins vectors and numbers"),
        ("let e = trace(X)", "`trace` takes a square matrix"),
        ("let e = w[0..2]", "indices start at 1"),
        ("let e = w[3..2]", "this slice has no entries"),
        ("let e = [sum(w[1..j]) for j in d]", "a slice's length cannot depend on an index"),
        ("minimize sum(w[1..b])", "the end of a range must be known"),
        ("minimize sign(b)", "the argument of `sign` must be known"),
        ("var t[i in n if w[1] > 0]", "a condition must be known"),
        ("var t[n if y > 0]", "a filter needs an index for each axis"),
        ("var t[i in n, j in i..n]", "a var's entries are counted from 1"),
        ("data z[i in n if i > 1]", "only a var's axes take indices"),
        ("data z[n] in {0, 1} or missing", "only labels in {-1, 1} may be missing"),
        ("data z[n] in {-1, 1} or missing", "only the target may be missing"),
        ("let e = w * wᵀ", "a transposed vector comes first"),
        ("let e = w @ w^T", "a transposed vector comes first"),
        ("let e = ⟨X, w⟩", "an inner product takes two arrays over the same axes"),
        ("param T = 2\nlet e = w^T w", "an operator is missing"),
        ("let e = ∑ w", "`∑` needs parentheses"),
        ("let e = sum(i for i = 1, 3, ..., n)", "a range goes up by 1"),
        ("let e = sum(i for i = n)", "a range needs its two ends"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(SvmError) as caught:
        parse(HEAD + text)
    assert message in caught.value.message


def test_an_array_over_a_range_has_the_length_of_the_range():
    """The array is [2, 3, 1], whose squares about its mean add up to 2."""
    text = "data v[d] = [1, 2, 3]\nvar b\nminimize sum((concat([v[j] for j in 2..d], 1) - b)^2)"
    model = svmdsl.parse(text)
    assert model.solve().objective == pytest.approx(2)
    assert model.dual().solve().objective == pytest.approx(2)
