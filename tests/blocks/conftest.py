import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def frame():
    """A table that is sorted by class. Its last rows have a category that no others have."""
    random, size = np.random.default_rng(3), 4000
    X = random.normal(size=(size, 3)) * [1, 30, 0.1] + [0, 100, 0]
    kind = random.choice(["red", "green"], size)
    score = X @ [1, 0.03, 5] - 3 + (kind == "red") - 0.5 + random.normal(size=size)
    found = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "kind": kind})
    found["label"] = np.where(score > 0, "yes", "no")
    found = found.sort_values("label", kind="stable", ignore_index=True)
    found.loc[size - 3 :, "kind"] = "blue"
    return found


@pytest.fixture
def written(tmp_path):
    """Write a frame as a folder of so many files, and give its path."""

    def write(frame, files=4, ending="parquet", name="parts"):
        (folder := tmp_path / name).mkdir()
        for k, places in enumerate(np.array_split(np.arange(len(frame)), files)):
            part, path = frame.iloc[places], folder / f"part{k + 8}.{ending}"
            if ending == "parquet":
                part.to_parquet(path, index=False, row_group_size=300)
            else:
                part.to_csv(path, index=False)
        return str(folder)

    return write
