"""The typeset model says what the file says, and pdflatex takes it."""

import shutil
import subprocess

import pytest

import svmdsl
from svmdsl import catalog
from tests.pages import BLOCK, ROOT, output_of

HEAD = """data X[n, d]
data Q[n, n]
data y[n]
data cost[items]
param C = 1
var w[d]
var a[n]
var b
"""
SUM = r"\sum_{i=1}^{n}"
NORM = r"\lVert w \rVert"

EXPRESSIONS = {
    "1/2 * norm(w)^2": rf"\frac{{1}}{{2}} {NORM}_{{2}}^{{2}}",
    "½‖w‖₁": rf"\frac{{1}}{{2}} {NORM}_{{1}}",
    "norm(X)": r"\lVert X \rVert_{F}",
    "norm(X, inf)": r"\lVert \operatorname{vec}(X) \rVert_{\infty}",
    "1/2 * a @ Q @ a": r"\frac{1}{2} a^{\top} Q a",
    "a @ X": r"X^{\top} a",
    "X.T @ (a * y)": r"X^{\top} (a \odot y)",
    "(a @ y) * w": r"(a^{\top} y) w",
    "(a @ y)^2": r"(a^{\top} y)^{2}",
    "sum(a * y)": SUM + " a_{i} y_{i}",
    "sum((X @ w - y)^2)": SUM + r" (X_{i}^{\top} w - y_{i})^{2}",
    "sum(X.T @ a)": r"\sum_{j=1}^{d} X_{:,j}^{\top} a",
    "sum(X[:, 2])": SUM + " X_{i,2}",
    "sum(a) * b": rf"\left({SUM} a_{{i}}\right) b",
    "C * sum(a) * b": rf"\left(C {SUM} a_{{i}}\right) b",
    "sum(a)^2": rf"\left({SUM} a_{{i}}\right)^{{2}}",
    "sum(a + b)": SUM + " (a_{i} + b)",
    "mean(a)": rf"\frac{{1}}{{n}} {SUM} a_{{i}}",
    "sum(a[i] * sum(y) for i in n)": SUM + r" a_{i} \sum_{j=1}^{n} y_{j}",
    "sum(a[i] for i in 2..n if y[i] > 0)": r"\sum_{\substack{i=2 \\ y_{i} > 0}}^{n} a_{i}",
    "max(cost) / items": r"\frac{1}{\lvert \mathrm{items} \rvert} \, \max_{k \in \mathrm{items}} "
    r"\mathrm{cost}_{k}",
    "b - (C - b)": "b - (C - b)",
    "b + (-C + b)": "b + (-C + b)",
    "b * -C": "b (-C)",
    "-b^2 + (-b)^2": "-b^{2} + (-b)^{2}",
    "(b^2)^3": "(b^{2})^{3}",
    "2 * 3 * (1/2)": r"2 \cdot 3 \cdot \frac{1}{2}",
    "2.5e-7^2": r"(2.5 \cdot 10^{-7})^{2}",
    "b if C > 0 else 2": r"\begin{cases} b & \text{if } C > 0 \\ 2 & \text{otherwise} \end{cases}",
    "1 if not (C > 0 or C < -1) else 0": r"\mathbf{1}[\neg (C > 0 \text{ or } C < -1)]",
    "[a[i] - a[i - 1] for i in 2..n]": "(a_{i} - a_{i - 1})_{i=2}^{n}",
}

AWKWARD = """data цена_1[строки] = [1, 2, 3]
data 重量[строки, 2] = [[1, 2], [3, 4], [5, 6]] >= 0
param gamma = 1
param γ = 2 in {1, 2}
param größe = 1e-9
param _ = 1
param a_b__c_ = 1
param café = 3 integer >= 1
var w'[строки] in [0, цена_1]
var β₀
var x_max''[2] integer <= 4
var input
var Δt
let end(p) = p if p > 0 else 0 if p == 0 else -p
minimize sum(w'^2) + β₀^2 + x_max''[1]^2 + gamma * γ * größe * _ * a_b__c_ * café * Δt
subject to
  my_row: 重量.T @ w' >= x_max'' + input
let λ = dual(my_row) * end(2)
"""  # noqa: RUF001


def typeset(text):
    return svmdsl.parse(text).latex()


def examples():
    page = (ROOT / "docs" / "language.md").read_text(encoding="utf-8")
    texts = [text for kind, _, text in BLOCK.findall(page) if kind == "svm"]
    lets = "".join(f"let r{place} = {each}\n" for place, each in enumerate(EXPRESSIONS))
    long = HEAD + "minimize " + " + ".join(f"{each} * b" for each in range(300))
    models = map(svmdsl.parse, [*texts, AWKWARD, HEAD + lets + "minimize b", long])
    return [*map(svmdsl.load, catalog.names()), *models]


@pytest.mark.parametrize(("written", "expected"), EXPRESSIONS.items())
def test_an_expression(written, expected):
    assert f"&& r = {expected} \\\\" in typeset(f"{HEAD}let r = {written}\nminimize b")


def test_the_soft_margin_is_the_textbooks():
    rows = svmdsl.load("soft_margin").latex().splitlines()
    assert rows[2].startswith(r"& \underset{w,\, b,\, t}{\text{minimize}} && \frac{1}{2}")
    assert rows[3] == (
        r"& \text{subject to} && y_{i} (w^{\top} X_{i} + b) \ge 1 - t_{i},"
        r" \quad i = 1, \dots, n \\"
    )
    assert rows[4].startswith(r"& && t_{i} \ge 0, \quad i = 1, \dots, n")


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("gamma", r"\gamma"),
        ("ξ", r"\xi"),
        ("β₀", r"\beta_{0}"),
        ("u_max", r"u_{\mathrm{max}}"),
        ("w_1", r"\mathrm{w\_1}"),
        ("big_M", r"\mathrm{big\_M}"),
        ("café", r"\mathrm{caf\acute{e}}"),
        ("b'", "{b'}"),
    ],
)
def test_a_name(name, symbol):
    assert f"&& {symbol} = 7" in typeset(f"{HEAD}let {name} = 7\nminimize b")


def test_awkward_names_stay_apart_and_are_explained():
    model = svmdsl.parse(AWKWARD)
    notes, display = model.latex().split("\\[\n")
    assert display.isascii()
    assert r"\mathrm{gamma} \, \gamma" in display
    assert "% name1 stands for строки\n" in notes
    assert r"\text{строки}" in model._repr_latex_()


def test_the_command_and_the_notebook_show_the_same():
    model = svmdsl.load("soft_margin")
    assert output_of("svmdsl explain soft_margin --latex") == model.latex() + "\n"
    assert model._repr_latex_() == f"$${model.latex()[2:-2]}$$"


@pytest.mark.parametrize("option", ["--json", "--data separable", "--set C=2", "--solver highs"])
def test_options_that_would_do_nothing_are_refused(option):
    with pytest.raises(svmdsl.SvmError, match="takes no other option"):
        output_of(f"svmdsl explain soft_margin --latex {option}")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_pdflatex_takes_every_example(tmp_path):
    body = "\n\n".join(model.latex() for model in examples())
    (tmp_path / "all.tex").write_text(
        "\\documentclass{article}\\usepackage{amsmath,amssymb}\n"
        f"\\begin{{document}}\n{body}\n\\end{{document}}\n",
        encoding="utf-8",
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "all.log").read_text(encoding="latin-1")
    assert done.returncode == 0, log[-2000:]
    assert "Missing character" not in log
