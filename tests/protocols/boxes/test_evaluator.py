import pickle
import subprocess
import sys
from types import MappingProxyType

import numpy as np
import polars as pl
import pytest

from highbeam.detection.evaluator import DetectionEvaluator
from highbeam.protocols.boxes import Boxes
from highbeam.protocols.boxes.evaluator import BoxEvaluator
from highbeam.schemas.errors import InputError
from tests.oriented_boxes import arrays, box, crowded_rooms, expected_metrics, table

CLASSES = ["bed", "chair", "desk"]
TRUTH = arrays(table([box()]), CLASSES)
FOUND = arrays(table([box(score=0.5)], scored=True), CLASSES)


@pytest.mark.parametrize("interpolation", ["all", "r11", "r40"])
def test_batches_merged_over_ranks_equal_the_reference(data, interpolation):
    truth, predictions = (
        pl.read_csv(data / "boxes" / f"{n}.csv") for n in ("truth", "predictions")
    )
    classes = sorted(set(truth["class"]))
    ranks = [BoxEvaluator(classes, interpolation=interpolation) for _ in range(2)]
    for batch in range(5):
        mine = pl.col("sample") % 5 == batch
        ranks[batch % 2].update(
            arrays(predictions.filter(mine), classes), arrays(truth.filter(mine), classes)
        )
    merged = ranks[0].merge(pickle.loads(pickle.dumps(ranks[1])))
    expected = expected_metrics(data, "torch_pointcloud", interpolation)
    assert merged.compute() == pytest.approx(expected, abs=1e-12)


def test_equal_scores_rank_by_update_and_then_by_sample():
    truth, predictions = crowded_rooms(0)
    whole, batched = BoxEvaluator(CLASSES), BoxEvaluator(CLASSES)
    whole.update(arrays(predictions, CLASSES), arrays(truth, CLASSES))
    sample = pl.col("sample").cast(pl.Int64)
    for batch in range(4):
        parts = (
            t.filter(sample // 3 == batch).with_columns(sample % 3) for t in (predictions, truth)
        )
        batched.update(*(arrays(part, CLASSES) for part in parts))
    assert batched.compute() == whole.compute()


def test_either_side_may_be_empty():
    evaluator = BoxEvaluator(iou_per_class={1: 0.5})
    evaluator.update({key: [] for key in FOUND}, {key: [] for key in TRUTH})
    assert evaluator.compute() == {"mAP": 0.0, "AP/1": 0.0}
    evaluator.update({key: [] for key in FOUND}, TRUTH)
    evaluator.update(FOUND, {key: [] for key in TRUTH})
    evaluator.update(FOUND, TRUTH)
    assert evaluator.compute() == {"mAP": 0.25, "AP/1": 0.25}


def test_reset_forgets_every_update():
    evaluator = BoxEvaluator(CLASSES)
    evaluator.update(FOUND, TRUTH)
    evaluator.reset()
    assert evaluator.compute() == {"mAP@0.25": None, "mAP@0.5": None}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": np.ones((1, 9))}, r"must have shape \(1, 7\)"),
        ({"boxes": [[0, np.nan, 0, 1, 1, 1, 0]]}, "predictions row 0 .*y is NaN"),
        ({"boxes": [[0, 0, 0, 1, 0, 1, 0]]}, "dy is 0"),
        ({"scores": [0.1, 0.2]}, r"'scores'\] must have shape \(1\)"),
        ({"scores": [np.inf]}, "score is inf"),
        ({"labels": [0.5]}, "must hold integers"),
        ({"labels": [3]}, "holds 3 in row 0, outside 0 to 2"),
        ({"labels": [-1]}, "holds -1 in row 0"),
        ({"ignore_mask": [True]}, "Did you mean 'ignore'"),
    ],
)
def test_bad_arrays_are_refused_and_change_nothing(change, message):
    evaluator = BoxEvaluator(CLASSES)
    evaluator.update(FOUND, TRUTH)
    before = evaluator.compute()
    with pytest.raises(InputError, match=message):
        evaluator.update(FOUND | change, TRUTH)
    assert evaluator.compute() == before


def test_a_missing_array_is_named():
    with pytest.raises(InputError, match="predictions lacks the key 'scores'"):
        BoxEvaluator().update(TRUTH, TRUTH)


def test_a_misspelt_class_is_refused():
    with pytest.raises(InputError, match="Did you mean 'chair'"):
        BoxEvaluator(CLASSES, iou_per_class={"Chair": 0.5})


def test_evaluators_with_other_classes_do_not_merge():
    with pytest.raises(InputError, match="merged"):
        BoxEvaluator(CLASSES).merge(BoxEvaluator(CLASSES[::-1]))


def test_neither_beam_nor_great_expectations_is_imported():
    code = (
        "import sys, highbeam.protocols.boxes.evaluator;"
        "print({'apache_beam', 'great_expectations'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_box_benchmark_becomes_an_evaluator_by_being_named():
    class Plain(DetectionEvaluator):
        benchmark = Boxes
        prediction_keys = truth_keys = MappingProxyType({"ignore": bool})

    plain, ours = Plain(CLASSES), BoxEvaluator(CLASSES)
    for evaluator in (plain, ours):
        evaluator.update(FOUND, TRUTH)
        evaluator.update(FOUND, TRUTH | {"sample": [7]})
    assert plain.compute() == ours.compute()
    assert 0 < plain.compute()["mAP@0.5"] < 1


def test_the_result_does_not_depend_on_when_the_parts_are_joined(monkeypatch):
    def scored(evaluator):
        for sample in (1, 0, 1, 1, 0):  # The scores are tied, so the order of the updates counts.
            evaluator.update(FOUND, TRUTH | {"sample": [sample]})
        return evaluator.compute()

    expected = scored(BoxEvaluator(CLASSES))
    monkeypatch.setattr("highbeam.detection.evaluator._MOST_PARTS", 1)
    assert scored(BoxEvaluator(CLASSES)) == expected
    monkeypatch.setattr("highbeam.detection.evaluator._MOST_MIXED_RECORDS", 0)
    assert scored(BoxEvaluator(CLASSES)) == expected
    assert expected["mAP@0.5"] == pytest.approx((1 + 0.75 + 0.75) / 5)
