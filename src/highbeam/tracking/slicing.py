"""One class's sums by slice and scene. Only a few scenes are in memory at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection import own_metrics
from highbeam.detection.class_records import listed_in_truth
from highbeam.detection.own_metrics import OwnMetric, Values
from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.detection.slice_rules import Sliced
from highbeam.detection.slices import Partition, is_known, partition_by, partition_objects
from highbeam.detection.view import IS_LABEL, Side, Slicing
from highbeam.tracking.tallies import COLUMNS, Scenes

_ROWS_AT_ONCE = 250_000


@dataclass
class Part:
    """One class in one slice. Scenes are numbered in the order of their names.

    `sums` has a row for each of `scenes`. `own` has what each of the user's metrics takes, or None
    if it takes objects that the slice cannot place. `samples` has the scenes that the slice covers,
    and how many of the truth's samples in each.
    """

    side: Side
    samples: tuple[Indices, Floats]
    scenes: list[Indices] = field(default_factory=list)
    sums: list[Floats] = field(default_factory=list)
    own: dict[str, list[Values] | None] = field(default_factory=lambda: defaultdict(list))


Parts = Mapping[str, Part]
"""One class's parts, by the name of their slice."""

WHOLE = ""
"""The name under which `Parts` has the whole class."""


class _Cut(NamedTuple):
    """Slices that do not overlap, and the number of each row's slice, as in `Partition`."""

    names: Sequence[str]
    of_labels: Indices
    of_predictions: Indices
    side: Side = None


def scene_names(samples: pl.DataFrame) -> pl.Series:
    return samples["scene"].unique().sort()


def slice_class(sliced: Sliced, samples: pl.DataFrame, metrics: Sequence[OwnMetric]) -> Parts:
    """One class's sums in each slice, and what the user's `metrics` take of it."""
    scenes = pl.Enum(scene_names(samples))
    scene_of = samples["scene"].cast(scenes).to_physical().to_numpy().astype(np.int64)
    of_samples = [Partition([WHOLE], np.zeros(samples.height, np.int64))]
    of_samples += [partition_by(values, slicing) for slicing, values in sliced.of_samples]
    covered = _covered(of_samples, scene_of, listed_in_truth(samples))
    sides = {each.key: _side(each, sliced.rows) for each in sliced.of_objects}

    parts: dict[str, Part] = {}
    for labels, predictions in _chunks(sliced, pl.Enum(samples["sample"])):
        chunk = Scenes(labels, predictions)
        labelled, predicted = labels["place"], predictions["place"]
        in_scene = np.append(scene_of[labelled], scene_of[predicted])
        cuts = [
            *(_Cut(names, of[labelled], of[predicted]) for names, of in of_samples),
            *_by_object(sliced, sides, labels, predictions),
        ]
        for cut in cuts:
            for name in cut.names:
                if name not in parts:
                    parts[name] = Part(cut.side, covered.get(name, covered[WHOLE]))
            _add_sums([parts[name] for name in cut.names], cut, chunk, in_scene)
            for metric in metrics:
                _add_values(parts, cut, metric, labels, predictions, in_scene)
    return parts


def _covered(
    partitions: list[Partition], scene_of: Indices, listed: Mask
) -> dict[str, tuple[Indices, Floats]]:
    """`Part.samples` of each slice by sample."""
    covered = {}
    for each in partitions:
        for name, own in zip(each.names, each.members(), strict=True):
            scenes, place = np.unique(scene_of[own], return_inverse=True)
            covered[name] = scenes, np.bincount(place, listed[own]).astype(np.float64)
    return covered


def _side(slicing: Slicing, rows: pl.LazyFrame) -> Side:
    """The slicing's own side, or the labels' if no prediction has a column that it needs."""
    if slicing.side:
        return slicing.side
    schema = rows.collect_schema()
    for known in (is_known(name, schema[name]) for name in slicing.needs):
        has = dict(rows.group_by("kind").agg(known.any()).collect(engine="streaming").rows())
        if has.get("label") and not has.get("prediction", True):
            return "label"
    return None


