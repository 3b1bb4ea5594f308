"""Generates the shipped samples. Run it to write them again."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parents[2] / "svmdsl" / "data" / "samples"


def clouds(seed, size, distance, clear):
    """Clouds either side of the line 0.6 x1 + 0.8 x2 = 6.4, no nearer to it than `clear`."""
    random = np.random.RandomState(seed)
    y = np.resize([-1, 1], size)
    across = y * np.maximum(
        clear + random.uniform(0, 0.5, size), random.normal(distance, 0.8, size)
    )
    along = random.normal(0, 1.6, size)
    return [4, 5] + np.outer(across, [0.6, 0.8]) + np.outer(along, [-0.8, 0.6]), y


def rings(seed, size):
    random = np.random.RandomState(seed)
    y = np.resize([-1, 1], size)
    radius = np.where(y > 0, 1.0, 3.0) + random.normal(0, 0.25, size)
    angle = random.uniform(0, 2 * np.pi, size)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), y


def mislabelled_and_clean(seed):
    """Two upright clouds, twice. In the first pair, the 15% furthest up and right are flipped."""
    random, pairs = np.random.default_rng(seed), []
    for size in (120, 200):
        y = np.resize([-1, 1], size)
        pairs.append((5 + np.outer(y, [1.9, 0]) + random.normal(size=(size, 2)) * [0.85, 1.7], y))
    X, y = pairs[0]
    y[np.argsort(99 * (X[:, 0] < 6.4) - X.sum(axis=1))[:18]] *= -1
    return dict(zip(["mislabelled", "clean"], pairs, strict=True))


def texts():
    made = {
        "separable": clouds(79, 40, distance=1.6, clear=0.5),
        "overlapping": clouds(2, 80, distance=1.1, clear=-np.inf),
        "rings": rings(3, 100),
        **mislabelled_and_clean(3),
    }
    return {
        name: "x1,x2,y\n"
        + "".join(f"{a:.2f},{b:.2f},{c}\n" for (a, b), c in zip(X, y, strict=True))
        for name, (X, y) in made.items()
    }


if __name__ == "__main__":
    for name, text in texts().items():
        (FOLDER / f"{name}.csv").write_text(text, newline="\n")
