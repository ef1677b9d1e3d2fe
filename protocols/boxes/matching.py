"""Matching by best IoU, within each sample and class.

Boxes are rows of `sample`, `class`, `row`, the columns `BOX` and `ignore`, in the order of `row`.
Predictions also have a `score`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.overlap.rotated import overlapping_pairs
from highbeam.detection.pairs import Floats, Indices
from highbeam.protocols.boxes.settings import BOX, BoxSettings
from highbeam.quality.result_checks import check_counts, check_matched_once
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding


class Overlap(NamedTuple):
    """Each prediction's highest IoU, and that label's position. 0 and -1 if it touches none."""

    iou: Floats
    label: Indices


def match_by_iou(batch: Batch, settings: BoxSettings) -> pl.DataFrame:
    """A record for each label and each prediction, with its outcome at every threshold.

    A prediction claims only its best counted label, taken or not, and needs an IoU strictly above
    the threshold. Of the claims on a label the highest score wins, and then the first row. Any
    other prediction is false, unless it overlaps an ignore region by more than the threshold.
    """
    predictions = batch.predictions
    labels, regions = (batch.labels.filter(ignore=flag) for flag in (False, True))
    best, excuse = best_overlap(predictions, labels), best_overlap(predictions, regions)
    ranked = np.argsort(-predictions["score"].to_numpy(), kind="stable")

    of_predictions = {
        "iou": pl.Series(best.iou),
        "best_label": _rows_at(labels, best.label),
        "ignore_iou": pl.Series(excuse.iou),
    }
    of_labels, of_regions = {}, {}
    for suffix, threshold in zip(
        settings.suffixes, _thresholds(predictions, settings), strict=True
    ):
        claims = ranked[(best.iou > threshold)[ranked]]
        found, first_claim = np.unique(best.label[claims], return_index=True)
        winner, taken = np.full(labels.height, -1), np.full(predictions.height, -1)
        winner[found], taken[claims[first_claim]] = claims[first_claim], found

        outcome, match = f"outcome{suffix}", f"match{suffix}"
        of_predictions[outcome] = pl.Series(["fp", "ignored", "tp"]).gather(
            np.where(taken >= 0, 2, excuse.iou > threshold)
        )
        of_predictions[match] = _rows_at(labels, taken)
        of_labels[outcome] = pl.Series(["fn", "tp"]).gather((winner >= 0).astype(int))
        of_labels[match] = _rows_at(predictions, winner)
        of_regions[outcome] = pl.lit("ignored")

    identity = ("class", "sample", "row", *BOX)
    records = [
        predictions.select(*identity, "score", kind=pl.lit("prediction"), **of_predictions),
        labels.select(*identity, kind=pl.lit("label"), **of_labels),
        regions.select(*identity, kind=pl.lit("label"), **of_regions),
    ]
    return pl.concat(records, how="diagonal").select(
        "class", "sample", "kind", "row", "score", *of_predictions, *BOX
    )


def best_overlap(predictions: pl.DataFrame, labels: pl.DataFrame) -> Overlap:
    """Among the labels of each prediction's sample and class. Ties go to the first label."""
    best = Overlap(np.zeros(predictions.height), np.full(predictions.height, -1))
    for left, right, iou in overlapping_pairs(predictions, labels, BOX, by=["sample", "class"]):
        before = best.iou[left]
        np.maximum.at(best.iou, left, iou)
        best.label[left[iou > before]] = labels.height
        highest = (iou == best.iou[left]) & (iou > 0)
        np.minimum.at(best.label, left[highest], right[highest])
    return best


def check_matches(batch: Batch, records: pl.DataFrame, settings: BoxSettings) -> Iterator[Finding]:
    yield check_counts(batch, records)
    for suffix in settings.suffixes:
        hits = records.filter(pl.col(f"outcome{suffix}") == "tp", kind="prediction")
        yield check_matched_once(hits.select("sample", f"match{suffix}"))


def _thresholds(predictions: pl.DataFrame, settings: BoxSettings) -> list[float | Floats]:
    if not settings.iou_per_class:
        return list(settings.iou_thresholds)
    by_class = predictions["class"].replace_strict(settings.iou_per_class, return_dtype=pl.Float64)
    return [by_class.cast(pl.Float64).to_numpy()]


def _rows_at(boxes: pl.DataFrame, positions: Indices) -> pl.Series:
    """The `row` of the boxes at `positions`, and null for -1."""
    return boxes["row"].extend_constant(None, 1).gather(positions)
