"""AP, the three errors and the composite detection score (CDS), and how a page shows them."""

from collections.abc import Mapping
from math import pi
from typing import NamedTuple

import numpy as np

from highbeam.plugin import (
    Chart,
    Ranked,
    Scores,
    Section,
    Series,
    Table,
    mean_of_known,
    mean_over_hits,
    precision_at,
)
from highbeam.protocols.av2.rotations import Floats
from highbeam.protocols.av2.settings import ERRORS_WITHIN_M, THRESHOLDS_M

WORST_ERRORS = {"ATE": ERRORS_WITHIN_M, "ASE": 1.0, "AOE": pi}
"""What a class without a true positive gets, and what CDS divides by."""

_OFFICIAL = ("AP", *WORST_ERRORS, "CDS")
_ENDINGS = sorted(THRESHOLDS_M, key=THRESHOLDS_M.__getitem__)


class ClassSummary(NamedTuple):
    """The boxes that count, and the precision over recall in the main matching."""

    labels: int
    predictions: int
    curve: Series


def score(name: str, aps: Mapping[str, Floats], main: Ranked) -> dict[str, Floats]:
    """From the AP at each threshold, and the errors of the hits in the `main` matching."""
    errors = {
        error: np.nan_to_num(mean_over_hits(main, values), nan=worst)
        for (error, worst), values in zip(WORST_ERRORS.items(), main.values, strict=True)
    }
    ap = np.mean(list(aps.values()), axis=0)
    quality = np.mean([1 - errors[error] / worst for error, worst in WORST_ERRORS.items()], axis=0)
    official = {"AP": ap, **errors, "CDS": ap * quality}
    return {f"{metric}/{name}": values for metric, values in official.items()} | {
        f"AP/{name}{ending}": aps[ending] for ending in _ENDINGS
    }


def over_classes(by_class: Mapping[str, Mapping[str, Floats]]) -> dict[str, Floats]:
    """As in av2, a class without labels stays in the means, with an AP of 0."""
    return {
        metric + ending: mean_of_known(of[f"{metric}/{n}{ending}"] for n, of in by_class.items())
        for metric, ending in [*((each, "") for each in _OFFICIAL), *(("AP", e) for e in _ENDINGS)]
    }


def summarise(name: str, ranked: Ranked, recalls: Floats) -> ClassSummary:
    scores = ranked.scores[ranked.hits]
    needed = np.searchsorted(np.arange(1, len(scores) + 1) / max(ranked.labels, 1), recalls)
    hover = [f"score {scores[hit]:.3f}" if hit < len(scores) else "" for hit in needed]
    curve = Series(name, recalls.tolist(), precision_at(ranked, recalls)[0].tolist(), hover=hover)
    return ClassSummary(ranked.labels, len(ranked.scores), curve)


def present(metrics: Mapping[str, float | None], summaries: Mapping[str, ClassSummary]) -> Scores:
    labelled = {name: each for name, each in summaries.items() if each.labels}
    counts = {name: (each.labels, each.predictions) for name, each in summaries.items()}
    official = Table(
        "By class",
        ["class", "labels", "predictions", *_OFFICIAL],
        [
            *([n, *counts[n], *(metrics[f"{m}/{n}"] for m in _OFFICIAL)] for n in summaries),
            [
                "all classes",
                *map(sum, zip(*counts.values(), strict=True)),
                *map(metrics.get, _OFFICIAL),
            ],
        ],
        note="A class without labels stays in the means, as it does in the official evaluator."
        * (len(labelled) < len(summaries)),
    )
    by_threshold = Table(
        "AP by the distance between centres",
        ["class", *(f"{THRESHOLDS_M[ending]:g} m" for ending in _ENDINGS)],
        [[name, *(metrics[f"AP/{name}{ending}"] for ending in _ENDINGS)] for name in labelled],
    )
    curves = [each.curve for each in labelled.values()]
    chart = Chart(f"Within {ERRORS_WITHIN_M:g} m", "line", "recall", "precision", curves)
    return Scores(
        metrics,
        headline={name: name for name in ("CDS", "AP", *WORST_ERRORS)},
        tables=[official],
        sections=[Section("Precision and recall", [chart, by_threshold])],
    )
