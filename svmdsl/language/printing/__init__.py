"""A tree back to text, tidy text or LaTeX."""
