"""Each file is read back by a solver itself, and must have the optimum that mathematics gives."""

import re
import shutil
import subprocess

import highspy
import pytest
from pytest import approx

import svmdsl

# Li Hang, Statistical Learning Methods, example 7.1: w = (1/2, 1/2) and b = -2.
HANG = {"X": [[3, 3], [4, 3], [1, 1]], "y": [1, 1, -1]}

FOR_ANY = {
    "constant": ("var x in [1, 4]\nvar z <= -2\nmaximize x + z + 7", 9),
    "cross terms": ("var x in [-9, 9]\nvar z in [-9, 9]\nminimize x^2 + x*z + z^2 - 3*x", -3),
    "concave": ("var x in [-9, 9]\nvar z in [-9, 9]\nmaximize 3*x - x^2 - x*z - z^2 + 1", 4),
    "integers": (
        "var k integer\nvar j integer >= 0\nminimize k - j\nsubject to\n 2*k >= -7\n 2*j <= 9",
        -7,
    ),
    "binary": ("var z[3] in {0, 1}\nmaximize [3, 4, 5] @ z\nsubject to\n [2, 3, 4] @ z <= 6", 8),
    "fractional bounds": ("var k in [-3.5, -0.5] integer\nvar x <= -2\nminimize k - x", -1),
    "no objective": ("var x\nsubject to\n x >= 2", 0),
    "empty row": ("var x >= 1\nminimize x\nsubject to\n 0 * x >= -1", 1),
    "negative index": ("var x\nminimize x\nsubject to\n c: x >= i for i in -2..2", 2),
}
FOR_SCIP = {
    # The corners of the region are (±3, 0), (0, ±3): at (0, -3) the objective is 0 + 5.
    "two blocks of choices": (
        "var x\nvar z\nmaximize abs(x) / 2 + max(z, 2 - z) - x / 9\n"
        "subject to\n x + z <= 3\n x + z >= -3\n x - z <= 3\n x - z >= -3",
        5,
    ),
    "cone": ("var x[2]\nmaximize [3, 4] @ x\nsubject to\n norm(x) <= 2", 10),
    "non-convex": ("var x in [0, 9]\nvar z in [0, 9]\nminimize x + z\nsubject to\n x*z == 4", 4),
}


def by_highs(path):
    solver = highspy.Highs()
    solver.silent()
    assert solver.readModel(str(path)) != highspy.HighsStatus.kError
    solver.setOptionValue("time_limit", 3.0)
    solver.run()
    assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    values = zip(solver.getLp().col_names_, solver.getSolution().col_value, strict=True)
    return solver.getObjectiveValue(), dict(values)


def by_scip(path):
    solver = pytest.importorskip("pyscipopt").Model()
    solver.hideOutput()
    solver.readProblem(str(path))
    solver.setParam("limits/gap", 1e-7)
    solver.setParam("limits/time", 3)
    solver.optimize()
    assert solver.getStatus() in ("optimal", "gaplimit")
    return solver.getObjVal(), {v.name: solver.getVal(v) for v in solver.getVars()}


