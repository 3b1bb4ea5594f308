import pytest

from svmdsl.data import DataOptions, Request, Wanted, prepare


@pytest.fixture
def load():
    """Read and prepare a source for a model of X[n, d], y[n] and any `more` arrays."""

    def load(source, labels="binary", more=(), **given):
        target = (Wanted("y", ("n",)),) if labels else ()
        request = Request(
            (Wanted("X", ("n", "d")), *target, *more), "y" if labels else None, labels
        )
        options = DataOptions(**given)
        return prepare(source, request, options)

    return load


@pytest.fixture
def save(tmp_path):
    def save(text, name="data.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save
