"""Flat tables of boxes with a centre, three sizes and a yaw: their columns, shards and checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import tau
from typing import Any

import polars as pl

from highbeam.detection.headings import ROTATION, yaw
from highbeam.formats.natural_order import natural_key
from highbeam.formats.splits import predicted_samples, read_split
from highbeam.formats.tables import Column, FlatTable, TablePart, optional
from highbeam.quality.coverage import Coverage, cover
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.checks import Check, Finding

BOX = ("x", "y", "z", "dx", "dy", "dz", "yaw")
"""The centre, the full sizes along the box's own axes, and radians counter-clockwise from +x."""

MAX_BOXES_PER_SAMPLE = 20_000
MAX_MAGNITUDE = 1e12

BOX_COLUMNS = (
    Column("sample", pl.String, fallbacks=["sample_token"]),
    Column("class", pl.String, fallbacks=["category", "detection_name"]),
    *(Column(name, pl.Float64) for name in "xyz"),
    Column("dx", pl.Float64, fallbacks=["length"]),
    Column("dy", pl.Float64, fallbacks=["width"]),
    Column("dz", pl.Float64, fallbacks=["height"]),
    Column("yaw", pl.Float64, unless="qw"),
    *map(optional, ROTATION),
)
SCORE = Column("score", pl.Float64, fallbacks=["detection_score"])

_SIZES = ("dx", "dy", "dz")
_BOXES_PER_SHARD = 250_000

NOT_FINITE = Check(
    "not_finite",
    "error",
    f"boxes have a value that is empty, NaN, infinite or beyond {MAX_MAGNITUDE:g}",
    "Drop those boxes, or mend the code that wrote them.",
)
SIZE_NOT_POSITIVE = Check(
    "size_not_positive",
    "error",
    "boxes have a size of zero or less",
    "dx, dy and dz are full sizes. Check the order of the columns, and drop padding boxes.",
)
NO_CLASS = Check("no_class", "error", "boxes have no class", "Give every box its class.")
TOO_MANY_BOXES = Check(
    "too_many_boxes",
    "error",
    f"samples have more than the limit of {MAX_BOXES_PER_SAMPLE:,} boxes",
    "Check that `sample` names one frame or scan, and keep the best boxes of each.",
)
SEVERAL_SCENES = Check(
    "several_scenes",
    "error",
    "samples belong to more than one scene",
    "Sample ids must be unique over all scenes. Put the scene's name in front of them.",
)
NO_COMMON_SAMPLE = Check(
    "no_common_sample",
    "error",
    "prediction tables share no sample with the truth",
    "Sample ids are text, so 000123 is not 123. Write them the same way in both tables.",
)
UNLABELLED_SAMPLES = Check(
    "unlabelled_samples",
    "warning",
    "samples are not in the truth, so their predictions are false positives",
    "That is right for samples without objects. Otherwise check the ids, or list the samples to "
    "score in a file and give it as --split.",
)
YAW_IN_DEGREES = Check(
    "yaw_in_degrees",
    "warning",
    "boxes have a yaw of more than two full turns",
    "yaw is in radians. Convert it if it is in degrees.",
    tolerance=0.05,
)


@dataclass(frozen=True)
class BoxShard:
    samples: Sequence[str]
    truth: TablePart
    predictions: TablePart
    in_truth: frozenset[str]
    in_predictions: frozenset[str]


def plan_shards(job: Job[Any], truth: FlatTable, predictions: FlatTable) -> Plan:
    """Shards of samples in the natural order of their ids, which is the order of equal scores."""
    listed = None if job.split is None else read_split(job.split)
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
        BoxShard(cut, truth.part(cut), predictions.part(cut), truth.present, predictions.present)
        for cut in job.cut(sorted(coverage.samples, key=natural_key), per_shard)
    ]
    return Plan(shards, findings, partial=coverage.partial)


def declared_boxes(rows: pl.DataFrame, present: frozenset[str]) -> pl.DataFrame:
    """The boxes, each with its yaw. A row with no class and no centre only declares its sample."""
    declares = pl.all_horizontal(
        pl.col("class").fill_null("") == "", pl.col(*"xyz").fill_nan(None).is_null()
    )
    rows = rows.filter(~declares)
    return (rows if "yaw" in present else rows.with_columns(yaw=yaw())).drop(ROTATION, strict=False)


