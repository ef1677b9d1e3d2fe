import numpy as np
import pytest

from highbeam_bridge import InputError
from highbeam_bridge.waymo import OpenPCDetWaymoDetectionMetricsEstimator, compute_detection_metrics


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
def test_the_tools_text(data):
    folder = data / "waymo/official_fake"
    text = compute_detection_metrics(folder / "predictions.bin", folder / "truth.bin")
    assert text.startswith("20 examples found.\n\nOBJECT_TYPE_TYPE_VEHICLE_LEVEL_1: [mAP 0.209682]")


@pytest.mark.parametrize("fake", [False, True])
def test_openpcdets_rules(fake):
    """One of two vehicles is found, by a logit. The far one and the sign are left out."""
    boxes = np.array([[x, 0, 1, 4, 2, 2, 0.3] for x in (10, 20, 101, 30)])
    old = np.array([[x, 0, 0, 2, 4, 2, -0.3 - np.pi / 2] for x in (10, 20, 101, 30)])
    truth = {
        "name": np.array(["Vehicle", "Vehicle", "Vehicle", "Sign"]),
        "gt_boxes_lidar": old if fake else boxes,
        "num_points_in_gt": np.array([9, 3, 9, 9]),
        "difficulty": np.zeros(4, int),
    }
    found = {
        "name": truth["name"][[0, 2, 3]],
        "boxes_lidar": boxes[[0, 2, 3]],
        "score": np.array([-2.0, 3, 3]),
    }
    estimator = OpenPCDetWaymoDetectionMetricsEstimator()

    aps = estimator.waymo_evaluation([found], [truth], ["Vehicle"], fake_gt_infos=fake)

    assert len(aps) == 16
    figures = [
        aps[f"OBJECT_TYPE_TYPE_{key}"][0]
        for key in ("VEHICLE_LEVEL_1/APH", "VEHICLE_LEVEL_2/AP", "SIGN_LEVEL_2/AP")
    ]
    assert figures == pytest.approx([1, 0.5, 0], abs=1e-6)
    with pytest.raises(InputError, match="num_points_in_gt"):
        estimator.waymo_evaluation([found], [{"name": [], "gt_boxes_lidar": []}], ["Vehicle"])
