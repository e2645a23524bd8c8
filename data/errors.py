"""The errors that users can act on."""


class PitchMambaError(Exception):
    """Bad input. The message names the file or key, and the cause."""
