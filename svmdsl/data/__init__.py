"""Files and arrays to a `Dataset`.

`read` takes a source as it is, whatever the model. `prepare` binds it to the arrays that a model
asks for, and learns a `Preparation` that treats test and new data in the same way.
"""

from svmdsl.data.catalog import samples
from svmdsl.data.loaded import Loaded
from svmdsl.data.preparation import Dataset, Preparation, prepare
from svmdsl.data.reading import read
from svmdsl.data.request import DataOptions, Request, Wanted

__all__ = [
    "DataOptions",
    "Dataset",
    "Loaded",
    "Preparation",
    "Request",
    "Wanted",
    "prepare",
    "read",
    "samples",
]
