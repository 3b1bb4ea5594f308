"""A quick subset of the standard LPs and QPs, and the benchmark that counts them all."""

import numpy as np
import pytest
from scipy import sparse

from benchmarks import lp_qp
from benchmarks.lp_qp import Case

SUBSET = [
    *("infeas_galenet", "infeas_itest6", "infeas_klein1", "infeas_woodinfe"),
    *("mm_hs118", "mm_dualc1", "mm_cvxqp1s", "mm_qadlittl", "mm_qbore3d", "mm_primalc1"),
    *("netlib_afiro", "netlib_blend", "netlib_share2b", "netlib_fit1d"),
]


@pytest.mark.slow
@pytest.mark.parametrize("name", SUBSET)
def test_the_published_answer(name, public):
    case = Case.read(public / "lp_qp" / f"{name}.npz")
    claim = lp_qp.through_svmdsl(case, 60)
    assert case.verdict(claim) == "right", claim


def write(path, low, status, optimum):
    """Minimise x₁² + x₁x₂ + x₂² + 1 over [0, 3]², with x₁ + x₂ at least `low`."""
    matrices = {"P": sparse.csr_array([[2.0, 1], [1, 2]]), "A": sparse.csr_array([[1.0, 1]])}
    parts = {
        f"{name}_{part}": getattr(matrix, part)
        for name, matrix in matrices.items()
        for part in ("data", "indices", "indptr")
    }
    sides = {"l": [low], "u": [np.inf], "lo": [0.0, 0], "hi": [3.0, 3]}
    np.savez(path, q=[0.0, 0], r=1.0, status=status, optimum=optimum, **sides, **parts)


@pytest.mark.slow
def test_the_table_counts_right_and_wrong_answers(tmp_path, capsys):
    write(tmp_path / "solvable.npz", 2.0, "optimal", 4.0)  # at (1, 1)
    write(tmp_path / "out_of_reach.npz", 7.0, "infeasible", np.nan)
    write(tmp_path / "misprinted.npz", 2.0, "optimal", 4.001)
    lp_qp.main([str(tmp_path), "--seconds", "60"])
    rows = capsys.readouterr().out.splitlines()[2:]
    assert len(rows) == 4
    assert rows[0] == "| svmdsl | 2 | 1 | 0 | 0 |"
    assert rows[2:] == ["| clarabel | 2 | 1 | 0 | 0 |", "| highs | 2 | 1 | 0 | 0 |"]
