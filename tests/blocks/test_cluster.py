"""Passes on a real Dask cluster on loopback, with a worker that is ended part-way."""

import os
import signal
from functools import partial

import numpy as np
import pytest

import svmdsl
from svmdsl.data.blocks import Blocks
from tests.blocks.alike import MEMORY, assert_alike

distributed = pytest.importorskip("distributed")
pytest.importorskip("pyarrow")
MODEL = svmdsl.load("soft_margin")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as running:
        yield running


def test_a_lost_worker_changes_nothing(cluster, frame, written, tmp_path, monkeypatch):
    table = frame.assign(
        label=np.where(frame["a"] > 1, "maybe", frame["label"]), cost=frame["b"] / 100 + 1
    )
    folder, options = written(table), {"standardize": True, "weights": "cost"}
    alone, marker, parent = (
        MODEL.solve(folder, memory=MEMORY, **options),
        tmp_path / "ended",
        os.getpid(),
    )

    def deadly(work, data):
        assert os.getpid() != parent
        if data.rows[0] > 2000 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return work(data)

    def total(blocks, work, *rest, usual=Blocks.total):
        return usual(
            blocks, partial(deadly, work) if blocks.source.passes.made == 3 else work, *rest
        )

    monkeypatch.setattr(Blocks, "total", total)
    found = MODEL.solve(folder, memory=MEMORY, cluster=cluster.scheduler_address, **options)
    assert marker.exists() and found.objective == alone.objective
    assert found.fit.w.tolist() == alone.fit.w.tolist()
    assert_alike(found, MODEL.solve(table, **options))


@pytest.mark.slow
def test_the_partitions_of_a_dask_frame_stay_on_the_workers(cluster, frame):
    parent = os.getpid()

    def elsewhere(part):
        assert os.getpid() != parent
        return part

    lazy = pytest.importorskip("dask.dataframe").from_pandas(frame, 5)
    with distributed.Client(cluster):
        lazy = lazy.map_partitions(elsewhere, meta=lazy._meta).persist()
        found = svmdsl.load("logistic").solve(lazy, memory=MEMORY, standardize=True)
    assert_alike(found, svmdsl.load("logistic").solve(frame, standardize=True))


@pytest.mark.slow
def test_a_study_and_a_bad_row_on_the_cluster(cluster, frame, written):
    found = svmdsl.compare(MODEL, written(frame), cv=2, memory=MEMORY, cluster=cluster)
    assert found[0].cv.accuracy == svmdsl.compare(MODEL, frame, cv=2)[0].cv.accuracy
    bad = frame.assign(a=np.where(frame.index == 3999, np.inf, frame["a"]))
    with pytest.raises(svmdsl.SvmError, match="part11.parquet.* row 1000"):
        MODEL.solve(written(bad, name="bad"), memory=MEMORY, cluster=cluster)


def test_a_cluster_with_no_workers(frame, written, monkeypatch):
    monkeypatch.setattr("svmdsl.clusters.PATIENCE_SECONDS", 0.3)
    empty = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with empty, pytest.raises(svmdsl.SvmError, match="no workers"):
        MODEL.solve(written(frame), memory=MEMORY, cluster=empty)
