"""A file that is not a whole fit is refused in words, and never predicts wrongly."""

import copy
import hashlib
import io
import json
import pickle
import zipfile

import numpy as np
import pytest

import svmdsl
from svmdsl import SvmError
from tests.results.saving import version_1 as v1
from tests.results.saving.version_1 import FOLDER, NEW


def members_of(name):
    with zipfile.ZipFile(FOLDER / f"{name}.fit") as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.fixture
def opened(tmp_path):
    """Load bytes, or members. With `signed`, their checksums are made to agree with them."""

    def load(content, signed=False):
        path = tmp_path / "my.fit"
        if signed:
            names = sorted(content.keys() - {"SHA256SUMS"})
            lines = (f"{hashlib.sha256(content[n]).hexdigest()}  {n}\n" for n in names)
            content = content | {"SHA256SUMS": "".join(lines)}
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, member in content.items():
                    archive.writestr(name, member)
        return svmdsl.load_fit(path)

    return load


def test_a_file_cut_short(opened):
    whole = (FOLDER / "kernel.fit").read_bytes()
    for size in [*range(2, len(whole), 97), len(whole) - 1]:
        with pytest.raises(SvmError, match="my.fit is (damaged|not a saved fit)"):
            opened(whole[:size])
    with pytest.raises(SvmError, match="cut short"):
        opened(whole[:1000])


def test_a_flipped_bit_is_refused_or_changes_nothing(opened):
    whole = (FOLDER / "regression.fit").read_bytes()
    right, refused = opened(whole).predict(NEW), 0
    places = range(0, len(whole), 3)
    for place in places:
        changed = bytearray(whole)
        changed[place] ^= 1 << place % 8
        try:
            assert np.array_equal(opened(bytes(changed)).predict(NEW), right)
        except SvmError as error:
            assert "my.fit" in error.message
            refused += 1
    assert refused > len(places) / 2


def test_repacking_is_harmless_but_editing_is_not(opened):
    members = members_of("kernel")
    assert opened(members).params == {"C": 5, "gamma": 0.5}
    for edit in (
        {"fit.json": members["fit.json"].replace(b"0.5", b"0.6")},
        {"model.svm": members["model.svm"].replace(b"+ b", b"- b")},
        {"1.npy": members["2.npy"]},
        {"SHA256SUMS": b""},
    ):
        with pytest.raises(SvmError, match="has changed since it was saved"):
            opened(members | edit)


@pytest.mark.parametrize("source", [b"\xff", b"minimize (", b"var a >= 0\nminimize a"])
def test_the_model_must_be_one_that_predicts(source, opened):
    with pytest.raises(SvmError, match="is damaged"):
        opened(members_of("kernel") | {"model.svm": source}, signed=True)


def test_a_newer_version_is_named_whatever_else_has_changed(opened):
    manifest = json.dumps({"format": "svmdsl fit", "version": 99})
    with pytest.raises(SvmError, match="newer svmdsl: its format is version 99(.|\n)*upgrade"):
        opened({"fit.json": manifest})


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"a,b\n1,2\n",
        b'{"format": "svmdsl fit", "version": 1}',
        pickle.dumps([1]),
        npy([1.0]),
        {"X.npy": npy([1.0])},
        {"fit.json": "[]"},
        {"fit.json": '{"format": "another", "version": 7}'},
    ],
)
def test_a_foreign_file(content, opened):
    with pytest.raises(SvmError, match="my.fit is not a saved fit"):
        opened(content)


def test_no_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(SvmError, match="cannot read the fit"):
            svmdsl.load_fit(path)
    with pytest.raises(SvmError, match="takes a file's path"):
        svmdsl.load_fit(None)


def test_huge_declared_sizes(opened):
    members = members_of("regression")
    claim = npy(np.zeros(3)).replace(b"(3,), }" + b" " * 12, b"(9000000000000,), }")
    with pytest.raises(SvmError, match="does not have the size that it claims"):
        opened(members | {"2.npy": claim}, signed=True)
    whole = bytearray((FOLDER / "regression.fit").read_bytes())
    size = whole.index(b"PK\x01\x02") + 24
    whole[size : size + 4] = b"\xfe\xff\xff\xff"
    with pytest.raises(SvmError, match="unpacks to over"):
        opened(bytes(whole))


@pytest.mark.parametrize("name", ["linear", "sparse", "multiclass"])
def test_each_array_must_fit_the_rest(name, opened):
    members = members_of(name)
    for member in (each for each in members if each.endswith(".npy")):
        array = np.load(io.BytesIO(members[member]))
        wrong = [np.append(array, array), array[None], array * np.nan, array.astype(object)]
        for content in [*map(npy, wrong), members[member][:-1], b""]:
            with pytest.raises(SvmError, match="is damaged"):
                opened(members | {member: content}, signed=True)


def test_sparse_indices_must_lie_in_the_matrix(opened):
    members = members_of("sparse")
    parts = json.loads(members["fit.json"])["decision"]["expression"]["data"]["X"]
    for part, change in (("indices", lambda a: a + 2), ("indptr", lambda a: a[::-1])):
        content = npy(change(np.load(io.BytesIO(members[parts[part]]))))
        with pytest.raises(SvmError, match="not a sparse matrix"):
            opened(members | {parts[part]: content}, signed=True)


def places_in(value, way=()):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield (*way, key)
        yield from places_in(value[key], (*way, key))


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("parts", lambda sides: sides[::-1]),
        ("parts", lambda sides: sides + 1),
        ("parts", lambda sides: sides[:2]),
        ("probability", lambda sides: sides * [0, 1]),
    ],
)
def test_parts_must_be_those_of_the_classes(part, change, opened):
    members = members_of("2/pairs")
    member = json.loads(members["fit.json"])[part]["sides"]
    content = npy(change(np.load(io.BytesIO(members[member]))))
    with pytest.raises(SvmError, match="sides' does not fit"):
        opened(members | {member: content}, signed=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "new", "keys"),
    [
        ("linear", v1.fruit(NEW), None),
        ("sparse", v1.thinned(NEW), None),
        ("2/pairs", NEW, ("parts", "probability", "metrics")),
        ("2/separate", NEW, ("parts",)),
    ],
)
def test_no_manifest_gives_a_traceback(name, new, keys, opened):
    members = members_of(name)
    manifest = json.loads(members["fit.json"])
    for *way, last in places_in({key: manifest[key] for key in keys or manifest}):
        refusals = 0
        for wrong in (None, -1, 10**400, "1.npy", [[]], {}):
            inner = changed = copy.deepcopy(manifest)
            for key in way:
                inner = inner[key]
            inner[last] = wrong
            try:
                opened(members | {"fit.json": json.dumps(changed).encode()}, True).predict(new)
            except SvmError:
                refusals += 1
        assert refusals, (*way, last)
