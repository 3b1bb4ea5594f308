import gzip
import io
import os
import sys
import tempfile
import threading

import pytest

from svmdsl import progress
from svmdsl.data import read
from svmdsl.errors import SvmError

TEXTS = {
    "csv": b"\xef\xbb\xbfa,b,y\r\n1,2,-1\r\n3,0,1\r\n",
    "libsvm": b"-1 1:1 2:2\n1 1:3\n",
}


def pipe_in(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
@pytest.mark.parametrize("way", ["file", "standard input", "pipe"])
def test_text_arrives_in_any_way(load, tmp_path, monkeypatch, way, text, pack):
    source = tmp_path / "data"
    if way == "file":
        source.write_bytes(pack(text))
    elif way == "standard input":
        source = "-"
        pipe_in(monkeypatch, pack(text))
    elif hasattr(os, "mkfifo"):
        os.mkfifo(source)
        threading.Thread(target=source.write_bytes, args=[pack(text)], daemon=True).start()
    else:
        pytest.skip("no named pipes")
    arrays = load(source).arrays
    assert (arrays["X"] @ [1, 10]).tolist() == [21, 3]
    assert arrays["y"].tolist() == [-1, 1]


def test_a_pipes_copy_is_removed_and_it_is_read_once(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    pipe_in(monkeypatch, b"1,2\n")
    assert [column.values.tolist() for column in read("-").content.columns] == [[1], [2]]
    assert not list(tmp_path.iterdir())
    with pytest.raises(SvmError, match="only once"):
        read("-")


@pytest.mark.parametrize("rows", [1, 50_000])
def test_a_gzip_file_that_is_cut_short(load, tmp_path, rows):
    path = tmp_path / "data.csv.gz"
    path.write_bytes(gzip.compress(b"a,y\n" + b"1,0\n2,1\n" * rows)[:-9])
    with pytest.raises(SvmError, match="cut short"):
        load(path)


def test_reading_reports_how_far_it_is(load, save):
    shares = []
    with progress.listening(lambda doing, share: shares.append(share)):
        data = load(save("a,b,y\n" + "1,2,0\n3,4,1\n" * 50_000), encoding="utf-8")
    known = [share for share in shares if share is not None]
    assert known == sorted(known) and known[0] < known[-1] == 1
    assert data.arrays["X"].tolist() == [[1, 2], [3, 4]] * 50_000
