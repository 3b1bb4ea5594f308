"""The language server. It reads no data and runs no solver. Only `server` imports pygls."""
