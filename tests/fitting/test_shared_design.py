"""Parts that are solved on one design, beside the same parts solved one by one, and beside SVC."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

import svmdsl
from svmdsl.fitting import FitOptions, Fitter
from svmdsl.risk.methods.smo import loops, subset
from svmdsl.sklearn import SvmClassifier

RANDOM = np.random.default_rng(3)
Y = RANDOM.permutation(np.repeat([0, 1, 2, 3], [30, 22, 22, 9]))
X = RANDOM.normal(size=(len(Y), 3)) + 1.5 * RANDOM.normal(size=(4, 3))[Y]
X[1] = X[0]
NEW, WEIGHTS = 2 * RANDOM.normal(size=(40, 3)), RANDOM.uniform(0.2, 3, len(Y))
HINGES = "sum(max(0, 1 - y[i] * (w @ X[i] + b)) for i in n)"


def written(objective, more="", decision="w @ x + b"):
    return svmdsl.parse(
        f"data X[n, d]\ndata y[n] in {{-1, 1}}\nparam C = 1\nvar w[d]\nvar b\n{more}\n"
        f"{objective}\ndecision(x[d]) = {decision}\n"
    )


def costing(loss, more="", decision="w @ x + b"):
    return written(f"minimize w @ w / 2 + {loss}", more, decision)


def is_shared(result):
    """Whether the parts have no results yet, as only those of one design have none."""
    return callable(vars(result)["pairs"])


def both_ways(model, params=None, scheme="ovo", data=None, **options):
    """Fit as an estimator does, and then with starts, which makes each part a fit of its own."""
    data = model.prepare(data or {"X": X, "y": Y}, **options)
    how = FitOptions(multiclass=scheme, fits=np.inf)
    return [Fitter(model, params or {}, "auto", how, s, many=True).fit(data) for s in (None, {})]


def decisions(result, rows=NEW):
    predictor = result.fitted()
    return predictor.vote.parts.on(rows)


def assert_same(together, apart):
    assert (together.status, together.params) == ("optimal", apart.params)
    assert together.objective == pytest.approx(apart.objective, rel=1e-6)
    assert together.bound == pytest.approx(apart.bound, rel=1e-6)
    assert decisions(together) == pytest.approx(decisions(apart), abs=1e-5)
    assert together.fit.train_accuracy == apart.fit.train_accuracy
    assert together.fit.support.tolist() == apart.fit.support.tolist()
    assert together.warnings == apart.warnings
    for column, ours, theirs in zip(
        decisions(together).T, together.pairs, apart.pairs, strict=True
    ):
        assert ours.classes == theirs.classes
        assert ours.objective == pytest.approx(theirs.objective, rel=1e-6)
        assert ours.fitted().on(NEW) == pytest.approx(column, abs=1e-5)


SHARED = {
    "hinge": lambda: svmdsl.load("soft_margin"),
    "a cost for each side": lambda: costing(
        "sum((3 if y[i] > 0 else 1) * max(0, 1 + y[i] / 2 - y[i] * (w @ X[i] + b)) for i in n)"
    ),
    "a threshold": lambda: costing(HINGES.replace("+ b", "- b"), decision="w @ x - b"),
    "maximised": lambda: written(f"maximize -2 * norm(w)^2 - {HINGES}"),
    "pinball": lambda: costing(HINGES.replace("max(0,", "max((y[i] * (w @ X[i] + b) - 1) / 9,")),
}


@pytest.mark.parametrize("kernel", [None, "rbf"])
@pytest.mark.parametrize("name", SHARED)
def test_a_model_has_the_same_parts_either_way(name, kernel):
    together, apart = both_ways(SHARED[name]().with_kernel(kernel))
    assert is_shared(together) and not is_shared(apart)
    assert_same(together, apart)


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
@pytest.mark.parametrize(
    ("name", "kernel"),
    [("soft_margin", None), ("squared_hinge", "rbf"), ("huber_hinge", "laplace")],
)
def test_weights_and_the_rest_have_the_same_parts_either_way(name, kernel, scheme):
    weights = np.where(np.arange(len(Y)) % 11, WEIGHTS, 0)
    model = svmdsl.load(name).with_kernel(kernel)
    together, apart = both_ways(model, {"C": 0.7}, scheme, weights=weights, class_weight="balanced")
    assert is_shared(together)
    assert_same(together, apart)


@pytest.mark.parametrize("options", [{}, {"standardize": True}])
def test_sparse_rows_have_the_same_parts_either_way(options):
    data = {"X": sparse.csr_array(X * (np.abs(X) > 0.5)), "y": Y}
    together, apart = both_ways(svmdsl.load("soft_margin"), data=data, **options)
    assert is_shared(together)
    assert_same(together, apart)


APART = {
    "a mean over the rows": lambda: costing(f"20 / n * {HINGES}"),
    "weights from the classes' sizes": lambda: svmdsl.load("class_weighted"),
    "a sum of the rows' features": lambda: costing(f"{HINGES} / sum(X^2) * 300"),
    "a ridge for each row": lambda: written(
        f"minimize sum((X[i, 1] * w[j])^2 for i in n, j in d) / 99 + {HINGES}"
    ),
    "a linear term that cancels over both labels": lambda: costing(
        f"{HINGES} - sum(y[i] * (w @ X[i]) for i in n) / 50"
    ),
    "rows with no loss": lambda: costing(HINGES.replace("sum(", "sum(max(0, X[i, 1] + 2) * ")),
    "a ridge round a point": lambda: written(f"minimize sum((w - 1)^2) + {HINGES}"),
    "an uneven ridge": lambda: costing(f"w[1]^2 + {HINGES}"),
    "a squared intercept": lambda: costing(f"b^2 + {HINGES}"),
    "scores that are not the decision": lambda: costing(HINGES.replace("+ b", "+ y[i] * b")),
    "a bound": lambda: costing(f"{HINGES}\nsubject to\n  b <= 0.1"),
    "a ball": lambda: costing(f"{HINGES}\nsubject to\n  norm(w) <= 0.5"),
    "a smooth loss": lambda: svmdsl.load("logistic"),
    "nu": lambda: svmdsl.load("nu_svm").with_kernel("rbf"),
    "a dual": lambda: svmdsl.load("soft_margin_dual"),
}


@pytest.mark.parametrize("name", APART)
def test_other_models_are_solved_one_by_one(name):
    together, apart = both_ways(APART[name](), {"nu": 0.2} if name == "nu" else {})
    assert not is_shared(together)
    assert together.objective == apart.objective


@pytest.mark.parametrize("C", [1e-3, 1, 300])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_the_estimator_decides_as_svc_does(kernel, C):
    """At the smallest C, two classes of one size leave the intercept an interval."""
    settings = {"kernel": kernel, "C": C, "decision_function_shape": "ovo"}
    settings |= {"gamma": 0.2} if kernel != "linear" else {}
    settings |= {"degree": 2, "coef0": 1} if kernel == "poly" else {}
    ours, theirs = SvmClassifier(**settings).fit(X, Y), SVC(**settings, tol=1e-9).fit(X, Y)
    expected = theirs.decision_function(NEW)
    # SVC holds its kernel in single precision.
    assert ours.decision_function(NEW) == pytest.approx(expected, abs=1e-3 * abs(expected).max())
    ours.predict(NEW)
    assert is_shared(ours.result_)


def test_the_parts_results_take_no_further_step(monkeypatch):
    together, _ = both_ways(svmdsl.load("soft_margin").with_kernel("rbf"), {"C": 0.3})
    monkeypatch.delattr(loops, "turn")
    assert sum(each.objective for each in together.pairs) == pytest.approx(
        together.objective, 1e-12
    )


def test_a_part_that_is_not_certified_is_not_taken(monkeypatch):
    monkeypatch.setattr(subset, "MOST_ROUNDS", 1)
    together, apart = both_ways(svmdsl.load("soft_margin").with_kernel("rbf"))
    assert not is_shared(together)
    assert_same(together, apart)


def test_features_that_tell_nothing_are_warned_of():
    data = {"X": np.tile(X[:6], (3, 1)), "y": np.repeat([0, 1, 2], 6)}
    together, _ = both_ways(svmdsl.load("soft_margin").with_kernel("rbf"), data=data)
    assert not is_shared(together)
    assert "the decision is the same for every row" in together.warnings[-1]


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_a_fit_is_saved_and_pickled_whole(kernel, tmp_path):
    together, apart = both_ways(svmdsl.load("soft_margin").with_kernel(kernel))
    together.save(tmp_path / "fit.svmfit")
    assert is_shared(together)
    expected = pytest.approx(apart.decision_function(NEW), abs=1e-5)
    assert svmdsl.load_fit(tmp_path / "fit.svmfit").decision_function(NEW) == expected
    copy = pickle.loads(pickle.dumps(together))
    assert copy.decision_function(NEW) == expected and len(copy.pairs) == 6
