import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from numpy.testing import assert_allclose
from traitlets.config import Config

import svmdsl
from tests.samples import LI_HANG

SOFT = svmdsl.load("soft_margin").source


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(InteractiveShell, "init_sys_modules", lambda self: None)
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    shell.run_line_magic("load_ext", "svmdsl")
    frame = pd.DataFrame({"a": [3, 4, 1], "b": [3, 3, 1], "the kind": ["up", "up", "down"]})
    shell.push({"points": LI_HANG["X"], "labels": LI_HANG["y"], "arrays": LI_HANG, "frame": frame})
    yield shell
    InteractiveShell.clear_instance()


def run(shell, line, cell=SOFT):
    with capture_output() as shown:
        done = shell.run_cell(f"%%svm {line}\n{cell}")
    return done, shown


@pytest.mark.parametrize("name", ["mine", ""])
def test_the_model_is_kept_and_typeset(shell, name):
    done, shown = run(shell, name)
    assert done.success and ("mine" in shell.user_ns) == bool(name)
    assert done.result._repr_latex_() == svmdsl.load("soft_margin")._repr_latex_()
    assert not shown.outputs, "the cell's value is shown once"
    if name:
        assert shell.user_ns[name].description == svmdsl.load("soft_margin").description
        assert shell.user_ns[name].solve(LI_HANG).model == name


@pytest.mark.parametrize(
    "data",
    [
        "--data arrays",
        "--data X=points --data y=labels",
        "--data frame --label 'the kind' --test frame",
        "--data rows.csv --label 3 --solver highs --time-limit 30",
    ],
)
def test_solving_in_the_cell(shell, data):
    shell.user_ns["frame"].to_csv("rows.csv", index=False)
    shell.push({"price": 10})
    done, shown = run(shell, f"mine {data} --set C=$price --result fit")
    assert done.success, shown.stdout
    assert_allclose(shell.user_ns["fit"]["w"], [0.5, 0.5])
    assert shell.user_ns["fit"].params == {"C": 10}
    (model,) = shown.outputs
    assert "text/latex" in model.data and done.result is shell.user_ns["fit"]


def test_a_kernel(shell):
    assert run(shell, "mine --kernel rbf --data rings --result fit")[0].success
    assert "w @ φ(x)" in shell.user_ns["mine"].source
    assert shell.user_ns["fit"].fit.train_accuracy == 1


def test_solving_with_no_data(shell):
    run(shell, "--solve --result fit", "var x >= 2\nminimize 3 * x")
    assert shell.user_ns["fit"].objective == 6


def test_a_model_named_after_its_sample_can_run_again(shell):
    assert all(run(shell, "separable --data separable")[0].success for _ in range(2))


def test_a_mistake_has_carets_and_the_cells_line_number(shell):
    done, shown = run(shell, "mine", "var weight\n\nminimize wieght^2")
    assert not done.success and "mine" not in shell.user_ns
    lines = shown.stdout.splitlines()
    assert lines[0].startswith("error: ") and lines[1].endswith("<mine>:4:10")
    assert lines[3] == " 4 | minimize wieght^2" and lines[4].startswith("   |          ^^^^^^")
    assert "Traceback" not in shown.stdout + shown.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("my-model", "cannot be the name of a Python variable"),
        ("mine other", "unrecognized arguments: other"),
        ("--help", "write %%svm [NAME]"),
        ("--data", "expected one argument"),
        ("--data 'open", "not closed"),
        ("--data overlaping", "did you mean 'overlapping'"),
        ("--data points", "cannot take data from a value of type ndarray"),
        ("--data X=points --data y=absent", "no variable named absent"),
        ("--data arrays --set C", "--set needs a name, = and a value"),
        ("--data arrays --set C=1 --set C=2", "gives C twice"),
        ("--data arrays --set c=1", "did you mean C"),
        ("--set C=1", "needs data"),
        ("--data frame --label a --label b", "--label is given more than once"),
    ],
)
def test_a_bad_first_line(shell, line, message):
    done, shown = run(shell, line)
    assert isinstance(done.error_in_exec, svmdsl.SvmError)
    assert message in shown.stdout and "Traceback" not in shown.stdout


def test_every_data_option_is_the_magics_too(shell):
    done, shown = run(shell, "--data frame --drop b --classes up,down --result fit")
    assert done.success, shown.stdout
    assert_allclose(shell.user_ns["fit"]["w"], [-1])


def test_a_value_may_begin_with_a_minus_sign(shell):
    done, shown = run(shell, "--data arrays --classes -1,1 --result fit")
    assert done.success, shown.stdout
    assert_allclose(shell.user_ns["fit"]["w"], [0.5, 0.5])
