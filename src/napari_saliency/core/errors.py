"""The exceptions that this package raises on purpose."""


class SaliencyError(ValueError):
    """Bad input. The message names the cause and is fit to show to a user as it is."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""
