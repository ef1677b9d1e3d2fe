"""What a box benchmark says of its match records, to get all of the analysis."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection import curves
from highbeam.detection.class_records import ClassRecords, Columns, Part, load_class
from highbeam.detection.diagnosis import NEAR_IOU, Neighbours, neighbours_by_iou
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranking
from highbeam.detection.settings import DetectionSettings
from highbeam.detection.view import Matching, Slicing, bands
from highbeam.schemas.benchmark import Scores, Totals
from highbeam.schemas.bootstrap import Replicates

D = TypeVar("D", bound=DetectionSettings)

Metrics = dict[str, float | None]


class Detection(ABC, Generic[D]):
    """A subclass gives `box`, `matchings` and `min_iou`. The rest defaults to AP over all recalls.

    Figures are arrays with one value per replicate or slice, and NaN where they are undefined, so
    the same code scores a run, its slices and its bootstrap.
    """

    sample_key: ClassVar[str] = "sample"
    """The column by which the records name their sample most cheaply. The samples have it too."""
    later_first: ClassVar[bool] = False
    """Whether equal scores rank by falling sample and row."""
    sample_columns: ClassVar[Sequence[str]] = ("scene",)
    """What the truth may say of a sample. Each gives slices."""
    internal_columns: ClassVar[Sequence[str]] = ()
    """The samples' other columns, which no tag may replace."""
    label_columns: ClassVar[Sequence[str]] = ()
    """The stored columns that describe a label that is lost or gained."""
    shared_columns: ClassVar[Sequence[str]] = ()
    """The stored columns that describe predictions and labels alike, for slices."""
    compared_columns: ClassVar[Sequence[str]] = ()
    """The columns that `summarise` reads of the hits and of the labels."""
    scored_columns: ClassVar[Mapping[str, Columns]] = {}
    """What `prepare` reads, under `of_predictions` and `of_labels`."""

    unit: ClassVar[str] = "scene"
    unit_otherwise: ClassVar[str] = ""
    pool_unnamed: ClassVar[bool] = False
    if_unnamed: ClassVar[str] = (
        "Each sample without a scene counts as a scene of its own. If the samples are frames of "
        "drives, the intervals are too narrow: give the truth a column `scene`."
    )
    found: ClassVar[str] = "matched at the first IoU threshold"
    """These five are as in `Bootstrap`."""

    skips_unlabelled = True
    """Whether the means leave out a class without labels."""
    class_metric = ""
    """The metric to chart by class, with `{}` for the class's name. By default, the main AP."""
    recall_metric = "recall"
    """The name of the recall in a slice of labels alone. That of a class adds `_NAME`."""
    on, near = "above the IoU threshold", f"above IoU {NEAR_IOU:g}"
    """When a label is on a prediction, and when it is near."""

    def __init__(self, settings: D) -> None:
        self.settings = settings
        self.class_metric = self.class_metric or "AP/{}" + next(iter(self.matchings()))

    # The view

    def objects(self, records: pl.LazyFrame) -> pl.LazyFrame:
        """One row per label and prediction, for a benchmark that stores several."""
        return records

    @abstractmethod
    def box(self, samples: pl.DataFrame) -> Mapping[str, pl.Expr]:
        """The `BOX` columns that the records lack, and `distance` if it is not the centre's."""

    @abstractmethod
    def matchings(self) -> Mapping[str, Matching]:
        """By the ending of their metrics' names, such as `@0.5`. The first is the main one."""

    def view(self, records: pl.LazyFrame, samples: pl.DataFrame) -> pl.LazyFrame:
        """The records in the form that `highbeam.detection.view` describes."""
        main, box = next(iter(self.matchings().values())), self.box(samples)
        distance = (box["forward_m"] ** 2 + box["left_m"] ** 2).sqrt()
        added = {"distance": distance, **box, "hit": main.hit, "match": main.match}
        return self.objects(records).with_columns(**added)

    def load(self, rows: pl.LazyFrame, samples: pl.DataFrame, **columns: Columns) -> ClassRecords:
        """One class of the view, or of `objects`, in memory. `columns` are as in `load_class`."""
        key, matchings = samples[self.sample_key], self.matchings()
        for table, own in self.scored_columns.items():
            columns[table] = [*columns.get(table, ()), *own]
        loaded = load_class(rows, key, matchings, later_first=self.later_first, **columns)
        return replace(loaded, own=self.prepare(loaded))

    def prepare(self, records: ClassRecords) -> Any:
        """What `score` needs of the `scored_columns`, worked out once for all parts of a class."""
        return None

    # Scores

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        """The classes that are scored, in order, given those that have records."""
        return sorted(present)

    def average_precision(self, ranking: Ranking) -> Floats:
        """From 0 to 1."""
        return curves.average_precision(ranking, "all")

    def score(self, name: str, part: Part) -> Replicates:
        """The metrics of one class."""
        undefined = (part.main.label_copies() == 0) & self.skips_unlabelled
        return {
            f"AP/{name}{ending}": np.where(undefined, np.nan, self.average_precision(part[ending]))
            for ending in part.records.outcomes
        }

    def over_classes(self, by_class: Mapping[str, Replicates]) -> Replicates:
        """The metrics over all classes. Those that are to be left out are NaN."""
        return {
            f"mAP{ending}": mean_of_known(of[f"AP/{name}{ending}"] for name, of in by_class.items())
            for ending in self.matchings()
        }

    def unsupported(self, totals: Totals) -> Collection[str]:
        """The metrics that are null in this run, whatever the records give."""
        return ()

    # Slices and diagnosis

    def slicings(self) -> Sequence[Slicing]:
        return [Slicing("distance", bands(pl.col("distance"), self.settings.distance_bands))]

    def reach(self, name: str) -> float:
        """How far from the vehicle a class is scored. Its distance bands stop there."""
        return inf

    def min_iou(self, name: str) -> float:
        """The IoU that a match of this class must exceed in the main matching."""
        raise NotImplementedError("Give min_iou, or else neighbours.")

    def neighbours(self, predictions: pl.DataFrame, labels: pl.DataFrame) -> Iterable[Neighbours]:
        """For the diagnosis, from rows of the view. Unused if `match` stores a diagnosis itself."""
        needed = {name: self.min_iou(name) for name in labels["class"].unique()}
        by_label = labels["class"].replace_strict(needed, return_dtype=pl.Float64).to_numpy()
        return neighbours_by_iou(predictions, labels, by_label)

    # The benchmark's own part of the result

    def summarise(self, name: str, records: ClassRecords) -> Any:
        """What `report` needs of one class beside its metrics, such as its curves."""
        return None

    def report(self, metrics: Metrics, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        """The headline, tables, charts and files. Every class of `classes` has a summary."""
        return Scores(metrics, headline={name: name for name in self.over_classes({})})
