"""Importing this module loads all that a fit needs, so that the forks of a process start warm."""

import gc

from svmdsl import catalog
from svmdsl.web import jobs

_FORMULATIONS = [
    {"name": name, "text": catalog.shipped(name).source.text, "moving": moving}
    for name, moving in (("max_margin", False), ("soft_margin", False), ("soft_margin", True))
]
for _kind in ("catalog", "check", "fit"):
    _request = {"kind": _kind, "formulations": _FORMULATIONS, "data": {"sample": "separable"}}
    list(jobs.replies(_request))
gc.freeze()
gc.set_threshold(50_000)
