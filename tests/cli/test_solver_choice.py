import pytest

from svmdsl import solving

FILES = {
    "cone.svm": "var x[2]\nmaximize [3, 4] @ x\nsubject to\n  norm(x) <= 2\n",
    "line.svm": "var x >= 1\nminimize x\n",
    "ray.svm": "var x >= 1\nmaximize x\n",
    "odd.svm": "var k integer\nminimize k\nsubject to\n  2 * k == 1\n",
}


@pytest.mark.parametrize("command", ["solve", "compare"])
def test_options_and_the_log(run, command):
    line = f"{command} soft_margin --data hang.csv --solver clarabel --json"
    ran = run(f"{line} --verbose --option max_iter=77 --option equilibrate_enable=false")
    assert ran.code == 0 and ran.json and "max iter = 77" in ran.err
    ran = run(f"{line} --option max_itr=77")
    assert ran.code == 2 and "did you mean max_iter" in ran.err


def test_a_refusal_is_a_row(run):
    ran = run("compare cone.svm line.svm --solver highs", FILES)
    assert ran.code == 3 and "cone refused" in ran.words and "line optimal" in ran.words
    assert "highs cannot solve" in ran.words
    found = run("compare cone.svm line.svm --solver highs --json").json
    assert [(r["status"], r["refused"]) for r in found] == [("unsolved", True), ("optimal", False)]


def test_all_refused_is_an_error(run):
    ran = run("compare cone.svm --solver highs,piqp", FILES)
    assert (ran.code, ran.out) == (2, "") and "--> cone.svm:4" in ran.err


def test_the_table_names_solvers_that_differ(run):
    words = run("compare cone.svm line.svm", FILES).words
    assert "cone clarabel optimal 10" in words and "line highs optimal 1" in words


def test_whose_word_it_is(run):
    assert "proof checked" in run("solve hard_margin --data overlapping").words
    assert "proof checked" in run("solve ray.svm", FILES).words
    assert "claimed by the solver, not checked" in run("solve odd.svm").words
    assert "infeasible (claimed by the solver, not checked)" in run("compare odd.svm").words


def test_ctrl_c(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(solving, "solve", interrupt)
    ran = run("solve line.svm", FILES)
    assert (ran.code, ran.out, ran.err) == (130, "", "interrupted\n")
