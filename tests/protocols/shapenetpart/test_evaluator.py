import pickle
from statistics import fmean

import numpy as np
import pytest

from highbeam import InputError
from highbeam.protocols.shapenetpart.evaluator import PartEvaluator
from highbeam.protocols.shapenetpart.settings import PART_IDS
from tests.segmentation import random_shape


def score(*updates, **settings):
    evaluator = PartEvaluator(**settings)
    for update in updates:
        evaluator.update(*update)
    return evaluator.compute()


def test_a_part_in_neither_truth_nor_prediction_scores_one():
    assert score(([0, 0, 1, 1], [0, 1, 1, 1]))["mIoU/Airplane"] == fmean([1 / 2, 2 / 3, 1, 1])


def test_instance_miou_weighs_shapes_and_class_miou_categories():
    metrics = score(([4, 5], [4, 5]), ([4, 5], [4, 5]), ([7, 6], [6, 7]))
    assert (metrics["ins_mIoU"], metrics["cls_mIoU"], metrics["mIoU/Car"]) == (2 / 3, 0.5, None)


def test_the_argmax_is_global_unless_restricted_and_the_lowest_part_wins_a_tie():
    flat = (np.zeros((2, 50)), [6, 6])
    assert score(flat)["ins_mIoU"] == 0.5
    assert score(flat, restrict_to_category=True)["ins_mIoU"] == 1.0
    assert score((np.zeros((1, 2)), [0]), part_ids={"x": [1, 0]}, restrict_to_category=True) == {
        "ins_mIoU": 1.0,
        "cls_mIoU": 1.0,
        "mIoU/x": 1.0,
    }


def test_a_shuffled_batch_equals_the_definition():
    rng = np.random.default_rng(0)
    shapes, ious = [random_shape(rng) for _ in range(20)], []
    for logits, truth in shapes:
        parts = next(parts for parts in PART_IDS.values() if truth[0] in parts)
        masks = [(truth == part, logits.argmax(1) == part) for part in parts]
        ious.append(fmean(sum(a & b) / sum(a | b) if any(a | b) else 1 for a, b in masks))
    batch = np.repeat(3 * np.arange(20), [len(truth) for _, truth in shapes])
    order = rng.permutation(len(batch))
    logits, truth = (np.concatenate(each)[order] for each in zip(*shapes, strict=True))
    assert score((logits, truth, batch[order]))["ins_mIoU"] == fmean(ious)


def test_merged_evaluators_equal_one():
    first, second = PartEvaluator(), PartEvaluator()
    first.update([4, 4], [4, 5])
    second.update([6], [6])
    merged = first.merge(pickle.loads(pickle.dumps(second)))
    assert merged.compute() == score(([4, 4], [4, 5]), ([], []), ([6], [6]))


@pytest.mark.parametrize(
    ("predictions", "truth", "message"),
    [
        ([4, 50], [4, 5], "point 1 has the label 50"),
        ([4, 4.5], [4, 5], "label 4.5"),
        ([4, 5], [4, -1], "label -1"),
        ([4], [4, 5], "shape"),
        (np.zeros((2, 49)), [4, 5], r"\(1, 50\)"),
        (np.full((2, 50), np.nan), [4, 5], "NaN"),
    ],
)
def test_bad_arrays_are_refused_and_leave_no_trace(predictions, truth, message):
    evaluator = PartEvaluator()
    with pytest.raises(InputError, match=message):
        evaluator.update(predictions, truth, [0, 1])
    assert evaluator.compute()["ins_mIoU"] is None
