"""The share of items that land where their decision sent them, by item rate and belt speed."""

import argparse

from sorter.simulator.scene import Scene
from sorter.simulator.trial import sort, teach
from tests.bench import report
from tests.lines import fast_line

TIGHT_GAP_MM = 2


def run(speed_mm_s, items_per_s, items, **changes):
    settings = fast_line(speed_mm_s, items_per_s)
    scene = Scene.from_settings(settings, items=items, **changes)
    result = sort(settings, scene, teach(settings, scene.changed(items_per_s=speed_mm_s / 100)))
    score = result.score
    report(
        speed_mm_s=speed_mm_s, items_per_s=items_per_s, placed=score.placed,
        as_decided=score.as_decided_share, right=score.right_share, wrong_bin=score.wrong_bin,
        missed=score.missed, **result.status.outcomes,
    )  # fmt: skip


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curve", action="store_true", help="items that may come 2 mm apart")
    if not parser.parse_args().curve:
        run(2000, 50, 20_000)
        raise SystemExit
    for speed_mm_s in (500, 1000, 2000):
        for items_per_s in (5, 10, 15, 20, 30, 40, 60):
            if speed_mm_s / items_per_s >= 25 + TIGHT_GAP_MM:
                run(speed_mm_s, items_per_s, 600, min_gap_mm=TIGHT_GAP_MM)
