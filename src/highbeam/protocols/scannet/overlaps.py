"""A scene reduced to point counts, which is all that scoring needs of its masks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.schemas.benchmark import Batch

Integers = NDArray[np.int64]

VOID = -1
"""The class index of whatever belongs to none of the scored classes."""


class Segments(NamedTuple):
    """A scene's true points in groups: its instances, void regions and unassigned points.

    `of_point` gives each point's segment. The other arrays have one row per segment, by rising id.
    A segment is an instance if neither its id nor its class index is negative.
    """

    of_point: Integers
    ids: Integers
    classes: Integers


class Overlaps(NamedTuple):
    """One scene's true instances, its predicted masks, and the points that they share.

    Classes are indices. Pairs join a mask and an instance of the same class, by their positions.
    """

    instance_ids: Integers
    instance_classes: Integers
    instance_points: Integers
    mask_rows: Integers
    mask_classes: Integers
    mask_scores: NDArray[np.float64]
    mask_points: Integers
    mask_void_points: Integers
    pair_masks: Integers
    pair_instances: Integers
    pair_points: Integers


def segment(instances: Integers, classes: Integers) -> Segments:
    """Groups points by their instance id and class index, both of shape (N,).

    Instances are numbered afresh, in order, since the given ids may repeat between classes.
    """
    order = np.lexsort((classes, instances))
    keys = np.stack([instances[order], classes[order]])
    first = np.ones(len(order), dtype=bool)
    first[1:] = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
    of_point = np.empty(len(order), dtype=np.int64)
    of_point[order] = np.cumsum(first) - 1
    ids = np.where(keys[0, first] < 0, -1, np.arange(first.sum()))
    return Segments(of_point, ids, keys[1, first])


def count_overlaps(
    truth: Segments, masks: Iterable[Integers], classes: Integers, scores: NDArray[np.float64]
) -> Overlaps:
    """`masks` yields the point indices of each mask in turn, so only one is ever in memory."""
    segments = len(truth.ids)
    instances = np.flatnonzero((truth.ids >= 0) & (truth.classes >= 0))
    instance_classes, void = truth.classes[instances], truth.classes < 0
    points, void_points = np.zeros((2, len(classes)), dtype=np.int64)
    pairs: list[tuple[int, int, int]] = []
    for mask, members in enumerate(masks):
        shared = np.bincount(truth.of_point[members], minlength=segments)
        points[mask], void_points[mask] = len(members), shared[void].sum()
        shared = shared[instances]
        touched = np.flatnonzero((shared > 0) & (instance_classes == classes[mask]))
        pairs += [(mask, instance, shared[instance]) for instance in touched.tolist()]
    return Overlaps(
        truth.ids[instances],
        instance_classes,
        np.bincount(truth.of_point, minlength=segments)[instances],
        np.arange(len(classes)),
        classes,
        scores,
        points,
        void_points,
        *np.array(pairs, dtype=np.int64).reshape(-1, 3).T,
    )


_NOTHING = Overlaps._make([np.zeros(0, dtype=np.int64)] * len(Overlaps._fields))


def tabulate(scenes: Mapping[str, Overlaps], class_names: Sequence[str]) -> Batch:
    """Scenes as tables, in which an index outside `class_names` is a null `class`.

    `arrays` holds the pairs: `sample`, the prediction's `row`, `instance` and `shared_points`.
    """
    samples = pl.Series("sample", list(scenes), pl.String)
    parts = [
        scene._replace(
            pair_masks=scene.mask_rows[scene.pair_masks],
            pair_instances=scene.instance_ids[scene.pair_instances],
        )
        for scene in scenes.values()
    ]
    joined = Overlaps._make(map(np.concatenate, zip(_NOTHING, *parts, strict=True)))

    def table(sizes: list[int], **columns: NDArray[np.generic] | pl.Series) -> pl.DataFrame:
        owners = np.repeat(np.arange(len(sizes)), sizes)
        return pl.DataFrame({"sample": samples.gather(owners), **columns})

    def named(indices: Integers) -> dict[str, pl.Series]:
        names = dict(enumerate(class_names))
        return {"class": pl.Series([names.get(index) for index in indices], dtype=pl.String)}

    labels = table(
        [len(scene.instance_ids) for scene in parts],
        **named(joined.instance_classes),
        instance=joined.instance_ids,
        points=joined.instance_points,
    )
    predictions = table(
        [len(scene.mask_rows) for scene in parts],
        **named(joined.mask_classes),
        row=joined.mask_rows,
        score=joined.mask_scores.astype(np.float64),
        points=joined.mask_points,
        ignored_points=joined.mask_void_points,
    )
    pairs = table(
        [len(scene.pair_masks) for scene in parts],
        row=joined.pair_masks,
        instance=joined.pair_instances,
        shared_points=joined.pair_points,
    )
    return Batch(samples.to_frame(), labels, predictions, arrays=pairs)
