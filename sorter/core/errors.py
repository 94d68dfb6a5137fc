"""The one exception meant for users."""


class SorterError(Exception):
    """Bad input or a fault of the machine. The message names the cause and what to do."""