def with_scenes(
    samples: pl.DataFrame, truth: pl.DataFrame, source: str
) -> tuple[pl.DataFrame, Finding]:
    scene = pl.col("scene")
    scenes = truth.group_by("sample", maintain_order=True).agg(scene.drop_nulls().unique().sort())
    described = pl.format(
        "{}: sample {} is in {}",
        pl.lit(source),
        "sample",
        scene.list.head(5).list.join(", "),
    )
    several = SEVERAL_SCENES.test(scenes, scene.list.len() > 1, described)
    samples = samples.join(
        scenes.with_columns(scene.list.first()), on="sample", how="left", maintain_order="left"
    )
    return samples, several


def check_boxes(
    rows: pl.DataFrame, place: pl.Expr, sizes: Check = SIZE_NOT_POSITIVE
) -> list[Finding]:
    """Checks labels or predictions. `place` names a row's place in the input."""
    unusable = {name: ~(pl.col(name).abs() <= MAX_MAGNITUDE).fill_null(False) for name in BOX}
    if "score" in rows.columns:
        unusable["score"] = ~pl.col("score").is_finite().fill_null(False)
    where = pl.format("{} (sample {})", place, "sample")

    def any_of(check: Check, faults: Mapping[str, pl.Expr]) -> Finding:
        values = (
            pl.when(fault).then(f"{name} is " + pl.col(name).cast(pl.String).fill_null("empty"))
            for name, fault in faults.items()
        )
        described = pl.concat_str(values, separator=", ", ignore_nulls=True)
        return check.test(rows, pl.any_horizontal(faults.values()), where + ": " + described)

    return [
        any_of(NOT_FINITE, unusable),
        any_of(sizes, {name: pl.col(name) <= 0 for name in _SIZES}),
        any_of(YAW_IN_DEGREES, {"yaw": (pl.col("yaw").abs() > 2 * tau) & ~unusable["yaw"]}),
        NO_CLASS.test(rows, pl.col("class").fill_null("") == "", where),
    ]


def check_crowding(samples: pl.DataFrame, source: str) -> Finding:
    """`samples` has each `sample` and its count of `rows`."""
    return TOO_MANY_BOXES.test(
        samples,
        pl.col("rows") > MAX_BOXES_PER_SAMPLE,
        pl.format("{}: sample {} has {} boxes", pl.lit(source), "sample", "rows"),
    )


def best_on_labels(batch: Batch) -> pl.DataFrame:
    """The best-scored prediction of each sample and class, with any label whose centre it shares.

    It is evidence of the faults of convention that do not move that centre, as seen from above.
    """
    return (
        batch.predictions.filter(pl.col("score") == pl.max("score").over("sample", "class"))
        .unique(["sample", "class"], keep="first", maintain_order=True)
        .join(batch.labels, on=["sample", "class"], suffix="_label", maintain_order="left_right")
        .filter(
            (_gap("x") ** 2 + _gap("y") ** 2).sqrt() < pl.min_horizontal("dx_label", "dy_label") / 2
        )
    )


def check_origin(pairs: pl.DataFrame, check: Check) -> Finding:
    """Of `best_on_labels`, those that lie half a height above or below."""
    return check.test(
        pairs,
        (_gap("z").abs() / pl.col("dz_label")).is_between(0.3, 0.7),
        pl.format(
            "sample {}, {}: the centre is {} from that of a label {} high",
            *("sample", "class", _gap("z").round(3), "dz_label"),
        ),
    )


def _gap(name: str) -> pl.Expr:
    return pl.col(name) - pl.col(f"{name}_label")


def _choose_samples(
    job: Job[Any], truth: FlatTable, predictions: FlatTable, listed: Sequence[str] | None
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
        return Coverage([], [NO_COMMON_SAMPLE.found([clash], examined=1)], partial=False)
    expected = list(dict.fromkeys([*labelled, *predicted])) if listed is None else listed
    coverage = cover(expected, predicted, job.settings.missing_samples, job.predictions)
    unlabelled = UNLABELLED_SAMPLES.found(
        (f"{job.truth} has no sample {each}" for each in coverage.samples if each not in known),
        examined=len(coverage.samples),
    )
    return coverage._replace(findings=[*coverage.findings, unlabelled])
