"""Each kind of source that is read in blocks, and the faults that only its last rows may show."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl import progress
from svmdsl.data.blocks import Passes
from tests.blocks.alike import MEMORY, assert_alike

pytest.importorskip("pyarrow")
MODEL = svmdsl.load("soft_margin")


@pytest.fixture(scope="module")
def wanted(frame):
    return MODEL.solve(frame, standardize=True)


def as_kind(kind, frame, written, folder):
    if kind == "frame":
        return frame
    if kind == "Dask frame":
        return pytest.importorskip("dask.dataframe").from_pandas(frame, 5)
    if kind == "pattern":
        Path(written(frame), "README.md").write_text("Not data.")
        return f"{folder}/parts/*.parquet"
    if kind == "partitioned":
        frame.to_parquet(folder / "table", partition_cols=["label"])
        (folder / "table" / "_SUCCESS").touch()
        return folder / "table"
    if kind == "mixed files":
        path = Path(written(frame.iloc[:3000], 3, "csv"))
        frame.iloc[3000:, ::-1].to_parquet(path / "part11.parquet")
        frame.iloc[:0].to_csv(path / "part12.csv", index=False)
        return path
    if kind == "European CSV, gzipped":
        text = (
            "Survey of 2020\n"
            + frame.to_csv(sep=";", decimal=",", index=False)
            + "Source: made up\n"
        )
        (folder / "one").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
        return folder / "one"
    files, ending = {"Parquet": (1, "parquet"), "CSV": (1, "csv"), "folder": (4, "parquet")}[kind]
    path = Path(written(frame, files, ending))
    return path if files > 1 else next(path.iterdir())


@pytest.mark.parametrize(
    "kind",
    [
        "Parquet",
        "CSV",
        "European CSV, gzipped",
        "folder",
        "pattern",
        "partitioned",
        "mixed files",
        "frame",
        "Dask frame",
    ],
)
def test_a_source_gives_the_same_fit_in_blocks_and_whole(kind, frame, wanted, written, tmp_path):
    source = as_kind(kind, frame, written, tmp_path)
    found, whole = (MODEL.solve(source, standardize=True, memory=m) for m in (MEMORY, None))
    assert_alike(found, wanted)
    assert_alike(found, whole)
    assert "kind=blue" in found.fit.weights and {*whole.notes} <= {*found.notes}
    assert found.data.schema.scaling.scale == approx(wanted.data.schema.scaling.scale, rel=1e-12)


@pytest.mark.parametrize("kind", ["memmap", "Fortran memmap", "view of a memmap", "npy", "Dask"])
def test_arrays(kind, frame, tmp_path, monkeypatch):
    X, y, options = frame[["a", "c"]].to_numpy(copy=True), frame["label"].to_numpy(str), {}
    np.save(
        tmp_path / "X.npy", np.asfortranarray(X) if "Fortran" in kind else np.ascontiguousarray(X)
    )
    np.save(tmp_path / "y.npy", y)
    data = {"X": np.load(tmp_path / "X.npy", mmap_mode="r"), "y": y}
    if kind == "view of a memmap":
        X, y, data = X[500:], y[500:], {name: each[500:] for name, each in data.items()}
    if kind == "npy":
        monkeypatch.setattr("svmdsl.data.readers.archives.MAPPED_BYTES", 0)
        data, options = None, {"arrays": {name: tmp_path / f"{name}.npy" for name in "Xy"}}
    if kind == "Dask":
        data["X"] = pytest.importorskip("dask.array").from_array(X, (700, 1))
    found = MODEL.solve(data, memory=MEMORY, **options)
    assert_alike(found, MODEL.solve({"X": X, "y": y}))
    if data:
        assert (
            found.fitted().predict(data["X"], memory=MEMORY).tolist() == found.predict(X).tolist()
        )


def test_blocks_are_used_only_if_the_data_would_not_fit(frame, written, monkeypatch):
    folder, needed = written(frame), 4 * 8 * frame.size
    assert not MODEL.solve(folder, memory=needed).data.blocks
    assert MODEL.solve(folder, memory=needed - 1).data.blocks
    monkeypatch.setattr("svmdsl.data.blocks.passes.ALWAYS_FREE", 0)
    free = type("Memory", (), {"available": 2 * needed - 2})
    monkeypatch.setattr("psutil.virtual_memory", free)
    assert MODEL.solve(folder).data.blocks and not MODEL.solve(frame).data.blocks


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2e9), ("1.5 g", 1.5e9), ("512MiB", 2**29), ("70000", 7e4)]
)
def test_sizes(text, size):
    assert Passes(text).limit == size


@pytest.mark.parametrize("text", ["", "2", "-1GB", "0MB", "lots", "1e400", float("nan")])
def test_a_bad_size(text):
    with pytest.raises(svmdsl.SvmError, match="--memory is a size with its unit"):
        Passes(text)


@pytest.mark.parametrize("memory", [MEMORY, None])
@pytest.mark.parametrize(
    ("cell", "message"), [("12 kg", "'12 kg' is not a number"), ("", "1 value missing")]
)
def test_a_bad_cell_in_the_last_file_is_named_by_its_file_and_row(
    frame, written, cell, message, memory
):
    bad = frame.astype({"a": object})
    bad.loc[3990, "a"] = cell
    with pytest.raises(svmdsl.SvmError, match=message) as caught:
        MODEL.solve(written(bad, 4, "csv"), memory=memory)
    assert "part11.csv" in caught.value.message and "row 991" in caught.value.message


def test_a_slip_in_the_last_label_is_refused(frame, written):
    bad = frame.copy()
    bad.loc[3999, "label"] = "yse"
    with pytest.raises(svmdsl.SvmError, match="just one row of 'yse'"):
        MODEL.solve(written(bad), memory=MEMORY)


@pytest.mark.parametrize("memory", [MEMORY, None])
def test_a_last_file_that_is_unlike_the_others(frame, written, memory):
    folder = Path(written(frame))
    frame.rename(columns={"c": "z"}).to_parquet(folder / "part99.parquet")
    with pytest.raises(svmdsl.SvmError, match="part99.parquet.* differ in 'c', 'z'"):
        MODEL.solve(folder, memory=memory)
    (folder / "part99.parquet").write_bytes((folder / "part8.parquet").read_bytes()[:-100])
    with pytest.raises(svmdsl.SvmError, match="part99.parquet .* cut short"):
        MODEL.solve(folder, memory=memory)


@pytest.mark.parametrize("option", ["drop_missing", "fill_missing"])
def test_gaps_and_a_column_of_weights(frame, written, option):
    gappy = frame.assign(cost=np.arange(4000) % 4)
    gappy.loc[1000:1999, "a"] = np.nan
    gappy.loc[3900, "kind"] = None
    options = {option: True, "weights": "cost", "standardize": True}
    found, wanted = (
        MODEL.solve(written(gappy), memory=MEMORY, **options),
        MODEL.solve(gappy, **options),
    )
    assert_alike(found, wanted)
    note = {
        "drop_missing": "left out 1001 rows with missing",
        "fill_missing": "filled 1001 missing",
    }
    assert sum(each.startswith(note[option]) for each in found.notes) == 1


def test_values_for_each_row_cannot_be_given_apart_from_the_files(frame, written):
    with pytest.raises(svmdsl.SvmError, match="the weights cannot be given apart"):
        MODEL.solve(written(frame), weights=np.ones(4000), memory=MEMORY)


def test_progress_is_by_pass_and_the_jobs_change_nothing(frame, written):
    folder, heard = written(frame), []
    with progress.listening(lambda doing, share: heard.append((doing, share))):
        found = MODEL.solve(folder, memory=MEMORY, jobs=2)
    passes = found.data.blocks.source.passes.made
    assert {int(e.split()[1][:-1]) for e, _ in heard if e.startswith("pass")} == {
        *range(1, passes + 1)
    }
    assert heard[-1] == (f"pass {passes}: scoring the fit", 1)
    alone = pickle.loads(pickle.dumps(MODEL.solve(folder, memory=MEMORY, jobs=1)))
    assert alone.objective == found.objective and alone["w"].tolist() == found["w"].tolist()


def test_a_sample_never_passes_for_all_the_rows(frame):
    with pytest.raises(svmdsl.SvmError, match="needs all the rows"):
        MODEL.to_pyomo(MODEL.solve(frame, memory=MEMORY).data)
