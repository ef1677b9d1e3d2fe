"""What the trackers share: HOTA, CLEAR and Identity, with their slices, intervals and pages.

The benchmarks `tracks` and `kitti-tracking` import only these names and those of the plug-in.
"""

from highbeam.detection.box_tables import (
    SCORE,
    BoxShard,
    BoxTableSettings,
    classes,
    filters,
    mistakes,
)
from highbeam.detection.box_tables.columns import OF_SAMPLES
from highbeam.detection.box_tables.logs.report import pairing_sections, pairing_tables
from highbeam.detection.mistakes.checks import CLASS_WITHOUT_PREDICTIONS
from highbeam.detection.settings import SliceSettings
from highbeam.detection.view import Slicing, from_the_vehicle
from highbeam.formats.sample_folders import files_by_sample
from highbeam.formats.text_rows import TextRows
from highbeam.quality.coverage import cover_files
from highbeam.schemas.settings import MissingSamples
from highbeam.storage.files import stat
from highbeam.tracking.benchmark import TrackBenchmark
from highbeam.tracking.checks import check_tracks
from highbeam.tracking.pairs import EPSILON, Similar
from highbeam.tracking.records import OUTCOMES
from highbeam.tracking.similarity import IMAGE_BOX, by_distance, by_image_iou, by_iou, shares_inside

__all__ = [
    "CLASS_WITHOUT_PREDICTIONS",
    "EPSILON",
    "IMAGE_BOX",
    "OF_SAMPLES",
    "OUTCOMES",
    "SCORE",
    "BoxShard",
    "BoxTableSettings",
    "MissingSamples",
    "Similar",
    "SliceSettings",
    "Slicing",
    "TextRows",
    "TrackBenchmark",
    "by_distance",
    "by_image_iou",
    "by_iou",
    "check_tracks",
    "classes",
    "cover_files",
    "files_by_sample",
    "filters",
    "from_the_vehicle",
    "mistakes",
    "pairing_sections",
    "pairing_tables",
    "shares_inside",
    "stat",
]
