"""How a class does when only the predictions of at least some score are kept."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from highbeam.detection.class_records import Part
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked, at_least, ratio, total_above
from highbeam.detection.repeated import few_at_once
from highbeam.detection.settings import DetectionSettings
from highbeam.schemas.benchmark import ERROR, FRACTION, Scale

FALSE_PER_SAMPLE = "fp_per_sample_at_s"

_SCALES = {
    "recall_at_": FRACTION,
    "precision_at_s": FRACTION,
    "score_at_p": Scale(-np.inf, np.inf, higher_is_better=None),
    FALSE_PER_SAMPLE: ERROR,
}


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


def at_score(ranking: Ranked, least: float) -> OperatingPoint:
    kept = int(np.count_nonzero(ranking.scores >= least))
    found = int(np.count_nonzero(ranking.hits[:kept]))
    return OperatingPoint(least, found, kept - found, ranking.labels - found)


def at_best_f1(ranking: Ranked) -> OperatingPoint | None:
    """A threshold keeps all of a tied score or none. Of equally good ones, the highest is taken."""
    if not len(scores := ranking.scores[ranking.hits]):
        return None
    found, kept = (at_least(each, scores) for each in (scores, ranking.scores))
    return at_score(ranking, float(scores[np.argmax(found / (kept + ranking.labels))]))


def at_precision(ranking: Ranked, least: float) -> tuple[Floats, Floats]:
    """The hits and the score (R,) of the threshold with most hits and at least that precision.

    Of equals it is the highest. Where there is none, the hits are 0 and the score is NaN.
    """
    scores = np.append(np.inf, np.unique(ranking.scores[ranking.hits])[::-1])
    replicates = len(ranking.label_copies())
    most, best = np.empty(replicates), np.empty(replicates, np.int64)
    for some in few_at_once(replicates, len(ranking.scores)):
        draws = ranking.draws and ranking.draws._replace(weights=ranking.draws.weights[some])
        found, false = _totals(ranking._replace(draws=draws), scores)
        found[found / np.maximum(found + false, 1) < least] = 0
        most[some], best[some] = found.max(axis=1), found.argmax(axis=1)
    return most, np.where(most, scores[best], np.nan)


def operating_metrics(
    settings: DetectionSettings, name: str, part: Part
) -> Iterator[tuple[str, Floats]]:
    """The metrics that `at_precision` and `at_score` ask for, in the main matching."""
    ranking = part.main
    labels = ranking.label_copies()
    for precision in settings.at_precision:
        found, score = at_precision(ranking, precision)
        yield f"recall_at_p{100 * precision:g}_{name}", ratio(found, labels)
        yield f"score_at_p{100 * precision:g}_{name}", score
    for least in settings.scores_of(name):
        found, false = (each[:, 0] for each in _totals(ranking, np.array([least])))
        yield f"precision_at_s{least:g}_{name}", ratio(found, found + false)
        yield f"recall_at_s{least:g}_{name}", ratio(found, labels)
        yield f"{FALSE_PER_SAMPLE}{least:g}_{name}", ratio(false, part.sample_copies())


def recall_thresholds(settings: DetectionSettings, name: str, whole: Ranked) -> dict[str, float]:
    """For each recall of `operating_metrics`, its threshold in the `whole` class.

    A slice of labels alone has no precision, and so is judged at these thresholds.
    """
    by_precision = {
        f"recall_at_p{100 * each:g}_{name}": at_precision(whole, each)[1].item()
        for each in settings.at_precision
    }
    return by_precision | {f"recall_at_s{each:g}_{name}": each for each in settings.scores_of(name)}


def operating_scale(metric: str) -> Scale | None:
    return next((scale for start, scale in _SCALES.items() if metric.startswith(start)), None)


def _totals(ranking: Ranked, scores: Floats) -> list[Floats]:
    """The hits and the false positives (R, S) that reach each score."""
    cutoffs = np.tile(scores, (len(ranking.draws.weights) if ranking.draws else 1, 1))
    return [total_above(ranking, cutoffs, chosen) for chosen in (ranking.hits, ~ranking.hits)]
