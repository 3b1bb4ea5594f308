"""The options of a study, and the files that the commands write."""

import csv
import html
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


def test_the_notes_on_test_data_are_in_every_view(run):
    files = {"test.csv": "x1,x2,y\n3,3,1\n,3,1\n1,,-1\n,,-1\n"}
    data = "soft_margin --data hang.csv --test test.csv --drop-missing"
    (note,) = run(f"solve {data} --json", files).json["data"]["notes"]
    assert "test" in note and "3 rows" in note
    assert note in run(f"compare {data} --html page.html").words
    assert html.escape(note, quote=False) in Path("page.html").read_text(encoding="utf-8")
    rows = run(f"compare {data} --baseline majority --json").json
    assert [row["data"]["notes"] for row in rows] == [[note], [note]]


@pytest.mark.parametrize("command", ["solve", "compare"])
@pytest.mark.parametrize("features", ["X=X.csv", "X.csv"])
def test_test_data_comes_in_several_files(run, command, features):
    """Li Hang's line is x1 + x2 = 4, so the last of these rows is on the wrong side."""
    files = {"X.csv": "x1,x2\n5,5\n0,0\n4,4\n0,1\n", "y.csv": "y\n1\n-1\n1\n1\n"}
    line = f"{command} hard_margin --data hang.csv --test {features} --test y=y.csv"
    found = run(f"{line} --json", files).json
    assert (found if command == "solve" else found[0])["fit"]["test_accuracy"] == 0.75
    output = "--save" if command == "solve" else "--csv"
    assert "would replace the input y.csv" in run(f"{line} {output} y.csv").err
