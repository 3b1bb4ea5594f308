"""Vectors whose categories form an axis, and labels that may be missing."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import svmdsl
from svmdsl.data import folds
from svmdsl.errors import SvmError
from svmdsl.report import records
from svmdsl.report.result import describe
from svmdsl.sklearn import SvmClassifier, SvmRegressor

RANDOM = np.random.default_rng(5)
X = RANDOM.normal(size=(40, 4))
Y = np.where(X[:, 0] + 0.7 * RANDOM.normal(size=40) > 0, 1, -1)
KNOWN = np.arange(40) % 3 > 0

GROUPED = svmdsl.parse("""
data X[n, d]
data y[n] in {-1, 1}
data group[d] in G
var w[d]
var b
let size = [norm(w[j] for j in d if group[j] == g) for g in G]
minimize sum(max(0, 1 - y * (X @ w + b))) + G * sum(size)
decision(x[d]) = w @ x + b
""")
MEANS = svmdsl.parse("""
data X[n, d]
data y[n]
data site[n] in S
var m[S]
minimize sum((m[site[i]] - y[i])^2 for i in n)
""")
PARTLY = svmdsl.parse("""
data X[n, d]
data y[n] in {-1, 1} or missing
var w[d]
var b
minimize norm(w)^2 / 2 + sum(max(0, 1 - y[i] * (w @ X[i] + b)) for i in n if y[i] != 0)
decision(x[d]) = w @ x + b
""")


def table(**columns):
    return pd.DataFrame(X, columns=list("pqrs")).assign(**columns)


@pytest.mark.parametrize("groups", [["b", "a", "b", "a"], [70, 0, 70, 0], [2.5, -1, 2.5, -1]])
def test_groups_of_features(groups):
    w, b = cp.Variable(4), cp.Variable()
    sizes = cp.hstack([cp.norm(w[1::2]), cp.norm(w[::2])])
    cost = cp.sum(cp.pos(1 - cp.multiply(Y, X @ w + b))) + 2 * cp.sum(sizes)
    best = cp.Problem(cp.Minimize(cost)).solve("CLARABEL")
    result = GROUPED.solve({"X": X, "y": Y, "group": groups})
    assert result.objective == pytest.approx(best, rel=1e-6)
    np.testing.assert_allclose(result["size"], sizes.value, atol=1e-4)
    fitted = SvmClassifier(GROUPED).fit(X, Y, group=groups)
    np.testing.assert_allclose(fitted.coef_[0], w.value, atol=1e-4)


def test_a_file_of_words_gives_the_groups(tmp_path):
    (tmp_path / "g.csv").write_text("group\nsize\ncolour\nsize\ncolour\n")
    data = GROUPED.prepare(table(y=Y), arrays={"group": tmp_path / "g.csv"})
    assert data.arrays["group"].tolist() == [2, 1, 2, 1]
    assert "G: 2 categories (colour, size)" in data.describe()


def test_results_go_by_category():
    sites = np.where(KNOWN, "Oslo", "Bergen")
    result = MEANS.solve(table(y=KNOWN + 2.0, site=sites))
    assert "[Bergen]=2, [Oslo]=3" in describe(result)
    assert records.of_result(result)["data"]["categories"] == {"S": ["Bergen", "Oslo"]}


def test_an_ordered_categorical_keeps_its_order():
    sites = pd.Categorical(np.where(KNOWN, "high", "low"), ["low", "high"], ordered=True)
    np.testing.assert_allclose(
        MEANS.solve(table(y=1.0 * KNOWN, site=sites))["m"], [0, 1], atol=1e-7
    )


def test_an_estimator_keeps_the_order_of_a_categorical():
    """The rows of each site are those of one offset, and `shift` follows the sites' order."""
    model = svmdsl.parse(
        "data X[n, d]\ndata y[n]\ndata site[n] in S\ndata shift[S]\nvar b\n"
        "minimize sum((b + shift[site[i]] - y[i])^2 for i in n)\ndecision(x[d]) = b"
    )
    sites = pd.Categorical(np.where(KNOWN, "high", "low"), ["low", "high"], ordered=True)
    fitted = SvmRegressor(model).fit(X, 3 + 10.0 * KNOWN, site=sites, shift=[0, 10])
    assert fitted.predict(X[:1]) == pytest.approx([3])


