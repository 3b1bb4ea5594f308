"""Each name is resolved to one symbol, and no figure depends on what a symbol is called."""

from functools import cache
from random import Random

import numpy as np
import pytest

import svmdsl
from svmdsl import catalog
from svmdsl.diagnostics import analyse
from svmdsl.editor.names import Names
from svmdsl.language import parse
from svmdsl.language.uses import uses
from tests.samples import clouds

HIDING = """data X[n, d]
var x[d] >= 0
let f(x[d]) = sum((x[i]) for i in d)
minimize f(x) + ‖x‖ + sum(max(i for i in 1..2) for x in n)
subject to f: x[i] >= 1 for i in d
let sum = (dual(f))
decision(x[d]) = f(x)
"""
SUGGESTIVE = "w b t a M C X x i n d xi alpha margin balance slack rho max_1 norm_1 max_1_1 t_ β w'"
"""What a stage might take for a slack, a normal or an intercept, or give to a block of its own."""


def renamed(analysis, names):
    """The text with a new name for each symbol in `names`."""
    text = analysis.source.text
    for span, symbol in reversed(Names(analysis).places.items()):
        text = text[: span.start] + names.get(symbol, symbol.name) + text[span.end :]
    return text


def test_every_written_name_leads_to_its_own_symbol():
    analysis = analyse(parse(HIDING).source)
    symbols = dict.fromkeys(Names(analysis).places.values())
    names = {each: f"{each.name}{each.span.line}{each.kind[0]}" for each in symbols}
    assert renamed(analysis, names) == (
        "data X1d[n1a, d1a]\n"
        "var x2v[d1a] >= 0\n"
        "let f3f(x3p[d1a]) = sum((x3p[i3i]) for i3i in d1a)\n"
        "minimize f3f(x2v) + ‖x2v‖ + sum(max(i4i for i4i in 1..2) for x4i in n1a)\n"
        "subject to f5c: x2v[i5i] >= 1 for i5i in d1a\n"
        "let sum6l = (dual(f5c))\n"
        "decision(x7p[d1a]) = f3f(x7p)\n"
    )


def test_a_hidden_name_is_not_used():
    program = parse(HIDING)
    assert uses(program, program.decision) == {"f"}
    assert program.symbols["f"].is_known and not program.symbols["sum"].is_known


def figures(text, names, program):
    target, data = program.target, clouds(0, n=16, d=2, apart=2.5)
    if program.task == "regression":
        data["y"] = data["X"] @ [1, -2] + np.sin(np.arange(16))
    elif program.class_axis:
        data["y"] = np.arange(16) % 3
    elif not any(each.name in ("C", "nu") for each in program.symbols.values()):
        data = clouds(0, n=16, d=2, apart=9.0)
    given = {names.get(program.symbols[k], k): v for k, v in data.items() if k in ("X", target)}
    result = svmdsl.parse(text).solve(given)
    fit, new = result.fit, clouds(1, n=8, d=2)["X"]
    assert result.solved
    return {
        "objective": result.objective,
        "support": fit.support,
        "margin": fit.margin,
        "half width": fit.half_width,
        "band": fit.edges and (fit.edges.lower, fit.edges.upper),
        "w": fit.w,
        "decisions": result.decision_function(new),
        "predictions": result.predict(new),
    }


@cache
def as_shipped(model):
    analysis = analyse(catalog.source(model))
    return analysis, figures(analysis.source.text, {}, analysis.program)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("model", catalog.names())
def test_renaming_everything_changes_no_figure(model, seed):
    analysis, expected = as_shipped(model)
    program, symbols = analysis.program, list(dict.fromkeys(Names(analysis).places.values()))
    if program.task == "regression":  # nothing but the name `y` marks a target with no classes
        symbols.remove(program.symbols["y"])
    pool = SUGGESTIVE.split() + [f"name{each}" for each in range(len(symbols) // 2)]
    names = dict(zip(symbols, Random(f"{model} {seed}").sample(pool, len(symbols)), strict=True))
    text = renamed(analysis, names)
    for figure, value in figures(text, names, program).items():
        wanted = expected[figure]
        wanted = None if wanted is None else pytest.approx(wanted, rel=1e-6, abs=1e-7)
        assert value == wanted, (figure, text)
