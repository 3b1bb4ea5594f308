"""Every line of a derivation holds at the solved point, and the whole compiles."""

import re
import shutil
import subprocess
import sys

import pytest

import svmdsl
from svmdsl.language import tree, unparse
from tests.duality.test_conjugates import DATA, HEAD
from tests.duality.test_strong_duality import SHIPPED, random_data, settings_for

OWN = [
    "minimize ½‖w‖² + C * sum(max(0, 1 - y * (X @ w + b)))",
    "var p[n] in [0.1, 1]\nmaximize sum(log(p)) - ‖w‖² - b^2\ns.t. p <= X @ w + b",
    "var u[j in d if j > 1] <= 0\nminimize norm(w - u, 3) + b^2 + sum(u^2)\ns.t. X @ w + b >= y",
    "var M[d, d] psd\nminimize trace(M) + ‖w‖² + b^2\ns.t. X[i] @ M @ X[i] + b >= y[i] for i in n",
]


def cases():
    for name in SHIPPED:
        yield pytest.param(svmdsl.load(name), id=name)
    for name in ("soft_margin", "svdd", "svr"):
        yield pytest.param(svmdsl.load(name).with_kernel("rbf"), id=f"{name} rbf")
    for place, text in enumerate(OWN):
        yield pytest.param(svmdsl.parse(HEAD + text), id=f"own {place}")


def over(text, row):
    loops = ", ".join(map(unparse, row.loops)) or "once in 1..1"
    return f"max({text} for {loops}{f' if {unparse(row.condition)}' if row.condition else ''})"


def price(name, gradients):
    """A bound's multiplier is not in the dual. It is what makes its own gradient 0."""
    pattern = re.compile(rf"(?<!\w){name}(\[[^]]*\])?")
    row = next(each for each in gradients if pattern.search(unparse(each.sides[1])))
    at_0, at_1 = (f"({pattern.sub(value, unparse(row.sides[1]))})" for value in "01")
    value = f"{at_0} / ({at_0} - {at_1})"
    value += f" if {unparse(row.condition)} else 0" if row.condition else ""
    loops = ", ".join(map(unparse, row.loops))
    return f"let {name} = " + (f"[{value} for {loops}]" if loops else value)


@pytest.mark.slow
@pytest.mark.parametrize("model", list(cases()))
def test_each_line_holds_at_the_optimum(model):
    found = model.derivation()
    lines = [line for step in found.steps for line in step.lines if not line.of_one_row]
    gradients = [line.relation for line in lines if line.is_gradient]
    assert len(gradients) == len(found.primal.all(tree.Var))
    added = [v.name for v in found.names.all(tree.Var) if v.name not in found.dual.symbols]
    values, misses = [], []
    for line in lines:
        row = line.relation
        # A quadratic form over a multiplier is 0 where both are.
        sides = [f"({unparse(each)})".replace("/ α[l]", "/ (α[l] + 1e-12)") for each in row.sides]
        values += [] if row.operators else sides
        for left, sign, right in list(zip(sides, row.operators, sides[1:]))[line.is_gradient :]:  # noqa: B905
            gap = f"{left} - {right}" if right != "(0)" else left
            miss = {"==": f"norm({gap})", "<=": f"max({gap})", ">=": f"max(-({gap}))"}[sign]
            misses.append(over(miss, row))
    zero = f"0 * norm({found.dual.all(tree.Var)[0].name})"
    checks = [f"let check{k} = {text} + {zero}" for k, text in enumerate(values + misses)]
    text = "\n".join([found.dual.source.text, *(price(e, gradients) for e in added), *checks])
    data = DATA if model.name == "model" else random_data(model, 0)
    result = svmdsl.parse(text).solve(data, settings_for(model))
    assert result.status == "optimal" and len(values) >= 2
    for place, check in enumerate(values + misses):
        if place < len(values):
            assert result[f"check{place}"] == pytest.approx(result.objective, abs=1e-5), check
        else:
            assert result[f"check{place}"] < 1e-5, check


