import sqlite3
import sys
from contextlib import closing
from math import pi

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from pytest import approx  # noqa: PT013
from rosbags.rosbag2 import StoragePlugin
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from examples import bags
from examples.bags import AUTOWARE, detected_objects, header, message, transform, write_bag
from highbeam.detection.headings import yaw
from highbeam.formats.foreign.recognition import conversion_advice
from highbeam.formats.foreign.ros import frames, reading

T0, SECOND = 1_767_225_600_123_456_789, 10**9
CAR = {"x": 10, "y": 2, "z": 1, "length": 4, "width": 2, "height": 1.5, "yaw": 0.5}
MOVING_CAR = CAR | {"class": "car", "score": 0.5, "vx": 3, "vy": 1}


def at(x=0, y=0, z=0, yaw=0):
    return {"x": x, "y": y, "z": z, "yaw": yaw}


def detections(time_ns, frame, *boxes, scores=(("van", 0.25), ("car", 0.75))):
    hypotheses = (message("vision_msgs/ObjectHypothesis", *each) for each in scores)
    nowhere = bags.uncertain_pose(at())
    results = [message("vision_msgs/ObjectHypothesisWithPose", h, nowhere) for h in hypotheses]
    size = bags.vector(4, 2, 1.5)
    shapes = (message("vision_msgs/BoundingBox3D", bags.pose(box), size) for box in boxes)
    found = [message("vision_msgs/Detection3D", header(0, ""), results, s, "17") for s in shapes]
    return message("vision_msgs/Detection3DArray", header(time_ns, frame), found)


def odometry(time_ns, row):
    fields = (header(time_ns, "odom"), "base_link", bags.uncertain_pose(row), bags.twist())
    return message("nav_msgs/Odometry", *fields)


def values(table, *names):
    return table.with_columns(pl.col("timestamp").cast(pl.Int64) - T0, yaw()).select(names).rows()


@pytest.fixture
def bag(tmp_path):
    """Writes a bag. A keyword is a topic."""

    def write(name="drive", storage=StoragePlugin.MCAP, **topics):
        named = {f"/{topic}": messages for topic, messages in topics.items()}
        return write_bag(tmp_path / name, named, storage)

    return write


@pytest.mark.parametrize("form", ["mcap", "file", "sqlite", "without definitions"])
def test_detections_keep_their_stamps_and_their_empty_frames(form, bag, converted):
    storage = StoragePlugin.MCAP if form in ("mcap", "file") else StoragePlugin.SQLITE3
    path = bag(storage=storage, found=[detections(T0, "lidar", CAR), detections(T0 + 1, "lidar")])
    if form == "without definitions":
        with closing(sqlite3.connect(path / "drive.db3")) as database, database:
            database.execute("DROP TABLE message_definitions")
            database.execute("UPDATE schema SET schema_version = 3")
    path = path / "drive.mcap" if form == "file" else path

    table, said = converted("rosbag", path)

    assert table.schema["timestamp"] == pl.Datetime("ns", "UTC")
    assert values(table, "scene", "timestamp", "class", "score", "track") == [
        ("drive", 0, "car", 0.75, "17"),
        ("drive", 1, None, None, None),
    ]
    assert values(table, *CAR)[0] == approx(tuple(CAR.values()))
    assert "in the frame 'lidar'" in said
    assert ("does not define its messages" in said) == (form == "without definitions")
    assert f"highbeam convert rosbag {path} --output" in conversion_advice(str(path))


@pytest.mark.parametrize("field", ["id", "name"])
def test_an_older_layout_is_read_by_the_bags_own_definitions(field, tmp_path, converted, refused):
    types = get_typestore(Stores.ROS2_FOXY)
    layouts = {
        "Result": f"string {field}\nfloat64 score",
        "Box": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
        "Detection3D": "std_msgs/Header header\nResult[] results\nBox bbox\nstring tracking_id",
        "Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
    }
    for name, layout in layouts.items():
        types.register(get_types_from_msg(layout, f"vision_msgs/msg/{name}"))
    result, box, one, array = (types.types[f"vision_msgs/msg/{name}"] for name in layouts)
    stamp, shape = header(T0, "lidar"), box(bags.pose(CAR), bags.vector(4, 2, 1.5))
    found = array(stamp, [one(stamp, [result("car", 0.5)], shape, "3")])
    path = write_bag(tmp_path / "drive", {"/found": [found]}, types=types)

    if field == "id":
        assert values(converted("rosbag", path)[0], "class", "track", "x") == [("car", "3", 10)]
    else:
        assert "message 1 has no field 'id'" in refused("rosbag", path)


