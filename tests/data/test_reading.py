import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from svmdsl.data import read
from svmdsl.data.catalog import BUNDLED, sample_path, samples
from svmdsl.errors import SvmError

DRAWN = [name for name in samples() if name not in BUNDLED]


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(SvmError, match="did you mean 'separable'"):
        read("seperable")
    with pytest.raises(SvmError, match="there are no files in"):
        read(tmp_path)


def test_what_is_loaded_is_not_read_again():
    loaded = read("rings")
    assert read(loaded) is loaded


def test_an_archive_binds_by_key(load, tmp_path):
    np.savez(tmp_path / "a.npz", X=[[1], [2]], y=["b", "a"], extra=[0])
    data = load(tmp_path / "a.npz")
    assert data.arrays["y"].tolist() == [1, -1]
    assert "extra" in data.notes[0]


def test_an_archive_of_objects_is_not_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([{}], dtype=object))
    with pytest.raises(SvmError, match="Python objects"):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("name", "loader"),
    [
        ("iris", load_iris),
        ("wdbc", load_breast_cancer),
        ("wine", load_wine),
        ("digits", load_digits),
    ],
)
def test_scikit_learns_samples_keep_their_names(load, name, loader):
    data, bunch = load(name, labels="classes"), loader()
    np.testing.assert_array_equal(data.arrays["X"], bunch.data)
    assert list(data.schema.feature_names) == list(bunch.feature_names)
    labels = data.schema.decode(data.arrays["y"])
    assert labels.tolist() == bunch.target_names[bunch.target].tolist()


def test_a_file_comes_before_a_sample_of_its_name(load, save, monkeypatch):
    monkeypatch.chdir(save("a,y\n1,0\n2,1\n", "iris").parent)
    assert load("iris").arrays["X"].tolist() == [[1], [2]]


def test_the_samples_are_the_generators():
    made = runpy.run_path(str(Path(__file__).with_name("make_samples.py")))["texts"]()
    assert {name: sample_path(name).read_text() for name in DRAWN} == made


def separates(X, y):
    rows = -y[:, None] * X
    return linprog(np.zeros(X.shape[1]), rows, -np.ones(len(y)), bounds=(None, None)).success


@pytest.mark.parametrize("name", DRAWN)
def test_only_separable_has_a_separating_line_and_it_is_tilted_and_off_the_origin(load, name):
    X, y = map(load(name).arrays.get, "Xy")
    affine = np.column_stack([X, np.ones(len(y))])
    assert separates(affine, y) == (name == "separable")
    assert not any(separates(np.delete(affine, k, axis=1), y) for k in range(3))
