"""Scaled and shifted problems whose answers were computed in extended precision."""

import itertools

import pytest

from benchmarks import bare, conditioning
from benchmarks.conditioning import OURS, THEIRS, Case, read_cases, through_svmdsl
from tests.solving.solvers import QP

DATA = ["iris_setosa", "iris_versicolor_virginica", "cancer", "cancer_standardized", "digits_3_8"]
FRAMES = [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e6)]
PRICES = [None, 1e-4, 1, 1e3, 1e6]

# A Latin rectangle: every data set in every frame, and each with four of the five prices.
SUBSET = [
    pytest.param(
        (data, scale, shift, PRICES[(i + j + 4) % 5]),
        id=f"{data}*{scale:g}+{shift:g}",
        marks=[] if data.startswith("iris") else [pytest.mark.slow],
    )
    for (i, data), (j, (scale, shift)) in itertools.product(enumerate(DATA), enumerate(FRAMES))
]


@pytest.fixture(params=SUBSET)
def case(request):
    return next(c for c in read_cases() if (c.data, c.scale, c.shift, c.C) == request.param)


def test_auto_is_right(case):
    claim = through_svmdsl(case, "auto", 60)
    assert case.verdict(claim, OURS) == "right", claim


def named_runs():
    """Every solver on all of iris. The larger problems are dealt out among the solvers."""
    for place, each in enumerate(SUBSET):
        turn = sum(divmod(place, len(FRAMES))) % len(QP)
        for solver in [QP[turn]] if each.marks else QP:
            yield pytest.param(*each.values, solver, id=f"{each.id}-{solver}", marks=each.marks)


@pytest.mark.slow
@pytest.mark.parametrize(("case", "solver"), list(named_runs()), indirect=["case"])
def test_a_named_solver_is_never_wrong(case, solver):
    """HiGHS and SCIP can crawl, so they are cut short and may give up."""
    may_crawl = solver in ("highs", "scip")
    claim = through_svmdsl(case, solver, 0.5 if may_crawl else 60)
    assert case.verdict(claim, OURS) in (("right", "gave up") if may_crawl else ("right",)), claim


def test_a_rough_answer_whose_slacks_are_dear_is_polished():
    """Clarabel stops 5% short here, with slacks that cost far more than the optimum."""
    case = next(c for c in read_cases() if (c.data, c.scale, c.C) == ("cancer", 1e6, 1e3))
    assert case.verdict(through_svmdsl(case, "clarabel", 60), OURS) == "right"


@pytest.mark.parametrize(
    ("claim", "ours", "theirs"),
    [
        (("optimal", 2.00001), "right", "right"),
        (("optimal", 2.001), "wrong", "right"),
        (("optimal", 1.97), "wrong", "wrong"),
        (("optimal", float("nan")), "wrong", "wrong"),
        (("infeasible", None), "wrong", "wrong"),
        (("unsolved", 7.0), "gave up", "gave up"),
    ],
)
def test_verdicts(claim, ours, theirs):
    case = Case("iris_setosa", 1, 0, "soft_margin", 1, "optimal", 2.0)
    assert (case.verdict(claim, OURS), case.verdict(claim, THEIRS)) == (ours, theirs)


@pytest.mark.slow
def test_the_benchmark_prints_its_table(tmp_path, capsys):
    """Plain iris is easy, so a bare solver that misses it has been called wrongly."""
    header, *rows = conditioning.FILE.read_text().splitlines()
    easy = ("iris_setosa,1,0,hard_margin,", "iris_versicolor_virginica,1,0,soft_margin,1,")
    file = tmp_path / "easy.csv"
    file.write_text("\n".join([header, *(row for row in rows if row.startswith(easy))]))
    conditioning.main([str(file), "--seconds", "60"])
    table = capsys.readouterr().out
    assert table.splitlines()[2:] == [
        "| `auto` | 2 | 0 | 0 | - | - | - |",
        "| `schur` | 2 | 0 | 0 | - | - | - |",
        *(f"| `{name}` | 2 | 0 | 0 | 2 | 0 | 0 |" for name in QP if name in bare.SOLVERS),
    ]
