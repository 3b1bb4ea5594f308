"""Telling scikit-learn which further data `fit` takes, though that depends on the model."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from types import MethodType
from typing import Any, Self, TypeVar, cast

from sklearn import get_config

from svmdsl.data.weights import SAMPLE_WEIGHT
from svmdsl.errors import SvmError
from svmdsl.language.weighting import with_weights
from svmdsl.sklearn.arrays import further_data
from svmdsl.sklearn.parameters import WithParameters, loaded

F = TypeVar("F", bound=Callable[..., Any])
_OF_NEW_ROWS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score")


class WithMetadata(WithParameters):
    """An estimator whose metadata routing follows the `data` statements of its model."""

    def get_metadata_routing(self) -> Any:
        """Request for each method the further data that it reads."""
        routing = super().get_metadata_routing()
        groups = {"groups"} if vars(self).get("probability") else set()
        for name in (self._further_names() | groups) - routing.fit.requests.keys():
            routing.fit.add_request(param=name, alias=True)
        if SAMPLE_WEIGHT not in routing.fit.requests:  # As for SVC, the user must say.
            routing.fit.add_request(param=SAMPLE_WEIGHT, alias=None)
        if model := loaded(self.model):
            arguments, scored = model.request.arguments, set(model.request.scored)
            for method in (getattr(routing, name) for name in _OF_NEW_ROWS):
                names = {*arguments, *(scored if method is routing.score else ())}
                for name in names & self._further_names() - method.requests.keys():
                    method.add_request(param=name, alias=True)
        return routing

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Say whether each of the model's further data is routed to `fit`, or under which name."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("this needs sklearn.set_config(enable_metadata_routing=True)")
        if unknown := aliases.keys() - self._further_names() - {"groups", SAMPLE_WEIGHT}:
            raise TypeError(f"the model declares no further data named {min(unknown)}")
        routing = super().get_metadata_routing()
        for name, alias in aliases.items():
            routing.fit.add_request(param=name, alias=alias)
        self._metadata_request = routing  # where `clone` looks for it
        return self

    def _further_names(self) -> set[str]:
        return set(further_data(loaded(self.model)))


def showing_sample_weight(fit: F) -> F:
    """Put `sample_weight` in the signature of `fit`, for an estimator whose model can take weights.
    Meta-estimators pass weights only if the signature names them, and bagging then always does."""
    return cast(F, _Fit(fit, None))


class _Fit:
    """The method `fit`. Its signature takes longer to work out than a small fit, so that is done
    only when it is asked for."""

    def __init__(self, fit: Callable[..., Any], estimator: WithMetadata | None) -> None:
        self.fit, self.estimator = fit, estimator
        self.__name__, self.__doc__ = fit.__name__, fit.__doc__

    def __get__(self, estimator: WithMetadata | None, owner: type | None = None) -> Any:
        return self.fit if estimator is None else MethodType(_Fit(self.fit, estimator), estimator)

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, **data: Any
    ) -> Any:
        return self.fit(estimator, X, y, sample_weight=sample_weight, **data)

    @property
    def __signature__(self) -> Signature:
        plain, model = signature(self.fit), self.estimator and loaded(self.estimator.model)
        try:
            if model and SAMPLE_WEIGHT not in further_data(model):
                model.program.once(with_weights)
        except SvmError:
            return plain
        *arrays, further = plain.parameters.values()
        weight = Parameter(SAMPLE_WEIGHT, Parameter.POSITIONAL_OR_KEYWORD, default=None)
        return plain.replace(parameters=[*arrays, weight, further])
