"""Why each false positive and miss happened. The kinds follow TIDE; the definitions are ours.

Everything is judged at `dist_th_tp`. A label is *on* a prediction within that distance, and *near*
it from there to twice as far.
"""

import numpy as np
import polars as pl

from highbeam.detection.pairs import Indices
from highbeam.protocols.nuscenes.columns import DIAGNOSES
from highbeam.protocols.nuscenes.geometry import Floats, Mask, NearPairs, within
from highbeam.protocols.nuscenes.matching import Matches
from highbeam.protocols.nuscenes.settings import NuScenesSettings

_CODE = {kind: code for code, kind in enumerate(DIAGNOSES.categories)}
_HIT = -1


def diagnosis_reach(settings: NuScenesSettings) -> float:
    return 2 * settings.dist_th_tp


def diagnose(
    predictions: pl.DataFrame,
    labels: pl.DataFrame,
    near: NearPairs,
    matches: Matches,
    settings: NuScenesSettings,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The columns that the records gain, for the predictions and for the labels.

    A false positive is the first kind that fits. A badly placed or wrong-class one aims at one
    label: an unmatched one if it can, and then the nearest. A miss takes the kind of the errors
    that aim at it, and is `missed` if none does.
    """
    near = near.where(within(near.distance_m, diagnosis_reach(settings), settings))
    same = (predictions["class"][near.prediction] == labels["class"][near.label]).to_numpy()
    on = within(near.distance_m, settings.dist_th_tp, settings)
    fits = {
        "badly_placed": same & ~on,
        "wrong_class": ~same & on,
        "duplicate": same & on,
        "both": ~same & ~on,
    }
    kinds = np.full(predictions.height, _CODE["background"])
    for kind, fitting in reversed(fits.items()):
        kinds[near.prediction[fitting]] = _CODE[kind]
    kinds[matches.hits.prediction] = _HIT

    matched = np.zeros(labels.height, bool)
    matched[matches.hits.label] = True
    scores = predictions["score"].to_numpy()
    misplaced, confused = (
        _best_aimed(
            near.where(fits[kind] & (kinds[near.prediction] == _CODE[kind])), scores, matched
        )
        for kind in ("badly_placed", "wrong_class")
    )
    label_kinds = np.select(
        [matched, misplaced >= 0, confused >= 0],
        [_HIT, _CODE["badly_placed"], _CODE["wrong_class"]],
        _CODE["missed"],
    )
    names = pl.Series("diagnosis", DIAGNOSES.categories)
    return _pick(names, kinds).to_frame(), pl.DataFrame(
        {
            "diagnosis": _pick(names, label_kinds),
            "misplaced_score": _pick(predictions["score"], misplaced),
            "confused_score": _pick(predictions["score"], confused),
            "confused_with": _pick(predictions["class"], confused).cast(pl.String),
        }
    )


def _best_aimed(edges: NearPairs, scores: Floats, matched: Mask) -> Indices:
    """For each label, the best-scoring prediction that aims at it, or -1."""
    edges = edges.where(
        np.lexsort((edges.label, edges.distance_m, matched[edges.label], edges.prediction))
    )
    aims = edges.where(np.diff(edges.prediction, prepend=-1) != 0)
    aims = aims.where(np.lexsort((-aims.prediction, -scores[aims.prediction], aims.label)))
    best = aims.where(np.diff(aims.label, prepend=-1) != 0)
    found = np.full(len(matched), -1)
    found[best.label] = best.prediction
    return found


def _pick(values: pl.Series, rows: Indices) -> pl.Series:
    """`values[rows]`, with null for -1."""
    return values.gather(pl.Series(rows).set(pl.Series(rows < 0), None))
