"""KITTI's two matching passes, reduced to records that add up over any set of frames.

An object has nine records, one for each space and difficulty. A detection's `delta_` columns say
how the totals change once the threshold falls to its score, so the totals at any threshold are the
sums over the detections that reach it. Each adds one true positive, one false positive or nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.detection.pairs import Floats, Mask
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.assignment import assign
from highbeam.protocols.kitti.overlaps import Edges, find_edges, share_in_regions
from highbeam.protocols.kitti.roles import is_counted, is_small
from highbeam.protocols.kitti.settings import KittiSettings
from highbeam.quality.result_checks import check_counts, check_matched_once
from highbeam.schemas import checks
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding

LOOSE_COLUMNS = ("outcome", "match", "iou", "delta_tp", "delta_fp", "sets_cutoff", "finds")

_OUTCOMES = pl.Series(["tp", "fp", "fn", "ignored"])
_TP, _FP, _FN, _IGNORED = range(4)
_OBJECT = ("class", "sample", "kind", "row", "line", "type", *kitti.RESULT_NUMBERS)
_ONE_MATCHING = (pl.col("space") == "image") & (pl.col("difficulty") == "hard")

Columns = dict[str, NDArray[Any]]
"""One matching's values for the labels and then the detections."""


def match_frames(batch: Batch, settings: KittiSettings) -> pl.DataFrame:
    """The records of a batch, in the order of frame, kind, row, space and difficulty."""
    labels, detections = batch.labels, batch.predictions
    in_regions = share_in_regions(detections, batch.arrays)
    matchings = []
    for space in kitti.SPACES:
        needed = {end: _min_overlaps(labels, space, end, settings) for end in ("", kitti.LOOSE)}
        loose = find_edges(detections, labels, space, needed[kitti.LOOSE])
        edges = loose.where(loose.overlap > needed[""][loose.label])
        # A DontCare region has no 3D box, so it excuses nothing in BEV and 3D.
        excused = (in_regions > _min_overlaps(detections, space, "", settings)) & (space == "image")
        for difficulty in kitti.DIFFICULTIES.values():
            own = other = _match(labels, detections, edges, excused, difficulty)
            if len(loose.label) > len(edges.label):
                other = _match(labels, detections, loose, excused, difficulty)
            matchings.append(own | {name + kitti.LOOSE: other[name] for name in LOOSE_COLUMNS})
    return _records(batch, matchings)


def _min_overlaps(
    objects: pl.DataFrame, space: str, ending: str, settings: KittiSettings
) -> Floats:
    by_class = {name: settings.min_overlap(name, space, ending) for name in kitti.CLASSES}
    return objects["class"].replace_strict(by_class, default=1, return_dtype=pl.Float64).to_numpy()


def _match(
    labels: pl.DataFrame,
    detections: pl.DataFrame,
    edges: Edges,
    excused: Mask,
    difficulty: kitti.Difficulty,
) -> Columns:
    counted = labels.select(is_counted(difficulty)).to_series().to_numpy()
    small = detections.select(is_small(difficulty)).to_series().to_numpy()
    scores, count = detections["score"].to_numpy(), detections.height
    classes = labels["class"].gather(edges.label), detections["class"].gather(edges.detection)
    live = classes[0].eq_missing(classes[1]).to_numpy() & ~small[edges.detection]
    sets_cutoff = _choose_cutoffs(labels, edges, live, small, counted, scores)

    # Pass 2 goes by overlap. A small detection is a label's last choice and changes no count.
    edges = edges.where(live)
    assignment = assign(edges, edges.overlap, scores)
    is_hit, false_if_free = counted[edges.label], ~small & ~excused
    turn = labels["alpha"].to_numpy()[edges.label] - detections["alpha"].to_numpy()[edges.detection]
    deltas = {
        "delta_tp": assignment.change_in(1.0 * is_hit, count),
        "delta_fp": false_if_free
        - assignment.change_in(1.0 * false_if_free[edges.detection], count),
        "delta_similarity": assignment.change_in(is_hit * (1 + np.cos(turn)) / 2, count),
        "sets_cutoff": sets_cutoff,
        "finds": assignment.change_in(
            is_hit * (labels["row"].to_numpy()[edges.label] + 1.0), count
        ),
    }

    held = assignment.held
    ends = np.stack([edges.label[held], labels.height + edges.detection[held]])
    outcome = np.append(np.where(counted, _FN, _IGNORED), np.where(false_if_free, _FP, _IGNORED))
    outcome[ends] = np.where(is_hit[held], _TP, _IGNORED)
    partner, overlap = np.full((2, len(outcome)), np.nan)
    partner[ends] = np.append(labels["row"], detections["row"])[ends[::-1]]
    overlap[ends] = edges.overlap[held]
    padded = {name: np.pad(values, (labels.height, 0)) for name, values in deltas.items()}
    return {"outcome": outcome, "match": partner, "iou": overlap, **padded}


