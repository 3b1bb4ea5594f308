"""The table in docs/models.md says what the models and `explain` say."""

import re
from pathlib import Path

import numpy as np
import pytest

import svmdsl
from svmdsl import backends, catalog
from svmdsl.language import tree
from tests.samples import separable

PAGE = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
ROWS = [
    [cell.strip() for cell in line.strip("|").split("|")]
    for line in PAGE.splitlines()
    if line.startswith("| `")
]
ALL, METHODS = (
    set(re.split(r",\s|\sand\s", each)) for each in re.findall(r'"all" is ([^.]*)\.', PAGE)
)


def data_for(model):
    """Give a sample, less some labels if the model is for rows that have none."""
    if not model.request.unlabelled:
        return "separable"
    data = separable(0)
    return {**data, "y": np.where(np.arange(40) % 3, data["y"], np.nan)}


def takes(model, solver):
    try:
        return model.explain(data_for(model), solver=solver).solver == solver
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
    found = model.explain(data_for(model))
    assert kind == ", solved as ".join(dict.fromkeys([found.written.kind, found.solved.kind]))
    installed = {backend.name for backend in backends.available() if backend.version()} & ALL
    listed = ALL if solvers == "all" else set(solvers.split(", "))
    assert {solver for solver in installed if takes(model, solver)} == listed & installed
    listed = {"all": METHODS, "none": set()}.get(methods, set(methods.split(", ")))
    assert {method for method in {*METHODS, "proximal"} if takes(model, method)} == listed
