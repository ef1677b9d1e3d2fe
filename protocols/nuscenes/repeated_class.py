"""One class's ranking, cut down to a slice and scored under the weights of its scenes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from highbeam.detection.pairs import Indices
from highbeam.detection.repeated import count_copies
from highbeam.protocols.nuscenes import repeated_curves, slices
from highbeam.protocols.nuscenes.class_records import ClassRecords
from highbeam.protocols.nuscenes.geometry import Mask
from highbeam.protocols.nuscenes.ranking import Ranking, tp_row
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.schemas.bootstrap import Replicates, Weights


@dataclass(frozen=True)
class RankedClass:
    """A ranking of N, with the sample and the slices of each prediction and each label.

    `bands` is (thresholds, N). `kinds_of_label` marks the labels of each slice that has a recall.
    A score under R rows of weights has `aps` (thresholds, R), `errors` (5, R) and `labels` (R,).
    """

    ranking: Ranking
    samples: Indices
    bands: NDArray[np.int16]
    label_samples: Indices
    label_bands: Indices
    found: Mask
    kinds_of_label: Mapping[str, Mask]

    @classmethod
    def of(cls, records: ClassRecords, settings: NuScenesSettings) -> Self:
        bands, of_labels = slices.distance_members(records, settings)
        return cls(
            records.ranking,
            records.predictions["sample_row"].to_numpy(),
            bands,
            records.labels["sample_row"].to_numpy(),
            of_labels.member_of,
            np.isfinite(records.found_scores(settings)),
            {
                name: member_of == index
                for names, member_of in slices.label_partitions(records.labels)
                for index, name in enumerate(names)
            },
        )

    def score_samples(
        self, scenes: Indices, weights: Weights, settings: NuScenesSettings
    ) -> Replicates:
        """`scenes` gives each sample's column of the weights, and -1 for one that is left out."""
        rows = np.flatnonzero((scenes >= 0)[self.samples])
        labels = scenes[self.label_samples]
        return self._score([rows] * len(self.bands), scenes, labels[labels >= 0], weights, settings)

    def score_band(
        self, band: int, scenes: Indices, weights: Weights, settings: NuScenesSettings
    ) -> Replicates:
        rows = [np.flatnonzero(each == band) for each in self.bands]
        labels = scenes[self.label_samples[self.label_bands == band]]
        return self._score(rows, scenes, labels, weights, settings)

    def count_found(self, kind: str, scenes: Indices, weights: Weights) -> Replicates:
        """The `labels` of one kind, and how many of them are `found`."""
        own = self.kinds_of_label[kind]
        return {
            name: count_copies(scenes[self.label_samples[chosen]], weights)
            for name, chosen in {"labels": own, "found": own & self.found}.items()
        }

    def _score(
        self,
        rows: Sequence[Indices],
        sample_scenes: Indices,
        label_scenes: Indices,
        weights: Weights,
        settings: NuScenesSettings,
    ) -> Replicates:
        """Scores the predictions at `rows`, which are given for each threshold."""
        whole, labels = self.ranking, count_copies(label_scenes, weights)
        aps, errors = np.zeros((len(rows), len(weights))), np.ones((len(ERRORS), len(weights)))
        for index, own in enumerate(rows):
            scenes, hits = sample_scenes[self.samples[own]], whole.hits[index][own]
            crossings = repeated_curves.cross_recalls(scenes[hits], labels, weights, settings)
            if crossings is None:
                continue
            aps[index] = repeated_curves.repeated_average_precision(
                crossings, scenes, hits, weights, settings
            )
            if index == tp_row(settings):
                of_hits = whole.errors[:, np.flatnonzero(whole.hits[index]).searchsorted(own[hits])]
                errors = repeated_curves.repeated_errors(
                    crossings, scenes, hits, whole.scores[own], of_hits, weights
                )
        return {"aps": aps, "errors": errors, "labels": labels}
