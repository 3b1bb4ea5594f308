"""Imports run one way, as the table in docs/architecture.md says."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
TABLE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
PACKAGES = TABLE.partition("## Packages")[2].partition("\n## ")[0]
LAYERS = dict(re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|$", PACKAGES, re.M))
ANYWHERE = {"errors", "files", "options", "progress", "shifted", "wording"}


def imported(file):
    """Less `report` in a method, which is how an object shows itself, or for its annotation."""
    module = ast.parse(file.read_text(encoding="utf-8"))
    classes = [node for node in module.body if isinstance(node, ast.ClassDef | ast.If)]
    in_methods = {node for each in classes for node in ast.walk(each)}
    for node in ast.walk(module):
        if node in in_methods and getattr(node, "module", "").startswith("svmdsl.report"):
            continue
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_the_table_lists_every_package():
    found = {path.stem for path in (ROOT / "svmdsl").iterdir() if path.suffix in ("", ".py")}
    assert {name for name in found if not name.startswith("_")} == {*LAYERS, *ANYWHERE}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports(layer):
    above = list(LAYERS)[: list(LAYERS).index(layer)]
    allowed = above if "all above" in LAYERS[layer] else re.findall(r"\w+", LAYERS[layer])
    home = ROOT / "svmdsl" / layer
    files = list(home.rglob("*.py")) or [home.with_suffix(".py")]
    names = {name for file in files for name in imported(file)}
    used = {name.split(".")[1] for name in names if name.startswith("svmdsl.")}
    assert used <= {layer, *allowed, *ANYWHERE}
