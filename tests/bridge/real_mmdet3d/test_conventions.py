"""Real infos and results, written in each convention and read in each."""

from copy import deepcopy
from itertools import product

import numpy as np
import pytest

from highbeam_bridge import InputError
from highbeam_bridge.lidar_boxes import moved, pose
from highbeam_bridge.nuscenes import from_infos, from_results

pytestmark = pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")

CONVENTIONS = ("mmdet3d-0", "mmdet3d-1", "uniad-2", "bevdet-2")


def rewritten(boxes, convention):
    """From the convention of 0.x."""
    boxes = np.array(boxes)
    if convention != "mmdet3d-0":
        boxes[:, 6] = -boxes[:, 6] - np.pi / 2
    if convention in ("mmdet3d-1", "bevdet-2"):
        boxes[:, [3, 4]] = boxes[:, [4, 3]]
    return boxes


def saved_in(convention, infos, results):
    infos, saved = sorted(deepcopy(infos["infos"]), key=lambda info: info["timestamp"]), []
    for info, result in zip(infos, results):
        info["gt_boxes"] = rewritten(info["gt_boxes"], convention)
        boxes = rewritten(result["boxes_3d"].tensor, convention)
        if convention == "bevdet-2":
            boxes = moved(boxes, pose(info["lidar2ego_rotation"], info["lidar2ego_translation"]))
        saved.append({**result, "boxes_3d": boxes})
    return infos, saved


@pytest.mark.parametrize(("true", "given"), product(CONVENTIONS[:3], repeat=2))
def test_the_labels_refuse_any_convention_but_their_own(infos, results, tmp_path, true, given):
    infos, _ = saved_in(true, infos, results)
    if given == true:
        assert from_infos(infos, tmp_path / "truth.csv", convention=given)
    else:
        with pytest.raises(InputError, match=f"do with convention='{true}'"):
            from_infos(infos, tmp_path / "truth.csv", convention=given)


@pytest.mark.parametrize(("true", "given"), product(CONVENTIONS, repeat=2))
def test_so_do_results_that_lie_on_them(infos, results, classes, tmp_path, true, given):
    infos, results = saved_in(true, infos, results)
    arguments, options = (results, infos, tmp_path / "boxes.csv"), {"classes": classes}
    if given == true:
        assert from_results(*arguments, **options, convention=given)
    else:
        with pytest.raises(InputError, match=f"do with convention='{true}'"):
            from_results(*arguments, **options, convention=given)
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seconds", [0.1, 0.42, 0.5])
def test_a_displacement_is_refused_until_its_interval_is_given(
    infos, results, classes, tmp_path, seconds
):
    infos, results = saved_in("mmdet3d-0", infos, results)
    for result in results:
        result["boxes_3d"][:, 7:] *= seconds
    options = {"classes": classes, "convention": "mmdet3d-0"}
    with pytest.raises(InputError, match="displacement between two frames"):
        from_results(results, infos, tmp_path / "boxes.csv", **options)
    assert from_results(results, infos, tmp_path / "boxes.csv", **options, interval=seconds)
