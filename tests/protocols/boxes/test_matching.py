import numpy as np
import polars as pl
import pytest

from highbeam.detection.box_tables import BOX
from highbeam.detection.overlap import rotated
from highbeam.detection.overlap.rotated import iou_3d
from highbeam.detection.pairs import Bounds, touching_pairs
from highbeam.protocols.boxes import matching
from highbeam.protocols.boxes.evaluator import BoxEvaluator
from highbeam.protocols.boxes.settings import BoxSettings
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.errors import InputError
from tests.oriented_boxes import arrays, box, crowded_rooms, table

CLASSES = ["bed", "chair", "desk"]
SETTINGS = BoxSettings(iou_thresholds=[0.5])


def batch(labels, predictions):
    tables = (table(labels), table(predictions, scored=True))
    return Batch(pl.DataFrame(), *(rows.with_row_index("row") for rows in tables))


def outcomes(labels, predictions):
    records = matching.match_by_iou(batch(labels, predictions), SETTINGS)
    return records.filter(kind="prediction").select("outcome@0.5", "match@0.5").rows()


def score(labels, predictions, **settings):
    evaluator = BoxEvaluator(CLASSES, **settings)
    evaluator.update(arrays(table(predictions, True), CLASSES), arrays(table(labels), CLASSES))
    return evaluator.compute()


def test_the_higher_score_takes_the_label_and_then_the_first_row():
    predictions = [box(score=0.1), box(x=0.2, score=0.9), box(score=0.9)]
    assert outcomes([box()], predictions) == [("fp", None), ("tp", 0), ("fp", None)]


def test_a_prediction_has_no_second_choice():
    predictions = [box(score=0.9), box(x=0.01, score=0.8)]
    assert outcomes([box(x=0.1), box()], predictions) == [("tp", 1), ("fp", None)]


def test_equal_overlaps_go_to_the_first_label():
    assert outcomes([box(x=0.25), box(x=-0.25)], [box(score=1)]) == [("tp", 0)]


def test_an_iou_equal_to_the_threshold_is_not_enough():
    assert outcomes([box(), box(ignore=True)], [box(dz=2, score=1)]) == [("fp", None)]


def test_other_samples_and_classes_neither_match_nor_excuse():
    labels = [box("bed"), box(sample="2"), box("bed", ignore=True), box(sample="2", ignore=True)]
    assert outcomes(labels, [box(score=1)]) == [("fp", None)]


def test_an_ignore_region_excuses_any_number_but_takes_no_true_positive():
    found = outcomes([box(ignore=True), box(x=0.2)], [box(score=1)] * 3)
    assert found == [("tp", 1), ("ignored", None), ("ignored", None)]


def test_labels_are_records_too():
    shard = batch([box(x=9), box(ignore=True), box()], [box(x=5, score=1), box(score=1)])
    labels = matching.match_by_iou(shard, SETTINGS).filter(kind="label").sort("row")
    assert labels["outcome@0.5"].to_list() == ["fn", "ignored", "tp"]
    assert labels["match@0.5"].to_list() == [None, None, 1]


def test_a_doubled_record_fails_the_result_checks():
    shard = batch([box()], [box(score=1)])
    records = matching.match_by_iou(shard, SETTINGS)
    assert not any(each.failed for each in matching.check_matches(shard, records, SETTINGS))
    doubled = pl.concat([records, records])
    assert all(each.failed for each in matching.check_matches(shard, doubled, SETTINGS))


def test_an_ignored_prediction_neither_matches_nor_counts():
    predictions = [box(score=1, ignore=True), box(x=9, score=0.8), box(score=0.5)]
    assert score([box()], predictions)["mAP@0.5"] == 0.5


@pytest.mark.parametrize(("interpolation", "expected"), [("all", 1), ("r11", 1 / 11), ("r40", 0)])
def test_one_label_perfectly_found(interpolation, expected):
    assert score([box()], [box(score=1)], interpolation=interpolation)["mAP@0.5"] == expected


def test_the_mean_is_over_the_classes_with_counted_labels():
    labels = [box(), box("bed"), box("desk", ignore=True)]
    assert score(labels, [box(score=1), box("desk", x=9, score=1)], iou_thresholds=0.5) == {
        "mAP@0.5": 0.5,
        "AP/bed@0.5": 0.0,
        "AP/chair@0.5": 1.0,
        "AP/desk@0.5": None,
    }


