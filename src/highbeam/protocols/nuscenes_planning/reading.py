"""The truth and the paths, checked and cut into shards of whole scenes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam import plugin
from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes.reading import truth as stored
from highbeam.protocols.nuscenes.reading.splits import refuse_partial_split
from highbeam.protocols.nuscenes.reading.versions import find_version
from highbeam.protocols.nuscenes_planning import checks, mistakes
from highbeam.protocols.nuscenes_planning.drives import POSE, Drives, Floats
from highbeam.protocols.nuscenes_planning.obstacles import IS_OF_NUSCENES, KINDS, Traffic
from highbeam.protocols.nuscenes_planning.predictions import Predictions, read_predictions
from highbeam.protocols.nuscenes_planning.protocols import PROTOCOLS
from highbeam.protocols.nuscenes_planning.settings import (
    MAX_COORDINATE_M,
    SECONDS_PER_STEP,
    STEPS,
    PlanningSettings,
)

Job = plugin.Job[PlanningSettings]

_SAMPLES_PER_SHARD = 1000
_STEP_TOLERANCE_S = 0.075
_SIZE = ("length", "width", "height")
_LABEL_COLUMNS = ("token", "track", "next", "category", "lidar_points", *POSE, *_SIZE)


class Shard(NamedTuple):
    """`samples` are the scored ones among the `frames`, and `predictions` are their steps."""

    frames: pl.DataFrame
    samples: pl.DataFrame
    predictions: pl.DataFrame
    labels: stored.LabelStore


def plan(job: Job) -> plugin.Pending[plugin.Plan]:
    path = job.required_truth
    if not (stored.is_prepared(path) or find_version(path, job.split)):
        raise plugin.InputError(
            f"{path} holds no nuScenes tables, which planning needs for the vehicle's poses. Give "
            "a data root with a folder such as v1.0-trainval, or the output of highbeam prepare."
        )
    channel = job.settings.ego_channel
    truth = inputs.load_truth(
        path, job.split, job.scratch, _store(job), ego_channel=channel, cache=job.cache
    )
    predictions = read_predictions(job.predictions, job.scratch)
    return plugin.together(truth, predictions, then=partial(_cut, job))


def _cut(job: Job, truth: stored.Truth, predictions: Predictions) -> plugin.Plan:
    truth = truth if job.settings.partial_split else refuse_partial_split(truth)
    source, frames = job.required_truth, _frames_of(truth.labels, truth.samples, job)
    # The reader's warning of dangling links is about velocities, which play no part here.
    findings = [each for each in truth.findings if each.check.name != "dangling_link"]
    findings += [*predictions.findings, *_check_frames(frames, source)]
    if any(finding.blocks for finding in findings):
        return plugin.Plan([], findings)

    scored, covering, skips = _cover(job, _drives(frames, truth.samples["sample"]), predictions)
    findings += covering
    if any(finding.blocks for finding in findings):
        return plugin.Plan([], findings)
    samples = _in_order(
        truth.samples.select("sample", "scene", "location", "night", "rain"), scored
    )
    rows, drives = _in_order(predictions.rows.sort("step"), scored), _drives(frames, scored)
    findings += [
        _check_rate(frames.join(samples, "scene", "semi", maintain_order="left"), source),
        mistakes.check_mounting(drives, source),
        *mistakes.recognise(drives, as_paths(rows), job.predictions),
    ]

    def shard(scenes: pl.Expr) -> Shard:
        own = samples.filter(scenes)
        return Shard(frames.filter(scenes), own, _in_order(rows, own["sample"]), truth.labels)

    scenes = samples["scene"].unique(maintain_order=True).to_list()
    parts = job.cut(scenes, _SAMPLES_PER_SHARD * len(scenes) / samples.height)
    shards = [shard(pl.col("scene").is_in(part)) for part in parts]
    return plugin.Plan(shards, findings, partial=truth.partial or skips)


def _cover(
    job: Job, split: Drives, predictions: Predictions
) -> tuple[pl.Series, list[plugin.Finding], bool]:
    """The samples to score. Only they need a path, and a sound one."""
    counted = np.any([PROTOCOLS[name].counted(split) for name in job.settings.protocols], axis=0)
    needed, needless = (split.frames["sample"].gather(split.keys[c]) for c in (counted, ~counted))
    predicted = predictions.samples().difference(needless)
    policy = job.settings.missing_samples
    scored, findings, skips = plugin.cover(needed.to_list(), predicted, policy, job.predictions)
    findings = [
        replace(each, check=replace(each.check, remedy=checks.MISSING_REMEDY))
        if each.check.name == "missing_samples" and each.blocks
        else each
        for each in findings
    ]
    # Where samples are missing, the file's other entries may show why.
    findings += predictions.check_paths(predicted if any(f.blocks for f in findings) else scored)
    return pl.Series("sample", scored, pl.String), findings, skips


def read(job: Job, shard: Shard) -> plugin.Batch:
    """The batch's `arrays` are its `Traffic`. The labels are all those of its scenes."""
    traffic = _traffic(_drives(shard.frames, shard.samples["sample"]), shard.labels)
    return plugin.Batch(
        shard.samples.hstack(traffic.drives.describe_keys()),
        traffic.labels,
        shard.predictions,
        [
            *_check_labels(traffic.labels, job),
            *_check_obstacles(shard.samples, traffic.labels, job),
        ],
        arrays=traffic,
    )


