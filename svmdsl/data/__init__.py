"""Files and arrays to a `Dataset`.

`read` takes a source as it is, whatever the model. `prepare` binds it to the arrays that a model
asks for, and learns a `Schema` that treats folds, test and new rows in the same way.
"""

from svmdsl.data.reading import read
from svmdsl.data.request import Request, Wanted
from svmdsl.data.schema import Dataset, Schema, prepare
from svmdsl.options import DataOptions

__all__ = ["DataOptions", "Dataset", "Schema", "Request", "Wanted", "prepare", "read"]
