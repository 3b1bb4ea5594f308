"""The `svmdsl` command. A command imports what it needs when it runs, so that start-up is quick."""

from svmdsl.cli.app import main

__all__ = ["main"]
