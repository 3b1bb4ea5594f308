import numpy as np
import pytest

import svmdsl

SQUARE = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])


def fixed(w, b):
    """A model whose hyperplane is given."""
    return svmdsl.parse(
        "data X[n, d]\ndata y[n] in {-1, 1}\nvar s >= 1\nminimize s\n"
        f"decision(x[d]) = s * ({w[0]!r} * x[1] + {w[1]!r} * x[2] + {b!r})\n"
    )


def same(points, first, second):
    data = {"X": points, "y": np.resize([1, -1], len(points))}
    found = svmdsl.compare([fixed(*first), fixed(*second)], data)
    assert sum(map(len, found.hyperplanes)) == 2
    return len(found.hyperplanes) == 1


def moved(w, b, units, shift):
    """The same hyperplane for the data x * units + shift."""
    w = np.divide(w, units)
    return w.tolist(), float(b - w @ shift)


@pytest.mark.parametrize(
    ("units", "shift"), [((1, 1), (0, 0)), ((1e-4, 1e6), (0, 0)), ((1, 1), (1e7, 1e7))]
)
@pytest.mark.parametrize(
    ("w", "b", "expected"),
    [
        ((300, 600), 150, True),
        ((1, 2 + 1e-7), 0.5, True),
        ((1, 2), 0.51, False),
        ((1, 2.01), 0.5, False),
        ((-1, -2), -0.5, False),
    ],
)
def test_the_verdict_does_not_depend_on_units_or_origin(units, shift, w, b, expected):
    first, second = moved((1, 2), 0.5, units, shift), moved(w, b, units, shift)
    assert same(SQUARE * units + shift, first, second) is expected


def test_a_far_outlier_hides_no_difference():
    assert not same(np.vstack([SQUARE, [1e6, 1e6]]), ((1, 2), 0), ((1, 2), 0.5))


def test_planes_that_agree_only_on_the_rows_differ():
    assert not same(np.array([[1.0, 1], [-1, -1]]), ((1, 0), 0), ((0, 1), 0))


def test_a_constant_decision_is_no_hyperplane():
    found = svmdsl.compare([fixed((0, 0), 1)] * 2, {"X": SQUARE, "y": [1, -1, 1, -1]})
    assert found.hyperplanes == ()