def test_the_soft_margin_reads_like_a_lecture():
    text = " ".join(str(svmdsl.load("soft_margin").derivation()).split())
    expected = [
        "2. The Lagrangian",
        "L = 1/2 * norm(w)^2 + C * sum(t) - sum(α[i] * (y[i] * (X[i] @ w + b) + t[i] - 1)",
        "3. Stationarity",
        "so w = sum(α[i] * y[i] * X[i] for i in n)",
        "∂L/∂t[i] = C - α[i] - β[i] = 0 for i in n so α[i] <= C",
        "4. Complementary slackness",
        "β[i] * t[i] = 0",
        "5. Substitution",
        "6. The dual",
        "sum(α) - 1/2 * sum(α[i] * α[j] * y[i] * y[j] * (X[i] @ X[j]) for i in n, j in n)",
    ]
    assert re.search(".*".join(map(re.escape, expected)), text), text


def test_a_letter_that_the_model_uses_is_no_multiplier():
    model = svmdsl.parse("param alpha = 1\nvar β\nminimize β^2\ns.t. β >= alpha")
    assert [var.name for var in model.dual(greek=True).program.all(tree.Var)] == ["γ"]


def command(*words):
    line = [sys.executable, "-m", "svmdsl", "dual", "soft_margin", *words]
    return subprocess.run(line, capture_output=True, encoding="utf-8", check=True).stdout


def test_the_command():
    model = svmdsl.load("soft_margin")
    assert command("--steps") == f"{model.derivation()}\n"
    typeset = command("--latex", "--kernel", "rbf")
    assert r"\alpha_{i} \alpha_{j} y_{i} y_{j} K(X_{i}, X_{j})" in typeset


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    odd = svmdsl.parse("var höhe_1[2]\nminimize ‖höhe_1 − 1‖₁")
    models = [odd, *(case.values[0] for case in cases())]
    body = "\n\n".join(model.derivation().latex() for model in models)
    head = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{head}\n{body}\n\\end{{document}}\n", encoding="ascii")
    line = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    run = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-1500:]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_gradient_is_typeset_as_the_vector_that_it_is(kernel):
    typeset = svmdsl.load("soft_margin").with_kernel(kernel).derivation().latex()
    assert r"{\partial w} = w - \sum_{i=1}^{n} \alpha_{i} y_{i}" in typeset


@pytest.mark.parametrize(
    ("model", "sentence"),
    [
        ("soft_margin", r"Where $\mathcal{L}$ is least over $w$, $b$ and $t$, its"),
        ("hard_margin", r"squared first, to $\frac{1}{2} \lVert w \rVert_{2}^{2}$."),
        ("max_margin", r"maximising $M$ with $\lVert w \rVert_{2} = 1$,"),
        ("logistic", r"$\alpha$ for $\log(1 + \exp(-y_{i} (w^{\top} X_{i} + b)))$."),
    ],
)
def test_the_sentences_hold_typeset_mathematics_wherever_that_can_be_shown(model, sentence):
    found = svmdsl.load(model).derivation()
    assert sentence in found.latex() and sentence in found._repr_markdown_()
    assert any(sentence in step.prose for step in found.steps)
    assert all(step.formulas for step in found.steps)
    assert not set("`$\\") & set(str(found) + svmdsl.load(model).dual().source)


@pytest.mark.parametrize("name", ["soft_margin", "svr", "svdd"])
def test_a_kernels_dual_and_decision_are_written_with_k(name):
    dual = svmdsl.load(name).with_kernel("rbf").derivation().dual
    for statement in (dual.decision, *dual.all(tree.Objective)):
        assert "K(X[i], " in unparse(statement) and "φ" not in unparse(statement)


def test_latex2mathml_reads_every_formula():
    convert = pytest.importorskip("latex2mathml.converter").convert
    for model in (svmdsl.load("nu_svm").with_kernel("rbf"), svmdsl.load("max_margin")):
        for step in model.derivation().steps:
            for formula in (*step.formulas, *re.findall(r"\$(.+?)\$", step.prose)):
                assert not re.search(r"\\|&<|1ex", convert(formula)), formula
