"""The settings that tracks add to those of a table of boxes."""

from typing import Literal

from pydantic import PositiveFloat

from highbeam.tracking import BoxTableSettings, SliceSettings


class TrackSettings(BoxTableSettings, SliceSettings):
    criterion: Literal["iou_3d", "iou_bev", "center_distance"] = "iou_3d"
    zero_distance_m: PositiveFloat = 2.0
    """Where the similarity of `center_distance` has fallen to 0."""
    min_score: float | None = None
