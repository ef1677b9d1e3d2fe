"""KITTI's greedy assignment, at every score threshold in one pass.

The devkit lets the labels choose in file order, each its best free detection, and starts again at
each threshold. The same assignment results if each detection offers itself to its labels in file
order, and a label that gets a better offer lets its detection go on to the labels after it. So
detections can be added one at a time, by falling score, and each edge is tried at most once.
"""

from typing import NamedTuple

import numpy as np

from highbeam.detection.pairs import Floats, Indices
from highbeam.protocols.kitti.overlaps import Edges


class Assignment(NamedTuple):
    """The edges that are `held` in the end, and the changes that led there.

    Change i makes (`sign` +1) or breaks (-1) `edge[i]`, when the detection `cause[i]` is added.
    """

    held: Indices
    cause: Indices
    edge: Indices
    sign: Indices

    def change_in(self, worth: Floats, detections: int) -> Floats:
        """How adding each detection changes the sum of `worth` over the edges that are held."""
        change = np.bincount(self.cause, self.sign * worth[self.edge], detections)
        return change.astype(np.float64)


def assign(edges: Edges, preference: Floats, scores: Floats) -> Assignment:
    """Labels take the edge of highest `preference`, and the first detection on ties."""
    # Most edges share neither end with another, and are held without a turn in the loop.
    contested = np.zeros(len(preference), np.bool_)
    for ends in (edges.label, edges.detection):
        contested |= np.bincount(ends)[ends] > 1
    alone, others = np.flatnonzero(~contested), np.flatnonzero(contested)
    held, cause, edge, sign = _settle(edges.where(contested), preference[others], scores)
    return Assignment(
        np.append(alone, others[held]),
        np.append(edges.detection[alone], cause),
        np.append(alone, others[edge]),
        np.append(np.ones_like(alone), sign),
    )


def _settle(edges: Edges, preference: Floats, scores: Floats) -> Assignment:
    by_preference = np.argsort(-preference, kind="stable")
    rank = np.argsort(by_preference).tolist()
    label_of, detection_of = edges.label.tolist(), [*edges.detection.tolist(), -1]
    firsts = np.flatnonzero(np.diff(edges.detection, prepend=-1))
    held: dict[int, int] = {}
    changes: list[int] = []

    for edge in firsts[np.argsort(-scores[edges.detection[firsts]], kind="stable")].tolist():
        cause = detection_of[edge]
        while True:
            rival = held.get(label_of[edge])
            if rival is None or rank[edge] < rank[rival]:
                held[label_of[edge]] = edge
                changes += (cause, edge, 1)
                if rival is None:
                    break
                changes += (cause, rival, -1)
                edge = rival
            if detection_of[edge + 1] != detection_of[edge]:
                break
            edge += 1

    final = np.fromiter(held.values(), np.int64, len(held))
    return Assignment(final, *np.array(changes, np.int64).reshape(-1, 3).T)
