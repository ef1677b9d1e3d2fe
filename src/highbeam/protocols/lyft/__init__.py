"""The Lyft Perception Challenge: pixel F-beta for car and road, less a frame-rate penalty."""

from collections.abc import Mapping

import polars as pl

from highbeam.formats.splits import paths_with_split
from highbeam.protocols.lyft import report, scores
from highbeam.protocols.lyft.reading import layouts, loading
from highbeam.protocols.lyft.settings import METRICS, TARGET_FPS, LyftSettings
from highbeam.schemas.benchmark import (
    FRACTION,
    Benchmark,
    Bootstrap,
    Job,
    Plan,
    Scale,
    Scores,
    Totals,
)
from highbeam.schemas.display import Section

_FRAMES_PER_SHARD = 125

_SCALES = {
    "score": Scale(-TARGET_FPS, 100.0),
    "fps_penalty": Scale(high=TARGET_FPS, higher_is_better=False),
}


def plan(job: Job[LyftSettings]) -> Plan:
    truth = layouts.list_truth(job.required_truth, job.scratch)
    predictions = layouts.list_predictions(job.predictions, job.scratch)
    paired = layouts.pair_frames(truth, predictions, job.split, job.settings.missing_samples)
    if any(finding.blocks for finding in paired.findings):
        return Plan([], paired.findings)
    loading.remember_frames(job.scratch, paired.frames)
    return Plan(job.cut(paired.frames, _FRAMES_PER_SHARD), paired.findings, partial=paired.partial)


def finish(by_class: Mapping[str, pl.DataFrame], _: Totals, settings: LyftSettings) -> Scores:
    metrics = scores.score_frames(by_class, settings.fps)
    return Scores(
        metrics=metrics,
        headline=report.headline(metrics),
        tables=[report.class_table(by_class, metrics)],
        sections=[report.along_the_video(by_class)],
        findings=[scores.check_predicted(metrics)],
    )


def illustrate(
    job: Job[LyftSettings], _: pl.LazyFrame, by_class: Mapping[str, pl.DataFrame], __: Totals
) -> list[Section]:
    worst = scores.worst_frames(by_class, report.WORST_FRAMES)
    frames = loading.recall_frames(job.scratch, worst["sample"])
    pictures = [
        report.overlay_errors(frame.sample, frame.truth.name, cost, *masks)
        for frame, cost in zip(frames, worst["cost"], strict=True)
        if (masks := loading.FrameReader(job.settings).read(frame))
    ]
    return [report.worst_section(pictures)]


BENCHMARK = Benchmark(
    name="lyft",
    title="Lyft Perception Challenge",
    settings=LyftSettings,
    sources=paths_with_split,
    scored_truth=lambda job: layouts.scored_images(job.required_truth, job.split),
    plan=plan,
    read=lambda job, frames: loading.read_frames(frames, job.settings),
    match=scores.count_errors,
    check_records=scores.check_pixels,
    combine=scores.frame_costs,
    finish=finish,
    illustrate=illustrate,
    scale=lambda metric: _SCALES.get(metric, FRACTION),
    truth_rows=lambda records: records.select("class", "sample", "width", "height", "label_pixels"),
    digests_truth=True,
    bootstrap=Bootstrap(unit="frame", statistics=scores.resample_frames),
    metric_names=lambda _: METRICS,
    slice_keys=lambda _: (),
)
