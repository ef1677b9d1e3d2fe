"""`TrackBenchmark`: what a benchmark says of its boxes, to get HOTA, CLEAR and Identity."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import polars as pl

from highbeam.comparison.truth_digest import with_region_digests
from highbeam.detection import completing
from highbeam.detection.idle_metrics import Held, check_idle, held_by
from highbeam.detection.own_metrics import own_scale, require_free_names
from highbeam.detection.report.own_metrics import own_table
from highbeam.detection.scoring import LABELS, PREDICTIONS
from highbeam.detection.settings import SliceSettings
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.sliceable import Sliceable
from highbeam.detection.view import IS_LABEL
from highbeam.quality.result_checks import check_counts, check_matched_once
from highbeam.schemas.abilities import Resampling, Stored
from highbeam.schemas.benchmark import Batch, Job, Names, Scale, Scores, Totals, Wording
from highbeam.schemas.bootstrap import Statistics
from highbeam.schemas.checks import Finding
from highbeam.schemas.display import Chart, Section, Table
from highbeam.schemas.slices import SLICES
from highbeam.tracking import pictures, report
from highbeam.tracking.pairs import Similar, by_frame, paired_with_ignored
from highbeam.tracking.records import match_tracks
from highbeam.tracking.scoring import Scorer
from highbeam.tracking.slicing import Parts, scene_names, slice_class
from highbeam.tracking.tallies import METRICS

S = TypeVar("S", bound=SliceSettings)

_KEYS = ("class", "sample", "row", "track")


class TrackBenchmark(Sliceable[S], Resampling):
    """A subclass gives `plan`, `read_tracks`, its `steps`, `similar` and `view`.

    A shard is whole scenes. Its samples are in time order, with `scene` and with `time_s`, which is
    null where it is not known. Its boxes have `class`, `sample`, `row`, `track` as text, and the
    `columns` that the records are to keep. The pages draw a label at its `x` and `y`.
    """

    wording = Wording(
        found="matched at a similarity of 0.5", class_metric="HOTA/{}", class_title="HOTA"
    )

    pooled: ClassVar[bool] = True
    """Whether there are metrics over all classes."""

    @abstractmethod
    def read_tracks(self, job: Job[S], shard: Any) -> Batch:
        """As `Benchmark.read`. The sample tags are added afterwards."""

    @abstractmethod
    def similar(self, labels: pl.DataFrame, predictions: pl.DataFrame) -> Similar:
        """The pairs of one `frame` that may resemble each other, with their similarity."""

    def drop_ignored(
        self, batch: Batch, box: Sequence[str], excused: pl.Expr | None = None
    ) -> Batch:
        """Drops the labels that have `ignore`, and the predictions that lie on those.

        A prediction on no label is dropped if it is `excused`. The records will not hold these
        labels, so the samples get a digest of their `box`, which a comparison checks.
        """
        labels, predictions = batch.labels, batch.predictions
        if (ignored := labels.filter("ignore")).height or excused is not None:
            labels, predictions = by_frame(batch.samples, labels, predictions)
            on_ignored = pl.lit(paired_with_ignored(labels, predictions, self.similar))
            predictions = predictions.filter(
                ~on_ignored.fill_null(False if excused is None else excused)
            )
        owners = ignored["sample"].cast(pl.Enum(batch.samples["sample"])).to_physical()
        samples = with_region_digests(batch.samples, owners, ignored.select(box))
        labels = labels.filter(~pl.col("ignore"))
        return replace(batch, samples=samples, labels=labels, predictions=predictions)

    # `Benchmark` and `Resampling`, from the above

    def read(self, job: Job[S], shard: Any) -> Batch:
        require_free_names(self.settings.metrics, [*METRICS, LABELS, PREDICTIONS])
        return completing.with_tags(self, self.read_tracks(job, shard))

    def match(self, batch: Batch) -> pl.DataFrame:
        kept = dict.fromkeys([*_KEYS, "score", *self.columns.of_objects, *self.columns.of_labels])
        labels, predictions = (
            side.select(name for name in kept if name in side)
            for side in (batch.labels, batch.predictions)
        )
        records = match_tracks(batch.samples, labels, predictions, self.similar)
        return completing.with_own_columns(self, batch, records)

    def combine(
        self, name: str, records: pl.LazyFrame, samples: pl.DataFrame
    ) -> tuple[Parts, Held]:
        sliced, own = apply_rules(self, records, samples), self.settings.metrics
        return slice_class(sliced, samples, own), held_by(own, sliced.rows)

    def finish(self, summaries: Mapping[str, tuple[Parts, Held]], totals: Totals) -> Scores:
        scorer = self._scorer({name: parts for name, (parts, _) in summaries.items()})
        metrics, slices, classes = scorer.metrics(), scorer.slice_table(), list(scorer.classes)
        headline = ["HOTA", "DetA", "AssA", "MOTA", "IDF1"]
        if not self.pooled:
            headline = [f"{metric}/{name}" for name in classes for metric in ("HOTA", "MOTA")]
        return Scores(
            metrics,
            {name: name for name in headline},
            tables=[
                *report.class_tables(metrics, scorer),
                *own_table(self.settings.metrics, metrics, classes),
            ],
            sections=[report.slices_section(slices, scorer), report.thresholds_section(scorer)],
            files={SLICES: slices},
            findings=[
                *completing.unbinned_tags(self, totals.samples),
                *check_idle(self.settings.metrics, (held for _, held in summaries.values())),
            ],
        )

    def illustrate(
        self, job: Job[S], records: pl.LazyFrame, summaries: Mapping[str, Any], totals: Totals
    ) -> Sequence[Section]:
        return [pictures.switches_section(records), pictures.worst_tracks(records)]

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        matches = records.filter(~IS_LABEL, "hit").select("sample", "match")
        return [check_counts(batch, records), check_matched_once(matches)]

    def scale(self, metric: str) -> Scale:
        return own_scale(self.settings.metrics, metric) or METRICS[metric.partition("/")[0]]

    def names(self) -> Names:
        classes = self.classes({"*"})
        metrics = [f"{metric}/{name}" for name in classes for metric in METRICS]
        return completing.run_names(self, [*METRICS, *metrics] if self.pooled else metrics, classes)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        box = self.columns.of_labels
        return records.filter(IS_LABEL).select("class", "scene", "sample", "track", *box)

    def statistics(self, records: pl.LazyFrame, totals: Totals) -> Statistics:
        # A comparison adds the samples that only the other run has, without their scene.
        samples, parts = totals.samples.drop_nulls("scene"), {}
        for name in records.select("class").unique().collect(engine="streaming")["class"]:
            sliced = apply_rules(self, records.filter(pl.col("class") == name), samples)
            parts[name] = slice_class(sliced, samples, self.settings.metrics)
        return self._scorer(parts).statistics(scene_names(samples).to_list())

    def label_outcomes(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return records.filter(IS_LABEL).select(*_KEYS, *self.columns.of_labels, found="hit")

    def contrast(self, labels: pl.DataFrame, runs: Mapping[str, Stored]) -> list[Table | Chart]:
        return list(pictures.broken_tracks(*(records for records, _ in runs.values())))

    def _scorer(self, parts: Mapping[str, Parts]) -> Scorer:
        classes = {name: parts.get(name, {}) for name in self.classes(parts)}
        return Scorer(self.settings, classes, self.pooled)
