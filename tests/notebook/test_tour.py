"""The example notebook, run in a real kernel."""

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from tests.pages import ROOT


def tour():
    return nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)


def test_it_is_stored_without_outputs():
    notebook = tour()
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


@pytest.mark.slow
def test_it_runs_until_a_mistake_that_is_added_at_its_end(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = tour()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    mistake, after = map(nbformat.v4.new_code_cell, ["%%svm\nvar w\nminimize v", "1"])
    notebook.cells += [mistake, after]
    with pytest.raises(CellExecutionError):
        NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()

    assert cells[0].outputs == []
    for cell in cells[1:]:
        (output,) = cell.outputs
        assert "data" in output, output
        if cell.source.startswith("%%svm"):
            assert r"\text{minimize}" in output.data["text/latex"]
        elif cell.source.endswith(".plot()"):
            assert len([kind for kind in output.data if kind.startswith("image/")]) == 1
        else:
            assert "<table" in output.data["text/html"]
            assert "optimal" in output.data["text/html"]
    assert "knn" in cells[-1].outputs[0].data["text/html"]

    (error,) = mistake.outputs
    assert error.traceback[0].startswith("error: ") and " 3 | minimize v" in error.traceback
    assert after.execution_count is None
