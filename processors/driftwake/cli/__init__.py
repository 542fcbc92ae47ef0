"""Commands and terminal output. Results go to stdout, progress to stderr."""

from driftwake.cli.app import main

__all__ = ["main"]
