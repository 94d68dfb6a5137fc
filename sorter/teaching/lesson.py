"""Items of one class, gathered as they ride past the camera."""

import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from sorter.core.items import Example, Item, Reason
from sorter.detection.counting.counter import TOUCHING
from sorter.recognition.inspection.misfits import Misfit, Silhouette, find_misfits, lesson_specimen

MOST_ITEMS = 200  # in one lesson, all of which are held in memory


def as_offered(item: Item) -> Item | None:
    """The item as it is offered for teaching, or None if it was never wholly in view.

    Items that were split apart are offered together, as they may be one item with a waist.
    """
    if item.is_split:
        item = replace(item, views=(item.unsplit,) if item.unsplit else (), verdict=TOUCHING)
    return item if item.views and item.verdict.reason is not Reason.CUT_OFF else None


@dataclass
class Lesson:
    """The items that have been gathered for one class, and which of them are to be taught."""

    label: str
    recipe: str | None = None  # the name of the recipe to teach; None is the one in force
    ticks: dict[int, bool] = field(default_factory=dict)  # what a person said of each item
    items: list[Item] = field(default_factory=list)
    key: str = field(default_factory=lambda: secrets.token_hex(4))  # names its specimens
    _silhouettes: dict[int, Silhouette] = field(default_factory=dict)

    def add(self, item: Item) -> None:
        """Gather an item, unless it was never wholly in view or the lesson is full."""
        if (offered := as_offered(item)) and len(self.items) < MOST_ITEMS:
            self._silhouettes[item.id] = Silhouette.of(offered.views[0])
            self.items.append(offered)

    def examples(self, ids: Collection[int]) -> list[Example]:
        """The gathered items with these ids, as examples of the class."""
        return [
            Example(self.label, lesson_specimen(self.key, item.id), item.views[0])
            for item in self.items
            if item.id in ids
        ]

    def ticked(self) -> list[int]:
        """The ids of the items to teach: the default `ids`, as changed by a person's ticks."""
        whole = set(self.ids())
        return [item.id for item in self.items if self.ticks.get(item.id, item.id in whole)]

    @property
    def offered_ids(self) -> list[int]:
        """The ids of all its items. A person may tick any of them."""
        return [item.id for item in self.items]

    def ids(self, waisted_too: bool = False) -> list[int]:
        """The ids of the items that are taught by default: all but the poor examples."""
        return [number for number, misfit in self._misfits(waisted_too).items() if not misfit]

    def left_out(self, waisted_too: bool = False) -> str | None:
        """A sentence on the items that are not among the `ids`, if there are any."""
        counts = Counter(filter(None, self._misfits(waisted_too).values()))
        reasons = "; ".join(f"{count} {misfit}" for misfit, count in counts.most_common())
        return f"Left out as poor examples: {reasons}." if counts else None

    def _misfits(self, waisted_too: bool) -> dict[int, Misfit | None]:
        """Why each item is a poor example, or None if it is a good one.

        A peanut looks like two things that touch, so such items count as clumps unless
        `waisted_too`.
        """
        items = list(self.items)  # the line's thread may be adding one
        singles = [i.id for i in items if waisted_too or i.verdict.reason is not Reason.TOUCHING]
        misfits = find_misfits([self._silhouettes[number] for number in singles])
        found = dict(zip(singles, misfits, strict=True))
        return {item.id: found.get(item.id, Misfit.CLUMP) for item in items}
