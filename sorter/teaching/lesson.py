"""Items of one class, gathered as they ride past the camera."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from sorter.core.items import Example, Item, Reason
from sorter.detection.counter import TOUCHING

MOST_ITEMS = 200


@dataclass
class Lesson:
    label: str
    recipe: str | None = None  # that it is for
    ticks: dict[int, bool] = field(default_factory=dict)  # what a person said of each item
    items: list[Item] = field(default_factory=list)
    key: str = field(default_factory=lambda: secrets.token_hex(4))

    def add(self, item: Item) -> None:
        if item.is_split:  # offered whole
            item = replace(item, views=(item.unsplit,) if item.unsplit else (), verdict=TOUCHING)
        if (
            item.views
            and item.verdict.reason is not Reason.CUT_OFF
            and len(self.items) < MOST_ITEMS
        ):
            self.items.append(item)

    def examples(self, ids: Collection[int]) -> list[Example]:
        return [
            Example(self.label, f"lesson {self.key} item {item.id}", item.views[0])
            for item in self.items
            if item.id in ids
        ]

    def ticked(self) -> list[int]:
        whole = set(self.ids())
        return [item.id for item in self.items if self.ticks.get(item.id, item.id in whole)]

    def ids(self, waisted_too: bool = False) -> list[int]:
        """A peanut looks like two things that touch, so only a person can say that it is one."""
        return [i.id for i in self.items if waisted_too or i.verdict.reason is not Reason.TOUCHING]
