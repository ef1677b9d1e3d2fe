"""Comparisons of each file-based benchmark, with a candidate that lost a whole class."""

import numpy as np
import pytest

import highbeam
from tests.kitti_files import line, write_frames
from tests.segmentation import scene, write_scenes, write_shapes

SAMPLES = 9


def kitti(folder, *, whole):
    labels = [line("Car"), line("Cyclist", x=9, x1=300, x2=400)]
    results = [f"{each} 0.9" for each in labels[not whole :]]
    return write_frames(folder, [labels] * SAMPLES, [results] * SAMPLES)


def scannet(folder, *, whole):
    instances = [(0, 0, 100), (1, 100, 200)]
    masks = [(*each, 0.9) for each in instances[not whole :]]
    return write_scenes(folder, [scene(instances, masks, points=200)] * SAMPLES)


def shapenetpart(folder, *, whole):
    bag, cap = np.array([4, 5]), np.array([6, 7])
    return write_shapes(folder, [(bag if whole else cap, bag), (cap, cap)] * SAMPLES)


def compare(tmp_path, write, metric):
    baseline, candidate = (
        highbeam.evaluate(
            write.__name__, **write(tmp_path / name, whole=whole), output=tmp_path / name / "run"
        )
        for name, whole in (("baseline", True), ("candidate", False))
    )
    gates = [{"metric": metric, "max_regression": 0.1, "significant": True}]
    return highbeam.compare(baseline, candidate, output=tmp_path / "comparison", gates=gates)


@pytest.mark.parametrize(("write", "metric"), [(scannet, "AP/cabinet"), (shapenetpart, "mIoU/Bag")])
def test_a_lost_class_falls_to_zero_and_fails_its_gate(tmp_path, write, metric):
    result = compare(tmp_path, write, metric)
    change = result.changes.filter(metric=metric).select("change", "low", "high", "significant")
    assert change.rows() == [(-1, -1, -1, True)]
    assert result.verdict.startswith("1 of 1 gate failed.")
    assert result.verdict.endswith("is worse by 0.5000, which is more than noise.")


def test_a_class_that_kitti_no_longer_scores_fails_its_gate_and_is_named(tmp_path):
    result = compare(tmp_path, kitti, "Car_3d/moderate_R40")
    assert not result.passed
    assert "36 metrics that the baseline has are null in the candidate" in result.verdict


def test_missing_samples_may_differ_unless_samples_were_left_out(tmp_path):
    inputs = scannet(tmp_path, whole=True)

    def evaluate(policy):
        settings = {"missing_samples": policy}
        return highbeam.evaluate("scannet", **inputs, output=tmp_path / policy, settings=settings)

    baseline = evaluate("block")
    (inputs["predictions"] / "000000.txt").unlink()
    result = highbeam.compare(baseline, evaluate("empty"), output=tmp_path / "comparison")
    assert result.headline["mAP"].change == pytest.approx(-1 / SAMPLES)
    with pytest.raises(highbeam.InputError, match="missing_samples"):
        highbeam.compare(baseline, evaluate("skip"), output=tmp_path / "comparison")
