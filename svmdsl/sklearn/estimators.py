"""The classifier and the regressor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from svmdsl.data import Request
from svmdsl.data.arrays import as_column
from svmdsl.data.cells import as_integers
from svmdsl.data.groups import Groups
from svmdsl.data.labels import in_order
from svmdsl.data.readers.frames import is_frame, table_of
from svmdsl.errors import SvmError
from svmdsl.fitting import FitOptions, Fitter
from svmdsl.fitting.fitter import is_copied
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.results import Result
from svmdsl.sklearn.arrays import accuracy, are_classes, dataset_of, further_data, is_plain
from svmdsl.sklearn.errors import check_fitted, estimator_errors
from svmdsl.sklearn.metadata import WithMetadata, showing_sample_weight
from svmdsl.sklearn.parameters import ModelName, loaded, with_gamma
from svmdsl.wording import quoted

_KINDS = {
    "classifier": ("is a classifier", "use SvmClassifier"),
    "regressor": (
        "is a regression",
        "use SvmRegressor, or declare the classes, as in: data y[n] in {-1, 1}",
    ),
    "outlier": ("has no target, and finds outliers", "solve it with svmdsl.load(...).solve(...)"),
    None: ("has no decision", "add a line such as decision(x[d]) = w @ x + b"),
}


def _kind(model: Model) -> str | None:
    """Name the kind of estimator that the model makes. One with a score and no target, as in
    survival, makes a regressor."""
    if (task := model.program.task) == "regression" or (task == "outlier" and model.scores):
        return "regressor"
    return task if task in ("outlier", None) else "classifier"


def _arrays(request: Request) -> dict[str, Any]:
    """Give the keywords that tell scikit-learn what to accept as X."""
    takes_matrices = bool(request.matrix and request.matrix.row_axes)
    return {"accept_sparse": "csr", "dtype": np.float64, "allow_nd": takes_matrices}


class _Estimator(WithMetadata):
    _result_: Result

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = bool((model := loaded(self.model)) and model.request.takes_gram)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_result_" in vars(self)

    def _begin(self) -> Model:
        """Load the model for a fit. The last fit is forgotten first, so that it cannot answer for
        one that fails."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        model = self._checked()
        if _kind(model) != ("classifier" if isinstance(self, ClassifierMixin) else "regressor"):
            what, fix = _KINDS[_kind(model)]
        elif model.request.matrix is None:
            what, fix = "has no matrix of features", "declare one, as in: data X[n, d]"
        else:
            return model
        raise SvmError(f"{type(self).__name__} cannot fit {model.name}, which {what}", help=fix)

    def _solve(
        self, model: Model, X: Any, y: Any, data: dict[str, Any], classes: Any = None, **how: Any
    ) -> Self:
        """Solve, and keep the result. With `classes`, `y` holds positions among them. `how` has
        the classifier's own `FitOptions`."""
        groups = data.get("groups")
        if "groups" not in further_data(model) and "probability" in how:
            data.pop("groups", None)
        dataset = dataset_of(model, X, y, data, vars(self).get("feature_names_in_", ()), classes)
        params = with_gamma(self._set_values(model), model, X)
        options = FitOptions(self.time_limit, self.solver_options, fits=np.inf, **how)
        fitter = Fitter(model, params, self.solver, options, many=True)
        together = None if groups is None else Groups.given(groups).of(dataset)
        check_fitted(result := fitter.to_keep(fitter.fit(dataset, None, together)))
        self._result_ = result
        if not is_copied(dataset) and result.fit and result.fit.support is not None:
            self._support_vectors_ = X[self.support_]
        return self

    def _new(self, X: Any, data: Mapping[str, Any]) -> dict[str, Any]:
        """Check new rows and their further data, and give them as arrays by name."""
        request = self.result_.data.schema.request
        assert request.matrix is not None
        X = validate_data(self, X, reset=False, **_arrays(request))
        if unknown := data.keys() - {*request.arguments, *request.scored}:
            raise SvmError(f"the model reads no {min(unknown)} from new rows")
        if missing := [name for name in request.arguments if name not in data]:
            fix = f"give it as in predict(X, {missing[0]}=...)"
            raise SvmError(f"the decision takes {missing[0]} for each row", help=fix)
        return {request.matrix.name: X, **data}

    def _decisions(self, X: Any, data: Mapping[str, Any]) -> Array:
        """Return the model's decisions. A plain matrix like the training rows needs no reading."""
        predictor = self.result_.fitted()
        is_bare = not (data or predictor.schema.request.arguments or predictor.schema.columns)
        if is_bare and is_plain(X) and X.shape[1] == self.n_features_in_ == predictor.width:
            with np.errstate(over="ignore", invalid="ignore"):
                if np.isfinite(found := predictor.on(X)).all():
                    return found
        return predictor.decision_function(self._new(X, data))

    @estimator_errors()
    def _score(self, usual: Any, X: Any, y: Any, weights: Any, data: Mapping[str, Any]) -> float:
        """Give the model's first score, or else the `usual` metric. A model's score can use
        weights only if it names them."""
        predictor = self.result_.fitted()
        if predictor.scorer is None:
            return usual(y, self.predict(X, **data), sample_weight=weights)
        request = predictor.schema.request
        if weights is not None and "sample_weight" not in request.scored:
            raise SvmError(
                f"the score of {predictor.model} takes no sample_weight",
                help=f"declare data sample_weight[{request.row_axis}], and use it in the score",
            )
        rows = self._new(X, data if weights is None else {**data, "sample_weight": weights})
        found = predictor.apply(rows | ({request.target: y} if request.target else {}))
        value = next(iter(found.scores.metrics.values())) if found.scores else None
        if value is None:
            fix = "give what it reads as keywords, as in score(X, y, qid=...)"
            raise SvmError("; ".join(found.notes) or "the score has no value", help=fix)
        return value

    @property
    def result_(self) -> Result:
        """The solve's result."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._result_

    @property
    def results_(self) -> tuple[Result, ...]:
        """The result for each pair of classes, or else the only one."""
        return self.result_.pairs or (self.result_,)

    @property
    def support_(self) -> Array:
        """The positions of the support rows."""
        if (fit := self.result_.fit) is None or fit.support is None:
            raise AttributeError(f"{self.result_.model} has no support rows")
        return fit.support - 1

    @property
    def support_vectors_(self) -> Any:
        """The support rows. They were set aside at the fit if X was too large to copy."""
        if "_support_vectors_" in vars(self):
            return self._support_vectors_
        data = self.result_.data
        return data.schema.shaped(data.arrays)[data.features or ""][self.support_]

    @property
    def coef_(self) -> Array:
        """The weights, a row for each decision, where the decision is linear."""
        return self._planes()[:, :-1]

    @property
    def intercept_(self) -> Array:
        """The intercept for each row of `coef_`."""
        return self._planes()[:, -1]

    def _planes(self) -> Array:
        """Give a row of weights and then an intercept for each decision."""
        if (fit := self.result_.fit) is None or fit.w is None or fit.b is None:
            cause = f"the decision of {self.result_.model} is not linear"
            raise AttributeError(f"{cause}: it has no coef_ or intercept_")
        return np.column_stack([np.atleast_2d(fit.w), np.ravel(fit.b)])


def _has_probabilities(estimator: SvmClassifier) -> bool:
    if not estimator.probability:
        raise AttributeError("there are probabilities only with probability=True")
    return True


class SvmClassifier(ClassifierMixin, _Estimator):
    """A classifier that solves a model. A two-class model takes more classes by a vote of pairs.

    Parameters
    ----------
    model : str, path or Model, default="soft_margin"
        A shipped model's name, a .svm file or a parsed model.

    kernel : {"linear", "rbf", "poly", "laplace"}, default=None
        The kernel to give the model. It takes `gamma`, `degree` and `coef0` as SVC does.

    params : dict, default=None
        The model's parameters by name, as `Model.solve` takes them.

    solver : str, default="auto"
        A solver's name, such as "highs" or "clarabel".

    time_limit : float, default=None
        Seconds for the whole fit.

    solver_options : dict, default=None
        The named solver's own options.

    multiclass : {"ovo", "ovr"}, default="ovo"
        How a two-class model takes more: by each pair, or by each against the rest.

    probability : bool, default=False
        Whether to learn probabilities, for `predict_proba`. It takes five more fits.

    break_ties : bool, default=True
        Whether equal votes are settled by `decision_function`. Otherwise the first class wins.

    **values : float
        The model's parameters as keywords, such as C=10. They override `params`.
    """

    def __init__(
        self,
        /,
        model: ModelName = "soft_margin",
        *,
        kernel: str | None = None,
        params: Mapping[str, float] | None = None,
        solver: str = "auto",
        time_limit: float | None = None,
        solver_options: Mapping[str, str | float | bool] | None = None,
        multiclass: str = "ovo",
        probability: bool = False,
        break_ties: bool = True,
        **values: float | str | None,
    ) -> None:
        self.model, self.kernel, self.params = model, kernel, params
        self.solver, self.time_limit, self.solver_options = solver, time_limit, solver_options
        self.multiclass, self.probability, self.break_ties = multiclass, probability, break_ties
        self._values = values

    @showing_sample_weight
    @estimator_errors()
    def fit(self, X: Any, y: Any, **data: Any) -> Self:
        """Solve the model. Keywords give any further `data` that it declares, and `groups`, a value
        for each row, which the folds for probabilities do not part."""
        model = self._begin()
        arrays, given, label = _arrays(model.request), y, model.request.label
        how = {"multiclass": self.multiclass, "probability": self.probability}
        if label is None:  # y is a matrix, with a column for each label.
            X, y = validate_data(self, X, y, multi_output=True, **arrays)
            self.classes_ = self._order_ = np.arange(y.shape[-1])
            return self._solve(model, X, y, data, **how)
        if model.request.unlabelled:
            X, column = validate_data(self, X, **arrays), as_column(y, label)
            check_consistent_length(X, column.values)
            y, labelled = column.values, ~column.missing()
        else:
            if is_plain(X) and are_classes(y, len(X)):
                self.n_features_in_ = X.shape[1]
            else:
                X, y = validate_data(self, X, y, **arrays)
                check_classification_targets(y)
            labelled = np.ones(len(y), dtype=bool)
        _check_classes(model, classes := np.unique(y[labelled]))
        order, codes = np.arange(len(classes)), np.full(len(y), np.nan)
        if model.request.ordered:
            column = as_column(table_of(given) if is_frame(given) else given, label)
            order = np.argsort(np.searchsorted(classes, in_order(classes, column, "y")))
        codes[labelled] = order[classes.searchsorted(y[labelled])]
        self._solve(model, X, as_integers(codes), data, classes[np.argsort(order)], **how)
        self.classes_, self._order_ = classes, order
        return self

    @property
    def n_support_(self) -> Array:
        """The number of support rows in each of `classes_`."""
        support, data = self.support_, self.result_.data
        labels = data.arrays[data.schema.request.target or ""][support]
        if labels.ndim > 1:
            raise AttributeError("with several labels for a row, there is no n_support_")
        return (data.schema.decode(labels[labels != 0])[:, None] == self.classes_).sum(axis=0)

    @estimator_errors()
    def decision_function(self, X: Any, **data: Any) -> Array:
        """Return each row's score for each class, or with two classes one score, which is positive
        for the second. Keywords give the decision's further arguments."""
        predictor = self.result_.fitted()
        scores = predictor.by_class(self._decisions(X, data))
        if scores.ndim == 1:
            return -scores if self._order_[0] else scores
        scores = scores[:, self._order_]
        of_two = predictor.task == "multiclass" and scores.shape[1] == 2
        return scores[:, 1] - scores[:, 0] if of_two else scores

    @estimator_errors()
    def predict(self, X: Any, **data: Any) -> Array:
        """Return the class of each row."""
        if self.result_.pairs and self.break_ties:
            return self.classes_[self.decision_function(X, **data).argmax(axis=1)]
        return self.result_.fitted().labels(self._decisions(X, data))

    @available_if(_has_probabilities)
    @estimator_errors()
    def predict_proba(self, X: Any, **data: Any) -> Array:
        """Return each row's probability of each of `classes_`."""
        return self.result_.predict_proba(self._new(X, data))[:, self._order_]

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any, **data: Any) -> Array:
        """Return the logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, **data))

    def score(self, X: Any, y: Any, sample_weight: Any = None, **data: Any) -> float:
        """Return the model's first `score`, or else the accuracy."""
        return self._score(accuracy, X, y, sample_weight, data)

    def _planes(self) -> Array:
        planes = super()._planes()
        if vote := self.result_.fitted().vote:
            return -planes if vote.by_pairs else planes  # In SVC a pair's first class is positive.
        if len(planes) == len(self._order_):
            planes = planes[self._order_]
        of_two = len(planes) == 2 and self.result_.program.task == "multiclass"
        return planes[1:] - planes[:1] if of_two else planes


