import numpy as np

from highbeam.protocols.kitti.assignment import assign
from highbeam.protocols.kitti.overlaps import Edges


def labels_choose_in_turn(overlaps, present):
    free, pairs = present.copy(), set()
    for label, column in enumerate(overlaps.T):
        if (column * free).any():
            best = int((column * free).argmax())
            pairs.add((best, label))
            free[best] = False
    return pairs


def test_one_pass_equals_starting_again_at_every_score():
    rng = np.random.default_rng(0)
    for _ in range(300):
        overlaps = rng.integers(0, 4, rng.integers(1, 8, 2)).astype(float)
        scores = rng.integers(-2, 3, len(overlaps)).astype(float)
        edges = Edges(*overlaps.nonzero(), overlaps[overlaps > 0])
        worth = rng.integers(1, 1 << 30, overlaps.shape).astype(float)

        assignment = assign(edges, edges.overlap, scores)

        change = assignment.change_in(worth[overlaps > 0], len(scores))
        for threshold in np.unique(scores)[::-1]:
            pairs = labels_choose_in_turn(overlaps, scores >= threshold)
            assert change[scores >= threshold].sum() == sum(worth[pair] for pair in pairs)
        assert {(edges.detection[edge], edges.label[edge]) for edge in assignment.held} == pairs
