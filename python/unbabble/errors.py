"""The one error that bad input raises."""


class InputError(ValueError):
    """The recording, a guide or an option cannot be used.

    The message is one line that names the file or argument, the cause and the remedy.
    """
