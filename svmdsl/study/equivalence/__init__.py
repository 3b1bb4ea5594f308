"""Whether two formulations are the same: a proof, or a search for where they differ."""

from svmdsl.study.equivalence.instances import Instance
from svmdsl.study.equivalence.search import Verdict, same

__all__ = ["Instance", "Verdict", "same"]
