"""The calls that programs may rely on. The operating token may make these, and no others."""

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
    ("POST", "/api/command/use_recipe"): "Switch to the version of a recipe that was last in force",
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
