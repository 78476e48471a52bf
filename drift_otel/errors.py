"""Errors that a user can mend."""


class InputError(ValueError):
    """A file or record cannot be read. The message names the place and the cause."""


class JudgeError(RuntimeError):
    """A judge cannot be set up, or could not give a grade."""
