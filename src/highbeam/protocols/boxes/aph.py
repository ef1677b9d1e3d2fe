"""APH: average precision in which a hit counts for less the further its heading is off."""

import numpy as np

from highbeam.detection.curves import Interpolation, best_from_here
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked, running_totals
from highbeam.detection.recall_slots import cutoff_ranks, r11, r40
from highbeam.detection.repeated import first_beyond


def heading_precision(ranking: Ranked, turned: Floats, interpolation: Interpolation) -> Floats:
    """APH (R,), from each hit's heading error in radians.

    As Waymo defines it, a hit adds 1 - error / pi to the precision, and a whole 1 to the recall.
    """
    ranks, labels = np.flatnonzero(ranking.hits), ranking.label_copies()
    aph = np.zeros(len(labels))
    if not len(ranks):
        return aph
    credit, everything = np.zeros(len(ranking.hits)), np.ones_like(ranking.hits)
    credit[ranks] = 1 - turned / np.pi
    summed = (None, ranking.hits.astype(float), credit)
    totals = (running_totals(ranking, everything, each) for each in summed)
    for (some, kept), (_, found), (_, earned) in zip(*totals, strict=True):
        precision = earned[:, ranks + 1] / np.maximum(kept[:, ranks + 1], 1)
        found = found[:, ranks + 1]
        if interpolation == "all":
            steps = np.diff(found, prepend=0) / np.maximum(labels[some, None], 1)
            aph[some] = (steps * best_from_here(precision)).sum(axis=1)
        else:
            cutoffs = cutoff_ranks(found[:, -1], labels[some])
            at_cutoffs = np.take_along_axis(precision, first_beyond(found, cutoffs), axis=1)
            slots = best_from_here(np.where(cutoffs < 0, 0, at_cutoffs))
            aph[some] = r11(slots) if interpolation == "r11" else r40(slots)
    return aph
