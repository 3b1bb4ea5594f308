"""A model's parameters as an estimator's, though no signature can name them in advance."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from svmdsl import catalog
from svmdsl.errors import Source, SvmError, no_parameter
from svmdsl.kernels import PRECOMPUTED
from svmdsl.model import Model, load
from svmdsl.sklearn.errors import estimator_errors

ModelName = str | os.PathLike[str] | Model
Kernel = str | Callable[[Any, Any], Any] | None

_ARGUMENTS: dict[str, tuple[Any, str]] = {
    "model": (str | os.PathLike | Model, "a shipped model's name, a path or a Model"),
    "kernel": (str | None | Callable, "a kernel's name or a function"),
    "params": (Mapping | None, "a dict of parameter values"),
    "solver": (str, "a solver's name"),
    "time_limit": (Real | None, "a number of seconds"),
    "solver_options": (Mapping | None, "a dict of the solver's options"),
    "landmarks": (Integral | None, "a number of rows"),
    "multiclass": (str, '"ovo" or "ovr"'),
    "probability": (bool | np.bool_, "True or False"),
    "break_ties": (bool | np.bool_, "True or False"),
    "class_weight": (Mapping | str | None, 'a dict or "balanced"'),
    "decision_function_shape": (str, '"ovr" or "ovo"'),
    "random_state": (Integral | np.random.RandomState | None, "a whole number or a RandomState"),
}
_WORDS = {"class_weight": ("balanced",), "decision_function_shape": ("ovr", "ovo")}
"""The only text that these arguments take."""
_OF_SVC = {
    "tol": "leave it out: every fit is checked to be within 1e-6 of the optimum",
    "max_iter": "leave it out, or give time_limit in seconds",
    "cache_size": "leave it out: svmdsl chooses how much of a kernel to hold",
    "shrinking": "leave it out: svmdsl chooses its own working sets",
    "verbose": "leave it out, and print result_; for a solver's log, use Model.solve(verbose=True)",
    "nu": 'for NuSVC, use the model "nu_svm"; for NuSVR, write a model of your own',
    "class_weight": "a regression has no classes: give fit a sample_weight",
    **dict.fromkeys(
        ("gamma", "degree", "coef0"),
        'name a kernel, as in kernel="rbf": unlike SVC, the default here is linear',
    ),
}
"""What to do about each argument of SVC that neither the estimator nor its model has."""
_OF_KERNELS = {"gamma", "degree", "coef0"}
"""As in SVC, a kernel that has no use for one of these ignores it, so a grid may mix kernels."""
_OWN = {"classes_", "feature_names_in_", "n_features_in_", "_values", "_order_", "_result_"}
_OWN |= {"class_weight_", "_model_", "_rows_"}
"""The attributes that no parameter of the same name may stand in for."""


class WithParameters(BaseEstimator):
    """An estimator that takes its model's parameters as its own.

    Their values stay in `_values`, so that one named `fit` or `score` hides no method. None stands
    for the model's default. The arguments are those that all the estimators have, with the
    regressor's default model.
    """

    def __init__(
        self,
        /,
        model: ModelName = "svr",
        *,
        kernel: Kernel = None,
        params: Mapping[str, float] | None = None,
        solver: str = "auto",
        time_limit: float | None = None,
        solver_options: Mapping[str, str | float | bool] | None = None,
        landmarks: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        **values: float | str | None,
    ) -> None:
        self.model = model
        self.kernel = kernel
        self.params = params
        self.solver = solver
        self.time_limit = time_limit
        self.solver_options = solver_options
        self.landmarks = landmarks
        self.random_state = random_state
        self._values: dict[str, Any] = values

    @property
    def _arguments(self) -> list[str]:
        """The names of the arguments that this kind of estimator has."""
        return [name for name in _ARGUMENTS if name in vars(self)]

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Read the signature once for a class, since a search asks several times for each fit."""
        return super()._get_param_names()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments, and the model's parameters: with `deep`, even those not set."""
        unset = dict.fromkeys(self._declared()) if deep else {}
        return unset | self._values | super().get_params(deep)

    @estimator_errors()
    def set_params(self, /, **params: Any) -> Self:
        """Set the estimator's arguments and the model's parameters alike."""
        values = {name: value for name, value in params.items() if name not in self._arguments}
        which = params.get("model", self.model), params.get("kernel", self.kernel)
        if values and (model := loaded(*which)):
            _as_declared(values, model)
        if isinstance(newer := params.get("params"), Mapping):
            self._values = {name: v for name, v in self._values.items() if name not in newer}
        self._values = self._values | values
        for name in params.keys() - values:
            setattr(self, name, params[name])
        return self

    def __getattr__(self, name: str) -> Any:
        if self._is_parameter(name):
            return self._values.get(name)
        return object.__getattribute__(self, name)  # a property's own error, if it is one

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_parameter(name):
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def _is_parameter(self, name: str) -> bool:
        """Whether a name is one of the model's parameters. scikit-learn is always probing for
        names with a _ at one end, so those load no model."""
        own = vars(self)
        if "_values" not in own or name in _OWN or name in own or hasattr(type(self), name):
            return False
        return name in self._values or (name == name.strip("_") and name in self._declared())

    def _declared(self) -> tuple[str, ...]:
        model = loaded(self.model, self.kernel)
        return model.parameters if model else ()

    def _checked(self) -> Model:
        """Check the arguments, and load the model."""
        for name in self._arguments:
            kinds, wanted = _ARGUMENTS[name]
            value = getattr(self, name)
            is_unknown = isinstance(value, str) and value not in _WORDS.get(name, (value,))
            if is_unknown or not isinstance(value, kinds):
                own = f'params={{"{name}": {value}}}'
                fix = f"to set a model's own parameter of that name, write {own}"
                message = f"{name} must be {wanted}, and it is {value!r}"
                raise SvmError(message, help=fix if isinstance(value, Real) else None)
        return _load(self.model, self.kernel)

    def _set_values(self, model: Model) -> dict[str, Any]:
        return _as_declared(self.params or {}, model) | _as_declared(self._values, model)