def _choose_cutoffs(
    labels: pl.DataFrame, edges: Edges, live: Mask, small: Mask, counted: Mask, scores: Floats
) -> Mask:
    """Pass 1, which goes by score: the detections whose score may become a cut-off."""
    chosen = np.zeros(len(scores), np.bool_)
    # Class by class, because one small detection can be taken once in each.
    for name in kitti.CLASSES:
        usable = (labels["class"] == name).to_numpy()[edges.label] & (live | small[edges.detection])
        own = edges.where(usable)
        held = assign(own, scores[own.detection], scores).held
        detection = own.detection[held]
        chosen[detection[counted[own.label[held]] & ~small[detection]]] = True
    return chosen


def _records(batch: Batch, matchings: list[Columns]) -> pl.DataFrame:
    kinds = {"label": batch.labels, "prediction": batch.predictions}
    objects = (
        pl.concat([rows.with_columns(kind=pl.lit(k)) for k, rows in kinds.items()], how="diagonal")
        .with_columns(sample=pl.lit(batch.samples["sample"]).gather("frame"))
        .with_row_index()
        .drop_nulls("class")
        .sort("frame", "index")
    )
    order = objects["index"].to_numpy()
    each, matching = np.divmod(np.arange(len(order) * len(matchings)), len(matchings))
    names = pl.DataFrame(kitti.MATCHINGS, ["space", "difficulty"], orient="row")
    values = {
        name: np.column_stack([columns[name] for columns in matchings])[order].ravel()
        for name in matchings[0]
    }
    records = objects.select(_OBJECT)[each].hstack(names[matching]).hstack(pl.DataFrame(values))
    return records.with_columns(
        *(pl.lit(_OUTCOMES).gather(name).alias(name) for name in ("outcome", "outcome_loose")),
        pl.col("^match.*$").fill_nan(None).cast(pl.Int64),
        pl.col("^iou.*$").fill_nan(None),
        pl.col("^delta_[tf]p.*$").cast(pl.Int32),
        pl.col("^finds.*$").cast(pl.Int64).replace(0, None) - 1,
        pl.when(space="image").then("delta_similarity"),
    )


def check_records(batch: Batch, records: pl.DataFrame) -> Iterator[Finding]:
    scored = replace(batch, predictions=batch.predictions.drop_nulls("class"))
    yield check_counts(scored, records.select("kind", "space", "difficulty").filter(_ONE_MATCHING))
    taken = records.lazy().filter(kind="prediction", outcome="tp")
    yield check_matched_once(taken.select("sample", "space", "difficulty", "match").collect())
    outcomes = records.filter(kind="prediction")["outcome"]
    totals = {
        name: (records[f"delta_{name}"].sum(), outcomes.eq(name).sum()) for name in ("tp", "fp")
    }
    yield checks.COUNTS_ADD_UP.found(
        (
            f"delta_{name} adds up to {summed}, and {recorded} detections are {name}"
            for name, (summed, recorded) in totals.items()
            if summed != recorded
        ),
        examined=len(totals),
    )


def truth_rows(records: pl.LazyFrame) -> pl.LazyFrame:
    labels = records.filter(_ONE_MATCHING, kind="label")
    return labels.select("class", "sample", "type", *kitti.LABEL_NUMBERS)