def test_autowares_velocity_is_along_the_objects_own_axes(bag, converted):
    found = detected_objects(T0, "base_link", [MOVING_CAR | {"yaw": pi / 2}] * 2)
    found.objects[0].kinematics.twist_with_covariance = bags.twist(forward=5, left=1)
    found.objects[1].kinematics.has_twist = False
    found.objects[1].kinematics.orientation_availability = 1

    table, said = converted("rosbag", bag(found=[found]))

    assert values(table, "vx", "vy") == [approx((-1, 5)), (None, None)]
    assert values(table, "class", "score", "class_probability")[0] == ("car", 0.5, 1)
    assert "up to its sign: 1." in said


def test_cylinders_and_polygons_become_the_boxes_around_them(bag, converted):
    found = detected_objects(T0, "base_link", [MOVING_CAR | {"yaw": pi / 2}] * 2)
    cylinder, polygon = (each.shape for each in found.objects)
    cylinder.type, polygon.type = 1, 2
    corners = [(0, 0), (6, 0), (0, 2)]
    polygon.footprint.points = [message("geometry_msgs/Point32", *xy, 0) for xy in corners]

    table, said = converted("rosbag", bag(found=[found]))

    expected = [(10, 2, 4, 4, 1.5), approx((9, 5, 6, 2, 1.5))]
    assert values(table, "x", "y", "length", "width", "height") == expected
    assert "Polygons" in said


def test_tracked_objects_in_the_map_stay_there(bag, tmp_path, converted, refused):
    (car,) = detected_objects(T0, "map", [MOVING_CAR]).objects
    still = message("geometry_msgs/Accel", bags.vector(), bags.vector())
    still = message("geometry_msgs/AccelWithCovariance", still, bags.NO_COVARIANCE)
    motion = (bags.uncertain_pose(CAR), bags.twist(), still, 2, False)
    motion = message(f"{AUTOWARE}/TrackedObjectKinematics", *motion)
    uuid = message("unique_identifier_msgs/UUID", np.arange(16, dtype=np.uint8))
    tracked = message(f"{AUTOWARE}/TrackedObject", uuid, 1, car.classification, motion, car.shape)
    path = bag(
        tracked=[message(f"{AUTOWARE}/TrackedObjects", header(T0, "map"), [tracked])],
        tf=[transform(T0, "map", "base_link", at(7))],
    )
    arguments = ("rosbag", path, "--poses", tmp_path / "poses.parquet")

    assert "Name it with --frame" in refused(*arguments)
    table, said = converted(*arguments, "--frame", "base_link")

    assert values(table, "x", "track") == [(10, bytes(range(16)).hex())]
    assert values(pl.read_parquet(arguments[-1]), "x") == [(7,)]
    assert "`map` in the settings" in said


def test_a_sensors_boxes_are_moved_to_the_vehicle_by_the_static_transforms(bag, converted, refused):
    path = bag(
        found=[detected_objects(T0, "lidar", [MOVING_CAR]), detected_objects(T0 + 1, "", [])],
        tf_static=[
            transform(0, "roof", "lidar", at(1, yaw=pi / 2)),
            transform(0, "roof", "base_link", at(z=-2)),
        ],
    )
    table, _ = converted("rosbag", path, "--frame", "base_link")

    moved = values(table, "x", "y", "z", "yaw", "vx", "vy")
    assert moved == [approx((-1, 10, 3, 0.5 + pi / 2, -1, 3)), (None,) * 6]
    assert "does not link that to 'radar'" in refused("rosbag", path, "--frame", "radar")


@pytest.mark.parametrize("at_once", [3, 1000])
def test_poses_follow_a_chain_of_links_that_tick_at_different_times(
    at_once, bag, tmp_path, converted, refused, monkeypatch
):
    monkeypatch.setattr(frames, "_POSES_AT_ONCE", at_once)
    tf = []
    for step in range(12):
        tf.append(transform(T0 + step * SECOND, "odom", "base_link", at(step)))
        if step % 4 == 1:
            tf.append(transform(T0 + step * SECOND, "map", "odom", at(100, yaw=step / 10)))
            tf.append(transform(T0 + step * SECOND, "base_link", "wheel", at(yaw=step)))
    path = bag(found=[detections(T0, "base_link", CAR)], tf=tf, odometry=[odometry(T0, at(5))])
    arguments = ("rosbag", path, "--poses", poses := tmp_path / "poses.parquet")

    assert "'/odometry', '/tf'. Choose with --pose-topic" in refused(*arguments)
    assert ": 'map', 'odom'. Choose with --map-frame" in refused(*arguments, "--pose-topic", "/tf")
    converted(*arguments, "--pose-topic", "/tf", "--map-frame", "map")
    assert values(pl.read_parquet(poses), "timestamp", "x", "y", "yaw") == [
        approx((n * SECOND, 100 + n * np.cos(n / 10), n * np.sin(n / 10), n / 10))
        for n in range(1, 10)
    ]
    converted(*arguments, "--pose-topic", "/odometry")
    assert values(pl.read_parquet(poses), "scene", "timestamp", "x") == [("drive", 0, 5)]


