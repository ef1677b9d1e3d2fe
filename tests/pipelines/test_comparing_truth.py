"""Truth that changes a score without changing the count or the place of any scored label."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import highbeam
from tests.keypoint_scenes import write_data_set
from tests.kitti_files import line, write_frames
from tests.segmentation import scene, write_scenes, write_shapes


def kitti(folder, shift):
    labels = [line(), line("DontCare", x1=500 + 90 * shift, x2=600 + 90 * shift)]
    return write_frames(folder, [[line()], labels], [[line(score=1)]] * 2)


def scannet(folder, shift):
    return write_scenes(folder, [scene([(0, shift, 200 + shift)], [(0, 0, 200, 1)], points=300)])


def shapenetpart(folder, shift):
    parts = np.array([4, 5, 5])
    return write_shapes(folder, [(parts, np.roll(parts, shift))])


def lyft(folder, shift):
    for side, moved in (("truth", shift), ("predictions", 0)):
        for row, name in enumerate(["car", "road"]):
            (folder / side / name).mkdir(parents=True)
            mask = np.zeros((2, 4), np.uint8)
            mask[row, moved] = 1
            Image.fromarray(mask).save(folder / side / name / "1.png")
    return {side: folder / side for side in ("truth", "predictions")}


def keypoints(folder, shift):
    inputs = write_data_set(folder)
    pose = np.loadtxt(path := inputs["truth"] / "scene0.xf")
    pose[0, 3] += shift
    np.savetxt(path, pose)
    return inputs


def nuscenes(folder, column=None, row=0):
    """A car and a bike rack, with one value of the truth changed."""
    folder.mkdir()
    box = {"sample": "a", "y": 0.0, "z": 0.0, "width": 2.0, "length": 4.0, "height": 1.5}
    box |= {"yaw": 0.0, "vx": 0.0, "vy": 0.0, "attribute": "vehicle.parked", "ego_x": 0, "ego_y": 0}
    rack = {"class": "static_object.bicycle_rack", "x": 20.0, "attribute": ""}
    truth = [box | {"class": "car", "x": 5.0}, box | rack]
    pl.DataFrame([truth[0] | {"score": 1.0}]).write_csv(folder / "predictions.csv")
    for each in truth if column == "ego_x" else [truth[row]] if column else []:
        each[column] = "vehicle.moving" if column == "attribute" else each[column] + 1
    pl.DataFrame(truth).write_csv(folder / "truth.csv")
    return {side: folder / f"{side}.csv" for side in ("truth", "predictions")}


def evaluate(write, folder, *change):
    return highbeam.evaluate(write.__name__, **write(folder, *change), output=folder / "run")


@pytest.mark.parametrize("write", [kitti, scannet, shapenetpart, lyft, keypoints])
def test_truth_that_the_records_do_not_show_must_be_the_same_too(tmp_path, write):
    baseline, moved = (evaluate(write, tmp_path / str(shift), shift) for shift in (0, 1))
    with pytest.raises(highbeam.InputError, match="their truth differs in 1 sample"):
        highbeam.compare(baseline, moved, output=tmp_path / "comparison")


@pytest.fixture(scope="module")
def parked(tmp_path_factory):
    return evaluate(nuscenes, tmp_path_factory.mktemp("parked") / "inputs")


@pytest.mark.parametrize(
    "change", [("yaw",), ("vx",), ("attribute",), ("ego_x",), ("x", 1)], ids=str
)
def test_nuscenes_truth_includes_motion_attributes_the_ego_and_racks(tmp_path, parked, change):
    changed = evaluate(nuscenes, tmp_path / "changed", *change)
    with pytest.raises(highbeam.InputError, match=r"their truth differs in 1 sample \(a\)"):
        highbeam.compare(parked, changed, output=tmp_path / "comparison")


def test_the_order_of_regions_and_the_unscored_labels_do_not_matter(tmp_path):
    labels = [line(), line("DontCare", x2=300), line("DontCare", x2=400)]
    baseline, candidate = (
        highbeam.evaluate(
            "kitti", **write_frames(folder, [each], [[line(score=1)]]), output=folder / "run"
        )
        for folder, each in {
            tmp_path / "a": labels,
            tmp_path / "b": [line("Tram"), *labels[::-1]],
        }.items()
    )
    warnings = highbeam.compare(baseline, candidate, output=tmp_path / "comparison").warnings
    assert not any("too old" in warning for warning in warnings)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_run_without_digests_compares_and_warns_if_the_files_differ(tmp_path, shift):
    old, new = evaluate(kitti, tmp_path / "old", 0), evaluate(kitti, tmp_path / "new", shift)
    old.samples().drop("truth_digest").write_parquet(Path(old.path, "samples.parquet"))
    manifest = json.loads((path := Path(old.path, "run.json")).read_text())
    manifest.pop("digests", None)
    path.write_text(json.dumps(manifest))

    warnings = highbeam.compare(old.path, new, output=tmp_path / "comparison").warnings

    assert any("too old" in warning for warning in warnings) == bool(shift)
