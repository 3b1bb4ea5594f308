"""One command tunes, picks, saves and reports."""

import shutil
import subprocess
from pathlib import Path

import pytest

import svmdsl

GRID = "compare soft_margin --kernel rbf --data rings --set C=2^-6..2^2:5 --set gamma=2^-9..2^-1:5"
ODD = ["100% & $5 #1", "a_b^c~{d}", "\\input{nothing}", "[größe] ξ 中"]


def test_a_grid_is_a_matrix_with_its_best_marked_and_saved(run):
    ran = run(f"{GRID} --cv 2 --best --save best.fit --plot grid.svg --latex grid.tex")
    assert ran.code == 0
    heading, *rows = (line.split() for line in ran.out.partition("C \\ gamma")[2].splitlines()[:6])
    cells = {
        (row[0], top): cell for row in rows for top, cell in zip(heading, row[1:], strict=True)
    }
    ((place, marked),) = [(place, cell) for place, cell in cells.items() if cell.endswith("*")]
    assert float(marked[:-1]) == max(float(cell.rstrip("*")) for cell in cells.values())
    C, gamma = (2.0 ** int(each.removeprefix("2^")) for each in place)
    assert dict(svmdsl.load_fit("best.fit").params) == {"C": C, "gamma": gamma}
    assert Path("grid.tex").read_text().count("\\textbf") == 1
    assert Path("grid.svg").stat().st_size


def test_json_marks_one_run(run):
    runs = run("compare soft_margin --data overlapping --set C=1e-4,1 --cv 3 --best --json").json
    top = max(runs, key=lambda each: each["cv"]["accuracy"]["mean"])
    assert [each["best"] for each in runs] == [each is top for each in runs]


def test_nothing_is_saved_when_no_run_has_a_fit(run):
    ran = run("compare hard_margin max_margin --data overlapping --cv 2 --save best.fit")
    assert ran.code == 3 and "did not write best.fit" in ran.err
    assert not Path("best.fit").exists()


def test_one_fit_cannot_be_saved_for_two_data_sets(run):
    ran = run("compare soft_margin --data rings --data separable --cv 2 --save best.fit")
    assert ran.code == 2 and "each data set has its own" in ran.err


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_table_compiles_and_its_names_stay_text(tmp_path):
    source = svmdsl.load("soft_margin").source
    models = [svmdsl.parse(source, name) for name in ODD[:3]]
    sets = [(f"{name} {k}", "separable") for k, name in enumerate([*ODD, ODD[0]])]
    svmdsl.compare(models, sets, cv=2).to_latex(tmp_path / "table.tex")
    table = (tmp_path / "table.tex").read_text(encoding="ascii")
    assert "\\input" not in table and r"100\% \& \$5 \#1" in table
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    line = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
