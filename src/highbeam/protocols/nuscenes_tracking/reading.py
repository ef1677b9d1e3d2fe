"""The inputs, read as for detection, with ids and timestamps. A shard is whole scenes."""

from dataclasses import replace
from functools import partial

import polars as pl
from msgspec import field

from highbeam.comparison.truth_digest import TRUTH_DIGEST
from highbeam.detection.box_tables import columns
from highbeam.detection.box_tables.logs.settings import LogSettings
from highbeam.detection.box_tables.reading import index_pair
from highbeam.detection.box_tables.table import TablePair
from highbeam.detection.box_tables.validation import check_frames
from highbeam.detection.tags import read_tags, tag_samples
from highbeam.formats.splits import predicted_samples
from highbeam.formats.tables import Column, is_table
from highbeam.formats.tables.times import NS_PER_SECOND
from highbeam.protocols.nuscenes.reading import flat, inputs
from highbeam.protocols.nuscenes.reading.box_fields import JsonBox
from highbeam.protocols.nuscenes.reading.predictions import (
    PredictionIndex,
    index_of_table,
    index_predictions,
)
from highbeam.protocols.nuscenes.reading.truth import Truth
from highbeam.protocols.nuscenes_tracking import checks
from highbeam.protocols.nuscenes_tracking.settings import TrackingSettings
from highbeam.quality.checks import NOTHING_TO_SCORE
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending, after, together
from highbeam.schemas.settings import Settings

_TRACK = Column("track", pl.String, aliases=["tracking_id", "track_id", "instance_token"])
_ALIASES = {"class": "tracking_name", "score": "tracking_score"}
PREDICTION_COLUMNS = (
    *(
        replace(each, fallbacks=[*each.fallbacks, _ALIASES.get(each.name, each.name)])
        for each in flat.PREDICTION_COLUMNS
    ),
    _TRACK,
)
LABEL_COLUMNS = (*flat.LABEL_COLUMNS, _TRACK, columns.TIMESTAMP)

DURATION = "duration_s"
"""Of a flat table's samples: the time to the next frame, or null where its unit is not known."""

_DESCRIBE_SCENES = ("scene", "location", "night", "rain")
_RESERVED = ("timestamp", DURATION, "ego_x", "ego_y", "ego_yaw", TRUTH_DIGEST)


class TrackedBox(JsonBox, gc=False, kw_only=True):
    category: str = field(name="tracking_name")
    score: float = field(name="tracking_score")
    track: str | int = field(name="tracking_id")

    MALFORMED = checks.MALFORMED_BOX
    MISTAKEN = {"detection_name": checks.DETECTION_SUBMISSION}  # noqa: RUF012


def sample_columns(settings: TrackingSettings) -> list[str]:
    """What may describe a scene, and so gives slices."""
    tags = read_tags(settings.sample_tags).columns if settings.sample_tags else []
    return [name for name in dict.fromkeys([*_DESCRIBE_SCENES, *tags]) if name != "sample"]


def plan(job: Job[TrackingSettings]) -> Pending[Plan]:
    if inputs.is_flat_truth(job.required_truth, job.split) and is_table(job.predictions):
        return after(index_pair(job, LABEL_COLUMNS, PREDICTION_COLUMNS), partial(_cut_tables, job))
    official = LogSettings()
    for name in LogSettings.model_fields.keys() - Settings.model_fields.keys():
        if getattr(job.settings, name) != getattr(official, name) and name != "timestamp_unit":
            raise InputError(f"{name} is for labels and predictions that are both flat tables.")
    return together(
        inputs.truth_of(job, LABEL_COLUMNS, job.settings.timestamp_unit),
        index_predictions(job.predictions, job.scratch, TrackedBox, PREDICTION_COLUMNS),
        then=partial(_cut, job),
    )


def _cut_tables(job: Job[TrackingSettings], tables: TablePair) -> Plan:
    if job.settings.ego_channel:
        raise InputError("ego_channel is for truth in nuScenes tables, and not in a flat table.")
    job = replace(job, split=tables.split) if tables.split else job
    truth = inputs.truth_in_table(job, tables.truth, ego_frame=job.settings.frames[0] == "ego")
    planned = _cut(job, truth, index_of_table(tables.predictions))
    return replace(planned, facts={**planned.facts, **tables.facts})


def _cut(job: Job[TrackingSettings], truth: Truth, predictions: PredictionIndex) -> Plan:
    findings = [*truth.findings, *predictions.findings]
    if any(finding.blocks for finding in findings):
        return Plan([], findings)
    samples = _in_time_order(truth, job.required_truth)
    expected = samples["sample"].to_list()
    predicted = predicted_samples(job, predictions.samples, expected)
    coverage = inputs.cover_truth(job, samples, predicted)
    samples = samples.filter(pl.col("sample").is_in(coverage.samples).all().over("scene"))
    findings += [
        *coverage.findings,
        inputs.check_ego_positions(samples, job.required_truth),
        check_frames(samples, job.required_truth),
    ]
    if coverage.partial and coverage.samples and not samples.height:
        findings.append(NOTHING_TO_SCORE.found(["every scene lacks a sample"], examined=1))
    scenes = samples.partition_by("scene")
    per_shard = predictions.samples_per_shard * len(scenes) / max(samples.height, 1)
    parts = map(pl.concat, job.cut(scenes, per_shard if predictions.samples else len(scenes)))
    return Plan(
        [
            inputs.NuScenesShard(part, truth.labels, predictions.reader(part["sample"]))
            for part in parts
        ],
        findings,
        facts={"meta": predictions.meta},
        partial=truth.partial or coverage.partial,
    )


def _in_time_order(truth: Truth, path: str) -> pl.DataFrame:
    samples = truth.samples
    if "timestamp" not in samples:
        raise InputError(
            f"{path} was prepared without the ids and timestamps that tracking needs. Prepare it "
            "again, with highbeam prepare --overwrite. It then serves detection too."
        )
    if samples["timestamp"].is_null().all():
        raise InputError(
            f"{path} gives no sample a single timestamp. Tracking needs the nuScenes tables, "
            "prepared truth, or a flat table with the columns track and timestamp."
        )
    samples = samples.sort("scene", "timestamp", "sample")
    if "time_ns" not in samples:
        return samples
    # A scene's last frame lasts as long as the one before it, and its only frame no time.
    time = pl.col("time_ns")
    to_next = (time.shift(-1) - time).forward_fill().fill_null(0).over("scene") / NS_PER_SECOND
    return samples.with_columns(pl.when(time.is_not_null()).then(to_next).alias(DURATION)).drop(
        "time_ns"
    )


def read(job: Job[TrackingSettings], shard: inputs.NuScenesShard) -> Batch:
    samples, settings = shard.samples.drop("stored_index"), job.settings
    labels, boxes = shard.labels.read(shard.samples["stored_index"]), shard.read_predictions()
    findings = [
        *boxes.findings,
        *checks.check_labels(inputs.named(labels, samples), shard.labels.place, settings),
        *checks.check_predictions(
            inputs.named(boxes.table, samples), samples.height, boxes.place, settings
        ),
    ]
    if settings.sample_tags:
        samples, untagged = tag_samples(samples, settings.sample_tags, _RESERVED, ["scene"])
        samples = samples.with_columns(shard.samples["scene"])
        findings.append(untagged)
    return Batch(samples, labels, boxes.table, findings)
