"""AP and the five errors of one class, when each scene counts as often as its weight says.

The result is what `curves` gives for the ranking with every box repeated. That interpolates at 101
recalls, so only the predictions on either side of each are ever looked at.
"""

from dataclasses import dataclass

import numpy as np

from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.detection.ranking import Draws, Ranked
from highbeam.detection.repeated import RepeatedList, count_copies, misses_before
from highbeam.protocols.nuscenes import curves
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.bootstrap import Weights


@dataclass(frozen=True)
class Crossings:
    """Where each of R replicates passes each of the Q scored recalls that any of them reaches.

    A recall lies `beyond` the one that `found` hits give, and the next hit adds `step` to that. The
    next hit is a copy of the `hit`-th of the ranking, after `earlier` other copies of it.
    """

    reached: Mask
    found: Floats
    beyond: Floats
    step: Floats
    hit: Indices
    earlier: Indices

    def between(self, before: Floats, after: Floats) -> Floats:
        """Rounds as `np.interp` does, since a score's last bit decides among tied scores."""
        return np.where(self.reached, (after - before) / self.step * self.beyond + before, 0)


def repeated_figures(ranking: Ranked, draws: Draws, settings: NuScenesSettings) -> list[Floats]:
    """AP (R,), and then each error that the ranking has."""
    (scenes, _, weights), hits = draws, ranking.hits
    crossings = cross_recalls(scenes[hits], ranking.label_copies(), weights, settings)
    if crossings is None:
        return [np.zeros(len(weights)), *np.ones((len(ranking.values), len(weights)))]
    ap = repeated_average_precision(crossings, scenes, hits, weights, settings)
    if not len(ranking.values):
        return [ap]
    return [ap, *repeated_errors(crossings, scenes, hits, ranking.scores, ranking.values, weights)]


def cross_recalls(
    hit_scenes: Indices, labels: Floats, weights: Weights, settings: NuScenesSettings
) -> Crossings | None:
    """`labels` is (R,). None if no replicate reaches a recall that is scored."""
    hits = count_copies(hit_scenes, weights)[:, None]
    total = np.maximum(labels, 1)[:, None]
    recalls = curves.RECALLS[curves.first_scored_recall(settings) :]
    if not len(recalls := recalls[recalls <= (hits / total).max()]):
        return None
    found = np.rint(recalls * total)
    found -= found / total > recalls
    found = np.minimum(found, hits)
    below = found / total
    return Crossings(
        recalls <= hits / total,
        found,
        recalls - below,
        (found + 1) / total - below,
        *RepeatedList(hit_scenes, weights).locate(found),
    )


def repeated_average_precision(
    crossings: Crossings, scenes: Indices, hits: Mask, weights: Weights, settings: NuScenesSettings
) -> Floats:
    """AP (R,), for N ranked predictions in `scenes`."""
    found = crossings.found
    ranked = found + misses_before(scenes, hits, weights, crossings.hit)
    before = np.divide(found, ranked, out=np.ones_like(found), where=ranked > 0)
    scored = crossings.between(before, (found + 1) / (ranked + 1))
    precision = np.zeros((len(weights), len(curves.RECALLS)))
    first = curves.first_scored_recall(settings)
    precision[:, first : first + scored.shape[1]] = scored
    return curves.average_precision(precision, settings)


def repeated_errors(
    crossings: Crossings,
    scenes: Indices,
    hits: Mask,
    scores: Floats,
    errors: Floats,
    weights: Weights,
) -> Floats:
    """The errors (E, R), from those (E, K) of the K hits."""
    at_recalls = _scores_at(crossings, scenes, hits, scores, weights)
    replicate, _ = counted = np.nonzero(at_recalls)
    known = ~np.isnan(errors)
    means = _running_means(
        scenes[hits], scores[hits], errors, weights, replicate, at_recalls[counted]
    )
    recalls = np.bincount(replicate, minlength=len(weights))
    sums = np.array([np.bincount(replicate, mean, len(weights)) for mean in means])
    known_by_scene = [np.bincount(scenes[hits], each, weights.shape[1]) for each in known]
    defined = (recalls > 0) & (known_by_scene @ weights.T > 0)
    return np.where(defined, sums / np.maximum(recalls, 1), 1.0)


def _scores_at(
    crossings: Crossings, scenes: Indices, hits: Mask, scores: Floats, weights: Weights
) -> Floats:
    """The score (R, Q) between the next hit and the prediction just before it."""
    rank = np.append(np.flatnonzero(hits), len(hits))[crossings.hit]
    previous = rank.copy()
    replicate, _ = first_copy = np.nonzero(crossings.reached & (crossings.earlier == 0))
    nearest = RepeatedList(scenes, weights).nearest_present(replicate, rank[first_copy] - 1, -1)
    previous[first_copy] = np.where(nearest < 0, rank[first_copy], nearest)
    guarded = np.append(scores, 0)
    return crossings.between(guarded[previous], guarded[rank])


def _running_means(
    scenes: Indices,
    scores: Floats,
    errors: Floats,
    weights: Weights,
    replicate: Indices,
    at: Floats,
) -> Floats:
    """The errors' running means (E, M), interpolated over the hits' `scores` at M others."""
    repeated, known = RepeatedList(scenes, weights), ~np.isnan(errors)
    higher = np.searchsorted(-scores, -at)
    above = repeated.nearest_present(replicate, higher - 1, -1)
    below = repeated.nearest_present(replicate, higher, 1)
    # The guards' scores hold the mean level beyond the first hit and the last.
    high, low = np.append(scores, np.inf)[above], np.append(scores, -1)[below]
    # Errors that are always known share one count.
    partly = ~known.all(axis=1)
    values = np.vstack([np.where(known, errors, 0), np.ones(len(scores)), known[partly]])
    counts = len(errors) + partly * partly.cumsum()
    up_to_above = repeated.sums_before(values, replicate, higher)
    up_to_below = up_to_above + np.pad(values, [(0, 0), (0, 1)]).take(below, axis=1)
    at_above, at_below = (
        sums[: len(errors)] / np.maximum(sums[counts], 1) for sums in (up_to_above, up_to_below)
    )
    return np.asarray(at_below + (at_above - at_below) * ((at - low) / (high - low)))
