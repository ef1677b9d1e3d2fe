"""How a class does when only the predictions of at least some score are kept."""

from typing import NamedTuple

import numpy as np

from highbeam.detection.ranking import Ranking, at_least


class OperatingPoint(NamedTuple):
    score: float
    hits: int
    false_positives: int
    misses: int

    @property
    def precision(self) -> float | None:
        return self.hits / kept if (kept := self.hits + self.false_positives) else None

    @property
    def recall(self) -> float | None:
        return self.hits / labels if (labels := self.hits + self.misses) else None

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(2 * self.hits + self.false_positives + self.misses, 1)


def at_score(ranking: Ranking, least: float) -> OperatingPoint:
    kept = int(np.count_nonzero(ranking.scores >= least))
    found = int(np.count_nonzero(ranking.hits[:kept]))
    return OperatingPoint(least, found, kept - found, ranking.labels - found)


def at_best_f1(ranking: Ranking) -> OperatingPoint | None:
    """A threshold keeps all of a tied score or none. Of equally good ones, the highest is taken."""
    if not len(scores := ranking.scores[ranking.hits]):
        return None
    found, kept = (at_least(each, scores) for each in (scores, ranking.scores))
    return at_score(ranking, float(scores[np.argmax(found / (kept + ranking.labels))]))
