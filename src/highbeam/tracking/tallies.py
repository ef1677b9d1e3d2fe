"""From match records to sums that add up over scenes, and from those sums to the metrics.

The records are matched once, on whole scenes. Any part of them, such as a slice, has its share of
each sum. A matched prediction goes with its label, so a match is never split between two parts.
"""

from collections.abc import Mapping
from math import inf

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.detection.ranking import ratio
from highbeam.schemas.benchmark import COUNT, ERROR, FRACTION, Scale
from highbeam.schemas.bootstrap import Replicates
from highbeam.tracking import clear, hota, identity
from highbeam.tracking.records import track_numbers

METRICS = {
    **dict.fromkeys(("HOTA", "DetA", "AssA", "DetRe", "DetPr", "AssRe", "AssPr", "LocA"), FRACTION),
    "MOTA": Scale(low=-inf),
    "MOTP": FRACTION,
    "IDF1": FRACTION,
    "IDSW": ERROR,
    "Frag": ERROR,
    "MT": COUNT,
    "ML": ERROR,
    "first_found_s": ERROR,
    "longest_gap_s": ERROR,
}
COUNTS = ("IDSW", "Frag", "MT", "ML")
NEED_FALSE_POSITIVES = ("HOTA", "DetA", "DetPr", "MOTA", "IDF1")

COLUMNS = (
    *("class", "scene", "track", "hit", "similarity", "switched_from", "resumed"),
    *("hota_partner", "hota_similarity", "identified", "duration_s"),
)
"""The columns of the records that `Scenes` reads."""

_TOTALS = (
    *("labels", "predictions", "hits", "false_positives", "similarity"),
    *("identified", "unidentified", "tracks", "first_found_s", "longest_gap_s", *COUNTS),
)
_SUMS = np.dtype(
    [(name, float) for name in _TOTALS] + [(name, float, len(hota.ALPHAS)) for name in hota.TALLIES]
)
WIDTH = _SUMS.itemsize // 8
"""How many numbers the sums of one part are. As a row of a matrix, they are easy to add."""


def named(sums: Floats) -> dict[str, Floats]:
    """The columns of a matrix of sums, as views."""
    fields = sums.view(_SUMS)[:, 0]
    return {name: fields[name] for name in (*_TOTALS, *hota.TALLIES)}


