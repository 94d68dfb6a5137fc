"""Where data is kept."""

import os
from pathlib import Path

SERVICE_DATA = Path("/var/lib/sorter")


def data_folder(given: Path | None) -> Path:
    """The folder given, else the installed service's, else the user's own."""
    if given is not None:
        return given
    if SERVICE_DATA.is_dir():
        return SERVICE_DATA
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "sorter"
