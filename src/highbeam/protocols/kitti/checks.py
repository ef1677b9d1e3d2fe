"""The checks on KITTI objects, beyond those that parsing makes."""

from collections.abc import Iterator

import polars as pl

from highbeam.detection.recall_slots import SLOTS
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.roles import (
    HAS_BOX,
    HAS_POSITION,
    detections_tally,
    is_small,
    labels_tally,
)
from highbeam.protocols.kitti.settings import KittiSettings
from highbeam.quality.duplicates import check_duplicates
from highbeam.schemas.benchmark import Batch, Totals
from highbeam.schemas.checks import Check, Finding

_TYPE, _H, _W, _L = map(pl.col, ("type", "h", "w", "l"))

# Read in l, h, w order, a car is taller than it is long, and a person is wider than anything else.
_OUT_OF_ORDER = (
    pl.when(type="Car")
    .then(_H.gt(_L) & _H.gt(_W))
    .when(type="Pedestrian")
    .then(_W.gt(_H) & _W.gt(_L))
    .otherwise(_W.gt(1.5 * _L))
)

_WITHOUT_SIZE = pl.any_horizontal(HAS_POSITION[each] & ~HAS_BOX[each] for each in HAS_POSITION)
# A bird's-eye detector leaves out the height, and a 2D one all three sizes.
_LEFT_OUT = _H.is_in(kitti.NO_SIZE) & (
    HAS_BOX["bev"] | (_W.is_in(kitti.NO_SIZE) & _L.is_in(kitti.NO_SIZE))
)


def check_objects(batch: Batch, _: KittiSettings) -> Batch:
    detections = batch.predictions
    return batch.noting(
        *_check_lines(batch.labels, _WITHOUT_SIZE, kitti.LABEL_SIZE_ORDER),
        *_check_lines(detections, _WITHOUT_SIZE & ~_LEFT_OUT, kitti.SIZE_ORDER),
        kitti.SIZES_GIVEN.test(detections, _WITHOUT_SIZE & _LEFT_OUT, _show("h", "w", "l")),
        kitti.TALL_ENOUGH.test(detections, is_small(kitti.DIFFICULTIES["hard"]), _show("y1", "y2")),
        check_duplicates(detections, ("frame", "type", *kitti.RESULT_NUMBERS), _show()),
        kitti.ALPHAS_GIVEN.test(detections, pl.col("alpha") == kitti.NO_ALPHA, _show("alpha")),
    )


def _check_lines(lines: pl.DataFrame, flat: pl.Expr, size_order: Check) -> Iterator[Finding]:
    objects, sizes = lines.filter(_TYPE.ne(kitti.DONT_CARE)), _show("h", "w", "l")
    empty = (pl.col("x2") <= pl.col("x1")) | (pl.col("y2") <= pl.col("y1"))
    yield kitti.SIZE_NOT_POSITIVE.test(objects, flat, sizes)
    yield kitti.KNOWN_TYPES.test(objects, ~_TYPE.is_in(kitti.TYPES), _show())
    yield kitti.IMAGE_BOXES.test(objects, empty, _show(*kitti.IMAGE_BOX))
    scored = objects.filter(_TYPE.is_in(kitti.CLASSES), HAS_BOX["3d"])
    yield size_order.test(scored, _OUT_OF_ORDER, sizes)


def _show(*columns: str) -> pl.Expr:
    place = pl.format("{}, line {}: {}", "file", "line", _TYPE.str.head(40))
    values = (pl.format(f"{name}={{}}", name) for name in columns)
    return pl.concat_str(place, *values, separator=" ")


def check_support(totals: Totals) -> Iterator[Finding]:
    """Explains the figures that are null, and those that cannot reach 100."""
    absent = {
        name: [space for space in kitti.SPACES if not totals.tallies[detections_tally(name, space)]]
        for name in kitti.CLASSES
    }
    labelled = [name for name in kitti.CLASSES if totals.tallies[labels_tally(name, "hard")]]
    yield kitti.CLASSES_DETECTED.found(
        (f"{name}: {', '.join(absent[name])}" for name in labelled if absent[name]),
        examined=len(labelled),
    )
    labels = {
        f"{name}, {difficulty}": totals.tallies[labels_tally(name, difficulty)]
        for name in kitti.CLASSES
        if len(absent[name]) < len(kitti.SPACES)
        for difficulty in kitti.DIFFICULTIES
    }
    yield kitti.ENOUGH_LABELS.found(
        (
            f"{group}: {count} labels, so R40 is at most {max(count - 1, 0) / (SLOTS - 1):.1%}"
            for group, count in labels.items()
            if count < SLOTS
        ),
        examined=len(labels),
    )
