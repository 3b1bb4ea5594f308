"""A result works its parts out when they are read, and is none the worse for it."""

import gc
import pickle
import weakref

import pytest
from pytest import approx
from sklearn.svm import SVC

import svmdsl
from svmdsl.fitting import fitter, local
from svmdsl.results.findings import Findings
from svmdsl.results.solution import Values
from svmdsl.sklearn import SvmClassifier
from tests.samples import clouds

MODEL = svmdsl.load("soft_margin")


@pytest.fixture
def solutions(monkeypatch):
    """The solutions that are still in memory."""
    living, solve = weakref.WeakSet(), local.solve_stage

    def watched(*given, **named):
        living.add(found := solve(*given, **named))
        return found

    monkeypatch.setattr(local, "solve_stage", watched)
    return living


@pytest.mark.parametrize("most", [0, fitter.MOST_COPIED])
def test_the_caller_may_change_its_arrays_afterwards(most, monkeypatch):
    monkeypatch.setattr(fitter, "MOST_COPIED", most)
    data = clouds(0, 40, 2)
    peer = SVC(kernel="linear", tol=1e-9).fit(**data)
    accuracy = peer.score(**data)
    result = MODEL.solve(data, test=data)
    data["X"][:] = 0
    assert result.fit.train_accuracy == result.fit.test_accuracy == accuracy
    assert result.fit.support.tolist() == sorted(peer.support_ + 1)


def test_a_pickle_has_every_part():
    result = pickle.loads(pickle.dumps(MODEL.with_kernel("rbf").solve("iris", probability=True)))
    assert result.fit.train_accuracy > 0.9 and result.predict_proba("iris").sum() == approx(150)
    assert result.pairs[0].fit.edges.upper == approx(1) and "margin" in result.pairs[0].duals


def test_a_study_keeps_no_solution(solutions):
    study = svmdsl.compare(MODEL, "iris", {"C": [1, 2]}, cv=2)
    gc.collect()
    assert len(study) == 2 and not solutions


def test_a_result_keeps_no_large_solution(solutions, monkeypatch):
    monkeypatch.setattr(fitter, "MOST_HELD", 0)
    result = MODEL.solve("iris")
    gc.collect()
    assert result.solved and not solutions


def test_an_estimator_pays_for_no_training_score_and_no_let(monkeypatch):
    def refuse(_):
        raise AssertionError("nothing has read this")

    monkeypatch.setattr(Findings, "_decisions", property(refuse))
    monkeypatch.setattr(Findings, "_edges", refuse)
    monkeypatch.setattr(Values, "variables", property(refuse))
    data = clouds(0, 40, 2)
    peer = SVC(tol=1e-9).fit(**data)
    found = SvmClassifier(kernel="rbf").fit(**data).decision_function(data["X"])
    assert found == approx(peer.decision_function(data["X"]), abs=1e-3)