def output_of(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.check_output([program, *arguments], text=True, timeout=60)


def by_glpk(path):
    output_of("glpsol", "--freemps", path, "-o", report := path.with_suffix(".txt"))
    return float(re.search(r"OPTIMAL\nObjective: .* = (\S+)", report.read_text())[1]), {}


def by_cbc(path):
    printed = output_of("cbc", path, "-solve", "-solution", report := path.with_suffix(".txt"))
    assert "read with 0 errors" in printed
    return float(re.match(r"Optimal - objective value (\S+)", report.read_text())[1]), {}


def in_the_models_terms(done, read):
    """The optimum of the file, turned back if its notes say that it is negated."""
    negated = any("negated" in note for note in done.notes)
    assert ("negated" in done.files[0].read_text()) == negated
    return read(done.files[0])[0] * (-1 if negated else 1)


READERS = [
    (".lp", by_highs),
    (".mps", by_highs),
    (".lp", by_scip),
    (".mps", by_scip),
    (".nl", by_scip),
]
each_reader = pytest.mark.parametrize(("suffix", "read"), READERS)


@each_reader
@pytest.mark.parametrize("case", FOR_ANY)
def test_optimum(tmp_path, case, suffix, read):
    text, optimum = FOR_ANY[case]
    done = svmdsl.parse(text).export(tmp_path / f"m{suffix}")
    assert in_the_models_terms(done, read) == approx(optimum, abs=1e-5)
    assert not any("rewritten one" in note for note in done.notes)


@pytest.mark.parametrize("read", [by_glpk, by_cbc])
@pytest.mark.parametrize("case", [case for case in FOR_ANY if "^" not in FOR_ANY[case][0]])
def test_glpk_and_cbc_read_the_same_problem(tmp_path, case, read, caplog):
    text, optimum = FOR_ANY[case]
    done = svmdsl.parse(text).export(tmp_path / "m.mps")
    assert in_the_models_terms(done, read) == approx(optimum, abs=1e-5) and not caplog.records


@pytest.mark.parametrize("suffix", [".lp", ".mps", ".nl"])
@pytest.mark.parametrize("case", FOR_SCIP)
def test_cones_and_non_convex_rows(tmp_path, case, suffix):
    text, optimum = FOR_SCIP[case]
    done = svmdsl.parse(text).export(tmp_path / f"m{suffix}")
    assert in_the_models_terms(done, by_scip) == approx(optimum, abs=1e-5)


@each_reader
@pytest.mark.parametrize(
    ("name", "objective", "variables"),
    [("soft_margin", False, False), ("hard_margin", True, False), ("max_margin", True, True)],
)
def test_the_variables_and_what_is_said_of_them(tmp_path, suffix, read, name, objective, variables):
    path = tmp_path / f"m{suffix}"
    svmdsl.load(name).export(path, HANG)
    optimum, x = read(path)
    first = "w[1]" if suffix == ".nl" else "w(1)"
    assert optimum == approx(0.25, abs=1e-5)
    assert (x[first], x["b"]) == approx((0.5, -2), abs=1e-2)
    text = path.read_text()
    assert ("objective is a rewritten one" in text) == objective
    assert ("variables are rewritten ones" in text) == variables
    assert ("margin[3]" if suffix == ".nl" else "margin(3)") in text.replace("#", " ").replace(
        ":", " "
    ).split()


@pytest.mark.parametrize(("suffix", "read"), [*READERS, (".mps", by_glpk), (".mps", by_cbc)])
def test_awkward_names_and_comments(tmp_path, suffix, read):
    names = ["ξ", "xi", "w'", "w_prime", "e1", "_e1", "free", "End", "info", "nan", "é", "e", "RHS"]
    names += ["重", "ONE_VAR_CONSTANT", "st", "a" * 300, "a" * 301]
    text = "".join(f"var {name}\n" for name in names) + f"minimize 1 + {' + '.join(names)}\n"
    text += "subject to\n bounds: ξ <= 99\n" + "".join(
        f" {n} >= {k}\n" for k, n in enumerate(names)
    )
    path = tmp_path / f"m{suffix}"
    svmdsl.parse(text, "é *\\\nend\rENDATA\n").export(path)
    optimum, x = read(path)
    assert optimum == approx(1 + sum(range(len(names))))
    assert not x or (x["xi_"], x["xi"], x["_e1"], x["_free"]) == approx((0, 1, 5, 6))


def test_whole_or_not_at_all(tmp_path):
    (tmp_path / "m.nl").write_text("old")
    (tmp_path / "m.col").mkdir()
    with pytest.raises(svmdsl.SvmError, match="cannot write"):
        svmdsl.load("soft_margin").export(tmp_path / "m.nl", HANG)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.col", "m.nl"]
    assert (tmp_path / "m.nl").read_text() == "old"