def _check_classes(model: Model, classes: Array) -> None:
    if len(classes) == 1:
        raise SvmError(
            f"y has only one class, {quoted(classes[0])}",
            help="a classifier needs rows of at least two classes",
        )
    if model.request.unlabelled and len(classes) != 2:
        raise SvmError(
            f"{model.name} takes two classes and rows with no label, and y has {len(classes)}",
            help="mark a row with no label by NaN or None",
        )


class SvmRegressor(RegressorMixin, _Estimator):
    """A regressor that solves a model. Its parameters are those of `SvmClassifier`."""

    @showing_sample_weight
    @estimator_errors()
    def fit(self, X: Any, y: Any, **data: Any) -> Self:
        """Solve the model. Keywords give any further `data` that it declares."""
        model = self._begin()
        if model.request.target:
            X, y = validate_data(self, X, y, y_numeric=True, **_arrays(model.request))
        else:
            X = validate_data(self, X, **_arrays(model.request))
            y = np.zeros(X.shape[0])
        return self._solve(model, X, y, data)

    @estimator_errors()
    def predict(self, X: Any, **data: Any) -> Array:
        """Return the model's decision for each row. Keywords give its further arguments."""
        return self._decisions(X, data)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **data: Any) -> float:
        """Return the model's first `score`, or else R²."""
        return self._score(r2_score, X, y, sample_weight, data)