def test_thresholds_by_class_score_exactly_the_listed_classes():
    labels, predictions = [box(), box("bed")], [box(n, x=0.25, score=1) for n in CLASSES]
    assert score(labels, predictions, iou_per_class={"chair": 0.5, "bed": 0.7})["mAP"] == 0.5
    metrics = score(labels, predictions, iou_per_class={"chair": 0.5, "desk": 0.5})
    assert metrics == {"mAP": 0.5, "AP/chair": 1.0, "AP/desk": 0.0}


@pytest.mark.parametrize(
    ("label_z", "prediction_z", "settings"),
    [
        (-0.5, -0.85, {"origin": "bottom"}),
        (0.0, -0.7, {"prediction_origin": "bottom"}),
        (-0.5, 0.0, {"origin": "bottom", "prediction_origin": "center"}),
    ],
)
def test_z_may_be_given_at_the_bottom_face(label_z, prediction_z, settings):
    boxes = [box(z=label_z)], [box(z=prediction_z, dz=1.4, score=1)]
    assert score(*boxes, iou_thresholds=0.7)["mAP@0.7"] == 0
    assert score(*boxes, iou_thresholds=0.7, **settings)["mAP@0.7"] == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"iou_thresholds": [50]},
        {"iou_thresholds": []},
        {"iou_thresholds": [0.5, 0.5]},
        {"iou_thresholds": [0.5], "iou_per_class": {"bed": 0.5}},
    ],
)
def test_thresholds_that_make_no_sense_are_refused(settings):
    with pytest.raises(InputError, match="iou_thresholds"):
        BoxSettings.parse(settings, "Settings")


def average_precision_box_by_box(labels, predictions, threshold):
    """The protocol as a plain loop, for the rows of one class."""

    def iou(a, b):
        pair = (np.array([[each[name] for name in BOX]]) for each in (a, b))
        return iou_3d(*pair)[0] if a["sample"] == b["sample"] else 0

    counted, taken, hits = [each for each in labels if not each["ignore"]], set(), []
    for each in sorted(predictions, key=lambda each: (-each["score"], int(each["sample"]))):
        if each["ignore"]:
            continue
        overlaps = [iou(each, label) for label in counted]
        if max(overlaps) > threshold and np.argmax(overlaps) not in taken:
            taken.add(np.argmax(overlaps))
            hits.append(True)
        elif not any(iou(each, label) > threshold for label in labels if label["ignore"]):
            hits.append(False)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return sum(precision[rank:].max() for rank in np.flatnonzero(hits)) / len(counted)


@pytest.mark.parametrize("seed", range(4))
def test_crowded_rooms_score_as_a_plain_loop_does(seed, monkeypatch):
    monkeypatch.setattr(rotated, "_PAIRS_AT_ONCE", 17)
    truth, predictions = crowded_rooms(seed, samples=6)
    thresholds = {"bed": 0.25, "chair": 0.5, "desk": 0.7}
    metrics = score(truth.to_dicts(), predictions.to_dicts(), iou_per_class=thresholds)
    for name, threshold in thresholds.items():
        rows = (each.filter(pl.col("class") == name).to_dicts() for each in (truth, predictions))
        assert metrics[f"AP/{name}"] == pytest.approx(
            average_precision_box_by_box(*rows, threshold)
        )


@pytest.mark.parametrize("axes", ["x", "y", "z", "xy"])
def test_only_boxes_that_are_near_each_other_are_measured(axes, monkeypatch):
    def counted(a, b):
        measured.append(len(a))
        return iou_3d(a, b)

    measured = []
    monkeypatch.setattr(rotated, "iou_3d", counted)
    row = table([box(**dict.fromkeys(axes, 2.0 * place)) for place in range(19_000)])
    hall = table([box(dx=1e6, dy=1e6, dz=1e6)])

    best = matching.best_overlap(row, pl.concat([row, hall]), SETTINGS)

    assert best.label.tolist() == list(range(19_000))
    assert sum(measured) == 2 * 19_000


@pytest.mark.parametrize("seed", range(5))
def test_the_sweep_finds_each_touching_pair_once(seed):
    random = np.random.default_rng(seed)
    left, right = (
        Bounds(random.integers(4, size=count), low, low + random.integers(4, size=low.shape))
        for count in (90, 70)
        for low in [random.integers(-5, 5, (3, count)) * 1.0]
    )
    meet = (left.low[..., None] <= right.high[:, None]) & (
        left.high[..., None] >= right.low[:, None]
    )
    expected = np.argwhere(meet.all(axis=0) & (left.group[:, None] == right.group))
    found = np.hstack([np.array(chunk) for chunk in touching_pairs(left, right, 7)])
    assert sorted(found.T.tolist()) == expected.tolist()
