import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import svmdsl
from svmdsl.data import reading

HANG = {"X": np.array([[3.0, 3], [4, 3], [1, 1]]), "y": [1, 1, -1]}


def test_a_comparison_is_a_sequence_of_results():
    found = svmdsl.compare(["hard_margin", "soft_margin"], HANG, params={"C": 10})
    assert [result.model for result in found] == ["hard_margin", "soft_margin"]
    assert len(found) == 2 and found["soft_margin"] is found[-1] and "hard_margin" in found
    assert [result.params for result in found] == [{}, {"C": 10}]
    assert [result.objective for result in found] == approx([0.5**0.5, 0.25])
    assert "Same hyperplane: hard_margin and soft_margin." in str(found)
    with pytest.raises(svmdsl.SvmError, match="did you mean 'soft_margin'"):
        found["soft_margn"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_formulations_that_agree(form):
    models = ["max_margin", "soft_margin", "hard_margin"]
    found = svmdsl.compare(models, {**HANG, "X": form(HANG["X"])}, params={"C": 0.1})
    assert found.hyperplanes == (("max_margin", "hard_margin"), ("soft_margin",))


def test_each_model_runs_on_each_solver():
    found = svmdsl.compare("hard_margin", HANG, solvers=["highs", "auto"])
    assert found.names == ("hard_margin on highs", "hard_margin on auto")


def test_models_of_one_name_are_told_apart(tmp_path):
    path = tmp_path / "hard_margin.svm"
    path.write_text(svmdsl.load("soft_margin").source)
    assert svmdsl.compare(["hard_margin", path], HANG).names == ("hard_margin", str(path))
    twice = [svmdsl.parse(path.read_text())] * 2
    assert svmdsl.compare(twice, HANG).names == ("model (1)", "model (2)")


def test_each_file_is_read_once(monkeypatch):
    opened, locate = [], reading._locate
    monkeypatch.setattr(reading, "_locate", lambda name: opened.append(name) or locate(name))
    renamed = svmdsl.parse(svmdsl.load("hard_margin").source.replace("X", "Z"))
    svmdsl.compare(["soft_margin", renamed], "separable", test="rings")
    assert opened == ["separable", "rings"]


@pytest.mark.parametrize(
    ("models", "more", "said"),
    [
        (["hard_margin", "max_margin"], {"params": {"C": 1}}, "none of the models has"),
        ([], {}, "nothing to compare"),
        (["hard_margin"], {"solvers": []}, "nothing to compare"),
        (["hard_margin"], {"standardise": True}, "no option standardise"),
    ],
)
def test_bad_input(models, more, said):
    with pytest.raises(svmdsl.SvmError, match=said):
        svmdsl.compare(models, HANG, **more)
