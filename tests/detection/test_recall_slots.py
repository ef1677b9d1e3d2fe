import numpy as np
import pytest

from highbeam.detection.recall_slots import cutoff_ranks, fill_slots, r11, r40


def ranks_one_by_one(found, labels):
    recall, ranks = 0.0, []
    for i in range(found):
        if i == found - 1 or not (i + 2) / labels - recall < recall - (i + 1) / labels:
            ranks.append(i)
            recall += 1 / 40
    return ranks


def test_cutoffs_equal_a_walk_over_every_rank():
    rng = np.random.default_rng(0)
    for labels in [*range(1, 250), 7874]:
        for found in (0, labels, int(rng.integers(labels))):
            assert cutoff_ranks(found, labels).tolist() == ranks_one_by_one(found, labels)


@pytest.mark.parametrize(("labels", "expected"), [(1, 0), (21, 0.5), (40, 0.975), (41, 1), (99, 1)])
def test_a_perfect_result_needs_41_labels_to_score_one(labels, expected):
    assert r40(fill_slots(np.ones(len(cutoff_ranks(labels, labels))))) == expected


def test_a_slot_takes_the_best_precision_after_it():
    slots = fill_slots(np.array([0.5, 0.25, 0.75, 0.5]))
    assert slots[:5].tolist() == [0.75, 0.75, 0.75, 0.5, 0]
    assert r11(slots) == 0.75 / 11
