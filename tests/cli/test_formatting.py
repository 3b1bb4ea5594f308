from pathlib import Path

FILES = {"messy.svm": "var x>=1\nminimize x", "tidy.svm": "var    x\n", "broken.svm": "var  x[\n"}


def test_check_writes_nothing(run):
    ran = run("fmt --check messy.svm tidy.svm", FILES)
    assert (ran.code, ran.out) == (1, "would format messy.svm\n")
    assert Path("messy.svm").read_text() == FILES["messy.svm"]
    assert run("fmt --check tidy.svm").code == 0


def test_a_broken_file_is_left_alone_and_the_rest_are_formatted(run):
    ran = run("fmt broken.svm absent.svm messy.svm", FILES)
    assert ran.code == 2 and "broken.svm:1:7" in ran.err and "absent.svm" in ran.err
    assert Path("broken.svm").read_text() == FILES["broken.svm"]
    assert Path("messy.svm").read_text() == "var    x >= 1\n\nminimize  x\n"
