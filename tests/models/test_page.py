"""The table in docs/models.md says what the models and `explain` say."""

import re
from pathlib import Path

import pytest

import svmdsl
from svmdsl import backends, catalog
from svmdsl.language import tree

PAGE = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
ROWS = [
    [cell.strip() for cell in line.strip("|").split("|")]
    for line in PAGE.splitlines()
    if line.startswith("| `")
]
ALL, METHODS = (
    set(re.split(r",\s|\sand\s", each)) for each in re.findall(r'"all" is ([^.]*)\.', PAGE)
)


def takes(model, solver):
    try:
        return model.explain("separable", solver=solver).solver == solver
    except svmdsl.SvmError:
        return False


def test_every_model_has_a_row():
    assert sorted(row[0].strip("`") for row in ROWS) == catalog.names()


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0].strip("`"))
def test_a_row_is_true(row):
    name, _, parameters, kind, solvers, methods = row
    model = svmdsl.load(name.strip("`"))
    stated = re.findall(r"`(\w+)(?: = (.*?))?`", parameters)
    for (called, default), param in zip(stated, model.program.all(tree.Param), strict=True):
        assert called == param.name and default in ("", param.default.span.text)
    found = model.explain("separable")
    assert kind == ", solved as ".join(dict.fromkeys([found.written.kind, found.solved.kind]))
    installed = {backend.name for backend in backends.available() if backend.version()} & ALL
    listed = ALL if solvers == "all" else set(solvers.split(", "))
    assert {solver for solver in installed if takes(model, solver)} == listed & installed
    listed = {"all": METHODS, "none": set()}.get(methods, set(methods.split(", ")))
    assert {method for method in {*METHODS, "proximal"} if takes(model, method)} == listed
