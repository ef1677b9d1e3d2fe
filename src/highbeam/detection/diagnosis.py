"""Why each false positive and miss happened. The kinds follow TIDE; the definitions are ours.

Everything is judged in the main matching. A label is *on* a prediction if it is close enough to
match, and *near* it within a wider limit, which the benchmark sets.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.overlap.rotated import nearby_pairs, overlapping_pairs
from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.detection.view import VIEWED_BOX

FALSE_POSITIVE_KINDS = ("badly_placed", "wrong_class", "duplicate", "background", "both")
DIAGNOSES = pl.Enum([*FALSE_POSITIVE_KINDS, "missed"])
LABEL_COLUMNS = ("diagnosis", "misplaced_score", "confused_score", "confused_with")
AIMED_SCORES = {"badly_placed": "misplaced_score", "wrong_class": "confused_score"}
"""By kind, a label's column with the best score of the false positives that aim at it."""
NEAR_IOU = 0.1

_BADLY_PLACED, _WRONG_CLASS, _DUPLICATE, _BACKGROUND, _BOTH, _MISSED = range(6)
_KIND_BY_SAME_CLASS_AND_ON = np.array([[_BOTH, _WRONG_CLASS], [_BADLY_PLACED, _DUPLICATE]], np.int8)


class Neighbours(NamedTuple):
    """Rows of a prediction and a label near or `on` it, of any classes, and how far `apart`."""

    prediction: Indices
    label: Indices
    on: Mask
    apart: Floats

    def where(self, chosen: Mask | Indices) -> "Neighbours":
        return Neighbours._make(each[chosen] for each in self)


def neighbours_by_iou(
    predictions: pl.DataFrame,
    labels: pl.DataFrame,
    min_iou: Callable[[str], float],
    *,
    from_above: bool = False,
) -> Iterator[Neighbours]:
    """The neighbours among rows of the view. A match of a class must exceed its `min_iou`."""
    needed = _by_label(labels, min_iou)
    has_box = pl.all_horizontal(pl.col("length", "width", "height") > 0)
    sides = [each.with_row_index("at").filter(has_box) for each in (predictions, labels)]
    places = [each["at"].to_numpy().astype(np.int64) for each in sides]
    for left, right, iou in overlapping_pairs(
        sides[0], sides[1], VIEWED_BOX, by=["sample"], from_above=from_above
    ):
        prediction, label = places[0][left], places[1][right]
        on = iou > needed[label]
        yield Neighbours(prediction, label, on, -iou).where(on | (iou > NEAR_IOU))


def neighbours_by_distance(
    predictions: pl.DataFrame,
    labels: pl.DataFrame,
    max_distance: Callable[[str], float],
    *,
    from_above: bool = True,
) -> Iterator[Neighbours]:
    """A match of a class lies within its `max_distance`, and a near label within twice that."""
    needed = _by_label(labels, max_distance)
    reach = 2 * needed.max(initial=0)
    for left, right, apart in nearby_pairs(
        predictions, labels, VIEWED_BOX[:2], reach, by=["sample"]
    ):
        if not from_above:
            higher = predictions["up_m"][left] - labels["up_m"][right]
            apart = np.hypot(apart, higher.to_numpy())
        yield Neighbours(left, right, apart < needed[right], apart).where(apart < 2 * needed[right])


def _by_label(labels: pl.DataFrame, of_class: Callable[[str], float]) -> Floats:
    by_class = {name: of_class(name) for name in labels["class"].unique()}
    values = labels["class"].replace_strict(by_class, return_dtype=pl.Float64)
    return values.cast(pl.Float64).to_numpy()


def diagnose(
    predictions: pl.DataFrame, labels: pl.DataFrame, neighbours: Iterable[Neighbours]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The columns that the records gain. Both sides have `class` and `hit`, and none is ignored.

    A false positive is the first kind that fits. A badly placed or wrong-class one aims at one
    label: an unmatched one if it can, and then the nearest. A miss takes the kind of the errors
    that aim at it, and is `missed` if none does.
    """
    hits, found = (each["hit"].to_numpy() for each in (predictions, labels))
    classes = pl.concat([predictions["class"], labels["class"]]).cast(pl.String)
    codes = classes.cast(pl.Enum(classes.unique())).to_physical().to_numpy()
    predicted_class, true_class = np.split(codes, [predictions.height])

    def kinds_of(pairs: Neighbours) -> Indices:
        same = predicted_class[pairs.prediction] == true_class[pairs.label]
        return np.asarray(_KIND_BY_SAME_CLASS_AND_ON[1 * same, 1 * pairs.on])

    def aim(pairs: Neighbours) -> Neighbours:
        preference = (kinds_of(pairs), found[pairs.label], pairs.apart, pairs.label)
        return _first_of_each(pairs, pairs.prediction, preference)

    none = Neighbours._make(np.empty(0, kind) for kind in (np.int64, np.int64, bool, float))
    parts = [aim(pairs.where(~hits[pairs.prediction])) for pairs in neighbours] or [none]
    aims = (
        parts[0] if len(parts) == 1 else aim(Neighbours(*map(np.hstack, zip(*parts, strict=True))))
    )
    kinds = np.where(hits, -1, _BACKGROUND)
    kinds[aims.prediction] = kinds_of(aims)

    scores, best = predictions["score"].to_numpy(), np.full((2, labels.height), -1)
    for kind in (_BADLY_PLACED, _WRONG_CLASS):
        own = aims.where(kinds[aims.prediction] == kind)
        own = _first_of_each(own, own.label, (-scores[own.prediction], -own.prediction))
        best[kind, own.label] = own.prediction
    misplaced, confused = best
    label_kinds = np.select(
        [found, misplaced >= 0, confused >= 0], [-1, _BADLY_PLACED, _WRONG_CLASS], _MISSED
    )
    names = pl.Series("diagnosis", DIAGNOSES.categories)
    of_labels = (
        _pick(names, label_kinds),
        _pick(predictions["score"], misplaced),
        _pick(predictions["score"], confused),
        _pick(predictions["class"], confused).cast(pl.String),
    )
    by_name = dict(zip(LABEL_COLUMNS, of_labels, strict=True))
    return _pick(names, kinds).to_frame(), pl.DataFrame(by_name)


def _first_of_each(
    pairs: Neighbours, ends: Indices, keys: tuple[Indices | Floats | Mask, ...]
) -> Neighbours:
    """For each of `ends`, its least pair. The first key decides, and the last leaves no tie.

    Each key is looked at only for the pairs that still tie, which is far quicker than a sort.
    """
    left = np.arange(len(ends))
    for key in keys:
        least, values = np.full(ends.max(initial=0) + 1, np.inf), key[left].astype(np.float64)
        np.minimum.at(least, ends[left], values)
        left = left[values == least[ends[left]]]
    return pairs.where(left)


def _pick(values: pl.Series, rows: Indices) -> pl.Series:
    """`values[rows]`, with null for -1."""
    return values.gather(pl.Series(rows).set(pl.Series(rows < 0), None))
