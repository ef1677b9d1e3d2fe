"""The settings that tracks add to those of a table of boxes."""

from typing import Literal

from pydantic import PositiveFloat

from highbeam.tracking import BoxTableSettings, MissingSamples, SliceSettings


class TrackSettings(BoxTableSettings, SliceSettings):
    criterion: Literal["iou_3d", "iou_bev", "center_distance"] = "iou_3d"
    """How the similarity of two boxes is measured: by 3D IoU, by IoU as seen from above, or by the
    distance between their centres as seen from above."""
    zero_distance_m: PositiveFloat = 2.0
    """With `center_distance`, the distance in metres at which the similarity falls to 0; MOTA and
    IDF1 match boxes within half of it."""
    min_score: float | None = None
    """Predictions with a lower score than this are dropped before anything is matched."""
    missing_samples: MissingSamples = "few"
    """What to do with a labelled frame that has no predictions: `block` stops the run, `empty`
    counts its labels as missed, `skip` leaves out its whole scene, and `few` acts as `empty` for
    scattered gaps of up to 10% of the frames and otherwise as `block`."""
