import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The tests run in parallel, where BLAS threads only get in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Many tests start Python, which must not compile svmdsl and its libraries again each time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports every library. Keep the garbage collector from searching all their
    objects, then and afterwards."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_sessionfinish():
    """Let what was frozen be collected, before the interpreter takes its modules apart."""
    gc.unfreeze()


@pytest.fixture(scope="session")
def public():
    """The folder of public data sets, which is kept outside the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not here")
    return folder
