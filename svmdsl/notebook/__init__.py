"""The `%%svm` magic and the Pygments lexer. Pygments imports this package, so it stays empty."""
