"""The exceptions meant for users."""


class SorterError(Exception):
    """Bad input or a fault of the machine. The message names the cause and what to do."""


class StuckError(SorterError):
    """A driver hangs, and only a new process can use its device again."""
