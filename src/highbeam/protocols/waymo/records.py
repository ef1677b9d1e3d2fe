"""The match records: one row per label and prediction.

A label lists its partners with the cut-offs at which each holds, from which the official totals
follow. For the analysis, a label's `match` is the prediction with which it is first found as the
cut-off falls. A later one that displaces that prediction adds a false positive to the totals, and
so is recorded as one.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from highbeam.detection.box_tables import BOX
from highbeam.detection.pairs import Floats, Indices
from highbeam.protocols.waymo.checks import ON_EMPTY_LABELS
from highbeam.protocols.waymo.cutoffs import Matches, TooTangledError, match_at_cutoffs
from highbeam.protocols.waymo.geometry import Pairs, allowed_pairs, heading_accuracy, range_of
from highbeam.protocols.waymo.settings import CLASSES, CUTOFFS, MAX_TANGLED_PAIRS, MIN_IOU, RANGES
from highbeam.quality.result_checks import check_counts, check_matched_once
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError

PARTNERS = ("partners", "partners_in_range")
"""Among the boxes of the label's type, and among those of its range too."""

_OUTCOMES = pl.Series("outcome", ["fp", "ignored", "tp", "fn"])


def match_records(batch: Batch) -> pl.DataFrame:
    predictions, labels = batch.predictions, batch.labels
    pairs, groups, (ours, theirs) = _pairs(predictions, labels, batch.samples)
    ranges = range_of(ours), range_of(theirs)
    top = CUTOFFS.searchsorted(predictions["score"].to_numpy(), "right") - 1

    within = pairs.where(ranges[0][pairs.prediction] == ranges[1][pairs.label])
    finer = groups[0] * len(RANGES) + ranges[0], groups[1] * len(RANGES) + ranges[1]
    try:
        matchings = match_at_cutoffs(pairs, top, groups), match_at_cutoffs(within, top, finer)
    except TooTangledError as error:
        raise InputError(
            f"Frame {labels['sample'][error.label]} has {error.pairs:,} linked pairs of "
            f"overlapping boxes, and the limit is {MAX_TANGLED_PAIRS:,}. Look for repeated labels."
        ) from None

    hit, found = _first_finds(matchings[0], top, groups[0])
    excused = predictions["overlap_with_nlz"].to_numpy()
    of_predictions = predictions.select(
        "class",
        "sample",
        "row",
        "score",
        *BOX,
        "overlap_with_nlz",
        kind=pl.lit("prediction"),
        range=pl.Series(ranges[0], dtype=pl.Int8),
        cutoff=pl.Series(top, dtype=pl.Int8),
        outcome=_OUTCOMES.gather(excused.astype(int)).scatter(hit, "tp"),
        match=_sparse(predictions.height, hit, labels["row"][found]),
    )
    of_labels = labels.select(
        "class",
        "sample",
        "row",
        *BOX,
        "points",
        "level",
        *(_partners(name, each, batch) for name, each in zip(PARTNERS, matchings, strict=True)),
        kind=pl.lit("label"),
        range=pl.Series(ranges[1], dtype=pl.Int8),
        outcome=_OUTCOMES.gather(np.full(labels.height, 3)).scatter(found, "tp"),
        match=_sparse(labels.height, found, predictions["row"][hit]),
    )
    return pl.concat([of_predictions, of_labels], how="diagonal")


def check_records(batch: Batch, records: pl.DataFrame) -> Iterator[Finding]:
    yield check_counts(batch, records)
    yield check_matched_once(records.select("kind", "match").drop_nulls())
    false = records.select("sample", "class", *BOX).filter(
        (records["outcome"] == "fp") & (records["score"] >= 0.5)
    )
    on_empty = np.zeros(false.height, bool)
    if batch.arrays.height:
        on_empty[_pairs(false, batch.arrays, batch.samples)[0].prediction] = True
    place = pl.format("sample {}, {}", "sample", "class")
    yield ON_EMPTY_LABELS.test(false, pl.lit(pl.Series(on_empty)), place)


def truth_rows(records: pl.LazyFrame) -> pl.LazyFrame:
    return records.filter(kind="label").select("class", "sample", *BOX, "level")


def _pairs(
    predictions: pl.DataFrame, labels: pl.DataFrame, samples: pl.DataFrame
) -> tuple[Pairs, tuple[Indices, Indices], list[Floats]]:
    """The pairs that may match. Then, of each side, its groups by frame and type, and its boxes."""
    sides = predictions, labels
    boxes = [each.select(BOX).to_numpy(order="c") for each in sides]
    kinds = [_codes(each["class"], pl.Series(CLASSES)) for each in sides]
    frames = [_codes(each["sample"], samples["sample"]) for each in sides]
    groups = frames[0] * len(CLASSES) + kinds[0], frames[1] * len(CLASSES) + kinds[1]
    min_iou = np.array([*MIN_IOU.values()])[kinds[1]]
    return allowed_pairs(boxes[0], boxes[1], groups, min_iou), groups, boxes


def _codes(names: pl.Series, among: pl.Series) -> Indices:
    return names.cast(pl.Enum(among)).to_physical().to_numpy().astype(np.int64)


def _first_finds(matches: Matches, top: Indices, groups: Indices) -> tuple[Indices, Indices]:
    """Pairs each label that is ever found with a prediction that arrives at that very cut-off.

    That is its own partner, unless a newcomer took another label and so freed the partner.
    """
    first = np.diff(matches.label, prepend=-1) != 0
    arrives = top[matches.prediction] == matches.high
    spans = pl.DataFrame({"group": groups[matches.prediction], **matches._asdict()})
    spans = spans.with_columns(first=first, arrives=arrives)
    rank = pl.int_range(pl.len()).over("group", "high").alias("rank")
    freed = spans.filter(first=True, arrives=False).select("group", "high", "label", rank)
    newcomers = spans.filter(first=False, arrives=True).select("group", "high", "prediction", rank)
    pairs = [spans.filter("first", "arrives"), freed.join(newcomers, ["group", "high", "rank"])]
    hit, found = pl.concat(each.select("prediction", "label") for each in pairs)
    return hit.to_numpy(), found.to_numpy()


def _partners(name: str, matches: Matches, batch: Batch) -> pl.Series:
    found = batch.predictions.select("row", "yaw", "overlap_with_nlz")[matches.prediction]
    true_yaw = batch.labels["yaw"].to_numpy()[matches.label]
    spans = found.select(
        "row",
        low=pl.Series(matches.low, dtype=pl.Int8),
        high=pl.Series(matches.high, dtype=pl.Int8),
        heading_accuracy=heading_accuracy(found["yaw"].to_numpy(), true_yaw),
        overlap_with_nlz="overlap_with_nlz",
    )
    offsets = matches.label.searchsorted(np.arange(batch.labels.height + 1))
    return pl.Series(
        name, pa.LargeListArray.from_arrays(offsets, spans.to_struct().rechunk().to_arrow())
    )


def _sparse(length: int, rows: Indices, values: pl.Series) -> pl.Series:
    return values.clear(length).scatter(rows, values)
