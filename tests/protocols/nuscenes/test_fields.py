"""Fields that data sets and exporters fill in their own ways."""

import json
import shutil
from math import cos, sin

import numpy as np
import polars as pl
import pytest

from highbeam.detection.headings import ROTATION, yaw
from highbeam.protocols.nuscenes.geometry import contains
from tests.nuscenes_cases import box, read_files, rewritten, score_files


def changed_truth(source, target, **changes):
    """A copy of a data root, in which each row of the named tables has been changed."""
    shutil.copytree(source, target)
    for table, change in changes.items():
        (path,) = target.glob(f"*/{table}.json")
        path.write_text(json.dumps([row | change(row) for row in json.loads(path.read_text())]))
    return target


def with_each_box(source, target, change):
    return rewritten(source, target, lambda by: [change(b) for each in by.values() for b in each])


@pytest.mark.parametrize("scale", [2.0**600, 2.0**-600, 1e308, 1e-160, 1e-300])
def test_a_quaternion_may_have_any_length(scale):
    boxes = pl.DataFrame([box(yaw=0.7)] * 2).with_columns(pl.col(ROTATION) * scale)
    assert boxes.select(yaw()).to_series().to_list() == pytest.approx([0.7, 0.7], abs=1e-15)
    points = np.outer([1.9, 2.1], [cos(0.7), sin(0.7), 0])
    assert contains(boxes, points).tolist() == [True, False]


@pytest.mark.parametrize("scale", [2.0**600, 2.0**-600])
def test_scaled_quaternions_of_labels_poses_and_predictions_change_nothing(
    synthetic, tmp_path, scale
):
    def scaled(row):
        return {"rotation": [scale * part for part in row["rotation"]]}

    inputs = (
        changed_truth(synthetic.truth, tmp_path / "t", sample_annotation=scaled, ego_pose=scaled),
        with_each_box(synthetic.baseline, tmp_path / "p.json", lambda b: b.update(scaled(b))),
    )
    clean = synthetic.truth, synthetic.baseline
    assert score_files(*inputs, tmp_path).metrics == score_files(*clean, tmp_path).metrics
    read, failed = read_files(*inputs, tmp_path)
    assert read.samples.equals(read_files(*clean, tmp_path)[0].samples)
    assert not failed


@pytest.mark.parametrize(
    "forget", [lambda box: box.pop("attribute_name"), lambda box: box.update(attribute_name="")]
)
def test_two_attributes_block_only_where_an_attribute_is_judged(synthetic, tmp_path, forget):
    truth = changed_truth(
        synthetic.truth,
        tmp_path / "t",
        sample_annotation=lambda row: {"attribute_tokens": row["attribute_tokens"] * 2},
    )
    bare = with_each_box(synthetic.baseline, tmp_path / "p.json", forget)
    metrics = score_files(truth, bare, tmp_path).metrics
    assert metrics == score_files(synthetic.truth, bare, tmp_path).metrics
    assert metrics["maae_2.0"] == 1
    assert read_files(truth, synthetic.baseline, tmp_path)[1]["several_attributes"].blocks
    derived = read_files(truth, bare, tmp_path, attributes="from_speed")[1]
    assert derived["several_attributes"].blocks


@pytest.mark.parametrize("box", ["30,0,0,2,4,1", ",,,0,0,0"], ids=["sound", "placeholder"])
def test_a_flat_table_drops_its_ignored_boxes_and_keeps_their_samples(tmp_path, box):
    truth, predictions = tmp_path / "t.csv", tmp_path / "p.csv"
    header = "sample,class,x,y,z,width,length,height,yaw,score,ignore\n"
    found = "a,car,0,0,0,2,4,1,0,0.5,\n"
    truth.write_text(f"{header}{found}b,car,9,0,0,2,4,1,0,,true\n")
    predictions.write_text(f"{header}{found}a,car,20,0,0,2,4,1,0,0.9,1\nb,car,{box},0,0,1\n")
    read, failed = read_files(truth, predictions, tmp_path, frame="ego")
    assert read.samples["sample"].to_list() == ["a", "b"]
    assert "extra_samples" not in failed
    scores = score_files(truth, predictions, tmp_path, frame="ego")
    assert scores.metrics["map_car"] == pytest.approx(1)
