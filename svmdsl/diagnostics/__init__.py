"""All that is wrong with a model's text, and all that is valid but surely not meant."""

from svmdsl.diagnostics.analysis import Analysis, analyse
from svmdsl.diagnostics.finding import ModelWarning, RootCause
from svmdsl.diagnostics.labels import UndeclaredClasses
from svmdsl.diagnostics.warnings import warnings_for

__all__ = ["Analysis", "ModelWarning", "RootCause", "UndeclaredClasses", "analyse", "warnings_for"]
