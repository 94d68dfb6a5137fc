"""Trains the default method, and assesses each example by models that never saw it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sorter.core.items import Example
from sorter.core.pictures import Cutout, Floats
from sorter.recognition import lighting
from sorter.recognition.classifier import combined
from sorter.recognition.classifier.combined import ClassDistances
from sorter.recognition.classifier.metric import Doubles, Numbers, Taught
from sorter.recognition.default_method import Assessment, ClassModels, TrainedModels
from sorter.recognition.features import describe, groups_within
from sorter.recognition.features.patch import make_patch
from sorter.recognition.features.variations import variations
from sorter.recognition.hand_picked import representative
from sorter.recognition.inspection.discriminant import (
    Discriminant,
    discriminant_inputs,
    held_out_positions,
)
from sorter.recognition.inspection.evidence import GoodModel, Measured
from sorter.recognition.inspection.inspector import Inspector
from sorter.recognition.inspection.misfits import misfits_of_short_lessons
from sorter.recognition.inspection.score import Calibration, Evidence
from sorter.recognition.inspection.screening import find_outliers
from sorter.recognition.learned import comparing, network
from sorter.recognition.learned.comparing import Blend, LearnedModels, TileBank

# These bound the time and the memory that teaching takes. All chosen by trial.
_MAX_INSPECTED = 80  # examples of a class that its inspector learns from
_MAX_VARIED = 48  # examples whose variations give the classifier its nuisance covariance
_MAX_VARIED_OF_A_CLASS = 10  # the same, for an inspector
# The clipping levels for which a belt has models, of 255. They are 7% apart, and the last suits
# light that is half as bright again as at teaching.
_CEILINGS = 232, 216, 200, 185, 170


class HeldOut(NamedTuple):
    """An example's evidence and its position towards bad examples, by models that never saw it."""

    class_number: int
    evidence: Doubles
    position: float | None


@dataclass
class _GoodClass:
    """What is kept of a good class while the models are trained."""

    rows: Numbers  # the examples that its inspector learns from
    nuisance: Doubles  # the covariance of changes in the features that do not matter
    model: GoodModel
    evidence: Doubles  # held out, for each of `rows`
    # The bad examples that are nearer to this class than to any other.
    bad_rows: Numbers = field(default_factory=lambda: np.empty(0, np.intp))
    tiles: TileBank | None = None


