"""The simulated belt: a camera that also watches the pins and knows where each item lands."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sorter.core.items import Item
from sorter.core.pictures import Floats, Frame, Pixels
from sorter.simulator.feeder import Feeder, Placed
from sorter.simulator.fruit import FRUIT
from sorter.simulator.goods import Kind
from sorter.simulator.painter import Painter, Sprite
from sorter.simulator.physics import Machine
from sorter.simulator.scene import Profile, Scene
from sorter.simulator.scoring import Referee, Score

_NEWS_DELAY_S = 1.0  # an item is scored this long after it lands, so its edges have come in
_DRIFT_PERIODS_S = np.array([23.0, 37.0, 53.0])  # of brightness, of red and of blue
_DARK_LIGHT = 0.02
_COVER_RGB = (34, 26, 22)
_FEED_VIEWS = 0.7  # items are put on this many views before the middle, out of sight


class SimulatedBelt:
    """Frame n is exposed at `start_s + n / fps`. The same scene always gives the same frames."""

    lock = None

    def __init__(
        self,
        scene: Scene,
        machine: Machine | None = None,
        catalogue: Mapping[str, Kind] = FRUIT,
        start_s: float = 0.0,
    ) -> None:
        self.scene = scene
        self.kinds = tuple(catalogue)
        self._start_s = start_s
        self._speed = Profile(scene.speed_profile, scene.speed_mm_s)
        self._light = Profile(scene.light_profile, 1.0)
        feeding, painting, self._dropping, self._jamming = (
            np.random.default_rng([scene.seed, stream]) for stream in range(4)
        )
        first_px = self._speed.total(scene.bare_start_s) / scene.mm_per_px
        first_px = -scene.along_px / 2 if scene.start_loaded else first_px + self._feed_px
        self._feeder = Feeder(scene, catalogue, feeding, first_px)
        self._painter = Painter(scene, painting)
        view_mm = scene.along_px * scene.mm_per_px
        self._referee = Referee(machine or Machine(), self.run_mm, view_mm)
        self._sprites: deque[Sprite] = deque()
        self._jammed: Sprite | None = None
        self._rows: Pixels | None = None
        self._index = -1

    def read(self) -> Frame | None:
        return self._read_from(self._index + 1)

    def close(self) -> None:
        """There is nothing to release."""

    def run_mm(self, time_s: float) -> float:
        """How far the belt has really run."""
        return self._speed.total(time_s - self._start_s)

    def encoder_mm(self, time_s: float) -> float:
        """The same, in the whole counts of an encoder."""
        count_mm = self.scene.encoder_mm_per_count
        return self.run_mm(time_s) * self.scene.encoder_scale // count_mm * count_mm

    def feed(self, kinds: Sequence[str] | None) -> None:
        """Put on only these kinds from now on. Empty is a bare belt; None, the scene's own mix."""
        self._feeder.choose(kinds)

    def pin_edge(self, pin: int, level: float, time_s: float) -> None:
        """A pin's new electrical level or, for a servo, its new angle in degrees."""
        self._referee.pin_edge(pin, level, time_s)

    def count(self, item: Item) -> Placed | None:
        """Note an item that the sorter decided on, and say what it really was."""
        scene = self.scene
        x_mm = (item.centre_px[0] - (scene.width_px - 1) / 2) * scene.mm_per_px
        y_mm = (item.centre_px[1] - (scene.height_px - 1) / 2) * scene.mm_per_px
        right, down = scene.forward
        at_mm = self.run_mm(item.time_s) - (right * x_mm + down * y_mm)
        return self._referee.count(item, at_mm, right * y_mm - down * x_mm)

    def score(self) -> Score:
        return self._referee.score()

    @property
    def _feed_px(self) -> float:
        return _FEED_VIEWS * self.scene.along_px

    def _read_from(self, index: int) -> Frame | None:
        """The first frame at or after this one that the camera does not drop."""
        scene = self.scene
        while index > 0 and self._dropping.random() < scene.dropped_share:
            index += 1
        age_s = index / scene.fps
        self._referee.settle(self._speed.total(age_s - _NEWS_DELAY_S))
        if self._is_over(age_s):
            return None
        run_px = self._speed.total(age_s) / scene.mm_per_px
        self._load(run_px)
        faults = {f.kind for f in scene.faults if f.from_s <= age_s < (f.to_s or math.inf)}
        if self._rows is None or "repeat" not in faults:
            sprites = [*self._sprites, *self._jam(run_px, "jam" in faults)]
            light = self._light_rgb(age_s) * (_DARK_LIGHT if "dark" in faults else 1)
            cover = _COVER_RGB if "covered" in faults else None
            self._painter.is_dusty = "dust" in faults
            speed_mm_s = self._speed.at(age_s)
            self._rows = self._painter.paint(age_s, run_px, speed_mm_s, sprites, light, cover)
        dropped, self._index = index - self._index - 1, index
        time_s = self._start_s + age_s
        return Frame(index, time_s, self._rows, scene.width_px, scene.pixel_bytes, dropped)

    def _is_over(self, age_s: float) -> bool:
        if self.scene.duration_s is not None:
            return age_s >= self.scene.duration_s
        if self.scene.items is not None and self._speed.ended_at_zero(age_s - _NEWS_DELAY_S):
            return True
        return self._feeder.exhausted and self._referee.belt_is_empty

    def _load(self, run_px: float) -> None:
        gone_px = run_px - self._feed_px
        for new in self._feeder.fill(gone_px, run_px + self._feed_px):
            self._referee.place(new.placed)
            self._sprites.append(self._painter.sprite(new.rgba, new.front_px, new.top_px))
        while self._sprites and self._sprites[0].front_px + self._sprites[0].span_px < gone_px:
            self._sprites.popleft()

    def _jam(self, run_px: float, jammed: bool) -> list[Sprite]:
        """An extra item rides in along one edge and sticks, until someone lifts it out."""
        if not jammed:
            self._jammed = None
            return []
        if self._jammed is None:
            rgba = self._feeder.draw((self.scene.kinds or self.kinds)[0], self._jamming)
            front_px = round(run_px + self.scene.along_px / 2)
            self._jammed = self._painter.sprite(rgba, front_px, self.scene.across_px // 40)
        stuck_px = round(run_px + self.scene.along_px / 20)
        return [replace(self._jammed, front_px=max(self._jammed.front_px, stuck_px))]

    def _light_rgb(self, age_s: float) -> Floats:
        level, red, blue = self.scene.light_drift * np.sin(2 * np.pi * age_s / _DRIFT_PERIODS_S)
        brightness = self._light.at(age_s) * (1 + level)
        return np.asarray(brightness * np.array([1 + red / 2, 1, 1 - blue / 2]), np.float32)