class Scenes:
    """The records of one class in whole scenes."""

    def __init__(self, labels: pl.DataFrame, predictions: pl.DataFrame) -> None:
        self._labels, self._predictions = labels, predictions
        self._track = track_numbers(labels)
        self._matched = labels["hota_partner"].is_not_null().to_numpy()
        keys = pl.col("class", "scene")
        partners = labels.select(keys, track="hota_partner").drop_nulls()
        numbers = track_numbers(pl.concat([predictions.select(keys, "track"), partners]))
        predicted, partner = np.split(numbers, [predictions.height])
        own = self._track[self._matched]
        self._matches = hota.Matches.of(
            labels["hota_similarity"].drop_nulls().to_numpy(),
            (own, partner),
            (np.bincount(self._track)[own], np.bincount(predicted)[partner]),
        )

    def tally(self, of_labels: Indices, of_predictions: Indices, parts: int) -> Floats:
        """The sums of each part, (parts, WIDTH), given the part of each row."""

        def add(part: Indices, rows: pl.DataFrame, values: pl.Expr) -> Floats:
            weights = rows.select(values.cast(pl.Float64).fill_null(0.0)).to_series().to_numpy()
            return np.asarray(np.bincount(part, weights, parts), np.float64)

        labelled, predicted = (of_labels, self._labels), (of_predictions, self._predictions)
        hit, paired = pl.col("hit"), pl.col("hota_partner").is_not_null()
        return _as_matrix(
            parts,
            labels=np.bincount(of_labels, minlength=parts),
            predictions=add(*labelled, paired) + add(*predicted, ~paired),
            hits=add(*labelled, hit),
            false_positives=add(*predicted, ~hit),
            similarity=add(*labelled, pl.col("similarity")),
            IDSW=add(*labelled, pl.col("switched_from").is_not_null()),
            Frag=add(*labelled, pl.col("resumed")),
            identified=add(*labelled, pl.col("identified")),
            unidentified=add(*predicted, ~pl.col("identified")),
            **hota.tally(self._matches, of_labels[self._matched], parts),
            **self._tally_tracks(of_labels, parts),
        )

    def tally_predictions(self, of_predictions: Indices, parts: int) -> Floats:
        """As `tally`, for parts to which no label belongs. It has what DetPr needs."""
        level = hota.levels(self._predictions["hota_similarity"].fill_null(0.0).to_numpy())
        return _as_matrix(
            parts,
            predictions=np.bincount(of_predictions, minlength=parts),
            hota_hits=hota.at_each_threshold(of_predictions, parts, level),
        )

    def _tally_tracks(self, part: Indices, parts: int) -> dict[str, Floats]:
        """Within a part, a track consists of its labels in that part."""
        order = np.argsort(self._track, kind="stable")
        hit, duration = (self._labels[name].to_numpy()[order] for name in ("hit", "duration_s"))
        # A stretch is a track's misses up to its next match, in whatever part that match lies.
        columns = part[order], self._track[order], hit.cumsum() - hit, hit, duration * ~hit
        order = np.argsort(columns[0], kind="stable")
        part, track, stretch, hit, missed_s = (each[order] for each in columns)

        new_track = _changes(part) | _changes(track)
        tracks, stretches = map(np.flatnonzero, (new_track, new_track | _changes(stretch)))
        gaps, first = np.add.reduceat(missed_s, stretches), stretches.searchsorted(tracks)
        found = np.add.reduceat(hit, tracks, dtype=float) / np.diff(tracks, append=len(hit))
        of_tracks = {
            "tracks": None,
            "MT": found > clear.MOSTLY_TRACKED,
            "ML": found < clear.MOSTLY_LOST,
            "first_found_s": gaps[first],
            "longest_gap_s": np.maximum.reduceat(gaps, first),
        }
        return {
            name: np.asarray(np.bincount(part[tracks], values, parts), np.float64)
            for name, values in of_tracks.items()
        }


def _changes(numbers: Indices) -> Mask:
    return np.asarray(np.diff(numbers, prepend=-1) != 0)


def _as_matrix(parts: int, **columns: Floats | Indices) -> Floats:
    sums = np.zeros((parts, WIDTH))
    views = named(sums)
    for name, values in columns.items():
        views[name][...] = values
    return sums


def figures(sums: Floats) -> Replicates:
    """One class's `METRICS`, `labels` and `predictions`, with a value for each row of sums."""
    of = named(sums)
    found = {name: curve.mean(axis=1) for name, curve in hota.curves(of).items()}
    found |= clear.figures(of) | identity.figures(of)
    found |= {name: ratio(of[name], of["tracks"]) for name in ("first_found_s", "longest_gap_s")}
    return found | {name: of[name] for name in ("labels", "predictions")}


def over_classes(by_class: Mapping[str, Replicates], having: str) -> Replicates:
    """Counts are added. Any other metric is the mean over the classes in which the count `having`,
    which is `labels` or `predictions`, is above 0."""

    def of_class(own: Replicates, name: str) -> Floats:
        # A class with no match has a LocA of 1, and the mean must not gain by such a loss.
        values = own[name] * (own["DetRe"] > 0) if name == "LocA" else own[name]
        return np.where(own[having] > 0, values, np.nan)

    return {
        name: sum((own[name] for own in by_class.values()), np.zeros(1))
        if name in COUNTS
        else mean_of_known(of_class(own, name) for own in by_class.values())
        for name in METRICS
    }
