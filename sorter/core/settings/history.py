"""Settings of the item history."""

from sorter.core.settings.base import Section


class HistorySettings(Section):
    pass
