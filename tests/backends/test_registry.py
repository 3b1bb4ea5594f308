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
        "print(sorted({'pyomo', 'highspy', 'clarabel', 'piqp', 'pyscipopt'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("name", ["clarabel", "piqp"])
def test_a_solver_of_arrays_is_loaded_on_request_and_never_imports_pyomo(name):
    code = (
        "import sys, svmdsl.backends as b; from tests.backends.problems import LI_HANG;"
        f"solver = b.find('{name}'); solver.load(LI_HANG, b.Settings());"
        f"print('{name}' in sys.modules);"
        "print(solver.solve(LI_HANG, b.Settings()).status, 'pyomo' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["True", "optimal", "False"]
