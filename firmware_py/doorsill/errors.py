"""The error that users are meant to see."""


class DoorsillError(ValueError):
    """One line that names the file, key or device at fault, and the remedy."""
