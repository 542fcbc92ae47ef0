"""Base classes of the errors that a user can cause and fix."""


class DriftwakeError(Exception):
    """The message names the cause and its location. The command line prints it without a traceback."""


class InputError(DriftwakeError, ValueError):
    """A file, option or argument is invalid."""
