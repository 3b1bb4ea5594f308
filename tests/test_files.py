"""No write replaces an input, and none is left half done."""

import os
import stat
import sys

import pytest

import svmdsl
from svmdsl.files import replacing, write_text

ROWS = "x1,x2,y\n3,3,1\n4,3,1\n1,1,-1\n"
posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs links and modes")

WRITERS = {
    "out.fit": lambda path, data: svmdsl.load("m.svm").solve(**data).save(path),
    "one.png": lambda path, data: svmdsl.load("m.svm").solve(**data).plot(path),
    "all.png": lambda path, data: svmdsl.compare("m.svm", **data).plot(path),
    "out.csv": lambda path, data: svmdsl.compare("m.svm", **data).to_csv(path),
    "out.html": lambda path, data: svmdsl.compare("m.svm", **data).to_html(path),
}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {"m.svm": svmdsl.load("hard_margin").source, "train.csv": ROWS, "test.csv": ROWS}
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    yield
    assert {name: (tmp_path / name).read_text(encoding="utf-8") for name in texts} == texts


@posix
@pytest.mark.parametrize(
    ("output", "read", "link"),
    [
        ("out.fit", "m.svm", os.symlink),
        ("one.png", "test.csv", os.link),
        ("all.png", "train.csv", os.symlink),
        ("out.csv", "test.csv", os.symlink),
        ("out.html", "m.svm", os.link),
    ],
)
def test_python_replaces_no_input_through_a_link(inputs, output, read, link):
    link(read, output)
    with pytest.raises(svmdsl.SvmError, match=f"would replace the input .*{read}"):
        WRITERS[output](output, {"data": "train.csv", "test": "test.csv"})


@posix
@pytest.mark.parametrize(("side", "read"), [("a.row", "train.csv"), ("a.col", "m.svm")])
def test_an_export_replaces_no_input_with_a_side_file(inputs, side, read):
    os.symlink(read, side)
    with pytest.raises(svmdsl.SvmError, match="would replace the input"):
        svmdsl.load("m.svm").export("a.nl", "train.csv")
    assert not os.path.exists("a.nl")


@posix
def test_an_export_replaces_none_of_its_own_files(inputs):
    os.symlink("a.nl", "a.row")
    with pytest.raises(svmdsl.SvmError, match=r"also the output a\.nl"):
        svmdsl.load("m.svm").export("a.nl", "train.csv")


def test_a_write_that_is_stopped_leaves_the_old_file_alone(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        assert scratch.parent == tmp_path
        scratch.write_text("new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@posix
def test_a_file_keeps_its_rights_and_a_new_one_has_the_usual(tmp_path):
    old, new, usual = (tmp_path / name for name in ("old", "new", "usual"))
    old.touch(0o640)
    usual.touch()
    write_text(old, "text")
    write_text(new, "text")
    assert stat.S_IMODE(old.stat().st_mode) == 0o640 & usual.stat().st_mode
    assert new.stat().st_mode == usual.stat().st_mode
