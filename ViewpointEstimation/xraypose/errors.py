"""The one error that users are meant to see."""


class InputError(ValueError):
    """An input that cannot be used. The message is one line that names the cause."""
