"""The score cut-offs of a class, and the totals at each, in a run or in each of its replicates."""

import numpy as np

from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked, running_totals
from highbeam.detection.recall_slots import SLOTS, cutoff_ranks
from highbeam.detection.repeated import first_beyond

RECALLS = np.arange(SLOTS) / (SLOTS - 1)


def choose_cutoffs(candidates: Ranked, labels: Floats) -> Floats:
    """The scores (R, 41), from the true positives of the first pass. An empty slot is infinite."""
    cutoffs, scores = np.empty((len(labels), SLOTS)), np.append(np.inf, candidates.scores)
    for some, found in running_totals(candidates, candidates.hits):
        ranks = cutoff_ranks(found[:, -1], labels[some])
        cutoffs[some] = scores[first_beyond(found, ranks)]
    return cutoffs
