"""The checks that tracking adds to those of detection."""

from collections.abc import Iterator

import polars as pl

from highbeam.detection.box_tables.validation import check_lasting_tracks
from highbeam.protocols.nuscenes import validation
from highbeam.protocols.nuscenes.checks import UNKNOWN_CLASS
from highbeam.protocols.nuscenes.filters import label_class
from highbeam.protocols.nuscenes.mistakes import recognise_misplacement
from highbeam.protocols.nuscenes.settings import RACK
from highbeam.protocols.nuscenes_tracking.settings import TrackingSettings
from highbeam.protocols.nuscenes_tracking.tracks import with_scenes
from highbeam.quality.coverage import check_any_label, check_any_prediction
from highbeam.quality.result_checks import check_counts, check_matched_once
from highbeam.schemas.benchmark import Batch, Totals
from highbeam.schemas.checks import Check, Finding
from highbeam.schemas.profile import Rule

MALFORMED_BOX = Check(
    "malformed_box",
    "error",
    "boxes lack a field or hold the wrong type",
    "A box needs sample_token, translation [x, y, z], size [width, length, height], "
    "rotation [w, x, y, z], tracking_id, tracking_name and tracking_score.",
)
DETECTION_SUBMISSION = Check(
    "detection_submission",
    "error",
    "boxes look like those of a detection submission",
    "Score it with the benchmark nuscenes, or give your tracker's output.",
)
BAD_SCORE = Check(
    "bad_score",
    "error",
    "predictions have a missing, NaN or infinite score",
    "Give every box a finite score. A track is scored by their mean.",
)
UNTRACKED_CLASS = Check(
    "untracked_class",
    "error",
    "predictions are of a class that is not tracked",
    "The official server refuses them. Leave them out, or let --set other_classes=drop do it.",
)
NO_ID = Check("no_id", "error", "boxes have a missing or empty id", "Give each its track's id.")
REPEATED_ID = Check(
    "repeated_id",
    "error",
    "boxes have an id that an earlier box of their sample has",
    "An id names one object. If each class has a tracker of its own, put the class into the id.",
)
CLASS_CHANGES = Check(
    "class_changes",
    "warning",
    "ids have boxes of more than one class",
    "As in the devkit, each is one track for its score and its gaps, and each box is matched in "
    "its own class. If they are different objects, give them different ids.",
)
IDS_NEVER_LAST = Check(
    "ids_never_last",
    "mistake",
    "predictions have an id that no other sample of their scene has",
    "The ids seem to change in every frame. Every match is then a switch, and AMOTA is near 0.",
    tolerance=0.9,
    min_examined=10,
)
REUSED_ID = Check(
    "reused_id",
    "warning",
    "matched ids jump to another object, far from the one before",
    "Ids seem to be reused, or to be places in a list. The frames between are filled with false "
    "boxes, and both objects share one score. Never use an id again within a scene.",
    tolerance=0.05,
    min_examined=10,
)
UNSLICED_TAG = Check(
    "unsliced_tag",
    "warning",
    "tags change within a scene or hold many different numbers, and give no slices",
    "Tracks run through a whole scene, so tag whole scenes, with a few values.",
)

_FAR_M = 15.0
_ID = pl.format("scene {}, id '{}'", "scene", "track")


def check_labels(
    labels: pl.DataFrame, place: pl.Expr, settings: TrackingSettings
) -> Iterator[Finding]:
    yield from validation.check_labels(labels, place, settings)
    yield from _check_ids(labels.filter(label_class(settings).is_in(settings.classes)), place)


def check_predictions(
    predictions: pl.DataFrame, samples: int, place: pl.Expr, settings: TrackingSettings
) -> Iterator[Finding]:
    yield from validation.check_geometry(predictions, place)
    yield BAD_SCORE.test(predictions, ~pl.col("score").is_finite().fill_null(False), place)
    category, tracked = pl.col("category"), settings.classes
    others = set(settings.category_map.values()) - {RACK, *tracked}
    unknown = ~category.is_in([*tracked, *others]).fill_null(False)
    yield UNKNOWN_CLASS.test(predictions, unknown, validation.show(place, "class", "category"))
    if settings.other_classes == "block":
        counts = predictions.filter(category.is_in(others)).group_by(category).len().sort(category)
        lines = tuple(f"{name}: {count:,} boxes" for name, count in counts.iter_rows())
        yield Finding(UNTRACKED_CLASS, predictions.height, int(counts["len"].sum()), lines)
    yield from _check_ids(predictions.filter(category.is_in(tracked)), place)
    yield validation.check_box_counts(predictions, samples, place, settings)


def _check_ids(boxes: pl.DataFrame, place: pl.Expr) -> Iterator[Finding]:
    absent = pl.col("track").fill_null("") == ""
    yield NO_ID.test(boxes, absent, place)
    repeated = ~absent & ~pl.struct("sample_index", "track").is_first_distinct()
    yield REPEATED_ID.test(boxes, repeated, validation.show(place, "id", "track"))


def recognise_mistakes(batch: Batch, settings: TrackingSettings) -> Batch:
    boxes = with_scenes(batch.predictions.select("sample_index", "track", "category"), batch)
    ids = boxes.group_by("scene", "track", maintain_order=True).agg(
        pl.len(), classes=pl.col("category").n_unique()
    )
    lasting = batch.samples.filter(pl.col("scene").is_duplicated())["scene"].unique()
    ids_there = ids.filter(pl.col("scene").is_in(lasting.implode()))
    alone = IDS_NEVER_LAST.test(ids_there, pl.col("len") == 1, _ID)
    labels = batch.labels.filter(label_class(settings).is_in(settings.classes))
    places = batch.samples.select("scene", "sample")[labels["sample_index"]]
    return recognise_misplacement(batch, settings).noting(
        check_lasting_tracks(places.with_columns(labels["track"])),
        CLASS_CHANGES.test(ids, pl.col("classes") > 1, _ID),
        Finding(IDS_NEVER_LAST, int(ids_there["len"].sum()), alone.failed, alone.examples),
    )


def check_records(batch: Batch, records: pl.DataFrame) -> Iterator[Finding]:
    """On the first pass's records, which are matched with no threshold."""
    yield check_counts(batch, records)
    matched = records.filter(kind="prediction").drop_nulls("label_track")
    yield check_matched_once(matched.select("sample", "label_track"))

    def step(name: str) -> pl.Expr:
        return pl.col(name) - pl.col(name).shift()

    jump_m = (step("x") ** 2 + step("y") ** 2).sqrt()
    elsewhere = pl.col("label_track") != pl.col("label_track").shift()
    own = matched.filter(~pl.col("filled")).sort("scene", "predicted_track", "timestamp")
    same_id = pl.struct("scene", "predicted_track").is_first_distinct().not_()
    ids = (
        own.with_columns(jump_m=pl.when(same_id & elsewhere).then(jump_m))
        .group_by("scene", track="predicted_track", maintain_order=True)
        .agg(pl.col("jump_m").max())
    )
    jump = pl.format("{}: {} m", _ID, pl.col("jump_m").round(1))
    yield REUSED_ID.test(ids, pl.col("jump_m") > _FAR_M, jump)


def check_totals(totals: Totals, settings: TrackingSettings) -> Iterator[Finding]:
    yield check_any_prediction(totals, settings)
    hint = "One counts if it is of a tracked class, and in range. In the ego frame, set frame=ego."
    yield check_any_label(totals.counts[-1].labels, totals, hint)


def rules(settings: TrackingSettings) -> Iterator[Rule]:
    yield validation.known_categories(settings)
