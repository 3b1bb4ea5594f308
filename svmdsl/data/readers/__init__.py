"""One file for each format, and what they share. None of them knows of a model."""