def test_positions_in_another_array_stay_positions():
    model = svmdsl.parse(
        "data g[n] in G\ndata y[n] = 0\ndata c[G]\nvar b\nminimize (b - sum(c[g[i]] for i in n))^2"
    )
    assert model.solve({"g": [1, 3, 3], "c": [5, 70, 900]})["b"] == pytest.approx(1805)


def test_test_rows_and_folds_reuse_the_categories():
    sites = np.array(["a"] * 2 + ["b", "c"] * 19)
    data = MEANS.prepare(table(y=Y, site=sites))
    test = data.schema.transform(table(y=Y, site=["c", "new"] * 20))
    assert test.arrays["site"][:2].tolist() == [3, 4]
    train, held = folds.prepared(*folds.cut_out(data, np.arange(40) < 4))
    assert train.schema.categories["S"].names == ("b", "c")
    assert held.arrays["site"].tolist() == [3, 3, 1, 2]
    means = [Y[4::2].mean(), Y[5::2].mean()]
    np.testing.assert_allclose(MEANS.solve(train)["m"], means, atol=1e-7)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["a", "A", "b", "b"], "differ only in letter case"),
        (["a", None, "b", "b"], r"group\[2\] is missing"),
        (["a", "b"], "group has 2 entries along d"),
    ],
)
def test_faulty_categories(groups, message):
    with pytest.raises(SvmError, match=message):
        GROUPED.solve({"X": X, "y": Y, "group": groups})


@pytest.mark.parametrize(
    "labels",
    [np.where(KNOWN, Y, np.nan), Y * KNOWN, np.where(KNOWN, np.where(Y > 0, "yes", "no"), None)],
)
def test_rows_with_no_label_are_not_scored(labels, tmp_path):
    table(y=labels).to_csv(path := tmp_path / "partly.csv", index=False)
    peer = SVC(kernel="linear", tol=1e-8).fit(X[KNOWN], Y[KNOWN])
    result = PARTLY.solve(path, test=path)
    np.testing.assert_allclose(result.decision_function(X), peer.decision_function(X), atol=1e-4)
    result.save(tmp_path / "partly.fit")
    for scores in (
        result.fit.train,
        result.fit.test,
        svmdsl.load_fit(tmp_path / "partly.fit").apply(path).scores,
    ):
        assert (scores.rows, scores.accuracy) == (KNOWN.sum(), peer.score(X[KNOWN], Y[KNOWN]))
    distances = Y[KNOWN] * peer.decision_function(X[KNOWN]) / np.linalg.norm(peer.coef_)
    assert result.fit.margin == pytest.approx(distances.min(), abs=1e-4)


def test_folds_score_each_labelled_row_once():
    data = table(y=np.where(KNOWN, Y, np.nan))
    study = svmdsl.compare([PARTLY], data, cv=3, baselines=["majority"])
    for row in (study[0], study.baselines["majority"]):
        assert sum(fold.scores.rows for fold in row.cv.folds) == KNOWN.sum()


def test_an_estimator_takes_rows_with_no_label():
    labels = np.where(KNOWN, np.where(Y > 0, "yes", "no"), None)
    peer = SVC(kernel="linear", tol=1e-8).fit(X[KNOWN], labels[KNOWN])
    assert SvmClassifier(PARTLY).fit(X, labels).predict(X).tolist() == peer.predict(X).tolist()
    with pytest.raises(ValueError, match="takes two classes and rows with no label"):
        SvmClassifier(PARTLY).fit(X, Y * KNOWN)
