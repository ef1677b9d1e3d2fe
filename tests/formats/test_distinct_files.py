"""Every benchmark that reads a folder reads each file once."""

import gzip
import os

import numpy as np
import pytest

from highbeam.protocols import boxes, keypoints, shapenetpart
from highbeam.schemas.errors import InputError
from tests import driving
from tests.keypoint_scenes import write_data_set
from tests.oriented_boxes import box, table
from tests.plain_runs import run_plainly
from tests.segmentation import random_shape, write_shapes


@pytest.fixture
def rooms(tmp_path):
    """Ten chairs, all found, each by a lower score than the one before."""
    (folder := tmp_path / "predictions/v1").mkdir(parents=True)
    chairs = [box(sample=str(number), score=1 - number / 10) for number in range(10)]
    table(chairs).write_csv(tmp_path / "truth.csv")
    table(chairs, scored=True).write_csv(folder / "p.csv")
    return tmp_path / "truth.csv", folder.parent


def test_a_linked_folder_of_boxes_counts_once(rooms):
    (rooms[1] / "latest").symlink_to("v1")
    run = run_plainly(boxes.Boxes, *rooms)
    assert (run.metrics["mAP@0.5"], run.failed) == (pytest.approx(1), {})


def test_a_copy_under_another_name_warns(rooms):
    (rooms[1] / "v1/p (copy).csv").write_bytes((rooms[1] / "v1/p.csv").read_bytes())
    finding = run_plainly(boxes.Boxes, *rooms).findings["duplicate_predictions"]
    assert (finding.failed, finding.examined, finding.blocks) == (10, 20, False)
    assert finding.examples[0].startswith("sample 0, chair")


def test_a_part_of_a_table_that_may_not_be_read_is_not_left_out(rooms, monkeypatch):
    def scandir(folder, permitted=os.scandir):  # File modes would not stop root.
        if str(folder).endswith(("/v2", "/lost+found")):
            raise PermissionError
        return permitted(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        (rooms[1] / "lost+found").mkdir()
        assert run_plainly(boxes.Boxes, *rooms).metrics["mAP@0.5"] == pytest.approx(1)
        (rooms[1] / "v2").mkdir()
        with pytest.raises(InputError, match="v2: no permission to read it"):
            run_plainly(boxes.Boxes, *rooms)


def test_driving_results_count_once_and_twins_are_refused(tmp_path):
    path = driving.write_results(tmp_path / "v1/r.json", driving.record(1), driving.collision(2))
    expected = driving.score(tmp_path, routes=2).metrics
    (tmp_path / "latest").symlink_to("v1")
    assert driving.score(tmp_path, routes=2).metrics == expected
    path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(InputError, match=r"v1/r\.json and .*v1/r\.json\.gz seem to be copies"):
        driving.score(tmp_path, routes=2)


def test_linked_keypoints_and_scenes_count_once(tmp_path):
    truth, feats = write_data_set(tmp_path, scenes=2).values()
    expected = run_plainly(keypoints.Keypoints, truth, feats).metrics
    (truth / "latest.ini").symlink_to("scene1.ini")
    (folder := tmp_path / "linked").mkdir()
    for name in ("v1", "latest"):
        (folder / name).symlink_to(feats)
    assert run_plainly(keypoints.Keypoints, truth, folder).metrics == expected


def test_a_linked_category_counts_once_and_linked_shapes_are_two(tmp_path):
    random = np.random.default_rng(0)
    write_shapes(tmp_path, [random_shape(random) for _ in range(4)])
    sides = tmp_path / "gt", tmp_path / "pred"
    for side in sides:
        shape = min(side.glob("*/*"))
        shape.with_stem("equal").symlink_to(shape)
        (side / "latest").symlink_to(shape.parent)
    assert run_plainly(shapenetpart.ShapeNetPart, *sides).totals.samples.height == 5
