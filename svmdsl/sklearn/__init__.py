"""Any model as a scikit-learn estimator."""

from svmdsl.sklearn.errors import FitError
from svmdsl.sklearn.estimators import SvmClassifier, SvmRegressor

__all__ = ["FitError", "SvmClassifier", "SvmRegressor"]
