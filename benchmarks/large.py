"""Data that is larger than memory: time, passes and peak memory, beside Spark and scikit-learn.

python benchmarks/large.py FOLDER [CASE...]

The data is written to FOLDER, which needs 10 GB, and is kept for the next run. The cases are spark,
rows, landmarks and cluster. Each contestant is a process of its own.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow
from pyarrow import parquet

FILE_ROWS = 500_000
MEMORY = "2GB"
LANDMARKS, GAMMA = 1000, 0.05
PATIENCE = 4
"""A peer is stopped once it has taken so many times as long as svmdsl."""


def clouds(random: np.random.Generator, label: int) -> tuple[np.ndarray, np.ndarray]:
    """One file's rows, all of one class, from two clouds in 50 dimensions that are 2 apart."""
    return random.normal(size=(50, FILE_ROWS)) + label / 50**0.5, np.full(FILE_ROWS, label)


def shells(random: np.random.Generator, label: int) -> tuple[np.ndarray, np.ndarray]:
    """One file's rows in 20 dimensions, whose class follows their distance from a line."""
    X = random.normal(size=(20, FILE_ROWS))
    radius = (X[:10] ** 2).sum(axis=0) + 2 * X[10] + random.normal(size=FILE_ROWS)
    return X, np.where(radius > 9.5, 1, -1)


def written(root: Path, draw, rows: int) -> Path:
    """Give a folder of Parquet files with so many rows. Smaller data sets share their files."""
    folder = root / f"{draw.__name__}-{rows}"
    folder.mkdir(parents=True, exist_ok=True)
    for k in range(rows // FILE_ROWS):
        if not (file := root / f"{draw.__name__}-{k}.parquet").exists():
            X, y = draw(np.random.default_rng(k), 1 if k % 2 else -1)
            table = pyarrow.table({**{f"x{j}": each for j, each in enumerate(X)}, "y": y})
            parquet.write_table(table, file, use_dictionary=False)
        if not (link := folder / f"part-{k}.parquet").exists():
            os.link(file, link)
    return folder


def run(command: list[str], limit: float | None = None) -> tuple[float, float, str | None]:
    """Give a process's seconds, its peak memory in MB, and what it printed if it finished."""
    started = time.perf_counter()
    timeout = ["timeout", "-s", "KILL", f"{limit:.0f}"] if limit else []
    child = subprocess.Popen([*timeout, *command], stdout=subprocess.PIPE, text=True)
    printed = child.stdout.read()
    _, code, usage = os.wait4(child.pid, 0)
    return time.perf_counter() - started, usage.ru_maxrss / 1000, None if code else printed


def ours(model: str, folder: Path, *more: str) -> tuple[float, float, int]:
    """Solve by the command, print a line, and give the seconds, the objective and the passes."""
    words = ["solve", model, "--data", str(folder), "--memory", MEMORY, *more]
    seconds, peak, printed = run([sys.executable, "-m", "svmdsl", *words])
    said = dict(
        line.split(maxsplit=1)
        for line in printed.splitlines()
        if line[:1].isalpha() and " " in line
    )
    passes = int(printed.partition("read in blocks, in ")[2].split()[0])
    print(
        f"{model} {folder.name} {' '.join(more)}: {said['status']}, objective {said['objective']},"
    )
    print(f"    {passes} passes, {seconds:.1f} s, {peak:.0f} MB", flush=True)
    return seconds, float(said["objective"]), passes


def peer(name: str, folder: Path, ours_seconds: float, limit: float | None = None) -> None:
    seconds, peak, printed = run([sys.executable, __file__, str(folder), f"--{name}"], limit)
    found = json.loads(printed.splitlines()[-1]) if printed else {"stopped": True}
    seconds = found.pop("seconds", seconds)
    print(f"{name} {folder.name}: {seconds:.1f} s, {seconds / ours_seconds:.1f}× ours, {found}")


def spark(folder: Path) -> dict:
    """Spark's LinearSVC on the soft margin with C = 1, timed from once its session is up."""
    from pyspark.ml.classification import LinearSVC
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "8g")
    for setting in ("spark.driver.host", "spark.driver.bindAddress"):
        builder = builder.config(setting, "127.0.0.1")
    session = builder.config("spark.ui.enabled", "false").getOrCreate()
    started = time.perf_counter()
    frame = session.read.parquet(str(folder))
    size, frame = frame.count(), frame.withColumn("label", (frame.y + 1) / 2)
    frame = VectorAssembler(inputCols=frame.columns[:50], outputCol="features").transform(frame)
    summary = LinearSVC(regParam=1 / size, standardization=False).fit(frame).summary()
    seconds = time.perf_counter() - started
    objective = summary.objectiveHistory[-1] * size
    return {"seconds": seconds, "objective": objective, "iterations": summary.totalIterations}


def nystroem(folder: Path) -> dict:
    """scikit-learn's Nystroem and LinearSVC on the hinge, timed from rows in memory."""
    from sklearn.kernel_approximation import Nystroem
    from sklearn.svm import LinearSVC

    frame = parquet.read_table(folder).to_pandas()
    y, X, started = frame.pop("y").to_numpy(), frame.to_numpy(), time.perf_counter()
    features = Nystroem(gamma=GAMMA, n_components=LANDMARKS, random_state=0).fit_transform(X)
    fit = LinearSVC(loss="hinge").fit(features, y)
    seconds, w = time.perf_counter() - started, fit.coef_[0]
    losses = np.maximum(0, 1 - y * fit.decision_function(features))
    return {"seconds": seconds, "objective": w @ w / 2 + losses.sum()}


def on_cluster(folder: Path) -> None:
    """Solve on two workers, and count the bytes that pass between this machine's processes."""
    import psutil
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        ours("soft_margin", folder, "--standardize", "--cluster", cluster.scheduler_address)
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
    print(f"    {sent / 1e6:.0f} MB sent, counting each hop")


def main(root: Path, cases: list[str]) -> None:
    if "spark" in cases:
        folder = written(root, clouds, 4_000_000)
        peer("spark", folder, ours("soft_margin", folder)[0])
    for rows in (4_000_000, 10_000_000, 20_000_000) if "rows" in cases else ():
        for model in ("soft_margin", "logistic"):
            ours(model, written(root, clouds, rows), "--standardize")
    if "landmarks" in cases:
        kernel = "--kernel", "rbf", "--set", f"gamma={GAMMA}", "--landmarks", str(LANDMARKS)
        ours("soft_margin", written(root, shells, 1_000_000), *kernel)
        # The peer needs 24 bytes for each of its features, so it is given half of those rows.
        folder = written(root, shells, 500_000)
        seconds = ours("soft_margin", folder, *kernel)[0]
        peer("nystroem", folder, seconds, PATIENCE * seconds)
    for rows in (4_000_000, 20_000_000) if "cluster" in cases else ():
        on_cluster(written(root, clouds, rows))


if __name__ == "__main__":
    folder, *chosen = sys.argv[1:]
    if chosen[:1] in (["--spark"], ["--nystroem"]):
        print(json.dumps({"--spark": spark, "--nystroem": nystroem}[chosen[0]](Path(folder))))
    else:
        main(Path(folder), chosen or ["spark", "rows", "landmarks", "cluster"])
