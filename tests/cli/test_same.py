import shlex

import svmdsl

SOURCE = svmdsl.load("soft_margin").source
FILES = {
    "wrong one.svm": SOURCE.replace("w[d]", "w[d] >= 0"),
    "right.svm": SOURCE,
    "bad.svm": "var",
}


def test_the_printed_command_shows_the_difference(run):
    ran = run(["same", "soft_margin", *FILES, "--trials", "8", "-o", "found"], FILES)
    assert ran.code == 1 and "right.svm same: proved for all data" in ran.words
    assert "bad.svm error:" in ran.words and "no proof" not in ran.words
    (command,) = (line for line in ran.out.splitlines() if line.startswith("  $ svmdsl compare"))
    first, second = run([*shlex.split(command)[2:], "--json"]).json
    assert first["objective"] < second["objective"] - 1e-6


def test_json(run):
    ran = run(["same", "soft_margin", *FILES, "--trials", "8", "-o", "found", "--json"], FILES)
    assert [(each["model"], each["verdict"]) for each in ran.json] == list(
        zip(FILES, ["differs", "same", "error"], strict=True)
    )
    example = ran.json[0]["counterexample"]
    assert example["file"] == "found/wrong one.csv" and example["params"].keys() == {"C"}
    assert [each["proved"] for each in ran.json] == [False, True, False]
    assert ran.json[1]["counterexample"] is None


def test_finding_nothing_is_no_proof(run):
    ran = run("same soft_margin soft_margin_dual --trials 3")
    assert ran.code == 0 and "same: no difference in 3 trials" in ran.words
    assert "no proof" in ran.words and "proved" not in ran.words


def test_exit_codes(run):
    assert run("same soft_margin right.svm --trials 2", FILES).code == 0
    assert run("same soft_margin bad.svm --trials 2").code == 1
    assert run("same bad.svm right.svm").code == 2
    assert run("same soft_margin right.svm --trials 0").code == 2


def test_a_folder_that_cannot_be_made_loses_no_verdict(run):
    ran = run(["same", "soft_margin", "wrong one.svm", "-o", "right.svm"], FILES)
    assert ran.code == 2 and "differs" in ran.out and "cannot make the folder" in ran.err
