"""Options and printing shared by the commands."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

SERVICE_DATA = Path("/var/lib/sorter")
SERVICE_CONFIG = Path("/etc/sorter/sorter.yaml")

DataOption = Annotated[
    Path | None,
    typer.Option("--data", envvar="SORTER_DATA", help="Folder of recipes and history."),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", envvar="SORTER_CONFIG", help="Settings file (YAML).")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]

# Markup is off so that class and file names print as they are.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def data_folder(given: Path | None) -> Path:
    """The folder given, else the installed service's, else the user's own."""
    if given is not None:
        return given
    if SERVICE_DATA.is_dir():
        return SERVICE_DATA
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "sorter"


def print_json(fields: Mapping[str, object]) -> None:
    print(json.dumps(fields, allow_nan=False), flush=True)
