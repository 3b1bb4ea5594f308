"""Whether two formulations are the same: a proof, or a search for where they differ."""

from svmdsl.study.equivalence.search import Counterexample, Verdict, same

__all__ = ["Counterexample", "Verdict", "same"]
