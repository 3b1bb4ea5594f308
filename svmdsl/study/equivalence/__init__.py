"""Whether two formulations are the same, by a search for an input on which they differ."""

from svmdsl.study.equivalence.search import Counterexample, Verdict, same

__all__ = ["Counterexample", "Verdict", "same"]
