"""An atom is found from a composition, however that is written."""

import pytest

from svmdsl.atoms import Atom
from svmdsl.language import applications, parse, unparse

SPELLINGS = ("log(1 + exp(e))", "e * log(e)", "log(sum(exp(e)))", "norm(e)^2 / u")
HEAD = "data c[d]\nvar w[d]\nvar b\nlet z = exp(b - 1)\nlet g = log(b)\n"


@pytest.mark.parametrize(
    ("text", "spelling", "arguments"),
    [
        ("log(1 + exp(-w))", "log(1 + exp(e))", ["-w"]),
        ("log(exp(-w) + 1)", "log(1 + exp(e))", ["-w"]),
        ("log(z + 1)", "log(1 + exp(e))", ["b - 1"]),
        ("log(2 + exp(w))", None, ["2 + exp(w)"]),
        ("log(1 - exp(w))", None, ["1 - exp(w)"]),
        ("log(w + c) * (w + c)", "e * log(e)", ["w + c"]),
        ("b * g", "e * log(e)", ["b"]),
        ("log(sum(exp(w)))", "log(sum(exp(e)))", ["w"]),
        ("log(sum(exp(w[j]) for j in d if j > 1))", "log(sum(exp(e)))", ["w[j]"]),
        ("‖w - c‖² / b", "norm(e)^2 / u", ["w - c", "b"]),
        ("norm(w, 1)^2 / b", None, ["norm(w, 1)^2", "b"]),
    ],
)
def test_spellings(monkeypatch, text, spelling, arguments):
    found = applications.application(spelt(monkeypatch, text))
    assert found.atom.spellings == ((spelling,) if spelling else ())
    assert [unparse(each) for each in found.arguments] == arguments
    assert (found.over is not None) == (" for " in text)


def test_a_letter_stands_for_one_thing(monkeypatch):
    assert applications.application(spelt(monkeypatch, "b * log(b + 1)")) is None
    assert applications.application(spelt(monkeypatch, "sum(b * g for b in d)").body) is None


def spelt(monkeypatch, text):
    atoms = [type("Spelt", (Atom,), {"spellings": (each,)})() for each in SPELLINGS]
    patterns = [(atom, applications.template(atom.spellings[0])) for atom in atoms]
    monkeypatch.setattr(applications, "_patterns", lambda: patterns)
    return parse(f"{HEAD}let found = {text}").symbols["found"].body