def _load(model: ModelName, kernel: Kernel) -> Model:
    if kernel == "sigmoid":
        message = "there is no kernel named sigmoid: it is not semidefinite, so has no features"
        raise SvmError(message, help='use kernel="rbf", or write tanh in a copy of kernel_rbf')
    kernel = PRECOMPUTED if callable(kernel) else kernel
    if isinstance(model, Model):
        return model.with_kernel(kernel)
    return _read(os.fspath(model), catalog.source(model)).with_kernel(kernel)


@lru_cache(64)
def _read(name: str, source: Source) -> Model:
    """Keep one `Model` while its source is unchanged, so that its facts are worked out once."""
    return load(name)


def loaded(model: Any, kernel: Any = None) -> Model | None:
    """Load the model. A bad one gives None, since scikit-learn wants only `fit` to report it."""
    if isinstance(model, _ARGUMENTS["model"][0]) and isinstance(kernel, _ARGUMENTS["kernel"][0]):
        with suppress(SvmError):
            return _load(model, kernel)
    return None


def _as_declared(values: Mapping[str, Any], model: Model) -> dict[str, Any]:
    """Give the values that are set, by the names that the model gives them."""
    found = {}
    for name, value in values.items():
        if value is None or (model.kernel and name in _OF_KERNELS - {*model.parameters}):
            continue
        if (declared := declared_as(name, model.parameters)) is None:
            if name in _OF_SVC and not (name in _OF_KERNELS and _OF_KERNELS & {*model.parameters}):
                raise SvmError(f"{model.name} has no parameter {name}", help=_OF_SVC[name])
            raise no_parameter(model.name, name, model.parameters, _ARGUMENTS)
        found[declared] = value
    return found


def with_gamma(params: dict[str, Any], model: Model, X: Any) -> dict[str, Any]:
    """Replace SVC's words for gamma by numbers, which are worked out from all the rows."""
    name = "kernel_gamma" if "kernel_gamma" in model.parameters else "gamma"
    word = params.get(name, "auto" if model.kernel == "laplace" else "scale")
    if model.kernel in (None, "linear", PRECOMPUTED) or word not in ("scale", "auto"):
        return params
    gamma = 1 / X.shape[1]
    if word == "scale":
        variance = X.multiply(X).mean() - X.mean() ** 2 if issparse(X) else X.var()
        if not np.isfinite(variance):
            raise SvmError("the variance of X is too large to compute", help="scale X down")
        gamma = gamma / variance if variance > 0 else 1.0
    return params | {name: gamma}


def declared_as(keyword: str, names: Iterable[str]) -> str | None:
    """Find the name that a keyword stands for. Python rewrites some letters, such as ϵ to ε."""
    alike = [name for name in names if keyword in (name, unicodedata.normalize("NFKC", name))]
    return keyword if keyword in alike else next(iter(alike), None)
