import numpy as np
import pandas as pd
import polars as pl
import pytest

import svmdsl
from svmdsl.errors import SvmError

X = [0, 1, 3, 4]
SIGNS = [-1, -1, 1, 1]


def huge(low):
    return [low, low, low + 1, low + 1]


def lines(row, labels):
    return "".join(row.format(x=x, y=y) for x, y in zip(X, labels, strict=True))


@pytest.mark.parametrize("low", [10**17, -(10**17), 2**63, 10**30])
@pytest.mark.parametrize("form", ["list", "frame", "categorical", "text", "csv", "libsvm"])
def test_huge_whole_numbers_stay_apart(load, save, form, low):
    labels = huge(low)
    source = {
        "list": {"X": X, "y": labels},
        "frame": pd.DataFrame({"x": X, "y": labels}),
        "categorical": {"X": X, "y": pd.Categorical(labels)},
        "text": pd.DataFrame({"x": X, "y": list(map(str, labels))}),
        "csv": save("x,y\n" + lines("{x},{y}\n", labels)),
        "libsvm": save(lines("{y} 1:{x}\n", labels), "rows"),
    }[form]
    data = load(source)
    assert data.arrays["y"].tolist() == data.schema.transform(source).arrays["y"].tolist() == SIGNS
    assert list(map(int, data.schema.decode(SIGNS))) == labels


def test_huge_labels_are_fitted_and_saved(tmp_path):
    result = svmdsl.load("hard_margin").solve({"X": X, "y": huge(10**17)})
    assert [*result["w"], result["b"]] == pytest.approx([1, -2], rel=1e-6)
    result.save(tmp_path / "fit")
    assert svmdsl.load_fit(tmp_path / "fit").predict([[0], [4]]).tolist() == [10**17, 10**17 + 1]


def test_labels_that_floating_point_may_have_merged_are_refused(load):
    with pytest.raises(SvmError, match="over 15 digits"):
        load({"X": X, "y": np.array([0, 0, 10**17, 10**17 + 1], dtype=float)})


def test_positive_knows_the_rest_by_name(tmp_path):
    result = svmdsl.load("hard_margin").solve({"X": X, "y": [*"abcc"]}, positive="c")
    test = {"X": X, "y": ["b", "A", "see", "sea"]}
    with pytest.raises(SvmError, match="labels 'sea', 'see' are not among"):
        result.data.schema.transform(test)
    result.save(tmp_path / "fit")
    found = svmdsl.load_fit(tmp_path / "fit").apply(test)
    assert (found.scores.rows, found.scores.accuracy) == (2, 1)
    assert "'sea', 'see'" in found.notes[0]


ORDINAL = """
data X[n, d]
data y[n] in r
var w[d]
var b[r]
minimize norm(w)^2 + sum(max(0, 1 - (1 if y[i] > c else -1) * (w @ X[i] - b[c])) for i in n, c in r)
"""
GRADES = ["high", "low", "medium", "low"]
ORDER = ["low", "medium", "high"]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ({"X": X, "y": GRADES}, {"classes": ORDER}),
        ({"X": X, "y": pd.Categorical(GRADES, ["none", *ORDER], ordered=True)}, {}),
        (pd.DataFrame({"x": X, "y": pd.Categorical(GRADES, ORDER, ordered=True)}), {}),
        (pl.DataFrame({"x": X, "y": pl.Series(GRADES, dtype=pl.Enum(ORDER))}), {}),
        ({"X": X, "y": [10, 2, 9, 2]}, {}),
        ({"X": X, "y": ["10", "2", "9", "2"]}, {}),
        ({"X": X, "y": pd.Categorical([1, 3, 2, 3], [3, 2, 1], ordered=True)}, {}),
    ],
)
def test_a_model_that_orders_its_classes_gets_their_order(source, options):
    assert svmdsl.parse(ORDINAL).prepare(source, **options).arrays["y"].tolist() == [3, 1, 2, 1]


@pytest.mark.parametrize("labels", [GRADES, pd.Categorical(GRADES, ORDER)])
def test_words_have_no_order_of_their_own(labels):
    with pytest.raises(SvmError, match=r"(?s)needs their order.*--classes"):
        svmdsl.parse(ORDINAL).prepare({"X": X, "y": labels})
    assert svmdsl.load("crammer_singer").prepare({"X": X, "y": labels}).schema.classes[0] == "high"
