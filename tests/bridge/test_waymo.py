import numpy as np
import pytest

from highbeam_bridge import HighbeamWarning, InputError, Run
from highbeam_bridge.waymo import (
    OpenPCDetWaymoDetectionMetricsEstimator,
    compute_detection_metrics,
    encode_frame,
)

BOX = np.array([10, 0, 1, 4, 2, 2, 0.3])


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


def labelled(*boxes):
    names, ones = np.array(["Vehicle"] * len(boxes)), np.ones(len(boxes))
    return {
        "name": names,
        "gt_boxes_lidar": np.array(boxes),
        "num_points_in_gt": 9 * ones,
        "difficulty": 0 * ones,
    }


def predicted(*boxes, **more):
    names = np.array(["Vehicle"] * len(boxes))
    return {"name": names, "boxes_lidar": np.array(boxes), "score": np.ones(len(boxes)), **more}


def vehicle_ap(found, true, **options):
    evaluation = OpenPCDetWaymoDetectionMetricsEstimator().waymo_evaluation
    aps = evaluation(found, true, ["Vehicle"], fake_gt_infos=False, **options)
    return aps["OBJECT_TYPE_TYPE_VEHICLE_LEVEL_2/AP"][0]


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
def test_metadata_may_be_the_frames_id(tmp_path):
    found = [predicted(BOX, metadata=each) for each in (np.str_("segment-7_000"), None, {})]
    assert vehicle_ap(found, [labelled(BOX)] * 3) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
@pytest.mark.parametrize(
    ("found", "true", "ap"),
    [
        ([predicted(BOX), predicted(), predicted(BOX)], [labelled(BOX)] * 2 + [labelled()], 0.25),
        ([predicted(), predicted(BOX)], [labelled(BOX), labelled()], 0),
        ([predicted()], [labelled(BOX)], 0),
    ],
)
def test_frames_that_are_empty_on_either_side_count(found, true, ap):
    assert vehicle_ap(found, true) == pytest.approx(ap, abs=1e-6)


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
def test_a_frame_that_either_file_lacks_is_empty_as_in_the_tool(tmp_path):
    for name, frames in (("found.bin", (1, 2)), ("true.bin", (1, 3))):
        content = (encode_frame("a", frame, [BOX], "Vehicle", points=9) for frame in frames)
        (tmp_path / name).write_bytes(b"".join(content))
    compute_detection_metrics(
        tmp_path / "found.bin", tmp_path / "true.bin", run_dir=tmp_path / "run"
    )
    assert Run(tmp_path / "run").metrics["ap_l2_vehicle"] == pytest.approx(0.25, abs=1e-6)


def test_a_prediction_without_a_usable_size_is_a_false_positive():
    spoilt = [BOX * [1, 1, 1, -1, 1, 1, 1], BOX * [1, 1, 1, np.inf, 1, 1, 1]]
    spoilt += [BOX * [1, 1, np.inf, 1, 1, np.inf, 1], BOX * [1, 1, 1, 1, 1, 1, np.nan]]
    with pytest.warns(HighbeamWarning, match="size"):
        ap = vehicle_ap([predicted(*spoilt, BOX)], [labelled(BOX)])
    assert ap == pytest.approx(0.2, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"boxes": np.ones((7, 9))}, r"boxes has the shape \(7, 9\), and not \(N, 7\)"),
        ({"boxes": np.ones(14)}, r"boxes has the shape \(14,\)"),
        ({"types": [1]}, r"There are 2 boxes, and types has the shape \(1,\)"),
        ({"scores": np.ones((2, 3))}, "scores has the shape"),
    ],
)
def test_arrays_of_another_shape_are_not_encoded(arguments, message):
    with pytest.raises(InputError, match=message):
        encode_frame("a", 0, **{"boxes": [BOX, BOX], "types": 1, **arguments})
