import pytest
from pytest import approx

CORE = "feasibility max_margin hard_margin soft_margin"
UNBOUNDED = {"up.svm": "var x\nmaximize x\nsubject to\n  low: x >= 1\n"}
WEIGHTED = """
data X[n, d]
data y[n] in {-1, 1}
data v[n]
var w[d]
var b
var t[n] >= 0
minimize 0.5 * w @ w + v @ t
subject to
  margin: y * (X @ w + b) >= 1 - t
decision(x[d]) = w @ x + b
"""


def test_json_of_the_textbook_example(run):
    ran = run("solve soft_margin --data hang.csv --json")
    found = ran.json
    assert (ran.code, ran.err) == (0, "")
    assert (found["model"], found["solver"], found["params"]) == ("soft_margin", "highs", {"C": 1})
    data = {"rows": 3, "features": ["x1", "x2"], "label": "y", "classes": ["-1", "1"]}
    assert data.items() <= found["data"].items()
    assert (found["status"], found["reason"], found["warnings"]) == ("optimal", None, [])
    assert [found["objective"], found["bound"]] == approx([0.25, 0.25])
    assert found["bound_source"] in ("checked", "solver")
    assert found["violation"] == approx(0, abs=1e-9)
    assert found["variables"] == {
        "w": approx([0.5, 0.5]),
        "b": approx(-2),
        "t": approx([0, 0, 0], abs=1e-9),
    }
    assert found["duals"] == {"margin": approx([0.25, 0, 0.25], abs=1e-7)}
    assert found["conflict"] is None
    fit = found["fit"]
    assert [*fit["w"], fit["b"]] == approx([0.5, 0.5, -2])
    assert [fit["margin"], fit["inverse_norm"]] == approx([2**0.5, 2**0.5])
    assert (fit["support"], fit["train_accuracy"]) == ([1, 3], 1)
    assert fit["test_accuracy"] is fit["cv_accuracy"] is None
    assert set(found["seconds"]) == {"compile", "solve", "certify"}


def test_an_infeasible_result_has_the_same_keys(run):
    files = {"line.csv": "x,y\n0,1\n1,-1\n4,1\n"}
    ran = run("solve hard_margin --data line.csv --json", files)
    found = ran.json
    assert (ran.code, found["status"]) == (1, "infeasible")
    assert found.keys() == run("solve hard_margin --data hang.csv --json").json.keys()
    assert found["objective"] is found["fit"] is found["variables"] is found["duals"] is None
    assert found["conflict"] == {"margin": [1, 2, 3]}
    assert found["overlap"]["point"] == approx([1])
    assert found["overlap"]["weights"] == approx([0.75, 1, 0.25])


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("solve feasibility --data separable", 0, "status feasible"),
        ("solve hard_margin --data overlapping", 1, "not linearly separable; try soft_margin"),
        ("solve up.svm", 1, "status unbounded"),
        ("solve soft_margin --data rings --time-limit 1e-9", 3, "time limit"),
        ("compare up.svm", 0, "up unbounded"),
        ("compare soft_margin --data rings --time-limit 1e-9", 3, "soft_margin is unsolved"),
    ],
)
def test_exit_codes(run, line, code, said):
    ran = run(line, UNBOUNDED)
    assert (ran.code, ran.err) == (code, "")
    assert said in ran.words


BAD_FILES = {
    "one.csv": "x1,x2,y\n1,2,1\n3,4,1\n5,7,1\n",
    "nan.csv": "x1,x2,y\n1,2,1\n3,NaN,-1\n5,7,1\n",
    "empty.csv": "",
    "empty.svm": "",
}


@pytest.mark.parametrize("command", ["solve", "compare --json"])
@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("soft_margin --data one.csv", "one class"),
        ("soft_margin --data nan.csv", "--drop-missing"),
        ("soft_margin --data empty.csv", "empty"),
        ("soft_margin --data absent.csv", "absent.csv"),
        ("soft_margin", "--data"),
        ("empty.svm --data hang.csv", "empty.svm"),
        ("soft_margin --data hang.csv --set C=-1", "outside its domain"),
        ("soft_margin --data hang.csv --set C=ten", "must be a number"),
        ("soft_margin --data hang.csv --set C", "--set C=10"),
        ("soft_margin --data hang.csv --set C=1 --set C=2", "twice"),
        ("soft_margin --data hang.csv --set gamma=1", "parameter gamma"),
        ("soft_margn --data hang.csv", "did you mean soft_margin"),
        ("soft_margin --data hang.csv --solver hihgs", "did you mean highs"),
        ("soft_margin --data hang.csv --time-limit 0", "above 0"),
        ("soft_margin --data hang.csv --data one.csv --data y=one.csv", "2 files"),
        ("soft_margin --data hang.csv --features ,", "names nothing"),
        ("soft_margin --data hang.csv --column cost=x1", "cost"),
        ("soft_margin --data hang.csv --data K=hang.csv", "K"),
    ],
)
def test_bad_input_is_a_message(run, command, rest, said):
    ran = run(f"{command} {rest}", BAD_FILES)
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.startswith("error: ") and said in ran.err


