"""AP from the precision and recall at each cut-off.

Everything is in single precision and in the official evaluator's order, so that the figures agree
with its own to the last bit.
"""

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

_STEP = np.float32(0.05)
_WIDEST_GAP = _STEP + np.float32(1e-6)
_MOST_STEPS = 20


def average_precision(precision: Singles, recall: Singles) -> Singles:
    """The area under each curve. The cut-offs are on the last axis."""
    shape, points = recall.shape[:-1], recall.shape[-1]
    precision, recall = precision.reshape(-1, points), recall.reshape(-1, points)
    added = _steps(recall)
    # Floats from 0 up sort as their bits do, so one sort orders by recall and then by precision.
    keys = np.hstack([recall, added]).view(np.uint32).astype(np.uint64) << np.uint64(32)
    keys[:, :points] |= precision.view(np.uint32)
    keys.sort()
    keys = keys.T[::-1]
    recall = (keys >> np.uint64(32)).astype(np.uint32).view(np.float32)
    carried = np.maximum.accumulate(keys.astype(np.uint32).view(np.float32))
    strips = (recall[:-1] - recall[1:]).astype(np.float64) * (carried[:-1] + carried[1:]) / 2
    area = np.zeros(len(added), np.float32)
    for strip in strips:
        np.add(area, strip, out=area)
    return area.reshape(shape)


def _steps(recall: Singles) -> Singles:
    """The recalls that fill each curve's wide gaps from above, and then at least one 0.

    They have no precision of their own, so a gap earns only that of its upper end.
    """
    edges = np.sort(np.pad(recall, [(0, 0), (1, 0)]))
    curve, gap = np.nonzero(np.diff(edges) > _WIDEST_GAP)
    ladders = np.full((len(gap), _MOST_STEPS + 1), _STEP)
    ladders[:, 0] = edges[curve, gap + 1]
    ladders = np.subtract.accumulate(ladders, axis=1)
    ladder, rung = np.nonzero(ladders[:, :-1] - edges[curve, gap, None] > _WIDEST_GAP)
    curve = curve[ladder]
    added = np.zeros((len(recall), _MOST_STEPS + 1), np.float32)
    added[curve, np.arange(len(curve)) - curve.searchsorted(curve)] = ladders[ladder, rung + 1]
    return added
