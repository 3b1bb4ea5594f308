from importlib import metadata

import svmdsl
from svmdsl import catalog
from svmdsl.data.catalog import samples

FILES = {"a.svm": "var x\nminimize x + zeta\n", "b.svm": "var x\nminimize (x\n"}


def test_check_reports_every_file(run):
    ran = run("check a.svm soft_margin b.svm", FILES)
    assert (ran.code, ran.out) == (2, "soft_margin: ok\n")
    assert ran.err.count("error: ") == 2
    assert "--> a.svm:2:14" in ran.err and "--> b.svm:2" in ran.err


def test_check_as_json(run):
    bad, good = run("check a.svm soft_margin --json", FILES).json
    assert (bad["line"], bad["column"]) == (2, 14) and "zeta" in bad["error"]
    assert good["error"] is None


def test_models_lists_what_is_shipped(run):
    names = [*catalog.names(), *samples()]
    assert set(names) <= {line.split()[0] for line in run("models").out.splitlines() if line}
    found = run("models --json").json
    assert [*found["models"], *found["samples"]] == names


def test_a_printed_model_is_a_model_file(run):
    source = run("models soft_margin").out
    assert source == svmdsl.load("soft_margin").source
    assert run("check mine.svm", {"mine.svm": source}).code == 0
    assert run("models soft").code == 2


def test_solvers(run):
    assert f"highs LP, QP, MILP {metadata.version('highspy')}" in run("solvers").words
    assert run("solvers --json").json[0]["solves"] == ["LP", "QP", "MILP"]


def test_version(run):
    assert run("--version").out == f"svmdsl {metadata.version('svmdsl')}\n"


def test_solvers_names_every_class_and_the_way_to_others(run):
    words = run("solvers").words
    assert "clarabel LP, QP, SOCP" in words and "pyomo:NAME" in words


def test_a_local_file_does_not_shadow_a_shipped_model(run):
    listed, source = run("models").out, run("models soft_margin").out
    assert run("models", {"soft_margin": "not a model"}).out == listed
    assert run("models soft_margin").out == source


def test_check_reports_every_mistake(run):
    files = {"m.svm": "var x;\nminimize x + zeta\nsubject to\n  (x >= 1\n  x <= 2 y\n"}
    ran = run("check m.svm", files)
    assert (ran.code, ran.out) == (2, "") and ran.err.endswith("m.svm: 4 errors\n")
    (found,) = run("check m.svm --json").json
    assert [each["line"] for each in found["diagnostics"]] == [1, 2, 4, 5]
    assert set(found["diagnostics"][0]) == {"severity", "line", "column", "message", "help"}
    assert (found["error"], found["line"]) == (found["diagnostics"][0]["message"], 1)


def test_a_warning_does_not_fail_the_check(run):
    ran = run("check m.svm", {"m.svm": "param p = 1\nvar x\nminimize x^2\n"})
    assert (ran.code, ran.out) == (0, "m.svm: ok, with 1 warning\n")
    assert ran.err.startswith("warning: the param `p` is never used\n")
    (found,) = run("check m.svm --json").json
    assert found["error"] is None and found["diagnostics"][0]["severity"] == "warning"


def test_a_file_whose_name_begins_with_a_minus_follows_two(run):
    ran = run("check -- -a.svm", {"-a.svm": svmdsl.load("soft_margin").source})
    assert (ran.code, ran.out) == (0, "./-a.svm: ok\n")
