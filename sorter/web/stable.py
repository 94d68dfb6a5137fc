"""The calls that programs may rely on. The operating token may make these, and no others."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

IMPORT_PATH = "/api/recipes/import"
COMMAND_PATH = "/api/command/"

STABLE = {
    ("GET", "/health"): "Whether the line sorts; 503 during a fault",
    ("GET", "/metrics"): "Counters and gauges for Prometheus",
    ("GET", "/api/status"): "Health, counts, lot, and the recipe in force with its fingerprint",
    ("GET", "/api/events"): "Server-sent events; resume with Last-Event-ID or `after`",
    ("POST", "/api/login"): "Trade the password for a cookie",
    ("POST", "/api/command/pause"): "Rest the gates, restarts included",
    ("POST", "/api/command/resume"): "Sort again",
    ("POST", "/api/command/set_lot"): "Record the items from now on under this lot",
    ("POST", "/api/command/use_recipe"): "Switch to NAME as last in force, or to NAME@VERSION",
    ("POST", "/api/command/trigger"): "Stop and look: judge what is in view",
    ("POST", "/api/command/acknowledge_batch"): "Say that a full box has been changed",
    ("GET", "/api/items"): "The history, newest first",
    ("GET", "/items/{number}.png"): "An item's picture",
    ("GET", "/items.csv"): "A row for each item",
    ("GET", "/api/search"): "The items most like another",
    ("POST", "/api/search"): "The items most like the photo in the body",
    ("GET", "/api/unknown"): "Groups of items that no class took",
    ("POST", "/api/confirm"): "Teach items of the history as a class",
    ("GET", "/api/recipes"): "Every version, and the one in force",
    ("POST", "/api/recipes/use"): "Put a version in force",
    ("POST", "/api/recipes/rollback"): "Go back to the version that was in force before",
    ("POST", IMPORT_PATH): "Take the exported recipe in the body",
    ("GET", "/api/report"): "Totals by period or lot",
    ("GET", "/report.csv"): "The same as CSV",
}


# What they answer, for the description. Later releases may add fields.
class Health(BaseModel):
    health: Literal["sorting", "waiting", "paused", "fault"]
    message: str
    ready: bool
    warnings: list[str]


class Status(Health):
    paused: bool
    fault: str | None
    fault_code: int
    faults: list[str]
    recipe: str | None
    fingerprint: str | None
    lot: str
    counted: int
    labels: dict[str, int]
    reasons: dict[str, int]
    outcomes: dict[str, int]
    bins: dict[str, int]
    dropped_frames: int
    dropped_events: dict[str, int]


class Record(BaseModel):
    id: int
    time: datetime
    file: str | None
    lot: str
    label: str | None
    reason: str | None
    distance: float | None
    outcome: str | None
    bin: str | None
    recipe: str | None
    why: str


class Records(BaseModel):
    items: list[Record]


class Received(BaseModel):
    recipe: str
    fingerprint: str


ANSWERS: dict[str, type[BaseModel]] = {
    "/health": Health,
    "/api/status": Status,
    "/api/items": Records,
    "/api/search": Records,
    IMPORT_PATH: Received,
    **{path: Status for _, path in STABLE if path.startswith(COMMAND_PATH)},
}
