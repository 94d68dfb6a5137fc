"""Settings of the console."""

from sorter.core.settings.base import Section


class ConsoleSettings(Section):
    pass
