import json

import numpy as np
import pytest

from highbeam_bridge import InputError, Run
from highbeam_bridge.kitti import get_official_eval_result, kitti_eval

CLASSES = ["Car", "Pedestrian", "Cyclist"]


def car(name="Car", x=0.0):
    """One easy object, 4 m long along x."""
    values = {"name": name, "truncated": 0, "occluded": 0, "alpha": 0, "rotation_y": 0, "score": 1}
    values.update(bbox=[0, 0, 99, 99], dimensions=[4, 1.5, 1.6], location=[x, 1.5, 20])
    return {key: np.array([value]) for key, value in values.items()}


def test_pointpillars_equals_mmdet3ds_dictionary(data, kitti_val):
    _, figures = kitti_eval(*kitti_val, CLASSES)
    expected = json.loads((data / "kitti/pointpillars/expected_mmdet3d.json").read_text())
    assert list(figures) == list(expected)
    assert figures == pytest.approx(expected, abs=1e-6)


def test_openpcdets_text_dictionary_and_curves(tmp_path):
    """Every car is 1 m out, which is an IoU of 0.6: only the loose overlaps match it in 3D."""
    nothing = {key: np.zeros(0) for key in car()}
    labels, detections = [car()] * 41 + [car("Van")], [car(x=1)] * 41 + [nothing]
    curves = {}
    text, figures = get_official_eval_result(labels, detections, [0, 2], curves, run_dir=tmp_path)
    full, none = "100.0000, 100.0000, 100.0000", "0.0000, 0.0000, 0.0000"
    strict = f"bbox AP:{full}\nbev  AP:{none}\n3d   AP:{none}\naos  AP:100.00, 100.00, 100.00\n"
    loose = strict.replace(f":{none}", f":{full}")
    assert text.startswith(
        f"Car AP@0.70, 0.70, 0.70:\n{strict}Car AP_R40@0.70, 0.70, 0.70:\n{strict}"
        f"Car AP@0.70, 0.50, 0.50:\n{loose}Car AP_R40@0.70, 0.50, 0.50:\n{loose}"
        f"Cyclist AP@0.50, 0.50, 0.50:\nbbox AP:{none}\n"
    )
    assert figures == {
        f"{name}_{kind}/{level}_R40": 100.0 * (name == "Car" and kind in ("image", "aos"))
        for name in ("Car", "Cyclist")
        for kind in ("aos", "3d", "bev", "image")
        for level in ("easy", "moderate", "hard")
    }
    assert {kind: each.shape for kind, each in curves.items()} == dict.fromkeys(
        ["bbox", "bev", "3d", "aos"], (2, 3, 2, 41)
    )
    assert curves["3d"].mean(axis=(1, 3)).tolist() == [[0, 1], [0, 0]]
    assert Run(tmp_path).metrics["Car_3d_loose/easy_R40"] == 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([car()], [], CLASSES), "gt_annos has 1 frames, and dt_annos 0"),
        (([car()], [{**car(), "score": []}], CLASSES), r"dt_annos\[0\] is not a frame"),
        (([car()], [car()], ["Van"]), "KITTI scores Car, Pedestrian, Cyclist"),
        (([car()], [car()], "Car", ["3D"]), "Give a list of bbox, bev and 3d"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        kitti_eval(*arguments)
