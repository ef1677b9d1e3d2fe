"""Identity: each labelled track gets one predicted track for the whole of its scene."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import scipy  # Loads scipy.sparse on first use.

from highbeam.detection.pairs import Floats, Indices, Mask


def match(label_track: Indices, predicted_track: Indices, sequence: Indices) -> Mask:
    """Which pairs belong to the assignment of tracks that keeps the most. `sequence` must rise."""
    chosen = np.zeros(len(sequence), bool)
    starts = np.unique(sequence, return_index=True)[1]
    for start, stop in pairwise([*starts, len(sequence)]):
        chosen[start:stop] = _match_sequence(label_track[start:stop], predicted_track[start:stop])
    return chosen


def _match_sequence(label_track: Indices, predicted_track: Indices) -> Mask:
    """The matrix is sparse, since a poor tracker has nearly as many ids as boxes."""
    (one, row), (other, column) = (
        np.unique(each, return_inverse=True) for each in (label_track, predicted_track)
    )
    # The solver must give every row a column, so each gets a spare. All the spares together weigh
    # less than one frame.
    spare = np.arange(len(one))
    weights = np.append(np.full(len(row), len(one) + 1.0), np.ones(len(one)))
    cells = np.append(row, spare), np.append(column, len(other) + spare)
    frames = scipy.sparse.csr_matrix((weights, cells))
    _, partner = scipy.sparse.csgraph.min_weight_full_bipartite_matching(frames, maximize=True)
    return np.asarray(partner[row] == column)


def figures(sums: Mapping[str, Floats]) -> dict[str, Floats]:
    kept = sums["identified"]
    return {"IDF1": 2 * kept / np.maximum(sums["labels"] + kept + sums["unidentified"], 1)}
