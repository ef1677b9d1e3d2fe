"""CLEAR MOT matching at every score threshold, in one sweep down the scores.

Lowering the threshold lets in one track more. That changes the few labels near it, and through
what they remember, their later boxes. So only those are matched again, each with its *tangle*: the
labels of its frame with which it competes. The result holds for any threshold, and thus for any
slice or resampling of the scenes, each of which has thresholds of its own.
"""

from collections.abc import Iterable, Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy  # Loads scipy.optimize on first use.

from highbeam.detection.pairs import linked_groups
from highbeam.protocols.nuscenes.geometry import NearPairs, near_pairs, within
from highbeam.protocols.nuscenes_tracking.settings import MAX_TANGLED_PAIRS, TrackingSettings
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.errors import InputError

CHANGES = pl.Schema(
    {
        "label": pl.Int64,
        "threshold": pl.Float64,
        "prediction": pl.Int64,  # Null where the label loses its partner.
        "distance_m": pl.Float64,
        "switch": pl.Boolean,
    }
)
_TIE_M = 1e-9


class Offer(NamedTuple):
    """A prediction that is near enough to a label."""

    distance_m: float
    prediction: int
    track: int
    score: float


Offers = Mapping[int, Sequence[Offer]]
"""By label, the nearest first."""


def match_at_every_score(batch: Batch, settings: TrackingSettings) -> pl.DataFrame:
    """The `CHANGES` to each label, from the highest threshold down. Above them it is missed.

    Both tables must be in order of frame: by sample, and within it by class.
    """
    labels, predictions = (
        boxes.with_columns(
            sample_index=pl.col("sample_index") * len(settings.classes)
            + pl.col("class").to_physical()
        )
        for boxes in (batch.labels, batch.predictions)
    )
    pairs = near_pairs(predictions, labels, settings.dist_th_tp)
    pairs = pairs.where(within(pairs.distance_m, settings.dist_th_tp, settings))
    tangles = linked_groups(pairs.prediction, pairs.label)
    if (sizes := np.bincount(tangles)).max(initial=0) > MAX_TANGLED_PAIRS:
        sample = batch.labels["sample_index"][int(pairs.label[tangles == sizes.argmax()][0])]
        raise InputError(
            f"In sample {batch.samples['sample'][sample]}, {sizes.max():,} pairs of boxes compete "
            f"for each other, and the limit is {MAX_TANGLED_PAIRS:,}. Check the units, and that "
            "non-maximum suppression has run."
        )
    changes = pl.DataFrame(_Sweep(labels, predictions, pairs, tangles).run(), CHANGES, orient="row")
    latest = changes.unique(["label", "threshold"], keep="last", maintain_order=True)
    return latest.sort("label", maintain_order=True)


