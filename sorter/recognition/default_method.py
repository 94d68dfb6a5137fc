"""The default method: the nearest good class, and then that class's own inspection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sorter.core.items import NO_ITEM, Reason, Spot, Verdict
from sorter.core.methods import Method
from sorter.core.pictures import Cutout, Floats
from sorter.core.recipes import ClassOptions
from sorter.recognition import lighting
from sorter.recognition.classifier.combined import ClassDistances, Combined
from sorter.recognition.features import describe, describe_patch
from sorter.recognition.features.patch import make_patch
from sorter.recognition.inspection.evidence import Measured
from sorter.recognition.inspection.flaws import SPOT_RADIUS_CELLS, find_spots
from sorter.recognition.inspection.inspector import Finding, Inspector
from sorter.recognition.inspection.score import STRICTNESS_STEP, TYPICAL_DISTANCE, Evidence
from sorter.recognition.learned import network
from sorter.recognition.learned.comparing import Blend, LearnedModels

# All chosen by trial.
_AMBIGUITY_MARGIN = 0.1  # the second class must be this share further away than the first
_AMBIGUITY_STEP = 1.4  # each step of strictness multiplies that share by this
_FEW_ITEMS_WEIGHT = 7.0  # divided by the square of a class's items; see `class_distance`
_TOUCH_ALLOWANCE = 1.3  # an item that a neighbour touches may be this many times further away
# Beyond any of the next three, a reject is called unknown and not flawed.
_STRANGER_CLASS_DISTANCE = 1.3  # where 1 is about halfway to the next class
_STRANGER_WHOLE_LEVEL = 1.8  # of the whole item's evidence, where 1 alone would reject it
_STRANGER_BLEMISH_SHARE = 0.9  # of its surface
_HARMLESS_CEILING = 243  # light that clips above this level is judged as if it did not clip
_CEILING_SLACK = 1.01  # a view may use models that clip this many times higher than it does

_GENERAL_LOOK = "its general look"  # names the difference where only the network sees one
# What a flaw is said to be in. For other evidence it is the surface.
_FLAW_PLACES = {Evidence.RIM: "outline", Evidence.LAYOUT: "layout", Evidence.EDGES: "layout"}


@dataclass(frozen=True, slots=True)
class ClassModels:
    """The classifier and the inspectors of the good classes, for one clipping level."""

    ceiling: int  # the level at which the examples were clipped; 255 is as they were taught
    classifier: Combined
    inspectors: tuple[Inspector, ...]
    blend: Blend | None  # with the network's distances


@dataclass(frozen=True, slots=True)
class TrainedModels:
    """All that the default method learns from the examples.

    Under brighter light than it was taught in, an item's bright parts clip and are lost. Such a
    view is judged by models whose examples were clipped at the same level.
    """

    by_ceiling: tuple[ClassModels, ...]  # from 255 down
    backdrop: lighting.TaughtBackdrop
    learned: LearnedModels | None


class Assessment(NamedTuple):
    """All that a verdict rests on. It does not depend on the strictness."""

    models: ClassModels
    features: Floats
    to_classes: ClassDistances
    finding: Finding  # by the inspector of the nearest class
    is_touched: bool = False  # by a neighbour
    uses_network: bool = False

    @property
    def nearest(self) -> int:
        """The number of the nearest good class."""
        return int(self.to_classes.distances.argmin())

    @property
    def class_distance(self) -> float:
        """How far it is from the nearest class, where 1 is about halfway to the next class."""
        blend, nearest = self.models.blend, self.nearest
        threshold = (
            blend.threshold if blend and self.uses_network else self.models.classifier.threshold
        )
        distance = float(self.to_classes.distances[nearest] / self.to_classes.spreads[nearest])
        if (items := self.models.inspectors[nearest].items) > 1:
            # A class of few items has a wide threshold of its own, so its score counts here too.
            weight = _FEW_ITEMS_WEIGHT / max(items, 3) ** 2
            distance *= (self.finding.distance / TYPICAL_DISTANCE) ** weight
        return distance / threshold / (_TOUCH_ALLOWANCE if self.is_touched else 1)

    def most_unlike_group(self) -> str:
        """The name of the group of features in which it differs most from the nearest class."""
        classifier, nearest = self.models.classifier, self.nearest
        if self.class_distance <= 1:
            whole = self.models.inspectors[nearest].good.whole
            return classifier.group_names[whole.furthest_group(self.features, 0)]
        prototypes = classifier.prototypes
        if self.uses_network:
            by_features = prototypes.distances(self.features[None])[0] / prototypes.spreads
            if by_features[nearest] < classifier.threshold:
                return _GENERAL_LOOK
        return classifier.group_names[prototypes.furthest_group(self.features, nearest)]


@dataclass(frozen=True, slots=True)
class CombinedRecogniser:
    """Decides by trained models. It is immutable, so any thread may use it."""

    models: TrainedModels
    strictness: float
    options: Mapping[str, ClassOptions]
    may_use_network: bool = True
    is_for_photos: bool = False  # a line corrects its own light, but a photo comes uncorrected
    method = Method.COMBINED

    @property
    def learned(self) -> LearnedModels | None:
        """The network's models, if the recipe has them and they may be used."""
        return self.models.learned if self.may_use_network else None

    def decide(self, views: Sequence[Cutout]) -> tuple[Verdict, Floats | None]:
        """One verdict from the views of one item, the best first, and its mean features."""
        if not views:
            return NO_ITEM, None
        if self.is_for_photos:
            views = [self.models.backdrop.balanced(view) for view in views]
        _, verdict, features = self._assess(views)
        # Another backdrop looks like other light, so a correction is tried but not imposed.
        if self.is_for_photos and (relit := self.models.backdrop.relit(views[0])):
            _, second_verdict, second_features = self._assess([relit])
            if (second_verdict.distance or 0) < (verdict.distance or 0):
                return second_verdict, second_features
        return verdict, features

    def assess(self, cutout: Cutout) -> Assessment:
        """The grounds on which one view would be judged, from which `verdict` follows."""
        return self._assess([cutout])[0]

    def verdict(self, assessment: Assessment) -> Verdict:
        """The decision at this recogniser's strictness, without the places of any flaws."""
        labels, finding = assessment.models.classifier.labels, assessment.finding
        distances = assessment.to_classes.distances
        first, *others = distances.argsort(kind="stable")[:2].tolist()
        nearest, class_distance = labels[first], assessment.class_distance
        strictness = self.strictness + (self.options.get(nearest) or ClassOptions()).strictness
        distance = max(finding.distance, class_distance) / STRICTNESS_STEP**strictness
        is_flawed = distance > 1 and _is_flawed(finding, class_distance)

        def rejected(reason: Reason, detail: str, rival: str | None = None) -> Verdict:
            return Verdict(None, nearest, distance, reason, detail, rival, finding.blemish.share)

        if distance > 1 and (bad := finding.bad_label):
            return rejected(Reason.FLAWED, f"more like {bad} than a good {nearest}", bad)
        if distance > 1 and not is_flawed:
            return rejected(Reason.UNKNOWN, f"unlike {nearest} in {assessment.most_unlike_group()}")
        margin = 1 + _AMBIGUITY_MARGIN * _AMBIGUITY_STEP**strictness
        if others and distances[others[0]] <= margin * distances[first] + 1e-3:
            rival = labels[others[0]]
            return rejected(Reason.AMBIGUOUS, f"between {nearest} and {rival}", rival)
        if is_flawed:
            place = _FLAW_PLACES.get(_strongest_local_evidence(finding), "surface")
            verdict = rejected(Reason.FLAWED, f"its {place} is unlike that of a good {nearest}")
            return replace(verdict, is_only_blemished=_is_only_blemished(finding))
        return Verdict(nearest, nearest, distance, blemish_share=finding.blemish.share)

    def _assess(self, views: Sequence[Cutout]) -> tuple[Assessment, Verdict, Floats]:
        """The assessment, its verdict with the places of any flaws, and the mean features."""
        models = self._models_for(views[0])
        if models.ceiling < 255:
            views = [lighting.clipped(view, models.ceiling) for view in views]
        patch, prototypes = make_patch(views[0]), models.classifier.prototypes
        described, length = describe_patch(patch), len(prototypes.whitening)
        features = np.mean([described, *map(describe, views[1:])], axis=0)
        to_classes = ClassDistances(
            prototypes.distances(features[None, :length])[0], prototypes.spreads
        )
        inspector = models.inspectors[to_classes.distances.argmin()]
        # The mean of the views has less noise than the best view alone. But an earlier view may lie
        # under another part of the lamp, so the inspection takes whichever fits the class better.
        both = np.array([described[:length], features[:length]])
        fitting = inspector.good.whole.distances(both)[:, 0].argmin() if len(views) > 1 else 0
        view = Measured.of(views[0], patch, both[fitting])
        anomalies = inspector.anomalies(view)
        finding, is_touched = inspector.inspect(view, anomalies), patch.contacts is not None
        assessment = Assessment(models, view.features, to_classes, finding, is_touched)
        verdict = self.verdict(assessment)

        learned, blend, tile_spot = self.learned, models.blend, None
        if learned and blend and not blend.is_needless(verdict, len(models.inspectors)):
            seen = network.describe(views[0])
            to_classes = blend.of(to_classes, learned.classes.distances(seen.embedding[None])[0])
            nearest = int(to_classes.distances.argmin())
            if (inspector := models.inspectors[nearest]) is not models.inspectors[
                assessment.nearest
            ]:
                anomalies = inspector.anomalies(view)
            anomalies.evidence[Evidence.TILES], worst_tile = learned.banks[nearest].evidence(seen)
            finding = inspector.inspect(view, anomalies)
            assessment = Assessment(models, view.features, to_classes, finding, is_touched, True)
            verdict = self.verdict(assessment)
            x, y = (views[0].scale * seen.places[worst_tile]).round(1).tolist()
            tile_spot = Spot(x, y, round(SPOT_RADIUS_CELLS * patch.cell_px, 1))

        if verdict.reason is Reason.FLAWED:
            if tile_spot and _strongest_local_evidence(finding) is Evidence.TILES:
                verdict = replace(verdict, flaws=(tile_spot,))
            else:
                spots = find_spots(view, anomalies, inspector.calibration, finding.levels)
                verdict = replace(verdict, flaws=spots)
        return assessment, verdict, features

    def _models_for(self, view: Cutout) -> ClassModels:
        """The models whose examples clip where this view does."""
        by_ceiling = self.models.by_ceiling
        if view.ceiling >= _HARMLESS_CEILING or not lighting.exceeds(view, view.ceiling - 2):
            return by_ceiling[0]
        fitting = (one for one in by_ceiling if one.ceiling <= _CEILING_SLACK * view.ceiling)
        return next(fitting, by_ceiling[-1])


