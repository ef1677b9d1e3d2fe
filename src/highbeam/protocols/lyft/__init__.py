"""The Lyft Perception Challenge: pixel F-beta for car and road, less a frame-rate penalty."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from highbeam.protocols.lyft import report, scores
from highbeam.protocols.lyft.reading import layouts, loading
from highbeam.protocols.lyft.settings import METRICS, TARGET_FPS, LyftSettings
from highbeam.schemas.abilities import Resampling
from highbeam.schemas.benchmark import (
    FRACTION,
    Batch,
    Benchmark,
    Job,
    Names,
    Plan,
    Scale,
    Scores,
    Totals,
)
from highbeam.schemas.bootstrap import Statistics
from highbeam.schemas.checks import Finding
from highbeam.schemas.display import Section
from highbeam.schemas.planning import Pending

_FRAMES_PER_SHARD = 125

_SCALES = {
    "score": Scale(-TARGET_FPS, 100.0),
    "fps_penalty": Scale(high=TARGET_FPS, higher_is_better=False),
}


class Lyft(Benchmark[LyftSettings], Resampling):
    name = "lyft"
    title = "Lyft Perception Challenge"
    input_help: ClassVar = {
        "truth": (
            "The answer key in JSON, a folder with PNG masks in car/ and road/, or a folder of "
            "CARLA label images."
        ),
        "predictions": "The submission JSON, or a folder with PNG masks in car/ and road/.",
        "split": "Optional. A file with one frame number per line, counted from 1.",
    }
    Settings = LyftSettings
    official = True
    unit = "frame"

    def plan(self, job: Job[LyftSettings]) -> Pending[Plan]:
        truth = layouts.list_truth(job.required_truth, job.scratch)
        predictions = layouts.list_predictions(job.predictions, job.scratch)
        paired = layouts.pair_frames(truth, predictions, job.split, self.settings)
        if any(finding.blocks for finding in paired.findings):
            return Plan([], paired.findings)
        loading.remember_frames(job.scratch, paired.frames)
        shards = job.cut(paired.frames, _FRAMES_PER_SHARD)
        return Plan(shards, paired.findings, partial=paired.partial)

    def read(self, job: Job[LyftSettings], shard: Any) -> Batch:
        return loading.read_frames(shard, self.settings)

    def match(self, batch: Batch) -> pl.DataFrame:
        return scores.count_errors(batch)

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return scores.frame_costs(name, records)

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        metrics = scores.score_frames(summaries, self.settings.fps)
        return Scores(
            metrics=metrics,
            headline=report.headline(metrics),
            tables=[report.class_table(summaries, metrics)],
            sections=[report.along_the_video(summaries)],
            findings=[scores.check_predicted(metrics)],
        )

    def illustrate(
        self,
        job: Job[LyftSettings],
        records: pl.LazyFrame,
        summaries: Mapping[str, Any],
        totals: Totals,
    ) -> Sequence[Section]:
        worst = scores.worst_frames(summaries, report.WORST_FRAMES)
        frames = loading.recall_frames(job.scratch, worst["sample"])
        pictures = [
            report.overlay_errors(frame.sample, frame.truth.name, cost, *masks)
            for frame, cost in zip(frames, worst["cost"], strict=True)
            if (masks := loading.FrameReader(self.settings).read(frame))
        ]
        return [report.worst_section(pictures)]

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return scores.check_pixels(records)

    def scale(self, metric: str) -> Scale:
        return _SCALES.get(metric, FRACTION)

    def names(self) -> Names:
        return Names(METRICS, slices=())

    def scored_truth(self, job: Job[LyftSettings]) -> Container[str] | None:
        return layouts.scored_images(job.required_truth, job.split)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return records.select("class", "sample", "width", "height", "label_pixels")

    def statistics(self, records: pl.LazyFrame, totals: Totals) -> Statistics:
        return scores.resample_frames(records, self.settings)
