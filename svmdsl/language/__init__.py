"""Text to a checked `Program` with source spans, and back to text.

In a checked program, every expression's `axes` holds the axes of its value.
"""

from svmdsl.language.printing.printer import unparse
from svmdsl.language.reading import parse
from svmdsl.language.tree import Program
from svmdsl.language.walk import children, walk

__all__ = ["Program", "children", "parse", "unparse", "walk"]
