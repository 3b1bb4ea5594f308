"""Runs the command for `python -m svmdsl`."""

from svmdsl.cli import main

if __name__ == "__main__":
    main()
