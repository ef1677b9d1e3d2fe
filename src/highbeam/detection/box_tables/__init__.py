"""The one reader of flat tables of boxes, and the steps that a user's own boxes go through."""

from highbeam.detection.box_tables.columns import BOX, SCORE
from highbeam.detection.box_tables.reading import BoxShard, plan_boxes, read_boxes
from highbeam.detection.box_tables.settings import BoxTableSettings
from highbeam.detection.box_tables.validation import check_boxes, check_crowding

__all__ = [
    "BOX",
    "SCORE",
    "BoxShard",
    "BoxTableSettings",
    "check_boxes",
    "check_crowding",
    "plan_boxes",
    "read_boxes",
]
