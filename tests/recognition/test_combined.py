from dataclasses import replace

import numpy as np
import pytest

from sorter.core.items import Example, Reason
from sorter.recognition import serialising
from sorter.recognition.classifier.metric import Taught
from sorter.recognition.classifier.prototypes import Prototypes
from sorter.recognition.default_method import CombinedRecogniser, TrainedModels
from sorter.recognition.recogniser import train
from tests.drawing import cutout, examples

LONG = {"radii": (47, 19)}


def verdicts(recogniser, colour, count=6, **options):
    return [recogniser.decide([cutout(colour, 100 + n, **options)])[0] for n in range(count)]


@pytest.mark.parametrize("count", [1, 2, 8])
@pytest.mark.parametrize("taught", [("red",), ("red", "green")])
def test_it_knows_its_own_and_refuses_a_stranger_from_any_number_of_examples(taught, count):
    recogniser = train(examples(taught, count)).recogniser
    assert sum(verdict.label == "red" for verdict in verdicts(recogniser, "red")) >= 5
    assert {verdict.reason for verdict in verdicts(recogniser, "yellow")} == {Reason.UNKNOWN}


def test_a_reject_names_the_group_that_was_off():
    recogniser = train(examples(count=8)).recogniser
    assert verdicts(recogniser, "yellow")[0].detail.split(" in ")[1].startswith(("colour", "hue"))
    assert verdicts(recogniser, "red", **LONG)[0].detail.split(" in ")[1] in (
        "shape",
        "outline",
        "size",
    )


def test_twins_are_ambiguous_and_both_are_named():
    twins = examples(["red"]) + [replace(e, label="crimson") for e in examples(["red"])]
    verdict, _ = train(twins).recogniser.decide([twins[0].cutout])
    assert (verdict.reason, verdict.detail) == (Reason.AMBIGUOUS, "between crimson and red")


def test_colour_is_ignored_where_only_shape_parts_the_classes():
    colours = np.random.default_rng(0).integers((150, 20, 0), (250, 220, 60), (30, 3))
    shapes = {"round": {"radii": (30, 29)}, "long": LONG}
    taught = [
        Example(name, str(n), cutout(tuple(colours[n + 10 * i]), n, **options))
        for i, (name, options) in enumerate(shapes.items())
        for n in range(10)
    ]
    recogniser = train(taught).recogniser
    for name, options in shapes.items():
        assert {verdicts(recogniser, tuple(c), 1, **options)[0].nearest for c in colours[20:]} == {
            name
        }


def test_a_class_may_have_two_appearances_with_another_class_between_them():
    both = [replace(e, label="both", specimen=e.label + e.specimen) for e in examples()]
    between = [replace(e, label="between") for e in examples([(130, 108, 45)])]
    recogniser = train(both + between).recogniser
    assert {v.label for colour in ("red", "green") for v in verdicts(recogniser, colour)} == {
        "both"
    }


def test_neighbouring_frames_of_one_item_do_not_tighten_the_threshold():
    def accepted(taught):
        return sum(verdict.label == "red" for verdict in verdicts(train(taught).recogniser, "red"))

    as_one_item = [example for example in examples(["red"]) for _ in range(4)]
    as_many = [replace(example, specimen=str(n)) for n, example in enumerate(as_one_item)]
    assert accepted(as_one_item) >= 5 and accepted(as_many) <= 1


def test_strictness_moves_the_threshold_one_way():
    distances = [
        verdicts(train(examples(), strictness=s).recogniser, "red", 1)[0].distance
        for s in (-2, 0, 2)
    ]
    assert distances[0] < distances[1] < distances[2]


def test_a_stored_model_decides_the_same():
    recogniser = train(examples(["red", "yellow"]), for_belt=True).recogniser
    stored = serialising.to_bytes(recogniser.models)
    again = CombinedRecogniser(serialising.from_bytes(stored, TrainedModels), 0, {})
    assert len(again.models.by_ceiling) == len(recogniser.models.by_ceiling) > 1
    assert verdicts(again, "yellow") == verdicts(recogniser, "yellow")


def test_the_distance_kernel_matches_numpy():
    rng, groups = np.random.default_rng(0), [slice(0, 4), slice(4, 11)]
    classes = np.arange(90) % 3
    features = rng.normal(size=(90, 11)) + classes[:, None]
    prototypes = Prototypes.fit(Taught(features, classes, np.arange(90)), groups, np.eye(11))
    asked = rng.normal(size=(5, 11)).astype(np.float32)
    for white, distances in zip(
        asked @ prototypes.whitening, prototypes.distances(asked), strict=True
    ):
        to_means, to_prototypes = (
            sum(np.linalg.norm((points - white)[:, g], axis=1) for g in groups) / 2**0.5
            for points in (prototypes.means, prototypes.prototypes)
        )
        nearest = np.minimum.reduceat(to_prototypes, prototypes.first_prototype[:-1])
        expected = 0.4 * to_means + 0.6 * nearest
        assert distances == pytest.approx(expected, rel=1e-4)
