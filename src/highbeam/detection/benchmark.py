"""`BoxBenchmark`: what a benchmark of boxes says of its records, to get all of the analysis."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection import analysis, completing, curves, resampling
from highbeam.detection.class_records import (
    ClassRecords,
    Columns,
    Part,
    load_class,
)
from highbeam.detection.diagnosis import Neighbours, neighbours_by_iou
from highbeam.detection.operating_points import operating_scale
from highbeam.detection.own_metrics import own_scale
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked
from highbeam.detection.report.birds_eye import worst_samples
from highbeam.detection.report.changed_labels import explore_labels
from highbeam.detection.settings import DetectionSettings
from highbeam.detection.slice_scores import PRECISION
from highbeam.detection.sliceable import Sliceable
from highbeam.detection.view import IS_LABEL, Matching
from highbeam.formats.tables.writing import write_part
from highbeam.quality.result_checks import check_counts
from highbeam.schemas.abilities import Delivery, Resampling, Stored
from highbeam.schemas.benchmark import (
    FRACTION,
    Batch,
    Job,
    Metrics,
    Names,
    Scale,
    Scores,
    Totals,
    Wording,
)
from highbeam.schemas.bootstrap import Replicates, Statistics
from highbeam.schemas.checks import Finding
from highbeam.schemas.display import Explorer, Section

D = TypeVar("D", bound=DetectionSettings)


class BoxBenchmark(Sliceable[D], Resampling, Delivery):
    """A benchmark that gets its slices, diagnosis, intervals and pictures from the common view.

    A subclass gives `plan`, `read_boxes`, `match_boxes`, `box` and `matchings`. Its metrics are AP
    over all recalls, unless it gives `score` and `over_classes`. Those work on arrays with a value
    per replicate, and NaN where it is undefined, so they score a run, a slice and a bootstrap.
    """

    Settings: type[D] = DetectionSettings  # type: ignore[assignment]
    by_class = True
    wording = Wording(found="matched at the first threshold")

    skips_unlabelled = True
    """Whether the means leave out a class without labels."""
    later_first = False
    """Whether the later of two equal scores ranks first, by sample and then by row."""

    # What a subclass must give

    @abstractmethod
    def read_boxes(self, job: Job[D], shard: Any) -> Batch:
        """As `Benchmark.read`. The sample tags are added afterwards."""

    @abstractmethod
    def match_boxes(self, batch: Batch) -> pl.DataFrame:
        """As `Benchmark.match`, with `kind`, `row` and `score`. The diagnosis is added later."""

    @abstractmethod
    def box(self, samples: pl.DataFrame) -> Mapping[str, pl.Expr]:
        """The columns of `VIEWED_BOX` that the records lack, and `distance` if it is not the
        centre's."""

    @abstractmethod
    def matchings(self) -> Mapping[str, Matching]:
        """Each matching, by the ending of its metrics' names, such as `@0.5`. The first is the
        main one."""

    # The metrics

    def average_precision(self, ranked: Ranked) -> Floats:
        """The AP of each replicate, from 0 to 1."""
        return curves.average_precision(ranked, "all")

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

    def score_scale(self, metric: str) -> Scale:
        """As `Benchmark.scale`, for the metrics of `score` and `over_classes`."""
        return FRACTION

    # The page

    def summarise(self, name: str, records: ClassRecords) -> Any:
        """What `report` needs of one class beside its metrics, such as its curves."""
        return None

    def report(self, metrics: Metrics, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        """The headline, tables, charts and files. Every class of `classes` has a summary."""
        return Scores(metrics, headline={name: name for name in self.over_classes({})})

    # Slices and diagnosis

    def neighbours(self, predictions: pl.DataFrame, labels: pl.DataFrame) -> Iterable[Neighbours]:
        """For the diagnosis, the rows of the view that lie on or near each other."""
        return neighbours_by_iou(predictions, labels, lambda _: 0.5)

    # The view

    def objects(self, records: pl.LazyFrame) -> pl.LazyFrame:
        """One row per label and prediction, for a benchmark that stores several."""
        return records

    def _main_matching(self) -> Matching:
        return next(iter(self.matchings().values()))

    def view(self, records: pl.LazyFrame, samples: pl.DataFrame) -> pl.LazyFrame:
        main, box = self._main_matching(), self.box(samples)
        distance = (box["forward_m"] ** 2 + box["left_m"] ** 2).sqrt()
        added = {"distance": distance, **box, "hit": main.hit, "match": main.match}
        return self.objects(records).with_columns(**added)

    def load(self, rows: pl.LazyFrame, samples: pl.DataFrame, **columns: Columns) -> ClassRecords:
        """One class of the view, or of `objects`, in memory. `columns` are as in `load_class`."""
        key, matchings = self.columns.sample_key, self.matchings()
        return load_class(rows, samples, key, matchings, later_first=self.later_first, **columns)

    # `Benchmark` and its abilities, from the above

    def __init__(self, settings: D) -> None:
        super().__init__(settings)
        if not self.wording.class_metric:
            main = next(iter(self.matchings()))
            self.wording = self.wording._replace(
                class_metric="AP/{}" + main, class_title=f"AP{main}"
            )

    def read(self, job: Job[D], shard: Any) -> Batch:
        analysis.require_own_names(self)
        return completing.with_tags(self, self.read_boxes(job, shard))

    def match(self, batch: Batch) -> pl.DataFrame:
        records = completing.with_diagnosis(self, batch.samples, self.match_boxes(batch))
        return completing.with_own_columns(self, batch, records)

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return analysis.analyse(self, name, records, samples)

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        return analysis.conclude(self, summaries, totals)

    def illustrate(
        self, job: Job[D], records: pl.LazyFrame, summaries: Mapping[str, Any], totals: Totals
    ) -> Sequence[Section]:
        errors = np.sum([each.analysis.errors_by_sample for each in summaries.values()], axis=0)
        return [worst_samples(self, records, totals.samples, errors)]

    def scale(self, metric: str) -> Scale:
        shared = own_scale(self.settings.metrics, metric) or operating_scale(metric)
        return shared or (FRACTION if metric.startswith(PRECISION) else self.score_scale(metric))

    def names(self) -> Names:
        return analysis.analysis_names(self)

    def statistics(self, records: pl.LazyFrame, totals: Totals) -> Statistics:
        return resampling.statistics(self, records, totals.samples)

    def statistics_across(self, by_class: Mapping[str, pl.LazyFrame], totals: Totals) -> Statistics:
        return resampling.own_statistics(self, by_class, totals.samples)

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return [check_counts(batch, records)]

    def label_outcomes(self, records: pl.LazyFrame) -> pl.LazyFrame:
        found = self._main_matching().hit
        labels = self.objects(records).filter(IS_LABEL, found.is_not_null())
        return labels.select("class", "sample", "row", *self.columns.of_labels, found=found)

    def contrast(self, labels: pl.DataFrame, runs: Mapping[str, Stored]) -> Sequence[Explorer]:
        return [explore_labels(self, labels, runs)] if labels.height else []

    def write_predictions(self, folder: str, part: int, tables: Mapping[str, pl.DataFrame]) -> None:
        write_part(folder, part, tables)
