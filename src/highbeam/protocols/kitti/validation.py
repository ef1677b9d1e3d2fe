"""The checks on KITTI objects, beyond those that parsing makes."""

from collections.abc import Iterator

import polars as pl

from highbeam.detection.mistakes import Recogniser
from highbeam.detection.recall_slots import SLOTS
from highbeam.protocols.kitti import checks, view
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.roles import (
    HAS_BOX,
    HAS_POSITION,
    detections_tally,
    is_small,
    labels_tally,
)
from highbeam.protocols.kitti.settings import KittiSettings
from highbeam.schemas.benchmark import Batch, Totals
from highbeam.schemas.checks import Check, Finding

_TYPE, _H, _W, _L = map(pl.col, ("type", "h", "w", "l"))

# In another order a car is taller or far wider than it is long, and a person is wider than tall.
_OUT_OF_ORDER = (
    pl.when(type="Car")
    .then(_H.gt(_L) & _H.gt(_W) | _W.gt(1.5 * _L))
    .when(type="Pedestrian")
    .then(_W.gt(_H) & _W.gt(_L))
    .otherwise(_W.gt(1.5 * _L))
)
_LEVEL_M = 3.0
"""How far above or below a sensor the road's objects are, at most."""

_WITHOUT_SIZE = pl.any_horizontal(HAS_POSITION[each] & ~HAS_BOX[each] for each in HAS_POSITION)
# A bird's-eye detector leaves out the height, and a 2D one all three sizes.
_LEFT_OUT = _H.is_in(kitti.NO_SIZE) & (
    HAS_BOX["bev"] | (_W.is_in(kitti.NO_SIZE) & _L.is_in(kitti.NO_SIZE))
)


recognise_mistakes = Recogniser(
    columns={
        "sample": pl.col("frame"),
        "class": _TYPE,
        **dict(zip(("x", "y", "z", "dx", "dy", "dz", "yaw"), view.box().values(), strict=True)),
    },
    classes=kitti.CLASSES,
    remedies={
        "size_order": checks.SIZES_IN_ORDER,
        "width_length_swapped": checks.SIZES_IN_ORDER,
        "wrong_frame": checks.IN_CAMERA_FRAME,
        "origin_differs": "x, y and z are the centre of a box's bottom face, and y points down.",
        "yaw_in_degrees": "ry is in radians. Convert it if it is in degrees.",
        **dict.fromkeys(
            (
                "yaw_off_by_90_degrees",
                "yaw_mirrored_in_ego_frame",
                "yaw_mirrored_and_turned_in_ego_frame",
            ),
            "ry runs clockwise from the camera's x axis, seen from above. From a yaw in the "
            "lidar's frame, it is -yaw - pi/2.",
        ),
    },
    without=["class_without_predictions"],  # `unscored_metrics` says so, in KITTI's terms.
)


def check_objects(batch: Batch, _: KittiSettings) -> Batch:
    detections, scored = batch.predictions, batch.labels.filter(_TYPE.is_in(kitti.CLASSES))
    # A person is about as wide as long, and so looks sound in h, l, w order too.
    telling = scored.filter(HAS_BOX["3d"], _TYPE.ne("Pedestrian") | _OUT_OF_ORDER)
    sure = detections.filter(pl.col("score") >= 0.5)["frame"].implode()
    frame = pl.int_range(pl.len())
    emptied = frame.is_in(sure) & ~frame.is_in(batch.labels["frame"].implode())
    return batch.noting(
        checks.EMPTIED_LABELS.test(batch.samples, emptied, pl.format("frame {}", "sample")),
        *_check_lines(batch.labels, _WITHOUT_SIZE, checks.LABEL_LIDAR_FRAME),
        *_check_lines(detections, _WITHOUT_SIZE & ~_LEFT_OUT, checks.LIDAR_FRAME),
        checks.TRUNCATION.test(scored, pl.col("truncation").round(2) > 1, _show("truncation")),
        checks.LABEL_SIZE_ORDER.test(telling, _OUT_OF_ORDER, _show("h", "w", "l")),
        checks.SIZES_GIVEN.test(detections, _WITHOUT_SIZE & _LEFT_OUT, _show("h", "w", "l")),
        checks.TALL_ENOUGH.test(
            detections, is_small(kitti.DIFFICULTIES["hard"]), _show("y1", "y2")
        ),
        checks.ALPHAS_GIVEN.test(detections, pl.col("alpha") == kitti.NO_ALPHA, _show("alpha")),
    )


def _check_lines(lines: pl.DataFrame, flat: pl.Expr, lidar_frame: Check) -> Iterator[Finding]:
    objects = lines.filter(_TYPE.ne(kitti.DONT_CARE))
    scored = objects.filter(_TYPE.is_in(kitti.CLASSES))
    empty = (pl.col("x2") <= pl.col("x1")) | (pl.col("y2") <= pl.col("y1"))
    yield checks.SIZE_NOT_POSITIVE.test(scored, flat, _show("h", "w", "l"))
    yield checks.KNOWN_TYPES.test(objects, ~_TYPE.is_in(kitti.TYPES), _show())
    yield checks.IMAGE_BOXES.test(objects, empty, _show(*kitti.IMAGE_BOX))
    # Of y and z, the one that stays small is the vertical axis.
    level_y, level_z = (pl.col(name).abs() < _LEVEL_M for name in "yz")
    telling = scored.filter(HAS_BOX["3d"], level_y != level_z)
    yield lidar_frame.test(telling, level_z, _show("x", "y", "z"))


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
    yield checks.CLASSES_DETECTED.found(
        (f"{name}: {', '.join(absent[name])}" for name in labelled if absent[name]),
        examined=len(labelled),
    )
    labels = {
        f"{name}, {difficulty}": totals.tallies[labels_tally(name, difficulty)]
        for name in kitti.CLASSES
        if len(absent[name]) < len(kitti.SPACES)
        for difficulty in kitti.DIFFICULTIES
    }
    yield checks.ENOUGH_LABELS.found(
        (
            f"{group}: {count} labels, so R40 is at most {max(count - 1, 0) / (SLOTS - 1):.1%}"
            for group, count in labels.items()
            if count < SLOTS
        ),
        examined=len(labels),
    )
