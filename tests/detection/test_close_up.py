import cv2
import numpy as np

from sorter.core.pictures import Box, Frame
from sorter.detection.background.grid import Grid
from sorter.detection.finding.close_up import checked_labels
from sorter.detection.finding.foreground import Foreground

_GRID = Grid(Box(0, 0, 640, 480))


def dull_item(seed):
    """A small item and its hard shadow on a perforated belt, as frame, foreground and truth."""
    rng = np.random.default_rng(seed)
    belt = np.full((480, 640, 3), rng.uniform(110, 170), np.float32)
    bare = belt.copy()
    for y in range(int(rng.integers(60)), 480, 60):
        bare[y : y + 16] *= 0.5  # the moving holes of a row, as the model blurs them
        for x in range(int(rng.integers(26)), 640, 26):
            belt[y : y + 16, x : x + 16] = 20
    centre, axes, turn = (320, 240), (18, 13), rng.uniform(0, 180)
    shadow_centre = np.add(centre, rng.integers(-26, 26, 2)).tolist()
    truth, shadow = (
        cv2.ellipse(np.zeros((480, 640), np.uint8), at, axes, turn, 0, 360, 1, -1)
        for at in (centre, shadow_centre)
    )
    belt[shadow > 0] *= 0.5
    roundness = 0.6 + 0.4 * cv2.GaussianBlur(truth.astype(np.float32), (0, 0), 8)
    belt[truth > 0] = (roundness[..., None] * (100, 88, 82))[truth > 0]
    rgb = cv2.GaussianBlur(belt, (0, 0), 1) + rng.normal(0, 2, belt.shape)
    frame = Frame.from_rgb(1, 0.1, rgb.clip(0, 255).astype(np.uint8))
    foreground = Foreground(Frame.from_rgb(0, 0, bare.astype(np.uint8)), _GRID)
    foreground.compare(_GRID.sample(frame))
    foreground.find()
    return frame, foreground, cv2.resize(truth, _GRID.shape[::-1], interpolation=cv2.INTER_AREA) > 0


def item_of(foreground):
    return next(blob for blob in foreground.blobs if blob.number == foreground.labels[60, 80])


def test_a_close_up_takes_shadow_and_holes_out_of_a_doubtful_item():
    wrong_before = wrong_after = 0
    for seed in range(30):
        frame, foreground, truth = dull_item(seed)
        item, first_labels = item_of(foreground), foreground.labels.copy()
        labels = checked_labels(frame, foreground, [item])
        wrong_before += np.count_nonzero((first_labels == item.number) != truth)
        wrong_after += np.count_nonzero((labels == item.number) != truth)
        is_neighbour = (first_labels > 0) & (first_labels != item.number)
        assert np.array_equal(labels[is_neighbour], first_labels[is_neighbour])
        assert np.array_equal(foreground.labels, first_labels), "tracking keeps its own cells"
    assert wrong_after < 0.9 * wrong_before


def test_a_close_up_notes_all_the_pixels_that_a_replay_needs():
    frame, foreground, _ = dull_item(0)
    item = item_of(foreground)._replace(confidence=0.9)
    labels, kept = checked_labels(frame, foreground, [item]), np.zeros_like(frame.rgb)
    for x, y, width, height in frame.reads:
        kept[y : y + height, x : x + width] = frame.rgb[y : y + height, x : x + width]
    assert not np.array_equal(labels, foreground.labels)
    assert np.array_equal(checked_labels(Frame.from_rgb(1, 0.1, kept), foreground, [item]), labels)
