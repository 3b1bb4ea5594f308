import pytest

CONE = {"cone.svm": "var x[2]\nmaximize [3, 4] @ x\nsubject to\n  norm(x) <= 2\n"}


def test_explain(run):
    found = run("explain max_margin --data hang.csv --json").json
    assert found["written"]["kind"].startswith("non-convex")
    assert (found["written"]["variables"], found["written"]["constraints"]) == (4, 4)
    assert [found["solved"][key] for key in ("kind", "variables", "constraints")] == ["QP", 3, 3]
    assert [r["name"] for r in found["rewrites"]] == ["unit norm", "square", "centre", "scale"]
    assert (found["solver"], found["fallbacks"]) == ("highs", ["schur", "piqp", "clarabel"])
    words = run("explain max_margin --data hang.csv").words
    assert all(r["summary"] in words for r in found["rewrites"]) and found["why"] in words


def test_a_named_solver_has_no_fallback(run):
    found = run("explain soft_margin --data hang.csv --solver piqp --set C=3 --json").json
    assert (found["solver"], found["fallbacks"], found["params"]) == ("piqp", [], {"C": 3})


def test_explain_without_data(run):
    ran = run("explain soft_margin")
    assert ran.code == 0 and "X[n, d], y[n]" in ran.out and "--data gives the rest" in ran.words
    assert run("explain soft_margin --json").json["solved"] is None
    assert run("explain cone.svm --json", CONE).json["solver"] == "clarabel"


def test_export_says_what_it_wrote(run, tmp_path):
    ran = run("export hard_margin --data hang.csv -o m.nl")
    assert ran.code == 0 and "Wrote m.nl, m.row and m.col." in ran.words
    assert "objective is a rewritten one" in ran.words
    assert sorted((tmp_path / "m.col").read_text().split()) == ["b", "w[1]", "w[2]"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("explain soft_margin --set D=1", "no parameter D"),
        ("explain soft_margin --solver hihgs", "did you mean highs"),
        ("explain cone.svm --solver highs", "highs cannot solve"),
        ("export cone.svm --solver highs -o m.lp", "highs cannot solve"),
        ("export cone.svm -o m.txt", ".lp, .mps or .nl"),
        ("export cone.svm -o absent/m.lp", "cannot write 'absent/m.lp'"),
    ],
)
def test_bad_input(run, tmp_path, line, said):
    ran = run(line, CONE)
    assert (ran.code, ran.out) == (2, "") and said in ran.err
    assert not list(tmp_path.glob("m.*"))
