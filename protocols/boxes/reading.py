"""Tables of oriented boxes: which samples to score, and the boxes of one shard."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from highbeam.detection.headings import ROTATION, yaw
from highbeam.formats.natural_order import natural_key
from highbeam.formats.splits import predicted_samples, read_split
from highbeam.formats.tables import EXTRAS, Column, FlatTable, TablePart, index_table, optional
from highbeam.protocols.boxes import settings as boxes
from highbeam.protocols.boxes.checks import check_boxes, check_crowding
from highbeam.protocols.boxes.settings import BOX, BoxSettings
from highbeam.quality.coverage import Coverage, cover
from highbeam.quality.duplicates import check_duplicates
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.planning import Pending, together

_SHARED = (
    Column("sample", pl.String, fallbacks=["sample_token"]),
    Column("class", pl.String, fallbacks=["category", "detection_name"]),
    *(Column(name, pl.Float64) for name in "xyz"),
    Column("dx", pl.Float64, fallbacks=["length"]),
    Column("dy", pl.Float64, fallbacks=["width"]),
    Column("dz", pl.Float64, fallbacks=["height"]),
    Column("yaw", pl.Float64, unless="qw"),
    *map(optional, (*ROTATION, "vx", "vy")),
    Column("ignore", pl.Boolean, required=False, aliases=("ignored", "ignore_mask")),
)
_EGO = ("ego_x", "ego_y", "ego_yaw")
TRUTH_COLUMNS = (
    *_SHARED,
    Column("scene", pl.String, required=False),
    optional("points", "num_pts", "num_points", "lidar_points", "num_lidar_pts"),
    *map(optional, _EGO),
    EXTRAS,
)
PREDICTION_COLUMNS = (*_SHARED, Column("score", pl.Float64, fallbacks=["detection_score"]))

_BOXES_PER_SHARD = 250_000


@dataclass(frozen=True)
class BoxShard:
    samples: Sequence[str]
    truth: TablePart
    predictions: TablePart
    in_truth: frozenset[str]
    in_predictions: frozenset[str]


def plan_boxes(job: Job[BoxSettings]) -> Pending[Plan]:
    """Shards of samples in the natural order of their ids, which is the order of equal scores."""
    listed = None if job.split is None else read_split(job.split)

    def plan(truth: FlatTable, predictions: FlatTable) -> Plan:
        findings = [*truth.findings, *predictions.findings]
        if truth.blocked or predictions.blocked:
            return Plan([], findings)
        coverage = _choose_samples(job, truth, predictions, listed)
        findings += [
            check_crowding(truth.samples, job.required_truth),
            check_crowding(predictions.samples, job.predictions),
            *coverage.findings,
        ]
        if any(finding.blocks for finding in findings):
            return Plan([], findings)
        rows = sum(int(table.samples["rows"].sum()) for table in (truth, predictions))
        per_shard = _BOXES_PER_SHARD * len(coverage.samples) / max(rows, 1)
        shards = [
            BoxShard(
                cut, truth.part(cut), predictions.part(cut), truth.present, predictions.present
            )
            for cut in job.cut(sorted(coverage.samples, key=natural_key), per_shard)
        ]
        return Plan(shards, findings, partial=coverage.partial)

    return together(
        index_table(job.required_truth, TRUTH_COLUMNS, job.scratch, any_order=True),
        index_table(job.predictions, PREDICTION_COLUMNS, job.scratch, any_order=True),
        then=plan,
    )


def read_boxes(job: Job[BoxSettings], shard: BoxShard) -> Batch:
    listed = shard.truth.read()
    labels = _boxes(listed, shard.in_truth)
    predictions = _boxes(shard.predictions.read(), shard.in_predictions)
    findings = [
        *check_boxes(labels, shard.truth.place),
        *check_boxes(predictions, shard.predictions.place),
        check_duplicates(predictions, ["sample", "class", "score", *BOX], shard.predictions.place),
    ]
    samples = pl.DataFrame({"sample": shard.samples})
    if "ego_x" in shard.in_truth:
        poses = listed.group_by("sample").agg(pl.col(_EGO).drop_nulls().first())
        samples = samples.join(poses, on="sample", how="left", maintain_order="left")
    if "scene" in shard.in_truth:
        scene = pl.col("scene")
        scenes = listed.group_by("sample", maintain_order=True).agg(
            scene.drop_nulls().unique().sort()
        )
        described = pl.format(
            "{}: sample {} is in {}",
            pl.lit(job.truth),
            "sample",
            scene.list.head(5).list.join(", "),
        )
        findings.append(boxes.SEVERAL_SCENES.test(scenes, scene.list.len() > 1, described))
        samples = samples.join(
            scenes.with_columns(scene.list.first()), on="sample", how="left", maintain_order="left"
        )
    return Batch(samples, labels, predictions, findings)


def _boxes(rows: pl.DataFrame, present: frozenset[str]) -> pl.DataFrame:
    """A row with no class and no centre only declares its sample."""
    declares = pl.all_horizontal(
        pl.col("class").fill_null("") == "", pl.col(*"xyz").fill_nan(None).is_null()
    )
    rows = rows.filter(~declares).with_columns(pl.col("ignore").fill_null(False))
    if "yaw" not in present:
        rows = rows.with_columns(yaw=yaw())
    absent = {"points"} - present | (set() if {"vx", "vy"} <= present else {"vx", "vy"})
    return rows.drop(*ROTATION, *_EGO, *absent, strict=False)


def _choose_samples(
    job: Job[BoxSettings], truth: FlatTable, predictions: FlatTable, listed: Sequence[str] | None
) -> Coverage:
    """Those of the split, or else those of either table.

    The truth has no row for a sample without objects, and to leave out what is predicted there
    would raise the score.
    """
    labelled, predicted = (table.samples["sample"].to_list() for table in (truth, predictions))
    known, predicted = set(labelled), predicted_samples(job, predicted, labelled)
    if labelled and predicted and known.isdisjoint(predicted):
        clash = (
            f"{job.predictions} starts with sample {predicted[0]!r}, and {job.truth} with "
            f"{labelled[0]!r}"
        )
        return Coverage([], [boxes.NO_COMMON_SAMPLE.found([clash], examined=1)], partial=False)
    expected = list(dict.fromkeys([*labelled, *predicted])) if listed is None else listed
    coverage = cover(expected, predicted, job.settings.missing_samples, job.predictions)
    unlabelled = boxes.UNLABELLED_SAMPLES.found(
        (f"{job.truth} has no sample {each}" for each in coverage.samples if each not in known),
        examined=len(coverage.samples),
    )
    return coverage._replace(findings=[*coverage.findings, unlabelled])
