import numpy as np
import pytest

from highbeam.detection.curves import average_precision, best_from_here
from highbeam.detection.ranking import Ranked
from highbeam.detection.recall_slots import cutoff_ranks, r11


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
            (ranks,) = cutoff_ranks(np.array([found]), np.array([labels]))
            assert ranks[ranks >= 0].tolist() == ranks_one_by_one(found, labels)


@pytest.mark.parametrize(("labels", "expected"), [(1, 0), (21, 0.5), (40, 0.975), (41, 1), (99, 1)])
def test_a_perfect_result_needs_41_labels_to_score_one(labels, expected):
    perfect = Ranked(np.ones(labels), np.ones(labels, bool), labels)
    assert average_precision(perfect, "r40") == expected


def test_a_slot_takes_the_best_precision_after_it():
    slots = best_from_here(np.pad([0.5, 0.25, 0.75, 0.5], (0, 37)))
    assert slots[:5].tolist() == [0.75, 0.75, 0.75, 0.5, 0]
    assert r11(slots) == 0.75 / 11
