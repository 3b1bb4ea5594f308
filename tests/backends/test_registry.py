import subprocess
import sys

import pytest

from svmdsl.backends import available, find
from svmdsl.errors import SvmError


def test_every_backend_is_found_by_its_name():
    installed = [backend for backend in available() if backend.version()]
    assert installed and [find(backend.name) for backend in installed] == installed
    assert find("HiGHS").name == "highs"


def test_an_unknown_name_gets_a_guess_and_the_list():
    with pytest.raises(SvmError, match=r"(?s)'higs'.*did you mean highs\?.*the solvers are: highs"):
        find("higs")


def test_a_missing_solver_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(type(find("highs")), "version", lambda self: None)
    with pytest.raises(SvmError, match="pip install highspy"):
        find("highs")


def test_listing_the_solvers_imports_none_of_them():
    code = (
        "import sys, svmdsl.backends as b; [each.version() for each in b.available()];"
        "print(sorted({'pyomo', 'highspy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