class _Sweep:
    def __init__(
        self, labels: pl.DataFrame, predictions: pl.DataFrame, pairs: NearPairs, tangles: np.ndarray
    ) -> None:
        self._frames = labels["sample_index"].to_numpy(), predictions["sample_index"].to_numpy()
        self._scores = predictions["score"].to_numpy()
        self._offers: dict[int, list[Offer]] = {}
        order = np.lexsort((pairs.distance_m, pairs.label))
        prediction, label, distance_m = pairs.where(order)
        tracks, scores = predictions["number"].to_numpy()[prediction], self._scores[prediction]
        columns = (each.tolist() for each in (distance_m, prediction, tracks, scores))
        for own, offer in zip(label.tolist(), map(Offer, *columns), strict=True):
            self._offers.setdefault(own, []).append(offer)

        members: dict[int, list[int]] = {}
        self._tangle: dict[int, list[int]] = {}
        for own, tangle in dict(zip(label.tolist(), tangles[order].tolist(), strict=True)).items():
            self._tangle[own] = members.setdefault(tangle, [])
            self._tangle[own].append(own)
        self._whole: set[int] = set()
        """The first labels of the tangles that have been widened to their whole frame."""

        # A label that nothing is near only passes its memory on, so it is left out.
        near = labels.with_row_index("label")[list(self._offers)]
        later = near.select("label", later=pl.col("label").shift(-1).over("number", "class"))
        self._next: dict[int, int] = dict(later.drop_nulls().rows())
        self._remembered: dict[int, int | None] = dict.fromkeys(self._offers)
        self._outcome: dict[int, tuple[Offer | None, bool]] = {}
        firsts = (self._tangle[own][0] for own in label.tolist())
        self._waiting = sorted(set(zip((-scores).tolist(), firsts, strict=True)))
        """A heap of the tangles to match again: by falling threshold, and then in time order."""

    def run(self) -> list[tuple[int, float, int | None, float | None, bool]]:
        changes, done = [], None
        while self._waiting:
            if (due := heappop(self._waiting)) == done:
                continue
            done, least = due, -due[0]
            partners = self._match(due[1], least)
            for label in self._tangle[due[1]]:
                partner, remembered = partners.get(label), self._remembered[label]
                switch = partner is not None and remembered not in (None, partner.track)
                if (partner, switch) != self._outcome.get(label, (None, False)):
                    self._outcome[label] = partner, switch
                    distance_m, prediction = partner[:2] if partner else (None, None)
                    changes.append((label, least, prediction, distance_m, switch))
                self._pass_on(label, partner.track if partner else remembered, least)
        return changes

    def _pass_on(self, label: int, track: int | None, least: float) -> None:
        if (later := self._next.get(label)) is not None and self._remembered[later] != track:
            self._remembered[later] = track
            heappush(self._waiting, (-least, self._tangle[later][0]))

    def _match(self, first: int, least: float) -> dict[int, Offer]:
        """Labels keep the partner that they remember. The rest get the best assignment."""
        tangle, kept, taken = self._tangle[first], {}, set()
        for label in tangle:
            remembered = self._remembered[label]
            for offer in self._offers[label]:
                if offer.track == remembered and offer.score >= least:
                    if offer.prediction not in taken:
                        kept[label] = offer
                        taken.add(offer.prediction)
                    break
        rest = {
            label: offers
            for label in tangle
            if label not in kept
            and (
                offers := [
                    offer
                    for offer in self._offers[label]
                    if offer.score >= least and offer.prediction not in taken
                ]
            )
        }
        if (best := _only_best(rest)) is not None:
            return kept | best
        # Which of two equal assignments SciPy picks depends on every box of the frame.
        labels, predictions = (
            range(*frames.searchsorted(self._frames[0][first] + np.arange(2)))
            for frames in self._frames
        )
        if tangle[0] not in self._whole:
            self._widen(labels, self._scores[predictions], least)
            return self._match(first, least)
        present = [each for each in predictions if self._scores[each] >= least]
        return kept | _assign(rest, labels, present)

    def _widen(self, labels: range, scores: np.ndarray, least: float) -> None:
        whole = [label for label in labels if label in self._offers]
        self._tangle.update(dict.fromkeys(whole, whole))
        self._whole.add(whole[0])
        for score in np.unique(scores[scores < least]).tolist():
            heappush(self._waiting, (-score, whole[0]))


def _only_best(offers: Offers) -> dict[int, Offer] | None:
    """The most pairs, and among those the least distance. None if two assignments are as good."""
    nearest = {label: own[0] for label, own in offers.items()}
    if len({offer.prediction for offer in nearest.values()}) == len(nearest) and all(
        len(own) == 1 or own[1].distance_m - own[0].distance_m > _TIE_M for own in offers.values()
    ):
        return nearest
    predictions = list({offer.prediction for own in offers.values() for offer in own})
    best = _assign(offers, list(offers), predictions)
    return best if _assign(offers, list(offers), predictions, best.items()) == best else None


def _assign(
    offers: Offers,
    labels: Sequence[int],
    predictions: Sequence[int],
    handicapped: Iterable[tuple[int, Offer]] = (),
) -> dict[int, Offer]:
    """On the matrix of `labels` and `predictions`, priced as motmetrics 1.4 prices it."""
    rows, columns = ({each: n for n, each in enumerate(side)} for side in (labels, predictions))
    allowed = {(rows[a], columns[b.prediction]): b for a, own in offers.items() for b in own}
    longest_m = max(own[-1].distance_m for own in offers.values())
    costs = np.full(
        (len(rows), len(columns)), 2 * min(len(rows), len(columns)) * (longest_m + 1) + 1
    )
    for cell, offer in allowed.items():
        costs[cell] = offer.distance_m
    for label, offer in handicapped:
        costs[rows[label], columns[offer.prediction]] += _TIE_M
    chosen = zip(
        *(side.tolist() for side in scipy.optimize.linear_sum_assignment(costs)), strict=True
    )
    return {labels[cell[0]]: allowed[cell] for cell in chosen if cell in allowed}
