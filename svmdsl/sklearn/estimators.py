"""The classifier and the regressor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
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
from svmdsl.fitting import FitOptions, Fitter, Specification
from svmdsl.fitting.fitter import is_copied
from svmdsl.kernels import PRECOMPUTED
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.results import Result
from svmdsl.sklearn.arrays import (
    accuracy,
    are_classes,
    class_weights,
    dataset_of,
    further_data,
    is_plain,
)
from svmdsl.sklearn.coefficients import dual_coef, expansion
from svmdsl.sklearn.errors import check_fitted, estimator_errors
from svmdsl.sklearn.metadata import WithMetadata, showing_sample_weight
from svmdsl.sklearn.parameters import Kernel, ModelName, loaded, with_gamma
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
    _model_: Specification
    """The model that was solved, with its kernel and any weights."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        takes_gram = (model := loaded(self.model)) and model.request.takes_gram
        tags.input_tags.pairwise = bool(takes_gram or self.kernel == PRECOMPUTED)
        tags.input_tags.pairwise &= not callable(self.kernel)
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

    def _training(self, X: Any) -> Any:
        """Return X, or its Gram matrix if the kernel is a function. The rows are then kept, since
        each prediction needs them."""
        if not callable(self.kernel):
            return X
        self._rows_ = X
        return self.kernel(X, X)

    def _solve(
        self,
        model: Model,
        X: Any,
        y: Any,
        data: dict[str, Any],
        classes: Any = None,
        by_class: Any = None,
        **how: Any,
    ) -> Self:
        """Solve, and keep the result. With `classes`, `y` holds positions among them, and
        `by_class` any weight for each. `how` has the classifier's own `FitOptions`."""
        groups = data.get("groups")
        if "groups" not in further_data(model) and "probability" in how:
            data.pop("groups", None)
        dataset = dataset_of(model, X, y, data, vars(self).get("feature_names_in_", ()), classes)
        if by_class is not None:
            dataset = replace(dataset, class_weight=tuple(by_class))
        params = with_gamma(self._set_values(model), model, X)
        how |= {"landmarks": self.landmarks, "seed": _seed(self.random_state)}
        options = FitOptions(self.time_limit, self.solver_options, fits=np.inf, **how)
        fitter = Fitter(model, params, self.solver, options, many=True)
        together = None if groups is None else Groups.given(groups).of(dataset)
        check_fitted(result := fitter.to_keep(fitter.fit(dataset, None, together)))
        self._result_, self._model_ = result, fitter.model
        if callable(self.kernel):  # The columns were those of the Gram matrix.
            del self.n_features_in_
        if not is_copied(dataset) and result.fit and result.fit.support is not None:
            self._support_vectors_ = X[self.support_]
        return self

    def _new(self, X: Any, data: Mapping[str, Any]) -> dict[str, Any]:
        """Check new rows and their further data, and give them as arrays by name."""
        request = self.result_.data.schema.request
        assert request.matrix is not None
        if callable(self.kernel):
            X = self.kernel(X, self._rows_)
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
        width = vars(self).get("n_features_in_")
        if is_bare and is_plain(X) and X.shape[1] == width == predictor.width:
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
        return data.schema.shaped(data.arrays)[data.features or ""][self._support_in_result()]

    def _support_in_result(self) -> Array:
        """Return the support rows' positions in the result's data, which has no row of weight 0."""
        rows = self.result_.data.rows
        return self.support_ if rows is None else rows.searchsorted(self.support_ + 1)

    @property
    def n_support_(self) -> Array:
        """The number of support rows, in an array as SVR has it."""
        return np.array([len(self.support_)])

    @property
    def dual_coef_(self) -> Array:
        """The coefficient of each support row in each decision, laid out as in SVC."""
        if "_dual_coef_" not in vars(self):
            _ = self.support_
            self._dual_coef_ = _read_only(dual_coef(self._model_, self.result_))
        return self._dual_coef_

    @property
    def coef_(self) -> Array:
        """The weights, a row for each decision, where the decision is linear."""
        if (kernel := self.result_.kernel) not in (None, "linear"):
            raise AttributeError(f"with the {kernel} kernel there is no coef_: see dual_coef_")
        if (fit := self.result_.fit) is None or fit.w is None:
            cause = f"the decision of {self.result_.model} is not linear"
            raise AttributeError(f"{cause}: it has no coef_")
        return _read_only(self._arranged(np.atleast_2d(fit.w)))

    @property
    def intercept_(self) -> Array:
        """The intercept of each decision."""
        found: Any = self.result_.fit and self.result_.fit.b
        if found is None:
            found = [expansion(self._model_, part)[1] for part in self.results_]
        return _read_only(self._arranged(np.ravel(found)))

    def _arranged(self, rows: Array) -> Array:
        """Give an array with a row for each decision the order and signs of scikit-learn's."""
        return rows


