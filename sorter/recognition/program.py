"""What a line needs from a recipe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from sorter.core.items import Verdict
from sorter.core.methods import Method
from sorter.core.pictures import BeltReference, CameraLock, Cutout, Floats
from sorter.core.settings.routes import Route


class Decider(Protocol):
    @property
    def method(self) -> Method: ...

    def decide(self, views: Sequence[Cutout]) -> tuple[Verdict, Floats | None]:
        """One verdict from the views of one item, and its default features if they were taken."""


@dataclass(frozen=True, slots=True)
class Program:
    """A recipe, trained and ready to be put in force between two frames."""

    recipe: str  # "name@version"
    decider: Decider
    routes: tuple[Route, ...] = ()  # for the classes they name, these replace the settings' routes
    belt: BeltReference | None = None  # lets the line undo a change of light since teaching
    waisted_labels: frozenset[str] = frozenset()  # classes shaped like two touching items
    camera: CameraLock | None = None
    note: str | None = None  # how it was adapted to this camera
