"""Predicting, testing and cross-validating on data in blocks."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import f1_score, roc_auc_score

import svmdsl
from tests.blocks.alike import MEMORY, assert_alike, assert_scored_alike
from tests.cli.conftest import run  # noqa: F401

pytest.importorskip("pyarrow")
MODEL = svmdsl.load("soft_margin")


def test_test_rows_in_blocks(frame, written):
    folder, options = written(frame), {"standardize": True, "metrics": ["roc_auc", "f1"]}
    found = MODEL.solve(frame[::-10], test=folder, memory=MEMORY, **options)
    assert found.test.blocks and not found.data.blocks
    decisions, truth = found.decision_function(frame), frame["label"] == "yes"
    assert found.fit.test.rows == 4000 and found.fit.test_accuracy == np.mean(
        (decisions > 0) == truth
    )
    right = {"roc_auc": roc_auc_score(truth, decisions), "f1": f1_score(truth, decisions > 0)}
    assert found.fit.test.metrics == approx(right)


def test_what_needs_a_number_for_each_row_is_left_out_if_they_are_too_many(frame, monkeypatch):
    monkeypatch.setattr("svmdsl.data.blocks.passes.ALWAYS_LISTED", 0)
    metrics = ["balanced_accuracy", "roc_auc"]
    found, wanted = (MODEL.solve(frame, metrics=metrics, memory=each) for each in ("50KB", None))
    counted = wanted.fit.train.metrics["balanced_accuracy"]
    assert found.fit.train.metrics == {"balanced_accuracy": counted, "roc_auc": None}
    assert found.fit.support is None and "roc_auc has no value" in found.warnings[-1]
    (run,) = svmdsl.compare(MODEL, frame, cv=3, memory="50KB")  # noqa: F811
    sizes = [fold.scores.rows for fold in run.cv.folds]
    assert sum(sizes) == 4000 and min(sizes) > 1200
    assert run.cv.accuracy.mean == approx(wanted.fit.train_accuracy, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"models": ["soft_margin", "logistic"], "metrics": "roc_auc", "standardize": True},
        {"models": "svr", "label": "a", "repeats": 2, "scale": "minmax"},
        {"models": "soft_margin", "tune": {"C": [1e-5, 1]}, "standardize": True},
    ],
)
def test_cross_validation_has_the_folds_and_scores_that_it_has_in_memory(frame, written, options):
    table = frame.drop(columns="kind")
    found = svmdsl.compare(data=written(table), test=table[::7], cv=2, memory=MEMORY, **options)
    for ours, theirs in zip(
        found, svmdsl.compare(data=table, test=table[::7], cv=2, **options), strict=True
    ):
        assert_alike(ours, theirs)
        for one, other in zip(ours.cv.folds, theirs.cv.folds, strict=True):
            assert_scored_alike(one.scores, other.scores)


@pytest.mark.parametrize("options", [{"cv": "loo"}, {"cv": 2, "baselines": "svc"}, {"match": True}])
def test_a_study_that_needs_all_the_rows(frame, options):
    with pytest.raises(svmdsl.SvmError, match="needs all the rows at once"):
        svmdsl.compare([MODEL, "logistic"], frame, memory=MEMORY, **options)


@pytest.mark.slow
def test_the_commands(run, frame, written, tmp_path):  # noqa: F811
    written(frame)
    solved = run(
        "solve soft_margin --data parts/ --standardize --memory 100KB --probability"
        " --save big.fit --plot big.svg"
    )
    assert (
        solved.code == 0 and "4000 rows, 6 features" in solved.words and "in blocks" in solved.words
    )
    told = run("compare soft_margin --data parts --memory 100KB --json --html page.html").json[0][
        "data"
    ]
    assert (told["rows"], told["row_numbers"]) == (4000, None) and told["passes"] <= 8
    new = frame.assign(id=[f"{k:05}" for k in range(4000)])
    new.loc[1000:1999, "a"] = new.loc[3999, "a"] = np.nan
    new.loc[::500, "kind"], new.loc[::700, "label"] = "pink", "unsure"
    written(new, 3, "csv", "new")
    line = "predict big.fit --data new --keep id --drop-missing"
    whole, blocks = run(line), run(f"{line} --memory 100KB")
    assert blocks.out.count("\n") == 4001 and blocks.out.splitlines()[-1] == "03999,,,,"
    ours, theirs = ([row.split(",") for row in each.out.splitlines()] for each in (blocks, whole))
    assert [row[:2] for row in ours] == [row[:2] for row in theirs]
    assert run(f"{line} --memory 100KB -o out.csv").code == 0
    assert (tmp_path / "out.csv").read_text() == blocks.out
    ours, theirs = run(f"{line} --memory 100KB --json").json, run(f"{line} --json").json
    assert ours["decision"] == approx(theirs["decision"]) and ours["kept"] == theirs["kept"]
    assert ours["scores"] == theirs["scores"]
    for key in ("notes", "warnings"):
        assert sorted(e.split(":")[0] for e in ours[key]) == sorted(
            e.split(":")[0] for e in theirs[key]
        )


def test_a_bad_last_row_leaves_no_output_and_no_input_is_replaced(run, frame, written, tmp_path):  # noqa: F811
    MODEL.solve(frame).save(tmp_path / "small.fit")
    written(frame.assign(a=np.where(frame.index == 3999, np.nan, frame["a"])), 2, "csv")
    failed = run("predict small.fit --data parts --memory 100KB -o out.csv")
    assert failed.code == 2 and "part9.csv" in failed.err and not (tmp_path / "out.csv").exists()
    for memory in ("100KB", "1GB"):
        assert (
            "would replace the input"
            in run(f"predict small.fit --data parts --memory {memory} -o parts/part8.csv").err
        )


def test_a_fit_predicts_arrays_in_blocks(frame, written):
    fit = MODEL.solve(frame).fitted()
    assert fit.predict(written(frame), memory=MEMORY).tolist() == fit.predict(frame).tolist()


def test_a_sample_of_the_held_out_rows_is_never_written_as_all_of_them(frame, tmp_path):
    found = svmdsl.compare(MODEL, frame[::-10], test=frame, memory=MEMORY)
    with pytest.raises(svmdsl.SvmError, match="needs all the rows at once"):
        found.to_predictions(tmp_path / "held.csv")
