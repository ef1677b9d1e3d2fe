import json
import shlex
from math import cos, pi, sin

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import highbeam
from highbeam.detection.headings import yaw

BOX = ("x", "y", "z", "length", "width", "height", "yaw")
BOAT = (20, -4, 2, 12, 4, 3, 0.1)
LINE = "20 -4 2 12 4 3 0.1 boat\n"
KITTI_LINE = f"boat 0.25 1 0 10 20 30 70 3 4 12 4 -0.5 20 {-0.1 - pi / 2}\n"
DONT_CARE = "DontCare -1 -1 -10 1 2 3 4 -1 -1 -1 -1000 -1000 -1000 -10\n"


def sustech(rotation=(0, 0, 0.1), **more):
    parts = zip(("position", "scale", "rotation"), (BOAT[:3], BOAT[3:6], rotation), strict=True)
    psr = {name: dict(zip("xyz", values, strict=True)) for name, values in parts}
    return {"obj_id": 1, "obj_type": "boat", "psr": psr} | more


def cuboid(turn=(0, 0, 0.1), **more):
    return {"name": "shape", "val": [*BOAT[:3], *turn, *BOAT[3:6]]} | more


def openlabel(*cuboids, **more):
    frames = {"0": {"objects": {"7": {"object_data": {"cuboid": cuboids}}}}, "1": {}}
    return json.dumps({"openlabel": {"objects": {"7": {"type": "boat"}}, "frames": frames} | more})


ONE_BOAT_AND_AN_EMPTY_FRAME = {
    "openpcdet": {"0.txt": LINE, "1.txt": ""},
    "kitti": {"0.txt": KITTI_LINE + DONT_CARE, "1.txt": DONT_CARE * 2},
    "sustech": {"0.json": json.dumps([sustech()]), "1.json": "[]"},
    "openlabel": {"drive.json": openlabel(cuboid())},
}


@pytest.fixture(params=ONE_BOAT_AND_AN_EMPTY_FRAME)
def boat(request, folder):
    path = folder(ONE_BOAT_AND_AN_EMPTY_FRAME[request.param], "my labels")
    return request.param, path / "drive.json" if request.param == "openlabel" else path


def test_every_format_gives_the_same_box_and_keeps_the_empty_frame(boat, converted):
    table, said = converted(*boat)

    assert table.select("sample", "class").rows() == [("0", "boat"), ("1", None)]
    assert table.select(BOX).rows() == [approx(BOAT), (None,) * 7]
    assert "Boxes: 1. Frames: 2, of which empty: 1." in said


