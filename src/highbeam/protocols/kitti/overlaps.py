"""Which detections overlap which labels, in the image, from above and in 3D."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.overlap.image import image_iou, share_inside
from highbeam.detection.overlap.rotated import bev_iou, iou_3d
from highbeam.detection.pairs import PAIRS_AT_ONCE, Floats, Indices, Mask, same_group_pairs
from highbeam.protocols.kitti import settings as kitti


class Edges(NamedTuple):
    """Pairs of rows that may match, ordered by detection and then by label."""

    detection: Indices
    label: Indices
    overlap: Floats

    def where(self, keep: Mask) -> "Edges":
        return Edges(self.detection[keep], self.label[keep], self.overlap[keep])


def find_edges(detections: pl.DataFrame, labels: pl.DataFrame, space: str, needed: Floats) -> Edges:
    """The pairs of one frame, of any classes, whose IoU is above what the label has `needed`."""
    iou = {"image": image_iou, "bev": bev_iou, "3d": iou_3d}[space]
    boxes = _image_boxes if space == "image" else _upright_boxes
    detected, labelled = boxes(detections), boxes(labels)
    parts = []
    for detection, label in _pairs(detections, labels):
        overlap = iou(detected[detection], labelled[label])
        parts.append(Edges(detection, label, overlap).where(overlap > needed[label]))
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


def share_in_regions(detections: pl.DataFrame, regions: pl.DataFrame) -> Floats:
    """For each detection, the largest share of its image box that one DontCare region covers."""
    detected, covering = _image_boxes(detections), _image_boxes(regions)
    share = np.zeros(detections.height)
    for detection, region in _pairs(detections, regions):
        np.maximum.at(share, detection, share_inside(detected[detection], covering[region]))
    return share


def _pairs(left: pl.DataFrame, right: pl.DataFrame) -> Iterator[tuple[Indices, Indices]]:
    """The pairs within each frame, in at least one chunk of bounded size."""
    left_frames, right_frames = left["frame"].to_numpy(), right["frame"].to_numpy()
    step = PAIRS_AT_ONCE // int(np.bincount(right_frames).max(initial=1))
    for start in range(0, max(left.height, 1), step):
        rows, others = same_group_pairs(left_frames[start : start + step], right_frames)
        yield start + rows, others


def _image_boxes(objects: pl.DataFrame) -> Floats:
    return objects.select(kitti.IMAGE_BOX).to_numpy(order="c")


def _upright_boxes(objects: pl.DataFrame) -> Floats:
    """From the camera frame, where y points down to the bottom face, to one with z up."""
    up = pl.col("h") / 2 - pl.col("y")
    boxes = objects.select("x", "z", up.alias("up"), "l", "w", "h", -pl.col("ry"))
    return boxes.to_numpy(order="c")
