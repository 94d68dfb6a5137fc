"""What to do about each fault and warning, and the button that does it."""

from typing import NamedTuple

from sorter.cameras import faults as camera
from sorter.cameras.pi import NO_PICAMERA2
from sorter.core.pictures import MALFORMED
from sorter.detection import blind_check, detector, view_check
from sorter.gates.link import DIED
from sorter.line import answers, batches, dust, placed, stop_mode
from sorter.line import faults as line
from sorter.recognition.learned import weights
from sorter.store import recipes

STARTING = "the camera is starting"
STALLED = "no frame has come from the camera"
UNTAUGHT_ROUTES = "the line has routes for classes that are not taught"
NO_FAULT, OTHER_FAULT = 0, 1


class Button(NamedTuple):
    """Opens a page of the console, or gives commands in turn."""

    text: str
    page: str | None = None
    commands: tuple[str, ...] = ()
    shell: str | None = None  # does the same


class Remedy(NamedTuple):
    code: int  # for a PLC, so never changed or used again
    advice: str
    button: Button | None = None


_SET_UP = Button("Open Set up", "setup")
_MACHINE = Button("Open the machine's settings", "setup/machine")
_TEACH = Button("Open Teach", "teach")
_RELEARN = Button("Learn the belt again", commands=("relearn_belt",))
_NEW_BELT = Button("Pause, and keep this belt", None, ("pause", "new_belt"), "sorter new-belt")
_SETTLE = Button("Pause, and settle the camera", None, ("pause", "settle_camera"), "sorter settle")
_ANEW = Button("Start anew", commands=("set_recipes_aside",))
_CHANGED = Button("The box is changed", None, ("acknowledge_batch",), "sorter acknowledge")
_CABLE = "Check its cable; a ribbon cable only with the power off. Sorting resumes by itself."
_FETCH = "Switch learned features off and on again, which fetches it."