def test_evaluate_prints_a_command_whose_table_it_scores(boat, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    found = pl.DataFrame([BOAT, BOAT], BOX, orient="row").with_columns(
        pl.Series("class", ["boat"] * 2), sample=pl.Series(["0", "1"]), score=pl.Series([0.5, 0.9])
    )
    with pytest.raises(highbeam.InputError, match="is not a table") as error:
        highbeam.evaluate("boxes", truth=boat[1], predictions=found, output="refused")
    words = shlex.split(str(error.value).partition(": highbeam ")[2])

    assert command(*words).status == 0
    run = highbeam.evaluate("boxes", truth=words[-1], predictions=found, output="run")
    assert run.metrics["mAP@0.5"] == 0.5  # The surer box is a false positive in the empty frame.


def test_a_table_is_replaced_only_on_request_and_only_by_a_whole_one(folder, tmp_path, command):
    labels, output = folder({"0.txt": "\ufeff# x y z\r\n" + LINE}), tmp_path / "out.csv"
    arguments = ("convert", "openpcdet", labels, "--output", output)
    assert command(*arguments, "--scene", "harbour").status == 0
    written = output.read_text()

    assert pl.read_csv(output).select("scene", *BOX).rows() == [("harbour", *BOAT)]
    assert "Pass --overwrite" in command(*arguments).stderr
    folder({"1.txt": "broken"})
    assert command(*arguments, "--overwrite").status == 2
    assert output.read_text() == written


def test_a_last_number_is_the_score(folder, converted):
    table, _ = converted("openpcdet", folder({"0.txt": LINE.strip() + " 0.75", "1.txt": "\n"}))
    assert table["score"].to_list() == [0.75, None]


def test_kitti_keeps_what_its_difficulties_rest_on(folder, converted):
    table, said = converted("kitti", folder(ONE_BOAT_AND_AN_EMPTY_FRAME["kitti"]))
    assert table.select("truncated", "occluded", "image_height_px").row(0) == (0.25, 1, 50)
    assert "are left out: 3." in said


def test_a_calibration_leads_to_the_lidar(folder, converted, refused):
    """The lidar faces the camera's right, from a metre behind it. Rectifying turns by 90°."""
    text = "P0: 1 2\nR0_rect: 0 0 1 0 1 0 -1 0 0\nTr_velo_to_cam: 0 -1 0 1 0 0 -1 0 1 0 0 0\n"
    calibration, labels = folder({"0.txt": text}, "calib"), folder({"0.txt": KITTI_LINE})

    table, _ = converted("kitti", labels, "--calibration", calibration)

    assert table.select(BOX).row(0) == approx((4, 21, 2, 12, 4, 3, 0.1 + pi / 2))
    folder({"1.txt": KITTI_LINE})
    assert "no calibration file 1.txt" in refused("kitti", labels, "--calibration", calibration)


def test_sustech_scenes_are_told_apart_and_their_calibration_is_passed_over(folder, converted):
    wrapped = json.dumps({"objs": [sustech(obj_attr="moored")]})
    scenes = folder({"a/label/0.json": wrapped, "a/calib/front.json": "{}", "b/label/0.json": "[]"})

    table, _ = converted("sustech", scenes)

    assert table.select("sample", "scene", "track", "attributes").rows() == [
        ("a/0", "a", "1", "moored"),
        ("b/0", "b", None, None),
    ]
    assert converted("sustech", scenes / "a")[0]["sample"].to_list() == ["0"]


def test_sustech_files_that_are_named_by_numbers_have_times(folder, converted):
    timed = folder({"1767000000.100.json": "[]", "1767000000.200.json": "[]"})
    assert converted("sustech", timed)[0]["timestamp"][0] == "1767000000.100"
    mixed = folder({"1.json": "[]", "last.json": "[]"}, "other")
    assert "timestamp" not in converted("sustech", mixed)[0]


def test_each_format_has_its_own_order_of_euler_angles(folder, converted):
    angles = (0.5, 0, pi / 4)
    first, said = converted("sustech", folder({"0.json": json.dumps([sustech(angles)])}))
    second, _ = converted("openlabel", folder({"0.json": openlabel(cuboid(angles))}, "other"))

    assert first.select(yaw().tan()).item() == approx(cos(0.5))
    assert second.select(yaw()).row(0) == approx((pi / 4,))
    assert "scored as upright: 1." in said


def test_ten_values_hold_a_quaternion_with_w_last(folder, converted):
    text = openlabel(cuboid((0, 0, sin(0.05), cos(0.05))))
    table, _ = converted("openlabel", folder({"drive.json": text}))
    assert table.with_columns(yaw()).select(BOX).row(0) == approx(BOAT)
    assert table["sample"].to_list() == ["drive/0", "drive/1"]


def test_a_static_cuboid_stands_in_the_frames_of_its_object(folder, converted):
    buoy = {"type": "buoy", "object_data": {"cuboid": [cuboid()]}}
    later = buoy | {"frame_intervals": [{"frame_start": 1, "frame_end": 1}]}
    text = openlabel(objects={"7": {"type": "boat"}, "8": buoy, "9": later})

    table, said = converted("openlabel", folder({"a.json": text}))

    assert table.select("sample", "track").rows() == [("a/0", "8"), ("a/1", "8"), ("a/1", "9")]
    assert "no cuboid in a frame, and are left out there: 1." in said


def test_openlabel_keeps_attributes_and_every_digit_of_a_time(folder, converted):
    numbers = [{"name": "score", "val": 0.5}, {"name": "Height", "val": 9}]
    timed = '"1": {"frame_properties": {"timestamp": 1767225600.123456789}}'
    text = openlabel(cuboid(attributes={"num": numbers})).replace('"1": {}', timed)

    table, said = converted("openlabel", folder({"a.json": text}))

    assert table.select("score", "height", "attribute_height").row(0) == (0.5, 3, 9)
    assert table["timestamp"][1] == "1767225600.123456789"
    assert "set timestamp_unit" in said


def test_several_cuboids_need_a_choice(folder, converted, refused):
    text = openlabel(
        cuboid((0, 0, 1), coordinate_system="map"),
        cuboid((0, 0, 2), coordinate_system="lidar"),
        cuboid((0, 0, 3), coordinate_system="lidar", name="visible"),
    )
    arguments = ("openlabel", folder({"a.json": text}))

    assert "'lidar', 'map'. Choose with --frame" in refused(*arguments)
    assert "'shape', 'visible'. Choose with --cuboid" in refused(*arguments, "--frame", "lidar")
    assert converted(*arguments, "--frame", "lidar", "--cuboid", "visible")[0]["yaw"][0] == 3


IN_A, IN_B = (cuboid(coordinate_system=name) for name in "ab")


@pytest.mark.parametrize(
    ("name", "texts", "message"),
    [
        ("openpcdet", [LINE + "1 2 3 car"], "0.txt, line 2: '1 2 3 car' has 4 values, not 8"),
        ("openpcdet", ["\n" + LINE.replace(".", ",")], "0.txt, line 2: '0,1' is not a number"),
        ("openpcdet", [LINE.replace("12", "nan")], "0.txt, line 1: length is nan"),
        ("openpcdet", [LINE, LINE.strip() + " 0.5"], "1.txt has scores, and"),
        ("kitti", [LINE], "has 8 values, not 15"),
        ("sustech", ['[{"obj_type": "boat"}]'], "missing required field `psr` - at `$[0]`"),
        ("sustech", ["[{"], "0.json is not a label file of SUSTechPOINTS"),
        ("sustech", [json.dumps([sustech(obj_type="")])], "0.json, object 1 has no class"),
        ("openlabel", [openlabel(cuboid((0, 0)))], "frame 0, object 7 has a cuboid of 8 values"),
        ("openlabel", [openlabel(cuboid((0, 0, 0, 0)))], "object 7: the quaternion is 0, 0, 0, 0"),
        ("openlabel", [openlabel(cuboid((0, 0, None)))], "frame 0, object 7 is not OpenLABEL"),
        ("openlabel", [openlabel(cuboid((pi / 2, 0, 0)))], "z axis does not point up"),
        ("openlabel", [openlabel(IN_A, streams={"a": {"type": "camera"}})], "the camera 'a'"),
        ("openlabel", [openlabel(IN_A), openlabel(IN_B)], "the coordinate systems a, b"),
        ("openlabel", [openlabel()], "has no cuboid"),
    ],
)
def test_a_fault_is_named_with_its_place(name, texts, message, folder, refused):
    ending = "txt" if name in ("openpcdet", "kitti") else "json"
    labels = folder({f"{number}.{ending}": text for number, text in enumerate(texts)})
    assert message in refused(name, labels)


def test_a_wrong_folder_and_a_flag_of_another_format_are_refused(folder, refused):
    labels = folder({"0.txt": LINE})
    assert "holds no .json file" in refused("sustech", labels)
    assert "--topic does not apply" in refused("openpcdet", labels, "--topic", "/objects")
