"""Imports run one way, as the table in docs/architecture.md says."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
TABLE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
PACKAGES = TABLE.partition("## Packages")[2].partition("\n## ")[0]
LAYERS = dict(re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|$", PACKAGES, re.M))
ANYWHERE = {"child", "errors", "files", "flags", "interrupts", "options", "progress", "shifted"}
ANYWHERE |= {"clusters", "views", "wording"}


def imported(name):
    """The other packages that this one imports anywhere: in functions and for annotations too."""
    home, names = ROOT / "svmdsl" / name, set()
    for file in list(home.rglob("*.py")) or [home.with_suffix(".py")]:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
    return {each.split(".")[1] for each in names if each.startswith("svmdsl.")} - {name}


def test_the_table_lists_every_package():
    found = {path.stem for path in (ROOT / "svmdsl").iterdir() if path.suffix in ("", ".py")}
    assert {name for name in found if not name.startswith("_")} == {*LAYERS, *ANYWHERE}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports(layer):
    above = list(LAYERS)[: list(LAYERS).index(layer)]
    allowed = above if "all above" in LAYERS[layer] else re.findall(r"\w+", LAYERS[layer])
    assert imported(layer) <= {*allowed, *ANYWHERE}


def test_the_packages_import_each_other_in_no_circle():
    graph = {name: imported(name) for name in (*LAYERS, *ANYWHERE)}
    assert set(TopologicalSorter(graph).static_order()) == graph.keys()
