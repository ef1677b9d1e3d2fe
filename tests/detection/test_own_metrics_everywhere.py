"""Metrics of one's own, and the rule on unknown values, in each official benchmark."""

import polars as pl
import pytest

from highbeam.protocols.kitti import Kitti
from highbeam.protocols.waymo import Waymo
from highbeam.schemas.errors import InputError
from highbeam.synthetic import waymo
from tests.detection.warehouse_runs import figures_in
from tests.kitti_files import line, write_frames
from tests.nuscenes_cases import box, scored
from tests.plain_runs import run_plainly

METRICS = [
    {"name": "worst", "of": "ate", "take": "p100"},
    {"name": "paired", "of": "ate", "take": "count"},
    {"name": "missed", "where": "kind = 'label' AND NOT hit", "take": "count"},
]


def own(metrics, ending=""):
    return [metrics[each["name"] + ending] for each in METRICS]


def test_nuscenes():
    labels = [box(0), box(10), box(20), box(0, 9, "bus")]
    metrics = scored(labels, [box(0.5), box(10.25), box(1, 9, "bus")], metrics=METRICS).metrics
    assert (own(metrics), own(metrics, "/car")) == ([1, 3, 1], [0.5, 2, 1])
    assert own(metrics, "/barrier") == [None, 0, 0]


def test_kitti(tmp_path):
    labels = [[line(), line(x=9), line("Van", x=-9)], [line("Pedestrian")]]
    results = [[line(x=0.25, score=1), line(x=-9, score=1)], [line("Pedestrian", score=1)]]
    folders = write_frames(tmp_path, labels, results).values()
    metrics = run_plainly(Kitti, *folders, metrics=METRICS).metrics
    assert (own(metrics), own(metrics, "/Pedestrian")) == ([0.25, 2, 1], [0, 1, 0])


def test_kitti_results_without_positions_have_only_recalls_by_distance(tmp_path):
    flat = dict.fromkeys("xyz", -1000) | dict.fromkeys("hwl", -1)
    results = [[line(**flat, score=0.5), line(**flat, x1=300, x2=400, score=1)]]
    run = run_plainly(Kitti, *write_frames(tmp_path, [[line()]], results).values())
    assert figures_in(run, "distance=20-30") == {"recall_3d": 0, "recall_3d_Car": 0}


def test_waymo(tmp_path):
    paths = [str(tmp_path / name) for name in ("gt.bin", "p.bin")]
    waymo.write_frames(waymo.make_frames(4, 20, 40, reach_m=45), *paths, per_segment=4)
    run = run_plainly(Waymo, *paths, metrics=METRICS)
    labels = run.records.filter(kind="label")
    pairs = run.records.filter(kind="prediction").join(
        labels, left_on=["sample", "match"], right_on=["sample", "row"]
    )
    apart = pairs.select(sum((pl.col(n) - pl.col(f"{n}_right")) ** 2 for n in "xy").sqrt().max())
    wanted = [apart.item(), pairs.height, labels.filter(outcome="fn").height]
    assert own(run.metrics) == pytest.approx(wanted)
    assert min(wanted) > 0


@pytest.mark.parametrize("value", ["no", "by hand"])
def test_a_tag_cannot_say_which_samples_the_truth_lists(tmp_path, value):
    folders = write_frames(tmp_path, [[line()]], [[line(x=9, score=1)]]).values()
    (tags := tmp_path / "tags.csv").write_text(f"sample,labelled\n000000,{value}\n")
    with pytest.raises(InputError, match="'labelled' is taken"):
        run_plainly(Kitti, *folders, sample_tags=str(tags), at_score=0.5)
