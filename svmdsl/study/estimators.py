"""The scikit-learn estimator that a baseline stands for: by a short name, by the name of its class,
or as the user's own object."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from svmdsl.data.cells import number
from svmdsl.errors import SvmError
from svmdsl.wording import closest, joined, quoted

NEIGHBOURS = 5
"""The number of neighbours, which is scikit-learn's default."""

TUNED = "tuned_svc"
BASELINES = ("svc", TUNED, "knn", "majority")
GRID = {"C": [2.0**k for k in range(-3, 12, 2)], "gamma": [2.0**k for k in range(-13, 2, 2)]}
"""The values that `tuned_svc` tries, unless the study tunes parameters of the same names."""

_WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True, eq=False)
class Baseline:
    """A baseline as it was asked for."""

    name: str
    kind: Any
    """One of `BASELINES`, or an estimator."""
    settings: Mapping[str, Any] = field(default_factory=dict)

    def estimator(self, task: str, rows: int) -> tuple[Any, str, dict[str, float]]:
        """Make an estimator to fit to so many rows. Give also what it does, as the end of a
        sentence, and its parameters. That of `tuned_svc` is yet to be put in a search."""
        from sklearn.base import clone

        short = _short(self.kind, task, rows) if isinstance(self.kind, str) else None
        found = short[0] if short else clone(self.kind)
        if unknown := [name for name in self.settings if name not in found.get_params()]:
            near = closest(unknown[0], found.get_params())
            message = f"--baseline: {type(found).__name__} has no parameter {unknown[0]}"
            raise SvmError(message, help=near and f"did you mean {quoted(near)}?")
        found.set_params(**self.settings)
        if short and not self.settings:
            return short
        return found, f"is {' '.join(repr(found).split())}", {}


def _short(name: str, task: str, rows: int) -> tuple[Any, str, dict[str, float]]:
    regression = task == "regression"
    if name == "majority":
        from sklearn.dummy import DummyClassifier, DummyRegressor

        if regression:
            return DummyRegressor(), "predicts the mean", {}
        return DummyClassifier(), "predicts the commonest class", {}
    if name == "knn":
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        k, kind = min(NEIGHBOURS, rows), KNeighborsRegressor if regression else KNeighborsClassifier
        return kind(k), f"asks the {k} nearest rows", {"k": k}
    from sklearn.svm import SVC, SVR

    kind = SVR if regression else SVC
    if name == TUNED:
        return kind(), f"is {kind.__name__} with an RBF kernel", {}
    return kind(), f"is {kind.__name__} with its defaults: an RBF kernel and C=1", {"C": 1}


def known_baselines(given: Any, seed: int) -> list[Baseline]:
    """Read one baseline, a list of them, or a mapping from names to them."""
    if isinstance(given, Mapping):
        return [_baseline(each, seed, str(name)) for name, each in given.items()]
    is_one = isinstance(given, str) or hasattr(given, "fit") or not np.iterable(given)
    found: dict[str, Baseline] = {}
    for each in [] if given is None else [given] if is_one else given:
        baseline = _baseline(each, seed)
        if baseline.name in found and not isinstance(each, str):
            fix = 'name them, as in baselines={"small": SVC(C=0.1), "large": SVC(C=10)}'
            raise SvmError(f"two baselines are called {baseline.name}", help=fix)
        found[baseline.name] = baseline
    return list(found.values())


def _baseline(given: Any, seed: int, title: str | None = None) -> Baseline:
    """Read an estimator, or a text such as `svc` or `SVC:kernel=linear:C=10`."""
    if not isinstance(given, str):
        if isinstance(given, type) or not all(hasattr(given, e) for e in ("fit", "get_params")):
            message = f"a baseline is a name or a scikit-learn estimator, and not {given!r}"
            raise SvmError(message, help='write baselines=["svc", RandomForestClassifier()]')
        return Baseline(title or type(given).__name__, given)
    name, *rest = (each.strip() for each in given.split(":"))
    if not all("=" in each for each in rest):
        message = f"--baseline: each setting of {name} needs a name, = and a value"
        raise SvmError(message, help="write it as in --baseline SVC:kernel=linear:C=10")
    settings = {key: _value(text) for key, _, text in (each.partition("=") for each in rest)}
    if name.lower() in BASELINES:
        return Baseline(title or ":".join([name.lower(), *rest]), name.lower(), settings)
    from sklearn.utils import all_estimators

    classes = dict(all_estimators(["classifier", "regressor"]) + _outlier_detectors())
    if name not in classes:
        near, known = closest(name, [*BASELINES, *classes]), joined(BASELINES)
        fix = f"the baselines are {known}, and scikit-learn's classes, such as LogisticRegression"
        raise SvmError(
            f"there is no baseline {name}", help=f"did you mean {quoted(near)}?" if near else fix
        )
    try:
        estimator = classes[name]()
    except TypeError:
        fix = "give it in Python, as in compare(..., baselines=[estimator])"
        raise SvmError(f"--baseline: {name} is made of other estimators", help=fix) from None
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    return Baseline(title or given, estimator, settings)


def _outlier_detectors() -> list[tuple[str, type]]:
    from sklearn.base import OutlierMixin
    from sklearn.utils import all_estimators

    return [each for each in all_estimators() if issubclass(each[1], OutlierMixin)]


def _value(text: str) -> Any:
    """Read a setting as a whole number, a number, true, false or none, or else as a word."""
    value = number(text)
    if value is None:
        return _WORDS.get(text.lower(), text)
    return int(value) if text.lstrip("+-").isdecimal() else value


def weight_keyword(estimator: Any) -> str | None:
    """Name the argument of `fit` that takes row weights, through any searches and pipelines."""
    from sklearn.utils.validation import has_fit_parameter

    if is_search(estimator):
        return weight_keyword(estimator.estimator)
    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        return (keyword := weight_keyword(last)) and f"{step}__{keyword}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")