def _read_only(array: Array) -> Array:
    """Return a copy that refuses changes, which would have no effect on the predictions."""
    array = array + 0.0
    array.flags.writeable = False
    return array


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

    kernel : {"linear", "rbf", "poly", "laplace", "precomputed"} or callable, default=None
        The kernel to give the model. It takes `gamma`, `degree` and `coef0` as SVC does. A function
        takes two sets of rows, and returns the matrix of their dot products.

    params : dict, default=None
        The model's parameters by name, as `Model.solve` takes them.

    solver : str, default="auto"
        A solver's name, such as "highs" or "clarabel".

    time_limit : float, default=None
        Seconds for the whole fit.

    solver_options : dict, default=None
        The named solver's own options.

    landmarks : int, default=None
        Solve a model with a kernel in the span of so many training rows, as after `Nystroem`.

    multiclass : {"ovo", "ovr"}, default="ovo"
        How a two-class model takes more: by each pair, or by each against the rest.

    probability : bool, default=False
        Whether to learn probabilities, for `predict_proba`. It takes five more fits.

    break_ties : bool, default=True
        Whether equal votes are settled by `decision_function`. Otherwise the first class wins.

    class_weight : dict or "balanced", default=None
        A factor on the weights of each class's rows, as in SVC.

    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class, or for each pair of classes.

    random_state : int or RandomState, default=None
        The seed of the landmarks, and of the folds for probabilities. None is the seed 0.

    **values : float
        The model's parameters as keywords, such as C=10. They override `params`.
    """

    def __init__(
        self,
        /,
        model: ModelName = "soft_margin",
        *,
        kernel: Kernel = None,
        params: Mapping[str, float] | None = None,
        solver: str = "auto",
        time_limit: float | None = None,
        solver_options: Mapping[str, str | float | bool] | None = None,
        landmarks: int | None = None,
        multiclass: str = "ovo",
        probability: bool = False,
        break_ties: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        random_state: int | np.random.RandomState | None = None,
        **values: float | str | None,
    ) -> None:
        self.model, self.kernel, self.params = model, kernel, params
        self.solver, self.time_limit, self.solver_options = solver, time_limit, solver_options
        self.multiclass, self.probability, self.break_ties = multiclass, probability, break_ties
        self.class_weight, self.decision_function_shape = class_weight, decision_function_shape
        self.landmarks, self.random_state, self._values = landmarks, random_state, values

    @showing_sample_weight
    @estimator_errors()
    def fit(self, X: Any, y: Any, **data: Any) -> Self:
        """Solve the model. Keywords give `sample_weight`, any further `data` that the model
        declares, and `groups`, a value for each row, which the folds for probabilities do not part.
        """
        model, X = self._begin(), self._training(X)
        arrays, given, label = _arrays(model.request), y, model.request.label
        how: dict[str, Any] = {"multiclass": self.multiclass, "probability": self.probability}
        if label is None:  # y is a matrix, with a column for each label.
            if self.class_weight is not None:
                message = "class_weight needs one class for each row, and here a row has several"
                raise SvmError(message, help="give fit a sample_weight")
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
        weights, own = class_weights(self.class_weight, classes, y[labelled]), np.argsort(order)
        by_class = None if self.class_weight is None else weights[own]
        self._solve(model, X, as_integers(codes), data, classes[own], by_class, **how)
        self.classes_, self.class_weight_, self._order_ = classes, weights, order
        return self

    @property
    def n_support_(self) -> Array:
        """The number of support rows in each of `classes_`."""
        support, data = self._support_in_result(), self.result_.data
        labels = data.arrays[data.schema.request.target or ""][support]
        if labels.ndim > 1:
            raise AttributeError("with several labels for a row, there is no n_support_")
        return (data.schema.decode(labels[labels != 0])[:, None] == self.classes_).sum(axis=0)

    @estimator_errors()
    def decision_function(self, X: Any, **data: Any) -> Array:
        """Return each row's score for each class, or with two classes one score, which is positive
        for the second. With the shape "ovo" there is one for each pair, positive for its first
        class. Keywords give the decision's further arguments."""
        predictor = self.result_.fitted()
        if (
            self.decision_function_shape != "ovo"
            or predictor.task != "multiclass"
            or len(self.classes_) == 2
        ):
            return self._by_class(X, data)
        if not (predictor.vote and predictor.vote.by_pairs):
            fix = 'leave decision_function_shape at "ovr"'
            raise SvmError("this fit has no decision for each pair of classes", help=fix)
        return -predictor.vote.parts.on(predictor.points(self._new(X, data)))

    def _by_class(self, X: Any, data: Mapping[str, Any]) -> Array:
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
        if self.result_.fitted().vote and self.break_ties:
            return self.classes_[self._by_class(X, data).argmax(axis=1)]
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

    def _arranged(self, rows: Array) -> Array:
        if vote := self.result_.fitted().vote:
            return -rows if vote.by_pairs else rows  # In SVC a pair's first class is positive.
        if len(rows) == len(self._order_):
            rows = rows[self._order_]
        of_two = len(rows) == 2 and self.result_.program.task == "multiclass"
        return rows[1:] - rows[:1] if of_two else rows


def _seed(random_state: Any) -> int:
    """Return the seed that `random_state` stands for. A generator gives a new one each time."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if not 0 <= (seed := random_state or 0) < 2**32:
        raise SvmError(f"random_state must be from 0 to {2**32 - 1}, and it is {seed}")
    return seed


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
    """A regressor that solves a model. It takes `SvmClassifier`'s first seven arguments, and
    `random_state`."""

    @showing_sample_weight
    @estimator_errors()
    def fit(self, X: Any, y: Any, **data: Any) -> Self:
        """Solve the model. Keywords give `sample_weight`, and any further `data` of the model."""
        model, X = self._begin(), self._training(X)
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
