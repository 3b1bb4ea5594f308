"""Loops compile once, wherever the package is installed."""

import importlib.util
import sys

import numpy as np
import pytest

from svmdsl import progress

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