def revisit(job: Job, samples: pl.DataFrame) -> Traffic:
    """That of some scored samples, from the truth that the plan has stored."""
    if stored.is_prepared(job.required_truth):
        labels = stored.load_prepared(job.required_truth).labels
    else:
        labels = stored.working_labels(_store(job), stored.place_in(job.required_truth))
    return _traffic(_drives(_frames_of(labels, samples, job), samples["sample"]), labels)


def as_paths(rows: pl.DataFrame) -> Floats:
    """From the steps of whole samples, in order."""
    return rows.select("x", "y").to_numpy(order="c").reshape(-1, STEPS, 2)


def _store(job: Job) -> str:
    return f"{job.scratch}/truth"


def _frames_of(labels: stored.LabelStore, samples: pl.DataFrame, job: Job) -> pl.DataFrame:
    """Those of the samples' scenes, in time order."""
    if (frames := labels.frames()) is None:
        raise plugin.InputError(
            f"{job.required_truth} was prepared without the poses that planning needs. Prepare it "
            "again, with highbeam prepare --overwrite. It then serves detection and tracking too."
        )
    return frames.join(samples, "scene", "semi").sort("scene", "timestamp", "sample")


def _drives(frames: pl.DataFrame, keys: pl.Series) -> Drives:
    rows = keys.cast(pl.Enum(frames["sample"])).to_physical().cast(pl.Int64)
    return Drives(frames, rows.to_numpy())


def _in_order(rows: pl.DataFrame, samples: pl.Series) -> pl.DataFrame:
    return samples.to_frame().join(rows, "sample", maintain_order="left_right")


def _traffic(drives: Drives, store: stored.LabelStore) -> Traffic:
    labels = store.read(drives.frames["stored_index"], _LABEL_COLUMNS)
    labels = labels.rename({"sample_index": "frame"}).sort("frame", maintain_order=True)
    labels = labels.hstack(drives.frames.select("sample", "scene")[labels["frame"]])
    rows = labels.select("scene", next="token", following=pl.int_range(pl.len()))
    return Traffic(drives, labels.join(rows, ["scene", "next"], "left", maintain_order="left"))


def _check_frames(frames: pl.DataFrame, source: str) -> Iterator[plugin.Finding]:
    place = pl.format("{}: sample {} of {}", pl.lit(source), "sample", "scene")
    following = pl.col("sample").shift(-1, fill_value="").over("scene")
    yield checks.BROKEN_SCENE.test(frames, pl.col("next").fill_null("") != following, place)
    yield checks.NO_POSE.test(frames, ~(_is_pose("ego_") & _is_pose("sensor_")), place)


def _check_rate(frames: pl.DataFrame, source: str) -> plugin.Finding:
    """By the median, since nuScenes itself has a longer gap here and there."""
    apart_s = pl.col("timestamp").diff().median() / 1e6
    return checks.SAMPLE_RATE.test(
        frames.group_by("scene", maintain_order=True).agg(apart_s=apart_s.round(6)),
        (pl.col("apart_s") - SECONDS_PER_STEP).abs() > _STEP_TOLERANCE_S,
        pl.format("{}: those of {} are {} s apart", pl.lit(source), "scene", "apart_s"),
    )


def _check_obstacles(
    samples: pl.DataFrame, labels: pl.DataFrame, job: Job
) -> Iterator[plugin.Finding]:
    """A scene with nothing to hit would count as driven without a collision."""
    place = pl.format("{}: {}", pl.lit(job.required_truth), "scene")
    scenes = samples.select(pl.col("scene").unique(maintain_order=True))
    yield checks.UNLABELLED_SCENE.test(scenes, ~pl.col("scene").is_in(set(labels["scene"])), place)
    names = (pl.when(~KINDS[name].any()).then(pl.lit(name)) for name in job.settings.protocols)
    blind = pl.concat_str(names, separator=", ", ignore_nulls=True)
    labelled = labels.group_by("scene", maintain_order=True).agg(blind=blind)
    described = pl.format("{} has none for {}", place, "blind")
    yield checks.NO_OBSTACLES.test(labelled, pl.col("blind") != "", described)
    if {"uniad", "vad"} & set(job.settings.protocols):
        named = pl.format("{} has a {}", place, "category")
        yield checks.FOREIGN_CATEGORY.test(labels, ~IS_OF_NUSCENES, named)


def _check_labels(labels: pl.DataFrame, job: Job) -> Iterator[plugin.Finding]:
    place = pl.format("{}: sample {}, annotation {}", pl.lit(job.required_truth), "sample", "token")
    sized = pl.all_horizontal(pl.col(_SIZE).is_between(0, MAX_COORDINATE_M)).fill_null(False)
    yield checks.BAD_LABEL.test(labels, ~(_is_pose() & sized), place)
    if {"vad", "sparsedrive"} & set(job.settings.protocols):
        yield checks.NO_POINT_COUNT.test(labels, pl.col("lidar_points").fill_null(-1) < 0, place)
    broken = checks.BROKEN_TRACK if "vad" in job.settings.protocols else checks.LOST_LABELS
    yield broken.test(labels, (pl.col("next") != "") & pl.col("following").is_null(), place)


def _is_pose(prefix: str = "") -> pl.Expr:
    numbers = [pl.col(prefix + name).abs() for name in POSE]
    finite = pl.all_horizontal(each < MAX_COORDINATE_M for each in numbers)
    return (finite & (pl.max_horizontal(numbers[3:]) > 1e-9)).fill_null(False)
