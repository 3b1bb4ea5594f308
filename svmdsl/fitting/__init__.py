"""From a model and its data to a `Result`: its stages, pairs of classes, and probabilities."""

from svmdsl.fitting.fitter import FitOptions, Fitter, Starts
from svmdsl.fitting.specification import Specification

__all__ = ["FitOptions", "Fitter", "Specification", "Starts"]
