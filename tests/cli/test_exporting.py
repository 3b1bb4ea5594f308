"""`svmdsl export` on a saved fit."""

import pytest
from pytest import approx

from svmdsl.results.saving import exporting

SAVE = "solve hard_margin --data hang.csv --save hang.fit"


def test_a_hyperplane_for_libsvm(run, tmp_path):
    """Li Hang's w = (1/2, 1/2) and b = -2. LIBSVM's decision is for its first label."""
    run(SAVE)
    ran = run("export hang.fit -o hang.model")
    assert ran.words == "kernel linear, with 1 vector features 1:x1, 2:x2 wrote hang.model"
    header, vector = (tmp_path / "hang.model").read_text().split("SV\n")
    lines = dict(line.split(" ", 1) for line in header.splitlines())
    assert (lines["label"], float(lines["rho"])) == ("-1 1", approx(-2))
    assert [*map(float, vector.replace(":", " ").split())] == approx([-1, 1, 0.5, 2, 0.5])


def test_an_onnx_file_is_described(run, tmp_path):
    pytest.importorskip("onnx")
    run(SAVE)
    said = run("export hang.fit -o hang.onnx").words
    assert "X (a matrix of width 2) features x1, x2 outputs prediction, decision" in said
    assert b"hang" not in (tmp_path / "hang.onnx").read_bytes()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("export hang.fit", "-o fit.onnx"),
        ("export hang.fit -o hang.lp", "end its name in .onnx, or in .model"),
        ("export hang.fit -o hang.fit", "would replace the input"),
        ("export hang.fit --data hang.csv -o hang.onnx", "no option but -o"),
        ("export soft_margin -o hang.onnx", "--save FIT"),
        ("export hang.csv -o hang.model", "is not a saved fit"),
        ("export absent.fit -o hang.model", "absent.fit"),
        ("export hang.fit -o hang.onnx", 'pip install ".[onnx]"'),
    ],
)
def test_mistakes(line, said, run, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "find_spec", lambda name: None)
    run(SAVE)
    ran = run(line)
    assert ran.code == 2 and said in ran.err
    assert {each.name for each in tmp_path.iterdir()} == {"hang.csv", "hang.fit"}
