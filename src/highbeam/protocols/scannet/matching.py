"""ScanNet's filters, and its matching of predicted masks to true instances."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.protocols.scannet.settings import THRESHOLDS, ScanNetSettings
from highbeam.quality.result_checks import check_counts
from highbeam.schemas import checks
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding


def keep_classes(batch: Batch, _: ScanNetSettings) -> Batch:
    """Drops what belongs to none of the scored classes."""
    return replace(
        batch,
        labels=batch.labels.drop_nulls("class"),
        predictions=batch.predictions.drop_nulls("class"),
    )


def drop_small(batch: Batch, settings: ScanNetSettings) -> Batch:
    """Drops what has under `min_points`. A small instance's points count as ignored for its class.

    The official script also excuses a mask whose IoU with a small instance is above the threshold.
    That needs no rule here: the ignored share of such a mask is at least that IoU.
    """
    large = pl.col("points") >= settings.min_points
    on_small = (
        batch.arrays.join(batch.labels.filter(~large), on=["sample", "instance"], how="semi")
        .group_by("sample", "row")
        .agg(pl.col("shared_points").sum())
    )
    predictions = (
        batch.predictions.filter(large)
        .join(on_small, on=["sample", "row"], how="left", maintain_order="left")
        .with_columns(pl.col("ignored_points") + pl.col("shared_points").fill_null(0))
        .drop("shared_points")
    )
    return replace(batch, labels=batch.labels.filter(large), predictions=predictions)


def match_masks(batch: Batch) -> pl.DataFrame:
    """A record for each label and prediction, with its outcome at every threshold T.

    A prediction adds `tp@T` true and `fp@T` false positives to the curve, at its own score, and is
    excused if both are 0. A label has the `match@T` of its true positive, or null if missed.
    """
    labels, predictions = batch.labels, batch.predictions
    pairs = _pairs(batch)
    label, prediction, iou = (pairs[name].to_numpy() for name in ("label", "prediction", "iou"))
    label_iou, prediction_iou = np.zeros(labels.height), np.zeros(predictions.height)
    np.maximum.at(label_iou, label, iou)
    np.maximum.at(prediction_iou, prediction, iou)
    ignored_share = predictions["ignored_points"].to_numpy() / predictions["points"].to_numpy()
    scores = predictions["score"].to_list()

    of_labels: dict[str, pl.Series] = {}
    of_predictions: dict[str, NDArray[np.uint8]] = {}
    for threshold in THRESHOLDS:
        above = iou > threshold
        winners: list[int | None] = [None] * labels.height
        true = np.zeros(predictions.height, dtype=np.uint8)
        false = ((prediction_iou <= threshold) & (ignored_share <= threshold)).astype(np.uint8)
        for instance, rivals in _rivals(label[above].tolist(), prediction[above].tolist()):
            winners[instance] = winner = max(rivals, key=scores.__getitem__)
            true[winner] += 1
            for rival in rivals:
                false[rival] += rival != winner
        rows = predictions["row"].gather(pl.Series(winners, dtype=pl.UInt32))
        of_labels[f"match@{threshold:g}"] = rows
        of_predictions |= {f"tp@{threshold:g}": true, f"fp@{threshold:g}": false}

    records = [
        pl.DataFrame({**rows.to_dict(), "iou": best, **outcomes}).select(
            "class", "sample", pl.lit(kind).alias("kind"), pl.exclude("class", "sample")
        )
        for kind, rows, best, outcomes in (
            ("prediction", predictions, prediction_iou, of_predictions),
            ("label", labels, label_iou, of_labels),
        )
    ]
    return pl.concat(records, how="diagonal")


def _pairs(batch: Batch) -> pl.DataFrame:
    """The `iou` of each `label` and `prediction` that overlap, sorted by those two positions."""
    labels = batch.labels.select("sample", "instance", "points").with_row_index("label")
    predictions = batch.predictions.select("sample", "row", "points").with_row_index("prediction")
    shared = pl.col("shared_points")
    pairs: pl.DataFrame = batch.arrays
    return (
        pairs.join(labels, on=["sample", "instance"])
        .join(predictions, on=["sample", "row"])
        .with_columns(iou=shared / (pl.col("points") + pl.col("points_right") - shared))
        .sort("label", "prediction")
    )


def _rivals(labels: Sequence[int], predictions: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
    """Each instance in turn, with its unclaimed predictions, from the sorted candidate pairs.

    As in the official script, an instance claims only the first of them in file order, even when
    another has the higher score and becomes the true positive. So below an IoU of 0.5, one mask can
    count for several instances, and the order of the rows matters.
    """
    claimed: set[int] = set()
    for label, pairs in groupby(zip(labels, predictions, strict=True), key=itemgetter(0)):
        if rivals := [prediction for _, prediction in pairs if prediction not in claimed]:
            claimed.add(rivals[0])
            yield label, rivals


def check_matches(batch: Batch, records: pl.DataFrame) -> list[Finding]:
    """Every object is recorded, and there are as many true positives as instances found."""
    counts = {
        threshold: (
            records[f"tp@{threshold:g}"].sum(),
            records[f"match@{threshold:g}"].count(),
        )
        for threshold in THRESHOLDS
    }
    unequal = (
        f"{true} true positives for {found} instances at IoU {threshold:g}"
        for threshold, (true, found) in counts.items()
        if true != found
    )
    return [
        check_counts(batch, records),
        checks.LABEL_MATCHED_ONCE.found(unequal, examined=len(counts)),
    ]