def _strongest_local_evidence(finding: Finding) -> Evidence:
    """The strongest evidence other than that of the whole item."""
    return Evidence(1 + int(finding.levels[Evidence.WHOLE + 1 :].argmax()))


def _is_flawed(finding: Finding, class_distance: float) -> bool:
    """Whether a rejected item is a flawed one of its nearest class, rather than another thing."""
    whole, local = (
        finding.levels[Evidence.WHOLE],
        finding.levels[_strongest_local_evidence(finding)],
    )
    if local <= 1 and (local < whole or finding.distance < class_distance):
        return False
    # Among very uniform goods, one stain puts even the whole item far from its class.
    return finding.blemish.is_local or not (
        class_distance > _STRANGER_CLASS_DISTANCE
        or whole > _STRANGER_WHOLE_LEVEL
        or (whole > 1 and finding.blemish.share > _STRANGER_BLEMISH_SHARE)
    )


def _is_only_blemished(finding: Finding) -> bool:
    """Whether the flaw is a mark on the surface, whose size a route may grade."""
    levels = finding.levels
    surface = max(levels[Evidence.SPOT], levels[Evidence.AREA])
    by_place = max(levels[Evidence.LAYOUT], levels[Evidence.EDGES])
    return bool(levels[Evidence.RIM] <= 1 and surface >= min(by_place, 1))
