"""Matching by best IoU or least distance, within each sample and class.

Boxes are rows of `sample`, `class`, `row`, the columns `BOX` and `ignore`, in the order of `row`.
Predictions also have a `score`.
"""

from collections.abc import Callable, Iterator
from math import tau
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.box_tables import BOX
from highbeam.detection.headings import angle_between
from highbeam.detection.overlap.rotated import nearby_pairs, overlapping_pairs
from highbeam.detection.pairs import Floats, Indices
from highbeam.protocols.boxes.settings import ERRORS, BoxSettings
from highbeam.quality.result_checks import check_counts, check_matched_once
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding

_IF_GIVEN = ("vx", "vy", "points", "category")


class Overlap(NamedTuple):
    """Each prediction's best fit, and that label's position, or -1 if there is none.

    A fit is an IoU, which is 0 for no label, or a distance negated, which is then infinite.
    """

    fit: Floats
    label: Indices


def match_by_iou(batch: Batch, settings: BoxSettings) -> pl.DataFrame:
    """A record for each label and each prediction, with its outcome at every threshold.

    A prediction claims only its best counted label, taken or not, and needs an IoU strictly above
    the threshold. Of the claims on a label the highest score wins, and then the first row. Any
    other prediction is false, unless it overlaps an ignore region by more than the threshold.
    """
    predictions = batch.predictions
    labels, regions = (batch.labels.filter(ignore=flag) for flag in (False, True))
    best, excuse = (best_overlap(predictions, each, settings) for each in (labels, regions))
    ranked = np.argsort(-predictions["score"].to_numpy(), kind="stable")

    measure = "apart_m" if settings.by_distance else "iou"
    of_predictions = {
        measure: _measured(best, settings),
        "best_label": _rows_at(labels, best.label),
        f"ignore_{measure}": _measured(excuse, settings),
    }
    of_labels, of_regions = {}, {}
    for suffix, threshold in zip(
        settings.suffixes, _thresholds(predictions, settings), strict=True
    ):
        claims = ranked[(best.fit > threshold)[ranked]]
        found, first_claim = np.unique(best.label[claims], return_index=True)
        winner, taken = np.full(labels.height, -1), np.full(predictions.height, -1)
        winner[found], taken[claims[first_claim]] = claims[first_claim], found

        outcome, match = f"outcome{suffix}", f"match{suffix}"
        of_predictions[outcome] = pl.Series(["fp", "ignored", "tp"]).gather(
            np.where(taken >= 0, 2, excuse.fit > threshold)
        )
        of_predictions[match] = _rows_at(labels, taken)
        of_labels[outcome] = pl.Series(["fn", "tp"]).gather((winner >= 0).astype(int))
        of_labels[match] = _rows_at(predictions, winner)
        of_regions[outcome] = pl.lit("ignored")
        if settings.errors and suffix == settings.suffixes[0]:
            of_predictions |= _errors(predictions, labels, taken)

    def describe(boxes: pl.DataFrame) -> list[str]:
        return ["class", "sample", "row", *BOX, *(name for name in _IF_GIVEN if name in boxes)]

    records = [
        predictions.select(
            *describe(predictions), "score", kind=pl.lit("prediction"), **of_predictions
        ),
        labels.select(describe(labels), kind=pl.lit("label"), **of_labels),
        regions.select(describe(regions), kind=pl.lit("label"), **of_regions),
    ]
    first = ("class", "sample", "kind", "row", "score", *of_predictions)
    return pl.concat(records, how="diagonal").select(*first, pl.exclude(first))


def best_overlap(predictions: pl.DataFrame, labels: pl.DataFrame, settings: BoxSettings) -> Overlap:
    """Among the labels of each prediction's sample and class. Ties go to the first label."""
    by, none = ["sample", "class"], -np.inf if settings.by_distance else 0.0
    if settings.by_distance:
        reach = max((settings.by_class or {}).values() or settings.levels)
        near = nearby_pairs(predictions, labels, ["x", "y"], reach, by=by)
        pairs: Iterator[tuple[Indices, Indices, Floats]] = ((a, b, -apart) for a, b, apart in near)
    else:
        pairs = overlapping_pairs(
            predictions, labels, BOX, by=by, from_above=settings.criterion == "iou_bev"
        )
    best = Overlap(np.full(predictions.height, none), np.full(predictions.height, -1))
    for left, right, fit in pairs:
        before = best.fit[left]
        np.maximum.at(best.fit, left, fit)
        best.label[left[fit > before]] = labels.height
        highest = (fit == best.fit[left]) & (fit > none)
        np.minimum.at(best.label, left[highest], right[highest])
    return best


def check_matches(batch: Batch, records: pl.DataFrame, settings: BoxSettings) -> Iterator[Finding]:
    yield check_counts(batch, records)
    for suffix in settings.suffixes:
        hits = records.filter(pl.col(f"outcome{suffix}") == "tp", kind="prediction")
        yield check_matched_once(hits.select("sample", f"match{suffix}"))


def _thresholds(predictions: pl.DataFrame, settings: BoxSettings) -> list[float | Floats]:
    """Each matching's thresholds, negated for distances so that larger is always better."""
    sign = -1.0 if settings.by_distance else 1.0
    if not settings.by_class:
        return [sign * each for each in settings.levels]
    by_class = predictions["class"].replace_strict(settings.by_class, return_dtype=pl.Float64)
    return [sign * by_class.cast(pl.Float64).to_numpy()]


def _measured(best: Overlap, settings: BoxSettings) -> pl.Series:
    return (
        pl.Series(-best.fit).replace(np.inf, None) if settings.by_distance else pl.Series(best.fit)
    )


def _errors(
    predictions: pl.DataFrame, labels: pl.DataFrame, taken: Indices
) -> dict[str, pl.Series]:
    """Null without a match. That of the velocity is null too where either side has none."""
    partners = labels.vstack(labels.clear(1))[taken].select(pl.all().name.prefix("true "))

    def apart(*names: str) -> pl.Expr:
        x, y = (pl.col(name) - pl.col(f"true {name}") for name in names)
        return (x * x + y * y).sqrt().fill_nan(None)

    def volume(edge: Callable[[str], pl.Expr]) -> pl.Expr:
        return edge("dx") * edge("dy") * edge("dz")

    shared = volume(lambda name: pl.min_horizontal(name, f"true {name}"))
    both = volume(pl.col) + volume(lambda name: pl.col(f"true {name}"))
    moving = "vx" in predictions and "vx" in labels
    errors = predictions.hstack(partners).with_columns(
        ate=apart("x", "y"),
        ase=1 - shared / (both - shared),
        aoe=angle_between(pl.col("yaw"), pl.col("true yaw"), tau),
        ave=apart("vx", "vy") if moving else pl.lit(None, pl.Float64),
    )
    return errors.select(ERRORS).to_dict()


def _rows_at(boxes: pl.DataFrame, positions: Indices) -> pl.Series:
    """The `row` of the boxes at `positions`, and null for -1."""
    return boxes["row"].extend_constant(None, 1).gather(positions)
