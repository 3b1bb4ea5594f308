"""The options of a study, and the files that the commands write."""

import csv
from pathlib import Path

import pytest
from pytest import approx

from tests.cli.conftest import LI_HANG


def test_a_list_of_values_is_a_sweep(run):
    ran = run("compare hard_margin soft_margin --data hang.csv --set C=0.1,1 --json")
    assert ran.code == 0
    assert [r["params"] for r in ran.json] == [{}, {"C": 0.1}, {"C": 1}]
    assert [r["objective"] for r in ran.json] == approx([0.5**0.5, 0.16, 0.25])
    assert [r["hyperplane"] for r in ran.json] == [1, 2, 1]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("compare soft_margin --set C=1,", "no value beside it"),
        ("compare soft_margin --set C=1,000", "one number with a comma"),
        ("compare kernel_rbf --set C=1,gamma=2", "its own --set"),
        ("compare soft_margin --set gamma=1,2", "none of the models has the parameter gamma"),
        ("solve soft_margin --set C=1,10", "use svmdsl compare"),
        ("compare soft_margin --plot out.jpg", ".png"),
        ("compare soft_margin --csv hang.csv", "would replace the input"),
        ("solve soft_margin --save ./hang.csv", "would replace the input"),
        ("compare soft_margin --csv out --html out", "it is also the output out"),
        ("compare soft_margin --html nowhere/out.html", "folder does not exist"),
        ("compare soft_margin --csv .", "it is a folder"),
    ],
)
def test_bad_options_are_refused_before_any_work(run, line, said):
    ran = run(f"{line} --data hang.csv")
    assert (ran.code, ran.out) == (2, "") and said in ran.err
    assert [path.name for path in Path().iterdir()] == ["hang.csv"]
    assert Path("hang.csv").read_text() == LI_HANG


def test_every_file_is_written_and_json_stands_alone(run):
    files = "--csv out.csv --plot out.svg --html out.html"
    ran = run(f"compare soft_margin --data overlapping --cv 3 --baseline majority --json {files}")
    assert ran.code == 0 and [r["baseline"] for r in ran.json] == [False, True]
    with open("out.csv", encoding="utf-8") as file:
        written = [float(row["cv_accuracy"]) for row in csv.DictReader(file)]
    assert written == [r["fit"]["cv_accuracy"] for r in ran.json]
    assert "<svg" in Path("out.svg").read_text()
    assert f"--json {files}" in Path("out.html").read_text()


def test_a_fold_that_runs_out_of_time_is_unsolved(run):
    ran = run("compare soft_margin --data overlapping --cv 2 --time-limit 1e-9")
    assert ran.code == 3 and "2/2 failed" in ran.out and "every fold is unsolved" in ran.words


def test_infeasible_folds_are_an_answer(run):
    ran = run("compare hard_margin --data overlapping --cv 2")
    assert ran.code == 0 and "every fold is infeasible" in ran.words


def test_an_infeasible_model_is_drawn_but_not_saved(run):
    ran = run("solve hard_margin --data overlapping --save fit --plot out.png")
    assert ran.code == 1 and "did not write fit: the result is infeasible" in ran.err
    assert Path("out.png").read_bytes().startswith(b"\x89PNG") and not Path("fit").exists()


@pytest.mark.parametrize(
    "line",
    [
        "compare soft_margin --data ~/hang.csv --csv hang.csv",
        "compare soft_margin --data overlapping --test ~/hang.csv --html hang.csv",
        "solve soft_margin --data overlapping --test ~/hang.csv --save hang.csv",
        "dual mine.svm -o mine.svm",
    ],
)
def test_no_command_writes_over_its_input(run, line, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    model = "var u >= 0\nminimize u\nsubject to\n  floor: u >= 1\n"
    ran = run(line, {"mine.svm": model})
    assert ran.code == 2 and "would replace the input" in ran.err
    assert (Path("hang.csv").read_text(), Path("mine.svm").read_text()) == (LI_HANG, model)
