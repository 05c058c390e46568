"""The error that users can mend."""


class SimonError(ValueError):
    """Bad input or settings. The command line prints the message alone, without a traceback."""
