"""Every format, under a name that says nothing about it."""

import bz2
import gzip
import io
import pickle
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from svmdsl.data import read
from svmdsl.errors import SvmError

X = np.array([[0.5, 1], [1.25, 0], [3, 0], [4.5, 7]])
y = np.array([0, 0, 1, 1])
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
LIBSVM = b"0 1:0.5 2:1\n0 1:1.25\n1 1:3\n1 1:4.5 2:7\n"


def written(write, *arguments, **options):
    stream = io.BytesIO()
    write(stream, *arguments, **options)
    return stream.getvalue()


def parquet(frame=FRAME):
    pytest.importorskip("pyarrow")
    return frame.to_parquet()


def zipped(name, content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, content)
    return stream.getvalue()


BINARY = {
    "xlsx": lambda: written(FRAME.to_excel, engine="openpyxl"),
    "npz": lambda: written(np.savez, X=X, y=y),
    "packed npz": lambda: written(np.savez_compressed, X=X, y=y),
    "mat 4": lambda: written(savemat, {"X": X, "y": y}, format="4"),
    "mat 7": lambda: written(savemat, {"X": X, "y": y}, do_compression=True),
    "parquet": parquet,
    "csv.gz": lambda: gzip.compress(FRAME.to_csv().encode()),
    "libsvm.gz": lambda: gzip.compress(LIBSVM),
}
EVERY = BINARY | {"csv": lambda: FRAME.to_csv().encode(), "libsvm": lambda: LIBSVM}


@pytest.fixture
def store(tmp_path):
    def store(content, name="data.csv"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return store


def check(data):
    assert sparse.csr_array(data.arrays["X"]).toarray().tolist() == X.tolist()
    assert data.arrays["y"].tolist() == [-1, -1, 1, 1]


@pytest.mark.parametrize("kind", EVERY)
def test_the_content_decides_the_format(load, store, monkeypatch, kind):
    content = EVERY[kind]()
    check(load(store(content, "data.xlsx" if "csv" in kind else "data.csv")))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    check(load("-"))


@pytest.mark.parametrize(
    "variables",
    [
        {"X": sparse.csc_array(X), "Y": ["no", "no", "yes", "yes"]},
        {"train": {"X": X, "y": np.array([*"aabb"], dtype=object)}},
    ],
    ids=["sparse, characters and a capital", "a struct and cells"],
)
def test_matlabs_own_types(load, store, variables):
    check(load(store(written(savemat, variables))))


def test_a_matlab_file_that_ends_scipys_process(store):
    content = bytearray(written(savemat, {"X": X}))
    content[content.index(X.tobytes("F")) - 8] = 14  # the numbers' type
    with pytest.raises(SvmError, match="damaged"):
        read(store(content))


def test_a_header_that_looks_like_a_signature(load, store):
    for name in ("PAR1", "PK", "MATLAB", "BZh1"):
        check(load(store(FRAME.rename(columns={"a": name}).to_csv(index=False).encode())))


@pytest.mark.parametrize("kind", BINARY)
def test_a_file_cut_short_is_refused(load, store, kind):
    content = BINARY[kind]()
    for size in (3, len(content) // 2):
        with pytest.raises(SvmError):
            load(store(content[:size]))
    with pytest.raises(SvmError, match="damaged or cut short"):
        load(store(content[:-9]))


@pytest.mark.parametrize("kind", [kind for kind in BINARY if not kind.startswith("mat")])
def test_a_changed_byte_gives_data_or_a_message(load, store, kind):
    content, random = BINARY[kind](), np.random.default_rng(0)
    for _ in range(25):
        changed = bytearray(content)
        changed[random.integers(len(content))] = random.integers(256)
        with suppress(SvmError):
            assert np.isfinite(load(store(changed)).arrays["y"]).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(400), "-v7"),
        (b"# Created by Octave 9.2.0\n# name: X\n 1 2\n 3 4\n", "-v7"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old .xls"),
        (pickle.dumps([1]), "pickle"),
        (bz2.compress(LIBSVM), "bzip2"),
        (zipped("data.csv", "a,y"), "unpack it"),
        (gzip.compress(written(np.save, X)), "unpack it"),
        (written(savemat, {"X": {"s": {"t": 1}}}), "no arrays"),
    ],
    ids=range(8),
)
def test_other_formats_are_named(store, content, message):
    with pytest.raises(SvmError, match=message):
        read(store(content))


def test_parquet_without_its_library(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(SvmError, match="pip install"):
        read(store(b"PAR1\x15\x04"))


def test_a_parquet_index_is_left_out_with_a_note(load, store):
    data = load(store(parquet(FRAME.set_index(pd.Index([9, 4, 7, 1], name="key")))))
    check(data)
    assert "key" in data.notes[0]


def test_an_archives_keys_can_be_named(load, store):
    path = store(written(savemat, {"fea": X, "gnd": y}))
    with pytest.raises(SvmError, match="'fea', 'gnd'; choose with --column X=KEY"):
        load(path)
    with pytest.raises(SvmError, match="no array 'gdn'"):
        load(path, columns={"X": "fea", "y": "gdn"})
    data = load(path, columns={"X": "fea", "y": "gnd"})
    check(data)
    check(data.schema.transform(path))


def test_a_saved_sparse_matrix_stays_sparse(load, store):
    matrix = store(written(sparse.save_npz, sparse.csr_array(X)), "a")
    data = load(None, arrays={"X": matrix, "y": store(written(np.save, y), "b")})
    check(data)
    assert sparse.issparse(data.arrays["X"])


@pytest.mark.parametrize(
    ("shape", "message"), [((10**6, 10**6), "the limit is"), ((10**4, 10**4), "cut short")]
)
def test_a_header_that_claims_a_huge_shape(store, shape, message):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    content = written(np.lib.format.write_array_header_1_0, header)
    for file in (content, zipped("X.npy", content)):
        with pytest.raises(SvmError, match=message):
            read(store(file))


def test_a_small_file_that_unpacks_past_the_limit(store):
    with pytest.raises(SvmError, match="unpacks to over 250 MB"):
        read(store(gzip.compress(b"0,1\n" * 10**6) * 1000))


def test_arrays_that_unpack_past_the_limit(store, monkeypatch):
    monkeypatch.setattr("svmdsl.data.guards.FREE_BYTES", 10**6)
    zeros = {"X": np.zeros((1000, 1000))}
    with pytest.raises(SvmError, match="unpacks to over"):
        read(store(written(np.savez_compressed, **zeros)))
    with pytest.raises(SvmError, match="unpacks to over"):
        read(store(written(savemat, zeros, do_compression=True)))


def test_a_sparse_matrix_past_the_limit(load):
    with pytest.raises(SvmError, match="limit for a sparse matrix"):
        load({"X": sparse.coo_array((4, 2**40)), "y": y})
