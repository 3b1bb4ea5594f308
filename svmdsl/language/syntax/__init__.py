"""Text to a tree as it is written, with an explanation for each slip."""
