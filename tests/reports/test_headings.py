"""The benchmarks' tables head their columns alike: in lower case, but for metrics' names."""

from collections import defaultdict

import polars as pl
import pytest

from highbeam.reports import keypoints, kitti, lyft, scannet, shapenetpart
from highbeam.schemas.kitti import KittiSettings
from highbeam.schemas.scannet import ScanNetSettings

METRICS = defaultdict(float)
PIXELS = pl.DataFrame(dict.fromkeys(lyft.COUNTS, 1))
GROUPS = pl.DataFrame(
    {"detector": "ISS", "radius": 6.0, "noise": 0.1, "pairs": 1}
    | dict.fromkeys(keypoints.MEASURES, 1.0)
)


@pytest.mark.parametrize(
    "table",
    [
        kitti.precision_table(METRICS, KittiSettings()),
        scannet.class_table({}, METRICS, ScanNetSettings()),
        shapenetpart.category_table({}, METRICS),
        lyft.class_table({"car": PIXELS, "road": PIXELS}, METRICS),
        keypoints.summary_table(GROUPS),
    ],
    ids=lambda table: table.title,
)
def test_plain_words_are_not_capitalised(table):
    assert [name for name in table.columns if name[1:].islower() and name[0].isupper()] == []
