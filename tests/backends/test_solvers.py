"""What is particular to Clarabel, PIQP, SCIP and `pyomo:NAME`."""

import numpy as np
import pytest
from pytest import approx

from svmdsl.backends import Settings, StandardForm, available, find
from svmdsl.backends.piqp import DENSE
from svmdsl.backends.pyomo_profiles import named
from svmdsl.errors import SvmError
from svmdsl.problem import Feature
from tests.backends.problems import (
    LI_HANG,
    WYNDOR,
    affine,
    clouds,
    knapsack,
    market_split,
    minimize,
    squares,
    svm,
    var,
)


def solve(name, problem, **settings):
    try:
        backend = find(name)
    except SvmError:
        pytest.skip(f"{name} is not installed")
    return backend.solve(problem, Settings(**settings))


@pytest.mark.parametrize(
    "name, key, value, message",
    [
        ("clarabel", "max_itr", "5", "did you mean max_iter"),
        ("clarabel", "max_iter", "-1", "takes a whole number"),
        ("clarabel", "tol_feas", "small", "takes a number"),
        ("clarabel", "direct_solve_method", "magic", "direct_solve_method=magic"),
        ("clarabel", "presolve_enable", "perhaps", "true or false"),
        ("piqp", "eps_ab", "1e-5", "did you mean eps_abs"),
        ("piqp", "eps_abs", "-1", "takes a number"),
        ("piqp", "kkt_solver", "magic", "kkt_solver=magic"),
        ("scip", "limits/gapp", "0.1", "did you mean limits/gap"),
        ("scip", "limits/gap", "-1", "takes a number"),
        ("scip", "limits/nodes", "1e30", "takes a whole number"),
        ("scip", "lp/initalgorithm", "?", "lp/initalgorithm=?"),
        ("pyomo:glpk", "mipgapp", "0.1", "did you mean mipgap"),
        ("pyomo:glpk", "mipgap", "small", "mipgap=small"),
        ("pyomo:cbc", "ratioGapp", "0.1", "did you mean ratioGap"),
        ("pyomo:cbc", "ratioGap", "small", "ratioGap=small"),
        ("pyomo:appsi_cbc", "ratioGapp", "0.1", "did you mean ratioGap"),
        ("pyomo:highs", "presolv", "off", "did you mean presolve"),
        ("pyomo:appsi_highs", "presolve", "maybe", "presolve=maybe"),
        ("pyomo:ipopt", "max_itr", "5", "did you mean max_iter"),
        ("pyomo:ipopt", "max_iter", "-5", "max_iter=-5"),
    ],
)
def test_a_bad_option_is_an_error(name, key, value, message, capfd):
    with pytest.raises(SvmError, match=message):
        solve(name, WYNDOR, options={key: value})
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "name, options",
    [
        ("clarabel", {"direct_solve_method": "faer", "presolve_enable": "off", "max_threads": "2"}),
        ("piqp", {"kkt_solver": "sparse_ldlt_cond", "tau": "0.9"}),
        ("piqp", {"kkt_solver": "dense_cholesky"}),
        ("scip", {"lp/initalgorithm": "d", "limits/nodes": "10", "lp/presolving": "false"}),
        ("pyomo:glpk", {"exact": "true", "dual": "false", "mipgap": "0.01"}),
        ("pyomo:appsi_cbc", {"ratioGap": "0.01"}),
        ("pyomo:highs", {"presolve": "off"}),
    ],
)
def test_options_as_text(name, options):
    assert solve(name, WYNDOR, options=options).x["x"] == approx([2, 6])


@pytest.mark.parametrize("name", ["clarabel", "piqp"])
def test_a_limit_leaves_the_last_point_and_duals(name):
    answer = solve(name, LI_HANG, options={"max_iter": "3"})
    assert answer.status == "unsolved" and "iter" in answer.reason.lower()
    assert answer.x["w"] == approx([0.5, 0.5], abs=0.2) and answer.duals["margin"].min() > 0


def test_piqp_is_dense_for_a_kernel_and_sparse_for_slacks():
    kernel = minimize(squares(affine(0, a=clouds(50, 50)[0])), var("a", 50))
    full, slim = (StandardForm(each, None, False) for each in (kernel, svm(*clouds(200, 10), C=1)))
    assert slim.density < DENSE <= full.density


def test_scip_does_not_deadlock_on_a_log_longer_than_a_pipe(capfd):
    options = {"display/freq": 1, "limits/nodes": 700}
    answer = solve("scip", market_split(), options=options, verbose=True)
    assert "nodelimit" in answer.reason and np.isfinite(answer.bound)
    assert len(capfd.readouterr().err) > 1 << 16


@pytest.mark.parametrize("name", ["ipopt", "appsi_ipopt", "cyipopt", "ipopt_v2"])
def test_ipopt_is_given_nothing_that_it_would_answer_wrongly(name):
    taken = {feature for feature in Feature if named(name).takes(frozenset({feature}))}
    assert taken == {Feature.QUADRATIC, Feature.CONES, Feature.EXPONENTIAL, Feature.POWER}


def test_a_solver_with_no_profile_is_given_convex_problems_and_milp():
    takes = named("knitroampl").takes
    assert takes({Feature.QUADRATIC, Feature.CONES}) and takes({Feature.INTEGERS})
    assert not takes({Feature.INTEGERS, Feature.QUADRATIC}) and not takes({Feature.NONCONVEX})


@pytest.mark.parametrize("name", ["pyomo:highs", "pyomo:appsi_highs"])
def test_pyomos_other_kinds_of_interface(name, capfd):
    answer = find(name).solve(WYNDOR, Settings(time_limit=60))
    assert answer.x["x"] == approx([2, 6]) and answer.duals["plant"] == approx([0, 1.5, 1])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("family", ["gurobi", "cplex", "xpress", "scip"])
def test_a_persistent_interface(family):
    assert solve(f"pyomo:{family}_persistent", WYNDOR).x["x"] == approx([2, 6])


def test_gurobi_says_why_it_refuses():
    answer = solve("pyomo:gurobi", svm(*clouds(3000, 3), C=1))
    assert answer.status == "optimal" or "too large for size-limited license" in answer.reason


def test_xpress_closes_the_gap():
    subsets = (np.arange(2**18)[:, None] >> np.arange(18)) & 1
    for seed in range(5):
        random = np.random.default_rng(seed)
        weights = random.uniform(1, 2, 18)
        values = weights + 1e-3 * random.random(18)
        answer = solve("pyomo:xpress", knapsack(values, weights, 13))
        best = (subsets @ values)[subsets @ weights <= 13].max()
        assert [answer.x["z"] @ values, -answer.bound] == approx([best, best], rel=2e-7)


def test_an_interface_that_fails_gives_its_reason():
    answer = find("pyomo:appsi_highs").solve(LI_HANG, Settings())
    assert answer.status == "unsolved" and "pyomo:appsi_highs failed: " in answer.reason


@pytest.mark.parametrize(
    "name, message",
    [
        ("pyomo:glpk", "(?s)pyomo:glpk is not installed.*glpk-utils"),
        ("pyomo:cplex", "pip install cplex.* use pyomo:cplex_direct"),
        ("pyomo:glpkk", "(?s)knows no solver named 'glpkk'.*did you mean pyomo:glpk"),
        ("pyomo:", "knows no solver"),
        ("glpk", "did you mean pyomo:glpk"),
    ],
)
def test_a_pyomo_solver_that_is_not_there(name, message, monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SvmError, match=message):
        find(name)
    assert available()[-1].name.startswith("pyomo:") and capfd.readouterr() == ("", "")
