from sorter.core.pictures import Blob, Box
from sorter.detection.direction import DirectionFinder
from sorter.detection.tracks import Track


def follow(compass, moved, frames, is_steady):
    blob = Blob(0, 50, 50, 40, 40, 60, 60, 400)
    track = Track(blob, (0, 0), (0,), seen_frames=9, travelled=True, is_steady=is_steady)
    for _ in range(frames):
        compass.update(moved, [track])
    return compass.flow.direction


def test_the_jumping_edges_of_a_clump_do_not_turn_the_belt_but_whole_items_do():
    compass = DirectionFinder(Box(0, 0, 640, 480), None)
    assert follow(compass, (10, 0), 20, is_steady=True) == "right"
    assert follow(compass, (None, -80), 20, is_steady=False) == "right"
    assert follow(compass, (-10, 0), 40, is_steady=True) == "left"
