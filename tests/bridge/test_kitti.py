import json

import numpy as np
import pytest

from highbeam_bridge import HighbeamWarning, InputError, Run
from highbeam_bridge.kitti import get_official_eval_result, kitti_eval

CLASSES = ["Car", "Pedestrian", "Cyclist"]


def car(name="Car", x=0.0, **changes):
    """One easy object, 4 m long along x."""
    values = {"name": name, "truncated": 0, "occluded": 0, "alpha": 0, "rotation_y": 0, "score": 1}
    values.update(bbox=[0, 0, 99, 99], dimensions=[4, 1.5, 1.6], location=[x, 1.5, 20])
    return {key: np.array([value]) for key, value in {**values, **changes}.items()}


def joined(*objects):
    return {key: np.concatenate([each[key] for each in objects]) for key in objects[0]}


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


def test_unusable_detections_are_false_positives_only_where_they_are_unusable():
    """Of 50 cars, one has a bad height, one a bad length, and one nothing that is finite."""
    lost = {key: np.nan * values[0] for key, values in car().items() if key != "name"}
    spoilt = [car(dimensions=[4, np.inf, 1.6]), car(dimensions=[-4, 1.5, 1.6]), car(**lost)]
    detections = [*spoilt, car(dimensions=[-4, 1.5, -1.6]), *[car()] * 46]
    with pytest.warns(HighbeamWarning, match=r"(?s)3 of 50 objects of dt_annos.*dt_annos\[1\]"):
        _, figures = kitti_eval([car()] * 50, detections, "Car")
    for kind, hits in (("2D", 49), ("BEV", 48), ("3D", 47)):
        # Precision is the same at every recall that is reached, which is ten of the eleven.
        expected = 100 * hits / 50 * 10 / 11
        assert figures[f"KITTI/Car_{kind}_AP11_easy_strict"] == pytest.approx(expected)


def test_labels_that_the_command_would_refuse_are_scored_as_in_the_frameworks():
    flat_cone, cut_off = car("cone", dimensions=[0, 0, 0]), car(x=9, truncated=2)
    labels = [joined(car(), flat_cone, cut_off)] * 41
    with pytest.warns(HighbeamWarning, match="41 of 123 objects of gt_annos have a truncation"):
        _, figures = kitti_eval(labels, [car()] * 41, "Car")
    assert figures["KITTI/Car_3D_AP40_hard_strict"] == 100


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
def test_openpcdets_further_classes_have_their_own_labels_and_overlaps():
    """The truck's IoU is 0.6 in every space. A car is no van, and its label excuses no van."""
    labels = joined(car("Truck"), car("Van", 9), car("Car", 19, bbox=[500, 0, 599, 99]))
    vans = car("Van", 9), car("Van", 19, bbox=[500, 0, 599, 99])
    found = joined(car("Truck", 1, bbox=[0, 0, 59.4, 99]), *vans)
    text, figures = get_official_eval_result([labels] * 41, [found] * 41, ["Van", 5])
    assert (figures["Van_3d/easy_R40"], figures["Truck_image/easy_R40"]) == (50, 0)
    full = "100.0000, 100.0000, 100.0000"
    assert f"Truck AP@0.50, 0.50, 0.50:\nbbox AP:{full}\nbev  AP:{full}\n" in text
    assert "Van AP@0.70, 0.50, 0.50:" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([car()], [], CLASSES), "gt_annos has 1 frames, and dt_annos 0"),
        (([car()], [{**car(), "score": []}], CLASSES), r"dt_annos\[0\] is not a frame"),
        (([car()], [car(bbox=[[0], [0], [9], [9]])], CLASSES), r"bbox has the shape \(1, 4, 1\)"),
        (([car()], [car()], ["Van"]), "KITTI scores Car, Pedestrian, Cyclist"),
        (([car()], [car()], "Car", ["3D"]), "Give a list of bbox, bev and 3d"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        kitti_eval(*arguments)
