"""Smooth functions reach Pyomo, and .nl files, as formulas."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from pyomo.core import Constraint
from pytest import approx

import svmdsl
from svmdsl.errors import SvmError

SEMIDEFINITE = "var M[2, 2] psd\nminimize trace(M)"


@pytest.mark.parametrize(
    "objective, formula",
    [
        ("minimize log(1 + exp(x))", "log(1 + exp(x))"),
        ("minimize exp(x)", "exp(x)"),
        ("maximize log(x)", "log(x)"),
        ("minimize x * log(x)", "x*log(x)"),
        ("minimize x^1.5", "x**1.5"),
        ("maximize x^0.25", "x**0.25"),
    ],
)
def test_to_pyomo_writes_the_function(objective, formula):
    model = svmdsl.parse(f"var x in [1, 2]\n{objective}").to_pyomo()
    assert any(formula in str(row.expr) for row in model.component_data_objects(Constraint))


@pytest.mark.skipif(not shutil.which("ipopt"), reason="Ipopt is not installed")
def test_ipopt_solves_an_exported_file(tmp_path):
    """The three parts are least at x = log 3, at z = 1, and at v = 0."""
    text = """var x\nvar z\nvar v[2]\nminimize (log(1 + exp(x)) + 3 * log(1 + exp(-x))
        + z - log(2 * z) + norm(v - [1, 1], 3) + norm(v + [1, 1], 3) + norm(v)^2)"""
    svmdsl.parse(text).export(tmp_path / "smooth.nl")
    log = subprocess.run(
        ["ipopt", "smooth.nl"], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    optimum = np.log(4 * (4 / 3) ** 3) + 1 - np.log(2) + 2 ** (4 / 3)
    assert float(re.search(r"Objective\.+: +\S+ +(\S+)", log)[1]) == approx(optimum, rel=1e-6)


@pytest.mark.skipif(not shutil.which("ipopt"), reason="Ipopt is not installed")
@pytest.mark.parametrize(
    "text, optimum",
    [
        ("var u >= 0\nminimize u^1.5 - 3 * u", -4),
        ("var u in [0, 0.5]\nminimize u * log(u)", -1 / np.e),
        ("var u >= 0\nminimize u - log(u) - 2 * u^0.25 + u / 2", -0.5),
        ("var u[2] >= 0\nminimize norm(u, 1.5)\nsubject to\n sum(u) >= 2", 2 ** (2 / 3)),
    ],
)
def test_ipopt_starts_inside_the_domain(text, optimum, tmp_path):
    model = svmdsl.parse(text)
    assert model.solve(solver="pyomo:ipopt").objective == approx(optimum)
    model.export(tmp_path / "m.nl")
    log = subprocess.run(["ipopt", "m.nl"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert float(re.search(r"Objective\.+: +\S+ +(\S+)", log)[1]) == approx(optimum, rel=1e-5)


@pytest.mark.parametrize(
    "text, name, message",
    [
        ("var x\nminimize exp(x) - x", "a.lp", "an .lp file cannot hold an exponential"),
        ("var x[2]\nminimize norm(x, 3)", "a.mps", "an .mps file cannot hold a power"),
        (SEMIDEFINITE, "a.nl", "cannot hold a semidefinite matrix"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(text, name, message, tmp_path):
    with pytest.raises(SvmError, match=message) as caught:
        svmdsl.parse(text).export(tmp_path / name)
    assert caught.value.span is not None
    assert not list(tmp_path.iterdir())


def test_to_pyomo_refuses_a_semidefinite_matrix():
    with pytest.raises(SvmError, match="cannot hold a semidefinite matrix"):
        svmdsl.parse(SEMIDEFINITE).to_pyomo()
