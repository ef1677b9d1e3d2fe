"""The benchmarks' tables head their columns alike: in lower case, but for metrics' names."""

from collections import defaultdict

import polars as pl
import pytest

from highbeam.protocols.keypoints import report
from highbeam.protocols.kitti import report as kitti
from highbeam.protocols.kitti.settings import KittiSettings
from highbeam.protocols.lyft import report as lyft
from highbeam.protocols.scannet import report as scannet
from highbeam.protocols.scannet.settings import ScanNetSettings
from highbeam.protocols.shapenetpart import report as shapenetpart

METRICS = defaultdict(float)
PIXELS = pl.DataFrame(dict.fromkeys(lyft.COUNTS, 1))
GROUPS = pl.DataFrame(
    {"detector": "ISS", "radius": 6.0, "noise": 0.1, "pairs": 1}
    | dict.fromkeys(report.MEASURES, 1.0)
)


@pytest.mark.parametrize(
    "table",
    [
        kitti.precision_table(METRICS, KittiSettings()),
        scannet.class_table({}, METRICS, ScanNetSettings()),
        shapenetpart.category_table({}, METRICS),
        lyft.class_table({"car": PIXELS, "road": PIXELS}, METRICS),
        report.summary_table(GROUPS),
    ],
    ids=lambda table: table.title,
)
def test_plain_words_are_not_capitalised(table):
    assert [name for name in table.columns if name[1:].islower() and name[0].isupper()] == []