def test_an_unknown_option_is_bad_input(run):
    ran = run("solve soft_margin --dta hang.csv")
    assert (ran.code, ran.out) == (2, "")
    assert "--dta" in ran.err


MESSY = 'kind,"a,b",c,junk\nup,3,3,7\nup,4,3,2\ndown,1,1,9\nother,9,0,4\nup,,5,1\n'


@pytest.mark.parametrize(
    "choice", [["--drop", "junk"], ["--features", '"a,b", c'], ["--features=2", "--features=3"]]
)
def test_data_options_reach_the_reader(run, choice):
    line = "solve hard_margin --data a=b.csv --label 1 --classes up,down --drop-missing --json"
    found = run([*line.split(), *choice], {"a=b.csv": MESSY}).json
    assert found["data"]["features"] == ["a,b", "c"]
    assert found["data"]["classes"] == ["up", "down"]
    assert found["fit"]["w"] == approx([-0.5, -0.5])


def test_test_data_is_scored(run):
    files = {"new.csv": "x1,x2,y\n9,9,1\n0,0,-1\n0,1,-1\n0,0,1\n"}
    line = "solve hard_margin --data hang.csv --test new.csv --standardize --positive -1"
    assert run(f"{line} --json", files).json["fit"]["test_accuracy"] == 0.75
    assert "75.0% (3 of 4 test rows)" in run(line).out


@pytest.mark.parametrize(
    "given", ["--data cost.csv --column v=cost", "--data hang.csv --data v=v.csv", "--data own.csv"]
)
def test_one_models_vector_is_not_anothers_feature(run, given):
    rows = ",x1,x2,y\n1,3,3,1\n2,4,3,1\n5,1,1,-1\n"
    files = {"weighted.svm": WEIGHTED, "cost.csv": "cost" + rows, "own.csv": "v" + rows}
    found = run(f"compare weighted.svm hard_margin {given} --json", files | {"v.csv": "1\n2\n5\n"})
    assert [each["fit"]["w"] for each in found.json] == [approx([0.5, 0.5])] * 2


def test_compare_gives_a_record_a_run(run):
    ran = run(f"compare {CORE} --data overlapping --set C=10 --json")
    assert ran.code == 0
    assert [each["model"] for each in ran.json] == CORE.split()
    assert [each["status"] for each in ran.json] == ["infeasible"] * 3 + ["optimal"]
    assert [each["params"] for each in ran.json] == [{}, {}, {}, {"C": 10}]
    assert [each["hyperplane"] for each in ran.json] == [None, None, None, 1]


def test_compare_says_a_shared_reason_once(run):
    ran = run(f"compare {CORE} --data overlapping")
    assert ran.words.count("not linearly separable") == 1
    assert "feasibility, max_margin and hard_margin are infeasible" in ran.words
    assert max(map(len, ran.out.splitlines())) <= 80


@pytest.mark.parametrize("command", ["solve", "compare"])
def test_names_are_neither_markup_nor_terminal_codes(run, monkeypatch, command):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    files = {"odd.csv": "a,b,y\n3,3,[/red]:smile:\n4,3,[/red]:smile:\n1,1,\x1b[2Jno\n"}
    ran = run(f"{command} hard_margin --data odd.csv", files)
    assert ran.code == 0
    assert "[/red]:smile:" in ran.out and "\x1b[2J" not in ran.out


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("solve soft_margin --data hang.csv --label x1 --label y", "--label"),
        ("compare soft_margin --data hang.csv --label=y --data iris --label=5", "--label"),
        ("solve soft_margin --data hang.csv --kernel rbf --kernel poly", "--kernel"),
        ("solve soft_margin --data hang.csv --header --no-header", "--header"),
        ("compare soft_margin --data iris --cv 2 --cv 3", "--cv"),
    ],
)
def test_an_option_takes_its_one_value_once(run, line, flag):
    ran = run(line)
    assert ran.code == 2 and f"{flag} is given more than once" in ran.err


def test_a_fit_that_cannot_predict_is_no_success(run):
    rows = "".join(f"{x},{x * x % 7},{y}\n" for x in range(8) for y in (-1, 1))
    ran = run("solve twin --data both.csv --set C=10 --save twin.fit", {"both.csv": rows})
    assert ran.code == 3 and "a plane has collapsed" in ran.words
    assert "did not write twin.fit: nothing can be predicted" in ran.err


def test_the_column_of_groups_is_no_feature(run):
    rows = "".join(f"{k % 7},{k // 2},{k // 2 % 2}\n" for k in range(24))
    line = "solve soft_margin --data visits.csv --probability --groups who --json"
    assert list(run(line, {"visits.csv": "x,who,y\n" + rows}).json["fit"]["weights"]) == ["x"]


@pytest.mark.parametrize("name", ["MemoryError", "ParserError"])
def test_running_out_of_memory_while_reading_is_not_bad_input(name, run, monkeypatch):
    import pandas as pd

    def read_csv(*arguments, **keywords):
        kind = getattr(pd.errors, name, MemoryError)
        raise kind("Error tokenizing data. C error: out of memory")

    monkeypatch.setattr(pd, "read_csv", read_csv)
    ran = run("solve soft_margin --data hang.csv")
    assert ran.code == 3 and "not enough memory to read hang.csv" in ran.err
