"""A manifest of an earlier version, as the current one would have it."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

_ADDED_IN_2: dict[tuple[str, ...], dict[str, Any]] = {
    (): {
        "kernel": None,
        "vectors": {},
        "scores": None,
        "metrics": [],
        "parts": None,
        "probability": None,
    },
    ("features",): {"filling": None},
    ("features", "scaling"): {"kind": "standard"},
    ("target", "classes"): {"others": []},
}
"""The keys that version 2 added to each map of the manifest, with what version 1 meant by their
absence."""


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest in the current version. Whatever is damaged is left for the reader to name."""
    if manifest.get("version") != 1:
        return manifest
    manifest = deepcopy(manifest)
    for way, added in _ADDED_IN_2.items():
        place: Any = manifest
        for key in way:
            place = place.get(key) if isinstance(place, dict) else None
        if isinstance(place, dict):
            place.update(added)
    return manifest
