"""Worker processes, a Dask cluster on loopback, and Ctrl-C."""

import csv
import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass, fields

import numpy as np
import pytest

import svmdsl
from svmdsl import progress
from svmdsl.report import records
from svmdsl.study import Interrupted
from tests.samples import clouds

STUDY = {
    "models": ["hard_margin", "soft_margin", "kernel_rbf", "robust"],
    "data": "overlapping",
    "params": {"C": [0.1, 10]},
    "solvers": "piqp",
    "cv": 3,
    "baselines": "knn",
    "standardize": True,
}


def timeless(comparison):
    found = records.of_study(comparison.study)
    return [{key: value for key, value in r.items() if "seconds" not in key} for r in found]


@pytest.fixture(scope="module")
def serial():
    return timeless(svmdsl.compare(**STUDY))


def deadly(model, C, marker=None):
    """The model, but solving it at this C kills the process: every time, or while no marker is."""

    parent = os.getpid()

    @dataclass(frozen=True, repr=False)
    class Deadly(svmdsl.Model):
        def bind(self, data, params):
            if os.getpid() != parent and params.get("C") == C and not (marker and marker.exists()):
                if marker:
                    marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return svmdsl.Model.bind(self, data, params)

    model = svmdsl.load(model)
    return Deadly(*(getattr(model, field.name) for field in fields(model)))


def test_jobs_give_the_serial_results(serial):
    assert timeless(svmdsl.compare(**STUDY, jobs=2)) == serial


def test_jobs_share_large_data_and_the_results_point_at_it():
    data = clouds(0, n=8000, d=20)
    found = svmdsl.compare("soft_margin", data, {"C": [1, 2]}, jobs=2)
    assert all(np.shares_memory(result.data.arrays["X"], data["X"]) for result in found)
    assert found[1].objective == pytest.approx(
        svmdsl.load("soft_margin").solve(data, {"C": 2}).objective
    )


@pytest.mark.slow
def test_a_run_that_kills_its_process_is_one_failed_row():
    found = svmdsl.compare(
        deadly("soft_margin", 1), "overlapping", {"C": [1, 2, 3]}, "piqp", jobs=2
    )
    assert [result.status for result in found] == ["unsolved", "optimal", "optimal"]
    assert "process died" in found[0].reason


@pytest.fixture(scope="module")
def workers():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as running:
        yield running


def test_a_cluster_gives_the_serial_results_though_a_worker_is_killed(workers, serial, tmp_path):
    marker = tmp_path / "killed"
    models = [deadly(m, 10, marker) if m == "kernel_rbf" else m for m in STUDY["models"]]
    found = svmdsl.compare(**{**STUDY, "models": models}, cluster=workers.scheduler_address)
    assert marker.exists() and timeless(found) == serial


@pytest.mark.slow
def test_a_cluster_is_sent_the_data_once(workers):
    sent = []

    class Counted(np.ndarray):
        def __reduce_ex__(self, protocol):
            sent.append(self.shape)
            return np.asarray(self).__reduce_ex__(protocol)

    model = svmdsl.load("soft_margin")
    with workers.get_client() as client, pytest.MonkeyPatch.context() as patch:
        real = svmdsl.data.blocks.unscaled

        def counted(*arguments, **keywords):
            found = real(*arguments, **keywords)
            found.arrays["X"] = found.arrays["X"].view(Counted)
            return found

        patch.setattr(svmdsl.data.blocks, "unscaled", counted)
        svmdsl.compare(model, clouds(0), None, "piqp", cluster=client)
        for_one, sent[:] = len(sent), []
        found = svmdsl.compare(model, clouds(0), {"C": [1, 2, 3]}, "piqp", cv=3, cluster=client)
        assert client.status == "running"
    assert all(result.cv.accuracy for result in found) and len(sent) == for_one > 0


def test_a_scheduler_that_does_not_answer(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("svmdsl.clusters.CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(svmdsl.SvmError, match="cannot reach a Dask scheduler"):
            svmdsl.compare("soft_margin", "overlapping", cluster=address)


def test_a_cluster_with_no_workers(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("svmdsl.clusters.PATIENCE_SECONDS", 0.3)
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as empty,
        pytest.raises(svmdsl.SvmError, match="no workers"),
    ):
        svmdsl.compare("soft_margin", "overlapping", cluster=empty)


def test_without_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(svmdsl.SvmError, match=r"pip install .*\[dask\]"):
        svmdsl.compare("soft_margin", "overlapping", cluster="tcp://127.0.0.1:8786")


@pytest.mark.parametrize(("done", "names"), [(2, 2), (7, 3)])
def test_an_interruption_keeps_what_had_finished(done, names):
    def listener(doing, share):
        if doing.startswith(f"{done} of 9"):
            assert share == done / 9
            raise KeyboardInterrupt

    with progress.listening(listener), pytest.raises(Interrupted) as stopped:
        svmdsl.compare("soft_margin", "overlapping", {"C": [1, 2, 3]}, cv=2)
    found = stopped.value.comparison
    assert [result.status for result in found] == ["optimal"] * names
    assert [r.cv.accuracy is not None for r in found] == [done == 7] + [False] * (names - 1)
    assert "interrupted" in found.table() and "unfinished" in found.table()
    assert found.study.unfinished == ("soft_margin C=3",)[: 3 - names]


# Market split: no solver settles 6 equations in 50 binary unknowns in minutes.
ENDLESS = """data A[6, k]
var pick[k] in {0, 1}
var miss[6]
minimize sum(abs(miss))
subject to
  split: A @ pick + miss == [1200, 1250, 1300, 1225, 1275, 1260]
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it signals a process group")
@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_writes_the_finished_runs_and_leaves_nothing(jobs, tmp_path):
    (tmp_path / "quick.svm").write_text("data A[m, k]\nvar u >= 2\nminimize u\n")
    (tmp_path / "endless.svm").write_text(ENDLESS)
    np.savez(tmp_path / "a.npz", A=np.random.default_rng(0).integers(100, size=(6, 50)))
    (scratch := tmp_path / "scratch").mkdir()
    models = ["quick.svm", "endless.svm", "endless.svm"]
    command = ["compare", *models, "--data", "a.npz", "--jobs", jobs, "--csv", "out.csv", "--json"]
    process = subprocess.Popen(
        [sys.executable, "-m", "svmdsl", *command, "--verbose"],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    searches = (line for line in process.stderr if "Solving MIP model" in line)
    for _ in range(int(jobs)):
        next(searches)
    os.killpg(process.pid, signal.SIGINT)
    out, err = process.communicate(timeout=30)
    assert process.returncode == 130 and "Traceback" not in err and "Warning" not in err
    assert [(r["model"], r["objective"]) for r in json.loads(out)] == [("quick", 2)]
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as written:
        assert [row["status"] for row in csv.DictReader(written)] == ["optimal"]
    assert not list(scratch.iterdir())
