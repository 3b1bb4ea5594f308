"""Loops compile once, wherever the package is installed."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from svmdsl import progress
from tests.samples import overlapping

SOURCE = """
from svmdsl.backends.compiled import loop

@loop("f8(f8[::1])")
def least(values):
    found = float("inf")
    for value in values:
        found = min(found, value)
    return found
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    (tmp_path / "some_loops.py").write_text(SOURCE)
    spec = importlib.util.spec_from_file_location("some_loops", tmp_path / "some_loops.py")

    def least():
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "some_loops", module)
        spec.loader.exec_module(module)
        assert module.least(np.array([3.0, 2.0, np.inf])) == 2
        return module.least

    return least


def test_compiling_is_reported_and_done_once(load):
    heard = []
    with progress.listening(lambda doing, share: heard.append(doing)):
        assert not load().stats.cache_hits
    assert "compiling" in heard[0]
    assert load().stats.cache_hits


def test_a_read_only_install_uses_the_users_cache(load, tmp_path):
    (tmp_path / "__pycache__").touch()  # no folder can be made there, even by root
    load()
    assert load().stats.cache_hits


def test_with_nowhere_to_write_it_compiles_each_time(load, tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "user").touch()
    load()
    assert not load().stats.cache_hits


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("content", [b"", b"not what Numba wrote"])
def test_a_damaged_cache_is_written_again(load, tmp_path, suffix, content):
    load()
    (file,) = (tmp_path / "__pycache__").glob(f"*.{suffix}")
    file.write_bytes(content)
    load()
    assert load().stats.cache_hits


WITHOUT = """
import sys
from importlib import metadata

version = metadata.version
metadata.version = lambda name: version("not installed" if name == "piqp" else name)
sys.modules["numba"] = sys.modules["piqp"] = None

import svmdsl
from scipy import sparse
from tests.samples import overlapping

result = svmdsl.load("soft_margin").with_kernel("rbf").solve(overlapping(0, 450), {"gamma": 0.5})
print(result.status, result.objective)

# Each of 1,200 rows has a feature of its own, so w is y and the objective is 600.
data = {"X": sparse.eye_array(1200, format="csr"), "y": [1, -1] * 600}
result = svmdsl.load("soft_margin").solve(data, {"C": 2})
assert result.status == "optimal" and abs(result.objective - 600) < 1e-4, result
"""


def test_other_solvers_answer_without_numba_and_piqp():
    X, y = overlapping(0, 450).values()
    peer = SVC(gamma=0.5, tol=1e-8).fit(X, y)
    a = peer.dual_coef_[0]
    optimum = np.abs(a).sum() - a @ rbf_kernel(peer.support_vectors_, gamma=0.5) @ a / 2
    status, objective = subprocess.check_output([sys.executable, "-c", WITHOUT], text=True).split()
    assert status == "optimal" and float(objective) == pytest.approx(optimum)
