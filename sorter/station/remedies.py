"""What to do about the fault that governs, or else about each warning."""

from sorter.cameras import problems as camera
from sorter.core.faults import (
    BOX_CHANGED,
    KEEP_BELT,
    OPEN_MACHINE,
    OPEN_SET_UP,
    OPEN_TEACH,
    RECIPES_DAMAGED,
    RESTLESS,
    SETTLE,
    Button,
    Fault,
    Remedy,
)
from sorter.line import answers, batches, placed, stop_mode

UNTAUGHT_ROUTES = "the line has routes for classes that are not taught"

# By a part of the warning's text.
_WARNINGS = {
    UNTAUGHT_ROUTES: Remedy("Teach them, or mend or remove their routes.", OPEN_MACHINE),
    RECIPES_DAMAGED.cause: RECIPES_DAMAGED.remedy,
    "nothing showed the belt's motion": Remedy(
        "Mark the belt, fit an encoder, or set it as steady if it never changes speed.",
        OPEN_MACHINE,
    ),
    "no weight of it is known": Remedy(
        "Weigh a few, and give each its weight in the history.",
        Button("Open Review", "review", shell="sorter weigh"),
    ),
    "the encoder and the picture differ": Remedy("", OPEN_MACHINE),
    "the belt is unlike the taught one": Remedy("If it is a new belt, keep it.", KEEP_BELT),
    batches.DOUBTFUL: Remedy("Count it by hand, change it, and say so.", BOX_CHANGED),
    answers.OVERLOADED: Remedy("Feed fewer items, slow the belt, or switch them off.", OPEN_TEACH),
    placed.PLACED: Remedy("", OPEN_MACHINE),
    RESTLESS.cause: RESTLESS.remedy,
    stop_mode.AT_THE_EDGE: Remedy("Lay it wholly in view, and take your hand away."),
    stop_mode.TRIGGER_LOST: Remedy("Have the feeder wait while the busy pin is high."),
    camera.UNFOCUSED: Remedy("", SETTLE),
    camera.CLIPPED: Remedy("", SETTLE),
    camera.UNLOCKED: Remedy("Keep the light steady, or use another webcam."),
    camera.UNEVEN: Remedy("Use a cable, RTSP, or a smaller picture."),
    camera.UNCALIBRATED: Remedy("", OPEN_SET_UP),
}


def remedies(fault: Fault | None, warnings: list[str]) -> list[dict[str, object]]:
    """While a fault stands, only its own: it may well be the cause of the warnings."""
    if fault:
        found = [(fault.cause, fault.remedy)]
    else:
        found = [(text, remedy) for text in warnings if (remedy := _remedy_for(text))]
    return [
        {"cause": cause, "advice": advice, "button": button and button._asdict()}
        for cause, (advice, button) in found
    ]


def _remedy_for(warning: str) -> Remedy | None:
    return next((remedy for part, remedy in _WARNINGS.items() if part in warning), None)
