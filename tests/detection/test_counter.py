"""Counting, on boxes that ride ten pixels a frame. A "cut-out" here is its blobs' area."""

import random
from functools import partial

import pytest

from sorter.detection.counting.counter import CUT_OFF, TOUCHING, Counter, CountingFrame
from sorter.detection.counting.item_filter import ItemFilter
from sorter.detection.tracking.direction import BeltAxes
from sorter.detection.tracking.tracker import Tracker
from tests.detection.blobs import BELT, GRID, blank_frame, box

AXES = BeltAxes("right", GRID.covered)


def cut_out(in_view, blobs):
    assert blobs and set(blobs) <= set(in_view), "only a blob of this frame has cells to cut out"
    return sum(blob.area for blob in blobs)


def counted(blobs_at, frames=55, is_one_item=None, places_lost_at=None):
    """The crossings and the strays."""
    tracker, items = Tracker(GRID), ItemFilter(min_area_px=100)
    counter, crossings, strays = Counter(items, start_s=0), [], []
    for index in range(frames):
        in_view = blobs_at(index)
        tracker.update(blank_frame(index), in_view, 1 / 30, BELT)
        items.update_usual_area(tracker.tracks)
        if index == places_lost_at:
            counter.forget_places()
        frame = CountingFrame(AXES, 10 * index, 10, partial(cut_out, in_view), is_one_item)
        for crossing in counter.update(tracker.tracks, frame):
            items.add_counted(crossing.tracks[0])
            crossings.append(crossing)
        strays += counter.strays
    return crossings, strays


def rider(index, start=20, length=60, **looks):
    """With the defaults, its centre is in the middle of the view in frame 27."""
    return box(start + 10 * index, start + length + 10 * index, **looks)


def test_an_item_is_counted_once_at_the_middle_with_two_views():
    (crossing,), strays = counted(lambda n: [rider(n)])
    assert (crossing.sighting.frame_index, crossing.sighting.x) == (27, 320)
    assert crossing.views == (3600, 3600) and crossing.refusal is None and strays == []


def test_an_item_that_is_missed_as_it_crosses_is_still_counted_once():
    (crossing,), strays = counted(lambda n: [rider(n)] * (not 26 <= n <= 28))
    assert crossing.sighting.frame_index == 27 and strays == []


def test_a_stain_that_stays_is_never_counted():
    assert counted(lambda n: [box(290 + n % 3, 350 + n % 3)]) == ([], [])


def test_what_the_finder_doubts_is_no_item_but_a_stray():
    crossings, strays = counted(lambda n: [rider(n, confidence=0.5)])
    assert crossings == [] and len(strays) == 1


def test_an_item_first_found_far_past_the_middle_is_a_stray():
    crossings, strays = counted(lambda n: [rider(n, y=100)] + [rider(n)] * (n > 43))
    assert [crossing.blob.y for crossing in crossings] == [100]
    assert [stray.y for stray in strays] == [240]


def test_an_item_that_was_put_down_across_the_belt_is_counted_once_the_direction_is_known():
    """The hand's move is first taken for the belt's, and carries the item past that middle."""
    tracker, items = Tracker(GRID), ItemFilter(min_area_px=100)
    counter, crossings = Counter(items, start_s=0), []
    for index in range(55):
        in_view = [rider(index, y=380 + 3 * min(index, 15))]
        tracker.update(blank_frame(index), in_view, 1 / 30, BELT)
        axes = BeltAxes("down", GRID.covered) if index < 15 else AXES
        if index == 15:
            assert counter.is_done(tracker.tracks[0]) and not crossings
            counter.forget_places()
        frame = CountingFrame(axes, 10 * index, 10, partial(cut_out, in_view))
        crossings += counter.update(tracker.tracks, frame)
    assert [crossing.sighting.frame_index for crossing in crossings] == [27]


def test_a_view_that_was_badly_cut_is_left_out():
    (crossing,), _ = counted(lambda n: [rider(n, height=74 if n == 27 else 60)])
    assert crossing.views == (3600,)


def test_two_items_that_merge_before_any_view_are_both_refused():
    def blobs_at(n):
        return [rider(n), rider(n, start=82)] if n < 12 else [rider(n, length=122)]

    crossings, _ = counted(blobs_at)
    assert [crossing.refusal for crossing in crossings] == [TOUCHING, TOUCHING]


def test_an_item_that_doubles_after_its_view_is_refused_though_no_neighbour_was_tracked():
    (crossing,), _ = counted(lambda n: [rider(n, height=120 if n >= 26 else 60)])
    assert crossing.refusal is TOUCHING and crossing.views == (7200,)


def test_an_item_that_doubles_and_is_then_missed_as_it_crosses_is_refused():
    (crossing,), _ = counted(lambda n: [rider(n, height=120 if n == 26 else 60)] * (n != 27))
    assert crossing.refusal is TOUCHING and crossing.views == (3600,)


@pytest.mark.parametrize("seed", range(40))
def test_blobs_that_flicker_merge_and_change_size_always_cross_with_a_view(seed):
    rng = random.Random(seed)

    def blobs_at(n):
        blobs = [
            rider(n, start, rng.choice((60, 60, 60, 30, 125)), y=y)._replace(clump=rng.randrange(2))
            for start in (20, 82, -60)
            for y in (150, 215)
        ]
        return [blob for blob in blobs if blob.left > 0 and rng.random() < 0.9]

    crossings, strays = counted(blobs_at, is_one_item=lambda area: area == 7200 and seed % 2)
    assert (crossings or strays) and all(crossing.views for crossing in crossings)


def undecided_waist(phase):
    """Two lobes that the finder parts in two frames of each three."""

    def blobs_at(n):
        lobes = [rider(n, start=start)._replace(clump=1) for start in (80, 20)]
        return [rider(n, length=120)] if n > 8 and n % 3 == phase else lobes

    return blobs_at


@pytest.mark.parametrize("phase", range(3))
def test_a_waist_that_is_parted_in_some_frames_is_offered_whole_for_teaching(phase):
    crossings, _ = counted(undecided_waist(phase))
    assert all(crossing.is_split or crossing.refusal for crossing in crossings)
    assert [crossing.unsplit for crossing in crossings if crossing.unsplit] == [7200]


@pytest.mark.parametrize("phase", range(3))
def test_a_taught_waist_that_is_parted_in_some_frames_is_one_item(phase):
    (crossing,), strays = counted(undecided_waist(phase), is_one_item=lambda area: area == 7200)
    assert set(crossing.views) == {7200} and crossing.refusal is None and strays == []


@pytest.mark.parametrize("index", range(12, 22, 3))
def test_a_taught_waist_stays_one_item_when_the_places_are_lost_before_the_middle(index):
    def lobes_at(n):
        return [rider(n, start=start)._replace(clump=1) for start in (80, 20)]

    (crossing,), _ = counted(lobes_at, is_one_item=lambda area: area == 7200, places_lost_at=index)
    assert set(crossing.views) == {7200}


def test_an_item_over_the_side_of_the_view_is_refused_as_cut_off():
    (crossing,), _ = counted(lambda n: [rider(n, y=30)._replace(border=60)])
    assert crossing.refusal is CUT_OFF