def _chunks(sliced: Sliced, samples: pl.Enum) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The labels and the predictions of a few whole scenes, with the values that slice them."""
    rows = sliced.rows.select(
        *COLUMNS,
        *("kind", "row", "match"),
        *(each.values.alias(each.column) for each in sliced.of_objects),
        *sliced.values,
        place=pl.col("sample").cast(samples).to_physical(),
    )
    for chunk in _whole_scenes(rows):
        yield chunk.filter(IS_LABEL), chunk.filter(~IS_LABEL)


def _whole_scenes(rows: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """The last scene of a batch may go on in the next, so it is held back."""
    held: list[pl.DataFrame] = []
    for batch in rows.collect_batches(chunk_size=_ROWS_AT_ONCE):
        goes_on = pl.col("scene") == pl.last("scene")
        if not (ended := batch.filter(~goes_on)).is_empty():
            yield pl.concat([*held, ended], rechunk=True)
            held = []
        held.append(batch.filter(goes_on))
    if held:
        yield pl.concat(held, rechunk=True)


def _by_object(
    sliced: Sliced, sides: Mapping[str, Side], labels: pl.DataFrame, predictions: pl.DataFrame
) -> Iterator[_Cut]:
    """Both boxes of a match go where the label goes, unless only predictions have the property."""
    if not sliced.of_objects:
        return
    found = labels.select("place", match="row").with_row_index("label")
    hits = predictions.select("place", "match").with_row_index().join(found, ["place", "match"])
    hit, label = hits["index"].to_numpy(), hits["label"].to_numpy()
    for slicing in sliced.of_objects:
        side, column = sides[slicing.key], slicing.column
        values = [
            boxes[column] if side in (None, kind) else boxes[column].clear(boxes.height)
            for kind, boxes in (("label", labels), ("prediction", predictions))
        ]
        names, both = partition_objects(pl.concat(values), slicing)
        of_labels, of_predictions = np.split(both.copy(), [labels.height])
        if side == "prediction":
            of_labels[label] = of_predictions[hit]
        else:
            of_predictions[hit] = of_labels[label]
        yield _Cut(names, of_labels, of_predictions, side)


def _add_sums(parts: list[Part], cut: _Cut, chunk: Scenes, in_scene: Indices) -> None:
    """Adds a chunk's sums to each of the cut's `parts`. A cell is one slice in one scene."""
    span = in_scene.max() + 1
    member_of = np.append(cut.of_labels, cut.of_predictions).astype(np.int64)
    cells, cell = np.unique(member_of * span + in_scene, return_inverse=True)
    of_labels, of_predictions = np.split(cell, [len(cut.of_labels)])
    if cut.side == "prediction":
        sums = chunk.tally_predictions(of_predictions, len(cells))
    else:
        sums = chunk.tally(of_labels, of_predictions, len(cells))
    for part, own in zip(parts, Partition(cut.names, cells // span).members(), strict=True):
        if len(own):
            part.scenes.append(cells[own] % span)
            part.sums.append(sums[own])


def _add_values(
    parts: Parts,
    cut: _Cut,
    metric: OwnMetric,
    labels: pl.DataFrame,
    predictions: pl.DataFrame,
    in_scene: Indices,
) -> None:
    """Adds what one of the user's metrics takes of a chunk to each part of the cut."""
    unplaced = {None: labels.clear(), "label": predictions, "prediction": labels}[cut.side]
    whole = unplaced.filter(~pl.col("hit"))[metric.column].is_nan().all()
    values = np.append(labels[metric.column], predictions[metric.column])
    members = Partition(cut.names, np.append(cut.of_labels, cut.of_predictions)).members()
    for name, own in zip(cut.names, members, strict=True):
        if not whole:
            parts[name].own[metric.name] = None
        elif len(own) and (taken := parts[name].own[metric.name]) is not None:
            taken.append(own_metrics.gather(metric, values[own], in_scene[own]))
