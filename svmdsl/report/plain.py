"""Any part of a result as the plain values that JSON holds."""

import math
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse


def plain(value: Any) -> Any:
    """Turn a value into lists, dicts and numbers. JSON has no infinity or NaN, so they become
    None."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else plain(value.tolist())
    if issparse(value):
        entries = value.tocoo()
        indices = np.transpose(entries.coords) + 1
        return plain({"shape": value.shape, "indices": indices, "values": entries.data})
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def parts_of(holder: object, *names: str) -> dict[str, Any]:
    """Give some attributes by name, with None for any that the holder lacks."""
    return {name: getattr(holder, name, None) for name in names}
