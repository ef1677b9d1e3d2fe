"""One leaning vehicle and one car, written down as each framework would, and read back."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest

from highbeam_bridge import HighbeamWarning, InputError
from highbeam_bridge.nuscenes import from_infos, from_results

pytestmark = pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")

PITCH, HALF = 0.1, np.sqrt(0.5)
COS, SIN = np.cos(PITCH), np.sin(PITCH)
LIDAR_TO_EGO = np.array([[0, 1, 0, 1], [-1, 0, 0, 0], [0, 0, 1, 2], [0, 0, 0, 1.0]])
EGO_TO_GLOBAL = np.array([[COS, 0, SIN, 600], [0, 1, 0, 900], [-SIN, 0, COS, 0], [0, 0, 0, 1]])
TO_GLOBAL = EGO_TO_GLOBAL @ LIDAR_TO_EGO
CAR = {"x": 610, "y": 905, "z": 1, "length": 4, "width": 2, "height": 1.5, "yaw": 0.7}
CAR.update(vx=3, vy=-1)

FROM_GLOBAL = np.linalg.inv(TO_GLOBAL)
CENTRE = (FROM_GLOBAL @ [610, 905, 1, 1])[:3]
VELOCITY = FROM_GLOBAL[:3, :3] @ [3, -1, 0]
AHEAD = FROM_GLOBAL[:3, :3] @ [np.cos(0.7), np.sin(0.7), 0]
LEFT = FROM_GLOBAL[:3, :3] @ [-np.sin(0.7), np.cos(0.7), 0]
EULER_YAW, PROJECTED_YAW = np.arctan2(-LEFT[0], AHEAD[0]), np.arctan2(AHEAD[1], AHEAD[0])
POINTS = {"num_lidar_pts": np.array([0]), "num_radar_pts": np.array([2])}


def mmdet3d_info(size, yaw, token="a", timestamp=0):
    return {
        "token": token,
        "timestamp": timestamp,
        "lidar2ego_rotation": [HALF, 0, 0, -HALF],
        "lidar2ego_translation": [1, 0, 2],
        "ego2global_rotation": [np.cos(PITCH / 2), 0, np.sin(PITCH / 2), 0],
        "ego2global_translation": [600, 900, 0],
        "gt_boxes": np.array([[*CENTRE, *size, yaw]]),
        "gt_names": np.array(["car"]),
        "gt_velocity": np.array([VELOCITY[:2]]),
        **POINTS,
    }


OLD = {"infos": [mmdet3d_info([2, 4, 1.5], -EULER_YAW - np.pi / 2)]}
CANDIDATE = {"infos": [mmdet3d_info([4, 2, 1.5], EULER_YAW)]}
UNIAD = {"infos": [mmdet3d_info([2, 4, 1.5], EULER_YAW)]}
INSTANCE = {"bbox_3d": [*CENTRE, 4, 2, 1.5, EULER_YAW], "velocity": VELOCITY[:2].tolist()}
INSTANCE.update(num_lidar_pts=0, num_radar_pts=2)
NEW = {
    "metainfo": {"categories": {"bus": 0, "car": 1, "animal": -1}},
    "data_list": [
        {
            "token": "a",
            "ego2global": EGO_TO_GLOBAL.tolist(),
            "lidar_points": {"lidar2ego": LIDAR_TO_EGO.tolist()},
            "instances": [{**INSTANCE, "bbox_label_3d": label} for label in (-1, 1)],
        }
    ],
}
OPENPCDET = [
    {
        "token": "a",
        "ref_from_car": np.linalg.inv(LIDAR_TO_EGO),
        "car_from_global": np.linalg.inv(EGO_TO_GLOBAL),
        "gt_boxes": np.array([[*CENTRE, 4, 2, 1.5, PROJECTED_YAW, *VELOCITY[:2]]] * 2),
        "gt_boxes_velocity": np.array([VELOCITY] * 2),
        "gt_names": np.array(["ignore", "car"]),
        **{key: count.repeat(2) for key, count in POINTS.items()},
    }
]


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def numbers(row, expected):
    return {key: float(row[key]) for key in expected}


@pytest.mark.parametrize(
    ("infos", "convention"),
    [
        (OLD, "mmdet3d-0"),
        (CANDIDATE, "mmdet3d-1"),
        (UNIAD, "uniad-2"),
        (NEW, None),
        (OPENPCDET, None),
    ],
)
def test_every_layout_of_infos_gives_back_the_label(tmp_path, infos, convention):
    with pytest.warns(HighbeamWarning, match="no attributes.*no bike racks"):
        (row,) = read(from_infos(infos, tmp_path / "truth.csv", convention=convention))
    expected = {**CAR, "points": 2, "ego_x": 600, "ego_y": 900, "ego_yaw": 0}
    assert (row["sample"], row["class"]) == ("a", "car")
    assert numbers(row, expected) == pytest.approx(expected, abs=1e-9)


def found(box, key="boxes_3d", labels=(1, -1)):
    tensor = np.array([box] * len(labels), np.float32)
    scores = np.full(len(labels), 0.5)
    return {key: SimpleNamespace(tensor=tensor), "labels_3d": labels, "scores_3d": scores}


OLD_BOX, NEW_BOX = [0, 9, -2, 2, 4, 2, -np.pi, 0, 3], [0, 9, -2, 4, 2, 2, np.pi / 2, 0, 3]
ANNO = {"boxes_lidar": np.array([[0, 9, -1, *NEW_BOX[3:]]]), "name": ["car"], "score": [0.5]}
DETECTIONS = {f"{k}_det": v for k, v in found([*OLD_BOX[:6], *NEW_BOX[6:]]).items()}


@pytest.mark.parametrize(
    ("result", "infos", "convention"),
    [
        (found(OLD_BOX), OLD, "mmdet3d-0"),
        ({**found(OLD_BOX), **DETECTIONS, "token": "a"}, UNIAD, "uniad-2"),
        (found([10, 0, 0, 4, 2, 2, 0, 3, 0]), CANDIDATE, "bevdet-2"),
        ({"pts_bbox": found(NEW_BOX)}, CANDIDATE, "mmdet3d-1"),
        ({"pred_instances_3d": found(NEW_BOX, "bboxes_3d"), "sample_idx": 0}, NEW, None),
        ({**ANNO, "metadata": {"token": "a"}}, OPENPCDET, None),
    ],
)
def test_every_layout_of_results_gives_a_car_driving_ahead(tmp_path, result, infos, convention):
    options = {"classes": ["bus", "car"], "convention": convention}
    (row,) = read(from_results([result], infos, tmp_path / "boxes.csv", **options))
    expected = {"x": 600 + 10 * COS + SIN, "y": 900, "z": COS - 10 * SIN, "length": 4, "width": 2}
    expected.update(yaw=0, vx=3 * COS, vy=0, score=0.5)
    assert (row["class"], row["attribute"]) == ("car", "vehicle.moving")
    assert numbers(row, expected) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("interval", [0.5, lambda info: info["timestamp"] + 0.5])
def test_a_displacement_becomes_a_velocity(tmp_path, interval):
    options = {"classes": ["bus", "car"], "convention": "mmdet3d-0", "interval": interval}
    (row,) = read(from_results([found(OLD_BOX)], OLD, tmp_path / "boxes.csv", **options))
    assert float(row["vx"]) == pytest.approx(6 * COS)


def test_old_results_are_in_order_of_time_and_an_empty_one_declares_its_sample(tmp_path):
    infos = [mmdet3d_info([1, 1, 1], 0, *sample) for sample in (("late", 2), ("early", 1))]
    results = [found(OLD_BOX[:7]), found(OLD_BOX, labels=())]
    options = {"classes": ["bus", "car"], "convention": "mmdet3d-0"}
    rows = read(from_results(results, infos, tmp_path / "boxes.csv", **options))
    assert [(row["sample"], row["attribute"], row["vx"]) for row in rows] == [
        ("early", "vehicle.parked", "0.0"),
        ("late", "", ""),
    ]


@pytest.mark.parametrize(
    ("infos", "message"),
    [
        (OLD, r"infos\[0\]: mmdetection3d changed its sizes and yaw at 1.0"),
        (NEW["data_list"], "Give the whole mapping"),
        ("nuscenes_infos_val.pkl", "Load the file yourself"),
        ([{"token": "a"}], "'lidar2ego_rotation' is missing"),
    ],
)
def test_infos_that_cannot_be_understood_are_refused(tmp_path, infos, message):
    with pytest.raises(InputError, match=message):
        from_infos(infos, tmp_path / "truth.csv")


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        ([found(OLD_BOX)], {"convention": None}, "Give convention="),
        ([found(OLD_BOX)], {"classes": None}, "Give the class_names"),
        ([found(OLD_BOX, labels=[2])], {}, "indices up to 2"),
        ([found(OLD_BOX[:8])], {}, r"the shape \(2, 8\)"),
        ([found(OLD_BOX)], {"interval": 0}, "Give the seconds between two frames"),
        ([found(OLD_BOX)] * 2, {}, "2 results for 1 infos"),
        ([{**ANNO, "metadata": {"token": "a"}}] * 2, {}, r"results\[1\].*Drop the repeat"),
        ([{**ANNO, "metadata": {"token": "b"}}], {}, "'b' is missing"),
    ],
)
def test_refused_results_leave_the_earlier_table(tmp_path, results, options, message):
    (tmp_path / "boxes.csv").write_text("earlier")
    options = {"classes": ["bus", "car"], "convention": "mmdet3d-0", **options}
    with pytest.raises(InputError, match=message):
        from_results(results, OLD, tmp_path / "boxes.csv", **options)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
