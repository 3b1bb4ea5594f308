"""A `Predictor` to a file, and back. docs/saved-fits.md defines the format."""

from svmdsl.results.saving.reading import load_fit
from svmdsl.results.saving.writing import check_savable, save

__all__ = ["check_savable", "load_fit", "save"]
