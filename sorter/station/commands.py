"""What every group of commands has in common."""

from typing import Any

from sorter.core.errors import SorterError
from sorter.station.live import Station

Fields = dict[str, Any]


class Commands:
    def __init__(self, station: Station) -> None:
        self._station = station

    def status(self) -> Fields:
        return self._station.status()

    def _paused(self) -> Station:
        if not self._station.state.paused:
            raise SorterError("pause sorting first")
        return self._station
