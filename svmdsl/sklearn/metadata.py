"""Telling scikit-learn which further data `fit` takes, though that depends on the model."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from types import MethodType
from typing import Any, Self, TypeVar, cast

from sklearn import get_config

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
        if unknown := aliases.keys() - self._further_names() - {"groups"}:
            raise TypeError(f"the model declares no further data named {min(unknown)}")
        routing = super().get_metadata_routing()
        for name, alias in aliases.items():
            routing.fit.add_request(param=name, alias=alias)
        self._metadata_request = routing  # where `clone` looks for it
        return self

    def _further_names(self) -> set[str]:
        return set(further_data(loaded(self.model)))


def showing_sample_weight(fit: F) -> F:
    """Put `sample_weight` in the signature of `fit`, for an estimator whose model declares it.
    Meta-estimators pass weights only if the signature names them."""
    *arrays, further = signature(fit).parameters.values()
    weight = Parameter("sample_weight", Parameter.POSITIONAL_OR_KEYWORD, default=None)

    @wraps(fit)
    def weighted(self: Any, X: Any, y: Any, sample_weight: Any = None, **data: Any) -> Any:
        return fit(self, X, y, sample_weight=sample_weight, **data)

    vars(weighted)["__signature__"] = signature(fit).replace(parameters=[*arrays, weight, further])

    class Method:
        def __get__(self, estimator: WithMetadata | None, owner: type) -> Any:
            if estimator is None:
                return fit
            takes_weights = weight.name in estimator._further_names()
            return MethodType(weighted if takes_weights else fit, estimator)

    return cast(F, Method())
