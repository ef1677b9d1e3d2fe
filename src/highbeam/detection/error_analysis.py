"""What each kind of error costs a class, and how it does at one score, in the main matching."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.diagnosis import AIMED_SCORES, DIAGNOSES
from highbeam.detection.operating_points import OperatingPoint, at_best_f1, at_precision, at_score
from highbeam.detection.pairs import Floats, Indices
from highbeam.detection.ranking import Ranked, at_least

PRECISIONS = (0.5, 0.8, 0.9, 0.95, 0.99)
"""The precisions whose operating points every page shows."""


class Cost(NamedTuple):
    """How often a kind occurs, and the AP that fixing it alone would gain."""

    errors: int
    ap_gain: float


@dataclass(frozen=True)
class ClassAnalysis:
    """`confused_with` counts the labels missed at `chosen` that another class was predicted on.

    `errors_by_sample` counts the false positives and misses at `chosen`, for each of the samples,
    and `false_by_kind` its false positives. `precise` has the point of each of the `PRECISIONS`.
    """

    costs: Mapping[str, Cost]
    chosen: OperatingPoint
    best_f1: OperatingPoint | None
    confused_with: Mapping[str, int]
    errors_by_sample: Indices
    false_by_kind: Mapping[str, int]
    precise: Mapping[float, OperatingPoint | None]


def analyse_class(
    records: ClassRecords, least: float, average_precision: Callable[[Ranked], Floats]
) -> ClassAnalysis:
    """`least` is the operating score."""
    main, ranking = records.main, Part(records).main
    missed = main.counted.copy()
    missed[main.taken[records.scores[main.ranks] >= least]] = False
    labels = records.labels.filter(missed)
    confused = labels["confused_with"].filter(labels["confused_score"] >= least)
    false = np.flatnonzero(main.states[: at_least(records.scores, np.array([least]))[0]] == 0)
    kinds = records.predictions["diagnosis"].gather(false).drop_nulls()
    samples_at_fault = np.append(records.samples[false], records.label_samples[missed])
    return ClassAnalysis(
        costs=_costs(records, ranking, average_precision),
        chosen=at_score(ranking, least),
        best_f1=at_best_f1(ranking),
        confused_with=dict(confused.value_counts().sort("confused_with").iter_rows()),
        errors_by_sample=np.bincount(samples_at_fault, minlength=len(records.in_truth)),
        false_by_kind=dict(kinds.value_counts().iter_rows()),
        precise={each: _precise(ranking, each) for each in PRECISIONS},
    )


def _precise(ranking: Ranked, least: float) -> OperatingPoint | None:
    """The operating point with the most hits at a precision of at least `least`, if any."""
    # Most predictions rank so low that no threshold among them can have this precision.
    last = int(np.count_nonzero(ranking.hits) / least)
    if last < len(ranking.scores):
        kept = at_least(ranking.scores, ranking.scores[last : last + 1])[0]
        ranking = Ranked(ranking.scores[:kept], ranking.hits[:kept], ranking.labels)
    found, score = at_precision(ranking, least)
    return at_score(ranking, score.item()) if found.item() else None


def _costs(
    records: ClassRecords, ranking: Ranked, average_precision: Callable[[Ranked], Floats]
) -> dict[str, Cost]:
    """Fixing a kind removes its false positives. Where they aim at a missed label, the best one
    becomes that label's hit, in the label's class. Fixing `missed` removes those labels. A class
    without any hit would stay at zero, so there it gains their share of the labels."""
    kinds = records.predictions["diagnosis"].filter(records.main.states >= 0)
    misses = records.labels.drop_nulls("diagnosis")
    before, costs = average_precision(ranking), {}
    for kind in DIAGNOSES.categories:
        kept = kinds.ne_missing(kind).to_numpy()
        scores, hits = ranking.scores[kept], ranking.hits[kept]
        if kind in AIMED_SCORES:
            rescued = misses[AIMED_SCORES[kind]].drop_nulls().sort(descending=True).to_numpy()
            ranks = at_least(scores, rescued)
            scores, hits = np.insert(scores, ranks, rescued), np.insert(hits, ranks, True)
        forgiven = int((misses["diagnosis"] == kind).sum()) if kind == "missed" else 0
        after = average_precision(Ranked(scores, hits, ranking.labels - forgiven))
        if forgiven and not hits.any():
            after = np.array([forgiven / ranking.labels])
        costs[kind] = Cost(forgiven + int((~kept).sum()), (after - before).item())
    return costs