class CombinedTraining:
    """Trains the default method when it is constructed.

    The steps are to model and screen each good class, to fit the classifier among them, to give
    each bad example to its nearest good class, and to calibrate each class's inspector. For a belt,
    the last steps are repeated with the examples clipped at several levels.

    `models` is the result. `left_out` marks the good examples that looked flawed, and that no
    inspector learnt from. A row is an example's index in `examples`, `features` and `specimens`.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        features: Floats,
        specimens: Numbers,
        bad_labels: Collection[str],
        for_belt: bool,
        uses_network: bool,
    ) -> None:
        self._cutouts = [example.cutout for example in examples]
        self._features, self._specimens = features, specimens
        self._names = np.array([example.label for example in examples])
        self._labels = sorted({example.label for example in examples} - set(bad_labels))
        self._is_representative = np.array(representative(examples))
        self._is_bad = np.isin(self._names, list(bad_labels))
        self._good_rows = np.flatnonzero(~self._is_bad)
        self._changes: dict[int, Doubles] = {}
        backdrop = lighting.TaughtBackdrop.fit([self._cutouts[row] for row in self._good_rows])
        if not for_belt:  # a line corrects its own light
            self._balance_examples(backdrop)
        self.left_out = np.zeros(len(examples), bool)
        for label in self._labels:
            of_class = [example for example in examples if example.label == label]
            self.left_out[self._names == label] = misfits_of_short_lessons(of_class)
        self._classes = [self._screened_class(label) for label in self._labels]

        self._nuisance = self._nuisance_of(self._good_rows, _MAX_VARIED)
        classifier, self._to_classes = self._fit_classifier(self._features)
        self._share_out_bad_examples(classifier)
        self._by_network: Floats | None = None
        learned = None
        if uses_network:
            learned, self._by_network = self._learn()
        self._held_out: dict[int, HeldOut] = {}
        inspectors = []
        for number, own in enumerate(self._classes):
            inspector, held_out = self._fit_inspector(number, own, self._cutouts, self._features)
            inspectors.append(inspector)
            self._held_out |= held_out
        by_ceiling = [
            ClassModels(255, classifier, tuple(inspectors), self._blend(self._to_classes))
        ]
        for ceiling in _CEILINGS if for_belt else ():
            if models := self._clipped_models(ceiling, by_ceiling[-1]):
                by_ceiling.append(models)
        self.models = TrainedModels(tuple(by_ceiling), backdrop, learned)

    def held_out(self, row: int) -> Assessment:
        """The assessment of an example, by models that never saw its specimen."""
        models, learned = self.models.by_ceiling[0], self.models.learned
        features, cutout = self._features[row], self._cutouts[row]
        if self._is_bad[row]:
            prototypes = models.classifier.prototypes
            to_classes = ClassDistances(prototypes.distances(features[None])[0], prototypes.spreads)
            if learned and models.blend:
                embedding = network.describe_example(cutout).embedding
                to_classes = models.blend.of(
                    to_classes, learned.classes.distances(embedding[None])[0]
                )
        else:
            place = np.searchsorted(self._good_rows, row)
            to_classes = ClassDistances(*(table[place] for table in self._to_classes))
            if models.blend and self._by_network is not None:
                to_classes = models.blend.of(to_classes, self._by_network[place])
        nearest = int(to_classes.distances.argmin())
        known = self._held_out.get(row)
        if known is None or known.class_number != nearest:
            evidence = self._evidence(self._classes[nearest], cutout, features)
            known = HeldOut(nearest, evidence, None)
        finding = models.inspectors[nearest].score(known.evidence, features, known.position)
        return Assessment(models, features, to_classes, finding, uses_network=bool(learned))

    def _balance_examples(self, backdrop: lighting.TaughtBackdrop) -> None:
        """Give all examples one white balance, since a camera that sets its own blurs a class."""
        self._features = self._features.copy()
        for row, cutout in enumerate(self._cutouts):
            if (balanced := backdrop.balanced(cutout)) is not cutout:
                self._cutouts[row] = balanced
                self._features[row] = describe(balanced)[: self._features.shape[1]]

    def _screened_class(self, label: str) -> _GoodClass:
        """The model of a class, fitted again for as long as some examples must be left out.

        A flawed example can vouch for another, which then shows only once the first is gone.
        """
        rows = np.flatnonzero((self._names == label) & ~self.left_out)
        inspected = self._inspected_rows(rows)
        views = [_measured(self._cutouts[row], self._features[row]) for row in inspected]
        items_left_out = 0
        while True:
            nuisance = self._nuisance_of(inspected, _MAX_VARIED_OF_A_CLASS)
            specimens = self._specimens[inspected]
            model, evidence = GoodModel.fit(views, specimens, nuisance, by_place=True)
            # A person has looked at a hand-picked example, and added it because it is unusual.
            fair = np.flatnonzero(self._is_representative[inspected])
            fair_views = [views[n] for n in fair]
            outliers = find_outliers(
                model, fair_views, specimens[fair], evidence[fair], items_left_out
            )
            if not len(outliers):
                return _GoodClass(inspected, nuisance, model, evidence)
            items_left_out += len(outliers)
            self.left_out[rows] |= np.isin(self._specimens[rows], outliers)
            kept = np.flatnonzero(~self.left_out[inspected])
            inspected, views = inspected[kept], [views[n] for n in kept]

    def _inspected_rows(self, rows: Numbers) -> Numbers:
        """Those of a class's examples that its inspector learns from.

        Hand-picked ones get up to half the room, so that each still counts in a large class.
        """
        is_fair = self._is_representative[rows]
        room = max(_MAX_INSPECTED // 2, _MAX_INSPECTED - int(is_fair.sum()))
        picked = _evenly_spaced(rows[~is_fair], room)
        return np.union1d(picked, _evenly_spaced(rows[is_fair], _MAX_INSPECTED - len(picked)))

    def _nuisance_of(self, rows: Numbers, most: int) -> Doubles:
        """The covariance of the changes that another frame would have made to these examples."""
        chosen, length = _evenly_spaced(rows, most).tolist(), self._features.shape[1]
        for row in set(chosen) - self._changes.keys():
            varied = np.array([describe(one) for one in variations(self._cutouts[row])], np.float64)
            self._changes[row] = varied[:, :length] - self._features[row]
        changes = np.concatenate([self._changes[row] for row in chosen])
        covariance: Doubles = changes.T @ changes / len(chosen)
        return covariance

    def _taught(self, features: Floats | Doubles) -> Taught:
        """The good examples, given a row of features for each."""
        classes = np.searchsorted(self._labels, self._names[self._good_rows])
        specimens = np.unique(self._specimens[self._good_rows], return_inverse=True)[1]
        return Taught(features.astype(np.float64), classes, specimens)

    def _fit_classifier(self, features: Floats) -> tuple[combined.Combined, ClassDistances]:
        """The classifier, and each good example's held-out distances to the classes."""
        taught, groups = self._taught(features[self._good_rows]), groups_within(features.shape[1])
        return combined.fit(taught, self._labels, groups, self._nuisance)

    def _share_out_bad_examples(self, classifier: combined.Combined) -> None:
        """Gives each bad example to the good class that it would be taken for."""
        rows = np.flatnonzero(self._is_bad)
        nearest = classifier.prototypes.distances(self._features[rows]).argmin(axis=1)
        for number in np.unique(nearest):
            self._classes[number].bad_rows = rows[nearest == number]

    def _learn(self) -> tuple[LearnedModels, Floats]:
        """The network's models, and each good example's held-out distances to the classes."""
        embeddings, banks = np.empty((len(self._cutouts), network.LENGTH)), []
        for label, own in zip(self._labels, self._classes, strict=True):
            inspected = []
            for row in np.flatnonzero(self._names == label):
                description = network.describe_example(self._cutouts[row])
                embeddings[row] = description.embedding
                inspected += [description] if row in own.rows else []
            own.tiles, tile_evidence = TileBank.fit(inspected, self._specimens[own.rows])
            own.evidence[:, Evidence.TILES] = tile_evidence
            banks.append(own.tiles)
        taught = self._taught(embeddings[self._good_rows])
        classes = comparing.EmbeddingClasses.fit(taught)
        return LearnedModels(classes, tuple(banks)), comparing.hold_out(taught)

    def _blend(self, to_classes: ClassDistances) -> Blend | None:
        """The blend of these held-out distances with the network's, if it is used."""
        if self._by_network is None:
            return None
        classes = np.searchsorted(self._labels, self._names[self._good_rows])
        return Blend.fit(to_classes, self._by_network, classes)

    def _evidence(self, own: _GoodClass, cutout: Cutout, features: Floats) -> Doubles:
        """The evidence about an example that this class's model was not fitted to."""
        evidence = own.model.anomalies(_measured(cutout, features)).evidence
        if own.tiles:
            evidence[Evidence.TILES] = own.tiles.evidence(network.describe_example(cutout))[0]
        return evidence

    def _fit_inspector(
        self, number: int, own: _GoodClass, cutouts: Sequence[Cutout], features: Floats
    ) -> tuple[Inspector, dict[int, HeldOut]]:
        """The inspector of a class, and what was held out for it, by row."""
        rows = np.append(own.rows, own.bad_rows)
        of_bad = (self._evidence(own, cutouts[row], features[row]) for row in own.bad_rows.tolist())
        evidence = np.vstack([own.evidence, *of_bad])
        is_bad_row = self._is_bad[rows]
        discriminant, positions = None, None
        if len(own.bad_rows):
            inputs, names = discriminant_inputs(features[rows], evidence), self._names[rows]
            positions = held_out_positions(inputs, names, is_bad_row, self._specimens[rows])
            discriminant = Discriminant.fit(
                inputs[~is_bad_row], inputs[is_bad_row], names[is_bad_row]
            )

        sample = np.flatnonzero(~is_bad_row & self._is_representative[rows])
        items = len(np.unique(self._specimens[rows[sample]]))

        def calibrated(evidence: Doubles) -> Calibration:
            calibration = Calibration.fit(evidence[sample], items)
            if positions is None:
                return calibration
            good, bad = ((evidence[some], positions[some]) for some in (sample, is_bad_row))
            return calibration.with_bad_examples(good, bad, items)

        without_tiles = np.where(np.arange(len(Evidence)) == Evidence.TILES, np.nan, evidence)
        with_tiles = calibrated(evidence) if own.tiles else None
        inspector = Inspector(own.model, discriminant, calibrated(without_tiles), with_tiles, items)
        return inspector, {
            row: HeldOut(number, evidence[n], None if positions is None else float(positions[n]))
            for n, row in enumerate(rows.tolist())
        }

    def _clipped_models(self, ceiling: int, brighter: ClassModels) -> ClassModels | None:
        """The models for examples clipped at this level, or None if no good one would change."""
        cutouts, features = list(self._cutouts), self._features.copy()
        clips = np.array([lighting.exceeds(cutout, ceiling) for cutout in cutouts])
        if not clips[self._good_rows].any():
            return None
        for row in np.flatnonzero(clips):
            cutouts[row] = lighting.clipped(cutouts[row], ceiling)
            features[row] = describe(cutouts[row])[: features.shape[1]]
        inspectors = list(brighter.inspectors)
        for number, own in enumerate(self._classes):
            if clips[own.rows].any():
                views = [_measured(cutouts[row], features[row]) for row in own.rows]
                is_rigid = own.model.layout is not None
                model, evidence = GoodModel.fit(
                    views, self._specimens[own.rows], own.nuisance, is_rigid
                )
                evidence[:, Evidence.TILES] = own.evidence[:, Evidence.TILES]
                dimmed = replace(own, model=model, evidence=evidence)
                inspectors[number] = self._fit_inspector(number, dimmed, cutouts, features)[0]
        classifier, to_classes = self._fit_classifier(features)
        return ClassModels(ceiling, classifier, tuple(inspectors), self._blend(to_classes))


def _measured(cutout: Cutout, features: Floats) -> Measured:
    return Measured.of(cutout, make_patch(cutout), features)


def _evenly_spaced(rows: Numbers, most: int) -> Numbers:
    """Return at most this many of the rows, spread over all of them."""
    return rows.take(np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int))
