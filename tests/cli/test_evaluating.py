"""The options for evaluation, as they are typed."""

from pathlib import Path

import pytest

NEW = 'id,x1,note,x2\n007,3.50,"a, b",3\n,,,\nNA,1,=1+1,1\n'


@pytest.mark.parametrize("options", ["--label -1", "--label -1 --features -3,-2", "--label=3"])
def test_columns_count_from_the_end(run, options):
    found = run(f"solve hard_margin --data hang.csv {options} --json").json
    assert found["data"]["label"] == "y" and found["fit"]["w"] == pytest.approx([0.5, 0.5])


def test_a_column_before_the_first_is_refused(run):
    ran = run("solve hard_margin --data hang.csv --label -4")
    assert ran.code == 2 and "columns count from 1 to 3, or back from -1" in ran.err


def test_predict_keeps_columns_as_they_are_spelt(run):
    run("solve hard_margin --data hang.csv --save it.fit")
    ran = run("predict it.fit --data new.csv --keep id,x1,-2", {"new.csv": NEW})
    assert [line.rpartition(",")[0] for line in ran.out.splitlines()] == [
        "id,x1,note,prediction",
        '007,3.50,"a, b",1',
        ",,,",
        "NA,1,'=1+1,-1",
    ]
    found = run("predict it.fit --data new.csv --keep id --json").json
    assert found["kept"] == {"id": ["007", "", "NA"]}
    ran = run("predict it.fit --data new.csv --keep idd")
    assert ran.code == 2 and "--keep: new.csv has no column 'idd'" in ran.err


def test_a_saved_fit_scores_labelled_outliers(run):
    files = {"a.csv": "u,v\n0,1\n1,0\n0,-1\n-1,0\n", "b.csv": "u,v,kind\n0,0,ok\n3,3,odd\n4,0,ok\n"}
    run("solve svdd --data a.csv --save it.fit", files)
    scores = run("predict it.fit --data b.csv --positive ok --json").json["scores"]
    assert scores["confusion"] == [[1, 0], [1, 1]]


def test_leave_one_out_with_its_files(run):
    line = "compare soft_margin --data separable --cv loo --predictions p.csv --html p.html"
    ran = run(f"{line} --chart roc --plot roc.svg --json")
    assert ran.code == 0 and ran.json[0]["cv"]["pooled"]["rows"] == 40
    assert len(Path("p.csv").read_text().splitlines()) == 41 and Path("roc.svg").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--cv 2 --chart roc", "add --plot FILE"),
        ("--predictions p.csv", "add --cv 5"),
        ("--cv 2 --predictions hang.csv", "hang.csv"),
        ("--cv lo", "loo to leave out one row"),
    ],
)
def test_refusals(run, options, words):
    ran = run(f"compare soft_margin --data hang.csv {options}")
    assert ran.code == 2 and words in ran.err