# By a part of the fault's text.
FAULTS = {
    STARTING: Remedy(2, "Wait a moment."),
    STALLED: Remedy(3, _CABLE),
    camera.MISSING: Remedy(4, _CABLE),
    camera.BUSY: Remedy(5, "Close the program that holds it. Sorting resumes by itself."),
    camera.FORBIDDEN: Remedy(6, "Have the installer run again, which gives the permission."),
    camera.AMBIGUOUS: Remedy(7, "Unplug the others, or name one in the settings file."),
    camera.HUNG: Remedy(8, _CABLE),
    camera.FAILED: Remedy(9, _CABLE),
    camera.UNHELD: Remedy(10, "Let it find its exposure again.", _SETTLE),
    camera.NOT_A_PI_CAMERA: Remedy(11, "Change that in the settings file, and restart."),
    camera.NO_ANSWER: Remedy(12, "Check that the camera is on, and on the network."),
    camera.LOGIN_REFUSED: Remedy(13, "Mend its address in the settings file, and restart."),
    camera.NOT_A_STREAM: Remedy(14, "Mend its address in the settings file, and restart."),
    camera.BEHIND: Remedy(15, "Use a cable, or a smaller picture."),
    camera.RESIZED: Remedy(16, "Set it back to the size that the line was set up with."),
    line.FROZEN: Remedy(17, f"The camera is being opened again. {_CABLE}"),
    line.FRAMES_LOST: Remedy(18, "Slow the belt, or lower the camera's rate or size."),
    line.CLOCK: Remedy(19, "Sorting resumes by itself in a few seconds."),
    MALFORMED: Remedy(20, f"Try another camera. {_CABLE}"),
    NO_PICAMERA2: Remedy(21, "Have the installer run again; for a webcam, say so in the settings."),
    view_check.DARK: Remedy(30, "Switch the lamp on, and uncover the lens.", _SET_UP),
    view_check.BLOCKED: Remedy(
        31, "Uncover the lens. If the camera was moved on purpose, clear the belt.", _RELEARN
    ),
    view_check.OTHER_LIGHT: Remedy(
        32, "Mend the lamp. If the light is right and the belt is new, keep it.", _NEW_BELT
    ),
    dust.DUSTY: Remedy(33, "Clean the belt. If it is a new one, keep it.", _NEW_BELT),
    blind_check.UNSEEN: Remedy(34, "Check the light, and draw the region round the belt.", _SET_UP),
    blind_check.TOO_SMALL: Remedy(
        35, "Move the camera closer, or give the belt a smaller least item.", _MACHINE
    ),
    detector.JAM: Remedy(36, "Stop the belt, and take the item out."),
    detector.ENCODER: Remedy(37, "Check its wheel, its wiring and its mm a count.", _MACHINE),
    stop_mode.STUCK: Remedy(
        38, "Take it out. If nothing is there, learn the view again.", _RELEARN
    ),
    stop_mode.RESTLESS: Remedy(39, "Draw the region clear of all that keeps moving.", _SET_UP),
    batches.BOXES_FULL: Remedy(40, "Change a box, and say so.", _CHANGED),
    line.ESCAPE: Remedy(50, "Take it out of the good items. Feed them further apart."),
    DIED: Remedy(51, "Sorting resumes by itself. Look for items that went astray."),
    "GPIO": Remedy(52, "Check the pins of the gates and signals.", _MACHINE),
    recipes.DAMAGED: Remedy(60, "Starting anew keeps the damaged file for rescue.", _ANEW),
    "the recipe's routes do not fit": Remedy(
        61, "Change its routes, add the gate, or switch to another recipe.", _TEACH
    ),
    weights.NO_EXTRA: Remedy(64, "Have the installer run again with --learned.", _TEACH),
    weights.NO_WEIGHTS: Remedy(65, _FETCH, _TEACH),
    weights.DAMAGED: Remedy(66, _FETCH, _TEACH),
    "the recipe was taught with": Remedy(62, "Switch to another recipe, or teach one.", _TEACH),
    "recipe": Remedy(63, "Go back to an earlier version, or switch to another recipe.", _TEACH),
}
_UNKNOWN = Remedy(OTHER_FAULT, "If it does not pass, restart the station.")
_WARNINGS = {
    UNTAUGHT_ROUTES: Remedy(0, "Teach them, or mend or remove their routes.", _MACHINE),
    recipes.DAMAGED: FAULTS[recipes.DAMAGED],
    "nothing showed the belt's motion": Remedy(
        0, "Mark the belt, fit an encoder, or set it as steady if it never changes speed.", _MACHINE
    ),
    "no weight of it is known": Remedy(
        0,
        "Weigh a few, and give each its weight in the history.",
        Button("Open Review", "review", shell="sorter weigh"),
    ),
    "the encoder and the picture differ": Remedy(0, "", _MACHINE),
    "the belt is unlike the taught one": Remedy(0, "If it is a new belt, keep it.", _NEW_BELT),
    batches.DOUBTFUL: Remedy(0, "Count it by hand, change it, and say so.", _CHANGED),
    answers.OVERLOADED: Remedy(0, "Feed fewer items, slow the belt, or switch them off.", _TEACH),
    placed.PLACED: Remedy(0, "", _MACHINE),
    stop_mode.RESTLESS: FAULTS[stop_mode.RESTLESS],
    stop_mode.AT_THE_EDGE: Remedy(0, "Lay it wholly in view, and take your hand away."),
    stop_mode.TRIGGER_LOST: Remedy(0, "Have the feeder wait while the busy pin is high."),
    camera.UNFOCUSED: Remedy(0, "", _SETTLE),
    camera.CLIPPED: Remedy(0, "", _SETTLE),
    camera.UNLOCKED: Remedy(0, "Keep the light steady, or use another webcam."),
    camera.UNEVEN: Remedy(0, "Use a cable, RTSP, or a smaller picture."),
    camera.UNCALIBRATED: Remedy(0, "", _SET_UP),
}


def fault_code(fault: str | None) -> int:
    return NO_FAULT if fault is None else (_find(fault, FAULTS) or _UNKNOWN).code


def remedies(fault: str | None, warnings: list[str]) -> list[dict[str, object]]:
    """For the fault first, if there is one."""
    found = [(fault, _find(fault, FAULTS) or _UNKNOWN)] if fault else []
    found += [(text, remedy) for text in warnings if (remedy := _find(text, _WARNINGS))]
    return [
        {"cause": cause, "advice": advice, "button": button and button._asdict()}
        for cause, (_, advice, button) in found
    ]


def _find(text: str, known: dict[str, Remedy]) -> Remedy | None:
    return next((remedy for part, remedy in known.items() if part in text), None)
