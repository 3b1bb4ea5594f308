"""The words of a command line: what is taken, and what is refused with advice."""

from dataclasses import fields

import pytest

from svmdsl.options import DATA, DataOptions

COMMANDS = ["solve", "compare", "same", "predict", "check", "fmt", "lsp"]
COMMANDS += ["explain", "export", "dual", "models", "solvers"]


def test_every_data_option_has_a_flag():
    assert {each.name for each in fields(DataOptions)} - {"arrays", "keep"} == DATA.keys() - {
        "data"
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_has_help(run, command):
    assert f"\n    {command} " in run("--help").out
    ran = run(f"{command} -h")
    assert ran.code == 0 and ran.out.startswith(f"usage: svmdsl {command} ")


def test_no_command_lists_them_all(run):
    ran = run("")
    assert (ran.code, ran.out) == (2, "") and all(each in ran.err for each in COMMANDS)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("slove soft_margin", "did you mean 'solve'"),
        ("--data iris solve soft_margin", "the command comes first"),
        ("solve", "required: MODEL"),
        ("solve soft_margin hard_margin", "unrecognized arguments: hard_margin"),
        ("solve soft_margin --dat iris", "did you mean --data?"),
        ("solve soft_margin --standardise", "did you mean --standardize?"),
        ("solve soft_margin --data", "--data: expected one argument"),
        ("compare soft_margin --cv five", "--cv is a number of folds, at least 2"),
        ("export soft_margin --data hang.csv", "-o model.lp"),
        ("dual soft_margin -o a.svm --output b.svm", "--output is given more than once"),
    ],
)
def test_a_bad_line(run, line, message):
    ran = run(line)
    assert (ran.code, ran.out) == (2, "") and ran.err.startswith("error: ") and message in ran.err


def test_models_may_follow_flags_and_a_value_may_begin_with_a_minus_sign(run):
    ran = run("compare hard_margin --data hang.csv --classes -1,1 max_margin --json")
    assert [each["model"] for each in ran.json] == ["hard_margin", "max_margin"]
    assert ran.json[0]["fit"]["w"] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("command", ["solve", "compare", "predict", "explain", "export"])
def test_a_long_help_has_every_option_in_a_group_with_the_everyday_ones_first(run, command):
    usage, _, _, ungrouped, first, *_ = run([command, "--help"]).out.split("\n\n")
    assert usage.endswith("[options]") and len(ungrouped.splitlines()) == 2
    assert first.startswith("everyday options:\n  --data FILE")
