"""Settings of the simulated belt."""

from sorter.core.settings.base import Section


class SimulatorSettings(Section):
    pass