def test_a_folder_of_bags_is_written_in_batches(bag, tmp_path, converted, refused, monkeypatch):
    monkeypatch.setattr(reading, "_ROWS_AT_ONCE", 4)
    for name in "ab":
        bag(f"bags/{name}", found=[detections(T0 + n, "lidar", CAR, CAR) for n in range(5)])

    table, said = converted("rosbag", tmp_path / "bags")

    assert table["scene"].to_list() == ["a"] * 10 + ["b"] * 10
    assert pq.ParquetFile(tmp_path / "out.parquet").num_row_groups == 6
    assert "Boxes: 20. Frames: 10," in said
    bag("bags/c", found=[detections(T0, "radar", CAR)])
    assert "The bags differ" in refused("rosbag", tmp_path / "bags")


def test_the_bags_of_one_scene_cannot_share_a_stamp(bag, tmp_path, converted, refused):
    for name, time in (("a", T0), ("b", T0 + 1)):
        bag(f"bags/{name}", found=[detections(time, "lidar", CAR)])
    arguments = ("rosbag", tmp_path / "bags", "--scene", "drive")
    assert converted(*arguments)[0].height == 2
    bag("bags/c", found=[detections(T0, "lidar", CAR)])
    assert "would become one frame" in refused(*arguments)


def test_no_pose_is_made_up_while_a_link_is_silent(bag, tmp_path, converted, refused):
    tenth = SECOND // 10
    tf = [transform(T0 + n * tenth, "odom", "base_link", at(n)) for n in range(40)]
    heard = [*range(5), *range(35, 40)]
    tf += [transform(T0 + n * tenth, "map", "odom", at(n)) for n in heard]
    flags = ("--poses", poses := tmp_path / "poses.parquet", "--map-frame", "map")

    converted("rosbag", bag(found=[detections(T0, "base_link", CAR)], tf=tf), *flags)

    assert values(pl.read_parquet(poses), "timestamp") == [(n * tenth,) for n in heard]
    poses.unlink()
    other = bag("other", found=[detections(T0, "odom", CAR)], tf=tf)
    assert "'odom', where they stay" in refused("rosbag", other, *flags, "--frame", "base_link")


def test_several_topics_need_a_choice(bag, converted, refused):
    path = bag(old=[detections(T0, "lidar", CAR)], new=[detections(T0, "lidar", CAR, CAR)])
    assert "'/new', '/old'. Choose with --topic" in refused("rosbag", path)
    assert "Did you mean '/new'?" in refused("rosbag", path, "--topic", "new")
    assert converted("rosbag", path, "--topic", "/new")[0].height == 2


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        (detections(T0, "lidar"), f"messages 1 and 2 both have the stamp {T0} ns"),
        (detections(T0 + 1, "radar", CAR), "has boxes in 'radar', and in 'lidar'"),
        (detections(T0 + 1, "lidar", CAR, scores=()), "message 2, detection 1 has no results"),
        (detections(T0 + 1, "lidar", at(y=np.nan)), "/found, message 2, detection 1: y is nan"),
        (detections(T0 + 1, "lidar", *[CAR | {"quaternion": (1, 0, 0, 1)}] * 2), "2 of 3 boxes"),
    ],
)
def test_a_faulty_message_is_named(second, problem, bag, refused):
    assert problem in refused("rosbag", bag(found=[detections(T0, "lidar", CAR), second]))


def test_a_bag_that_is_not_whole_is_refused(bag, refused):
    path = bag(found=[detections(T0, "lidar", CAR)])
    listing, data = path / "metadata.yaml", path / "drive.mcap"
    listing.write_text(listing.read_text().replace("message_count: 1", "message_count: 2"))
    assert "has 1 of the 2 messages" in refused("rosbag", path)
    data.write_bytes(data.read_bytes()[:-50])
    assert "drive cannot be read" in refused("rosbag", path)


def test_the_missing_extra_is_named(tmp_path, refused, monkeypatch):
    for name in [name for name in sys.modules if ".foreign.ros." in name]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "rosbags.highlevel", None)
    assert "needs the extra ros" in refused("rosbag", tmp_path)
