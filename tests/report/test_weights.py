import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.sparse import csr_array
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmdsl
from svmdsl.report import records
from svmdsl.report.result import describe

RANDOM = np.random.default_rng(3)
Y = np.repeat([-1, 1], 20)
X = (RANDOM.normal(size=(40, 3)) + 0.6 * Y[:, None]) * [0.01, 300, 0] + [0.02, -500, 7]
BY_CLASS = """
data X[n, d]
data y[n] in k
var W[k, d]
var b[k]
minimize sum(W^2) + sum(b^2) + sum((W[y[i]] @ X[i] + b[y[i]] - 1)^2 for i in n)
decision(x[d]) = W @ x + b
"""


@pytest.mark.parametrize("sparse", [False, True])
def test_original_units_agree_with_scikit_learn(sparse):
    scaler = StandardScaler(with_mean=not sparse).fit(X)
    svc = SVC(kernel="linear", tol=1e-10).fit(scaler.transform(X), Y)
    at_zero, *at_units = svc.decision_function(scaler.transform(np.eye(4, 3, -1)))
    data = {"X": csr_array(X) if sparse else X, "y": Y}
    fit = svmdsl.load("soft_margin").solve(data, standardize=True).fit
    assert fit.w == approx(svc.coef_[0], abs=1e-5)
    assert list(fit.weights) == ["x1", "x2", "x3"]
    assert list(fit.weights.values()) == approx(np.array(at_units) - at_zero, rel=1e-4, abs=1e-7)
    assert fit.intercept == approx(at_zero, rel=1e-4)


@pytest.mark.parametrize("standardize", [False, True])
def test_weights_are_reported_by_name(standardize):
    # The hard margin of 0, 1 | 3, 4 is w = 1, b = -2; the mean is 2 and the variance 2.5.
    frame = pd.DataFrame({"dose": [0, 1, 3, 4], "y": [-1, -1, 1, 1]})
    result = svmdsl.load("hard_margin").solve(frame, standardize=standardize)
    fit = records.of_result(result)["fit"]
    assert (fit["weights"], fit["intercept"]) == ({"dose": approx(1)}, approx(-2))
    assert fit["w"] == approx([2.5**0.5 if standardize else 1])
    shown = "standardized original units dose 1.58114 1" if standardize else "weights dose 1"
    assert shown in " ".join(describe(result).split())


def test_a_hyperplane_a_class():
    data = {"X": X, "y": np.arange(40) // 14}
    result = svmdsl.parse(BY_CLASS).solve(data, standardize=True)
    weights = np.array(list(result.fit.weights.values()))
    scaled = StandardScaler().fit_transform(X)
    assert X @ weights + result.fit.intercept == approx(scaled @ result["W"].T + result["b"])
    assert "weights in the original units" in describe(result)


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize(("size", "shown"), [(1, "0"), (1e17, "1e-17")])
def test_a_weight_is_shown_as_zero_only_if_its_term_is_rounding(size, shown, form):
    model = svmdsl.parse("""
        data X[n, d]
        data y[n]
        var a in [0, 1]
        decision(x[d]) = [2, 1e-17] @ x + 3e-17
    """)
    result = model.solve({"X": form([[1.0, size], [2.0, -size]]), "y": [1.5, 2.5]})
    assert f"weights x1 2 x2 {shown} (intercept) 0" in " ".join(describe(result).split())
    assert result.fit.w[1] == 1e-17
