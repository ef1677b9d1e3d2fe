"""KITTI tracking: HOTA, CLEAR and Identity on the image boxes of cars and pedestrians."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import PositiveFloat

from highbeam.plugin import Batch, Finding, Job, Plan, RecordColumns, Totals
from highbeam.protocols.kitti_tracking import checks, reading
from highbeam.tracking import (
    EPSILON,
    IMAGE_BOX,
    OUTCOMES,
    Similar,
    SliceSettings,
    Slicing,
    TrackBenchmark,
    by_image_iou,
    check_tracks,
    shares_inside,
)

CLASSES = {"car": "car", "car_2": "car", "pedestrian": "pedestrian"}
DISTRACTORS = {"van": "car", "person": "pedestrian"}
"""A prediction on a label of these types is neither right nor wrong."""

MAX_TRUNCATION, MAX_OCCLUSION = 0, 2
MIN_HEIGHT_PX, MAX_SHARE_DONT_CARE = 25, 0.5


class KittiTrackingSettings(SliceSettings):
    frame_rate_hz: PositiveFloat = 10.0
    """The frames per second, which only the metrics `first_found_s` and `longest_gap_s` use."""


class KittiTracking(TrackBenchmark[KittiTrackingSettings]):
    name = "kitti-tracking"
    title = "KITTI tracking"
    input_help: ClassVar = {
        "truth": "The label_02 folder, with a file such as 0001.txt for each sequence.",
        "predictions": "A folder with a file of the same name and format for each sequence.",
        "split": (
            "Optional. A sequence map such as evaluate_tracking.seqmap.training, or a file with "
            "one sequence name per line."
        ),
    }
    Settings = KittiTrackingSettings
    official = True
    pooled = False
    columns = RecordColumns(
        internal=("time_s",),
        of_objects=IMAGE_BOX,
        of_labels=(*IMAGE_BOX, "occlusion", "x", "y"),
        outcomes=OUTCOMES,
    )

    def plan(self, job: Job[KittiTrackingSettings]) -> Plan:
        return reading.plan(job)

    def read_tracks(
        self, job: Job[KittiTrackingSettings], shard: Sequence[reading.SequenceFiles]
    ) -> Batch:
        batch = reading.read(shard, self.settings.frame_rate_hz)
        return batch.noting(*checks.check_files(batch))

    def steps(self) -> Mapping[str, Callable[[Batch, object], Batch]]:
        return {
            "map types": map_types,
            "drop ignored": self._drop_ignored,
            "check tracks": check_tracks,
        }

    def similar(self, labels: pl.DataFrame, predictions: pl.DataFrame) -> Similar:
        return by_image_iou(labels, predictions)

    def _drop_ignored(self, batch: Batch, _: object) -> Batch:
        """A prediction on no label is excused if it is small, or mostly in a DontCare region."""
        small = pl.col("bottom") - pl.col("top") <= MIN_HEIGHT_PX
        return self.drop_ignored(batch, IMAGE_BOX, excused=small | pl.col("dont_care"))

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        return ["car", "pedestrian"]

    def view(self, records: pl.LazyFrame, samples: pl.DataFrame) -> pl.LazyFrame:
        """Only labels have a distance, since a tracker need not give a position in space."""
        return records.with_columns(distance=(pl.col("x") ** 2 + pl.col("y") ** 2).sqrt())

    def slicings(self) -> Sequence[Slicing]:
        slicings = [*super().slicings(), Slicing("occlusion", pl.col("occlusion"))]
        return [each._replace(side="label") for each in slicings]

    def check_totals(self, totals: Totals) -> Iterable[Finding]:
        return checks.check_totals(totals)

    def sources(self, job: Job[KittiTrackingSettings]) -> Mapping[str, Sequence[str]]:
        """A data root also holds images and point clouds, which are not even listed."""
        return job.sources() | {"truth": [reading.label_folder(job)]}


def map_types(batch: Batch, _: object) -> Batch:
    """Keeps the two classes, and marks the labels that do not count and what DontCare covers."""
    kind = pl.col("class")
    regions = batch.labels.filter(kind == "dontcare")
    covered = np.zeros(batch.predictions.height, bool)
    for rows, _, share in shares_inside(batch.predictions, regions, by="place"):
        covered[rows[share > MAX_SHARE_DONT_CARE + EPSILON]] = True

    def of_classes(boxes: pl.DataFrame, classes: Mapping[str, str]) -> pl.DataFrame:
        named = kind.replace_strict(classes, default=None, return_dtype=pl.String)
        return boxes.with_columns(named.alias("class")).drop_nulls("class")

    hard = (pl.col("truncation") > MAX_TRUNCATION) | (pl.col("occlusion") > MAX_OCCLUSION)
    labels = batch.labels.with_columns(ignore=hard | ~kind.is_in(list(CLASSES)))
    labels = of_classes(labels, CLASSES | DISTRACTORS | {"dontcare": "dontcare"})
    predictions = of_classes(batch.predictions.with_columns(dont_care=covered), CLASSES)
    tallies = checks.tally_endings(labels.filter(~pl.col("ignore")), batch.predictions, predictions)
    return replace(batch, labels=labels, predictions=predictions, tallies=tallies)
