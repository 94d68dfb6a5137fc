"""What each strictness would cost a class: good items lost against flawed ones passed."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw

from sorter.core.errors import SorterError
from sorter.core.items import UNJUDGED
from sorter.core.methods import Method
from sorter.core.recipes import MOST_STRICTNESS
from sorter.drawing.lettering import font
from sorter.recognition.default_method import STRICTNESS_STEP
from sorter.recognition.recogniser import train
from sorter.store.history import reading, schema
from sorter.store.recipes import RecipeStore
from sorter.teaching.preview import RECENT_ITEMS

_WIDTH_PX, _HEIGHT_PX, _MARGIN_PX = 640, 400, 48
_CURVES = (
    ("good_lost", "good items lost", "#d97706"),
    ("flawed_passed", "flawed items passed", "#dc2626"),
    ("recent_rejected", "recent items rejected", "#2563eb"),
)


class Setting(NamedTuple):
    """Shares are None where there was nothing to measure them on."""

    strictness: float
    good_lost: float | None
    flawed_passed: float | None
    recent_rejected: float | None


class TradeOff(NamedTuple):
    label: str
    strictness: float  # the class's own, as it stands
    good: int
    flawed: int
    recent: int
    settings: list[Setting]

    def fields(self) -> dict[str, object]:
        rows = [setting._asdict() for setting in self.settings]
        return self._asdict() | {"settings": rows}


def trade_offs(data: Path, title: str | None = None) -> list[TradeOff]:
    """Good items are the held-out examples, and flawed ones those of bad classes.

    Flawed items are judged as if no bad class had been taught, as the next flaw may be a new kind.
    """
    store = RecipeStore(data)
    recipe = store.load(store.find(title))
    if recipe.method is not Method.COMBINED:
        raise SorterError("only the default method has a strictness for each class")
    examples = [e for e in recipe.examples if e.label not in recipe.bad_labels]
    training = train(
        examples, recipe.method, recipe.strictness, recipe.size_applies, learned=recipe.learned
    )
    good, flawed, recent = (
        {label: list[float]() for label in sorted({e.label for e in examples})} for _ in range(3)
    )
    for example, verdict in zip(examples, training.held_out(), strict=True):
        if verdict and verdict.distance and verdict.nearest == example.label:
            good[example.label].append(verdict.distance)
    views = [(flawed, e.cutout) for e in recipe.examples if e.label in recipe.bad_labels]
    with schema.readable(data) as db:
        for row in reading.latest_of_line(db, RECENT_ITEMS):
            is_judged = row.reason not in UNJUDGED and not row.confirmed
            is_ours = (row.recipe or "").rpartition("@")[0] == recipe.name
            if is_judged and is_ours and (cutout := reading.cutout(db, row.id)):
                views.append((recent, cutout))
    for distances, cutout in views:
        verdict = training.recogniser.decide([replace(cutout, ceiling=255)])[0]
        if verdict.nearest and verdict.distance:
            distances[verdict.nearest].append(verdict.distance)

    def beyond(distances: list[float], strictness: float) -> float | None:
        rejected = sum(distance > STRICTNESS_STEP**strictness for distance in distances)
        return rejected / len(distances) if distances else None

    def setting(label: str, step: int) -> Setting:
        caught = beyond(flawed[label], step)
        passed = None if caught is None else 1 - caught
        return Setting(step, beyond(good[label], step), passed, beyond(recent[label], step))

    return [
        TradeOff(
            label, recipe.options_of(label).strictness, len(good[label]), len(flawed[label]),
            len(recent[label]),
            [setting(label, step) for step in range(-MOST_STRICTNESS, MOST_STRICTNESS + 1)],
        )
        for label in good
    ]  # fmt: skip


def plot(trade_off: TradeOff) -> Image.Image:
    picture = Image.new("RGB", (_WIDTH_PX, _HEIGHT_PX), "white")
    pen, letters = ImageDraw.Draw(picture), font(13)

    def at(strictness: float, share: float) -> tuple[float, float]:
        across = (strictness + MOST_STRICTNESS) / (2 * MOST_STRICTNESS)
        return (
            _MARGIN_PX + across * (_WIDTH_PX - 2 * _MARGIN_PX),
            _HEIGHT_PX - _MARGIN_PX - share * (_HEIGHT_PX - 2 * _MARGIN_PX),
        )

    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = at(-MOST_STRICTNESS, share)
        pen.line([(x, y), at(MOST_STRICTNESS, share)], "#e5e7eb")
        pen.text((x - 6, y), f"{share:.0%}", "black", letters, anchor="rm")
    for setting in trade_off.settings:
        x, y = at(setting.strictness, 0)
        pen.text((x, y + 6), f"{setting.strictness:g}", "black", letters, anchor="ma")
    caption = f"strictness of {trade_off.label[:40]}; the grey line is where it stands"
    pen.text((_WIDTH_PX / 2, _HEIGHT_PX - 6), caption, "black", letters, anchor="md")
    pen.line([at(trade_off.strictness, 0), at(trade_off.strictness, 1)], "#6b7280", 2)
    for number, (key, name, colour) in enumerate(_CURVES):
        shares = [(s.strictness, getattr(s, key)) for s in trade_off.settings]
        if shares[0][1] is not None:
            pen.line([at(*point) for point in shares], colour, 3, joint="curve")
            pen.text((_MARGIN_PX + 185 * number, 16), name, colour, letters)
    return picture
