"""Whatever is left out of training, test or new data, each command says so."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import svmdsl

FLAWS = st.sets(st.sampled_from(["gap", "class", "empty", "identifier", "extra"]))


def table(seed, flaws):
    """A table, and the rows that lack a feature, have a third class, or are empty."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.normal(size=14), "b": random.normal(size=14), "junk": 1.0})
    frame["y"] = ["no", "yes"] * 7
    lost = dict(zip(["gap", "class", "empty"], random.permutation(12).reshape(3, 4), strict=True))
    lost = {flaw: rows[: random.integers(1, 3)] for flaw, rows in lost.items() if flaw in flaws}
    if "identifier" in flaws:
        frame.insert(0, "case_id", np.arange(14.0))
    frame.loc[lost.get("gap", []), "b"] = np.nan
    frame.loc[lost.get("class", []), "y"] = "maybe"
    frame.loc[lost.get("empty", []), :] = np.nan
    return frame, lost


def told(dataset):
    """The number of rows, and the names of the columns, that the notes say were left out."""
    notes = "\n".join(dataset.notes)
    names = ", ".join(re.findall(r"left out \d+ columns?: (.*)", notes))
    return sum(map(int, re.findall(r"left out (\d+) row", notes))), {*names.split(", ")}


@settings(max_examples=12)
@given(st.integers(0, 999), FLAWS, FLAWS)
def test_every_command_tells_what_is_left_out(run, tmp_path, seed, first, second):
    (train, lost), (test, test_lost) = table(seed, first), table(seed + 1, second)
    if "extra" in second:
        test["remark"] = np.nan
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    options = {"classes": ["no", "yes"], "drop": ["junk"], "drop_missing": True}
    data = svmdsl.load("soft_margin").prepare("train.csv", **options)
    tested = data.schema.transform("test.csv")
    for dataset, frame, rows in (data, train, lost), (tested, test, test_lost):
        gone = sorted(row + 1 for each in rows.values() for row in each)
        assert told(dataset) == (len(gone), {*frame} - {"a", "b", "y"})
        assert sorted([*gone, *dataset.rows]) == list(range(1, 15))

    flags = "--data train.csv --test test.csv --classes no,yes --drop junk --drop-missing"
    for command in "solve soft_margin --save fit", "compare soft_margin squared_hinge":
        ran = run(f"{command} {flags}")
        assert ran.code == 0, ran.err
        assert all(note in ran.words for note in data.notes + tested.notes)

    ran = run("predict fit --data test.csv --drop-missing -o out.csv")
    said = " ".join((ran.out + ran.err).split())
    assert all(name in said for name in {*test} - {"a", "b", "y"})
    for flaw, words in {"gap": "with missing", "empty": "with no values", "class": "whose"}.items():
        size = len(test_lost.get(flaw, []))
        assert (f"{size} row{'s' * (size > 1)} {words}" in said) == bool(size)


@pytest.mark.parametrize("command", ["solve", "compare"])
def test_features_that_only_the_test_file_has(run, command):
    files = {"train": "-1 1:1\n1 1:3\n", "test": "1 1:3 5:1\n"}
    ran = run(f"{command} soft_margin --data train --test test", files)
    assert "test data: left out 1 feature that the training data lacks: x5" in ran.words


def test_predict_in_python_warns_of_a_new_category():
    frame = pd.DataFrame({"colour": ["red", "red", "blue", "blue"], "y": [0, 0, 1, 1]})
    with pytest.warns(UserWarning, match="'green'"):
        svmdsl.load("soft_margin").solve(frame).predict(pd.DataFrame({"colour": ["green"]}))
