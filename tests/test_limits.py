"""Input past a limit is refused before the memory is asked for: each runs under a 2 GB cap."""

import subprocess
import sys

import numpy as np
import pytest

resource = pytest.importorskip("resource")

KERNEL = """
data X[n, d]
var a[n] in [0, 1]
minimize sum(a[i] * a[j] * exp(-norm(X[i] - X[j])^2) for i in n, j in n)
"""
DOUBLING = "".join(f"let a{k + 1} = a{k} + a{k}\n" for k in range(60))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("var x[1000000000000]", "1,000,000,000,000 unknowns"),
        ("var x[15000000]\nvar z[15000000]", "30,000,000 unknowns"),
        ("var x\nminimize " + "(" * 10_000 + "x" + ")" * 10_000, "nested more than"),
        (f"var a0\n{DOUBLING}minimize a60", "more than 100,000"),
        ("var x\nminimize x * sum(exp(-i * j) for i in 1..10^6, j in 1..10^6)", "steps"),
        (KERNEL, "1,000,000,000,000 numbers"),
    ],
    ids=["variable", "variables", "brackets", "lets", "sum", "kernel"],
)
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_refusal(tmp_path, text, cause):
    (tmp_path / "m.svm").write_text(text)
    data = []
    if text is KERNEL:
        np.savez(tmp_path / "rows.npz", X=np.random.default_rng(0).random((10**6, 2)))
        data = ["--data", "rows.npz", "--solver", "clarabel"]
    done = subprocess.run(
        [sys.executable, "-m", "svmdsl", "solve", "m.svm", *data],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
    )
    assert done.returncode == 2
    assert cause in done.stderr
    assert "m.svm:" in done.stderr
    assert "Traceback" not in done.stderr
