"""From the sums of every class to the metrics of a run, of its slices and of a bootstrap."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from highbeam.detection import own_metrics
from highbeam.detection.pairs import Floats, Indices
from highbeam.detection.scoring import LABELS, PREDICTIONS, ByClass, as_metrics, without_counts
from highbeam.detection.settings import METRIC_STEM, SliceSettings
from highbeam.detection.slice_table import noting_few_labels, slice_rows
from highbeam.detection.view import Side
from highbeam.formats.natural_order import natural_key
from highbeam.schemas.benchmark import Metrics
from highbeam.schemas.bootstrap import Replicates, Statistic, Statistics, Weights
from highbeam.schemas.slices import SCHEMA
from highbeam.tracking import tallies
from highbeam.tracking.slicing import WHOLE, Part, Parts
from highbeam.tracking.tallies import METRICS, NEED_FALSE_POSITIVES, WIDTH

_SHOWN: Mapping[Side, Sequence[str]] = {
    None: (*METRICS, LABELS, PREDICTIONS),
    "label": (*(name for name in METRICS if name not in NEED_FALSE_POSITIVES), LABELS),
    "prediction": ("DetPr", LABELS, PREDICTIONS),
}
"""What a slice has, by the side that has its property."""


@dataclass(frozen=True)
class Scorer:
    """`classes` has the parts of each class that is scored, which are none if it has no records.

    With `pooled` there are also metrics over all classes, and a class without labels has none.
    """

    settings: SliceSettings
    classes: Mapping[str, Parts]
    pooled: bool

    def metrics(self) -> Metrics:
        return as_metrics(self._figures([WHOLE], None))

    def sums(self, name: str, slices: Iterable[str]) -> Floats:
        """One class's sums over all scenes, with a row for each slice."""
        parts = map(self.classes[name].get, slices)
        return np.array([_by_scene(part)[1].sum(axis=0) for part in parts])

    def slice_table(self) -> pl.DataFrame:
        tables = [SCHEMA.to_frame()]
        unlabelled_classes = "are left out" if self.pooled else ""
        for side in _SHOWN:
            if names := [n for n, of in self._sides.items() if n != WHOLE and of == side]:
                rows = slice_rows(names, self._figures(names, side), unlabelled_classes)
                tables.append(rows.drop(LABELS, "note") if side == "prediction" else rows)
        is_own = METRIC_STEM.is_in([each.name for each in self.settings.metrics])
        value = pl.when(pl.col(LABELS).ne_missing(0) | is_own).then(pl.col("value").fill_nan(None))
        table = pl.concat(tables, how="diagonal_relaxed").with_columns(value)
        return noting_few_labels(table, self.settings.min_slice_labels)

    def statistics(self, scenes: Sequence[str]) -> Statistics:
        """A slice by sample is resampled within the scenes that it covers."""
        return {
            key or None: Statistic(
                [scenes[each] for each in self._covered(key)[0]],
                partial(self._under, key),
                labelled=self._evidence(key),
            )
            for key in self._sides
        }

    @cached_property
    def _sides(self) -> dict[str, Side]:
        """Every slice: by key in the order in which the keys came, and then by value."""
        sides: dict[str, Side] = {WHOLE: None}
        for parts in self.classes.values():
            for name, part in parts.items():
                sides[name] = sides.get(name) or part.side
        keys = list(dict.fromkeys(name.partition("=")[0] for name in sides))
        in_order = sorted(sides, key=lambda n: (keys.index(n.partition("=")[0]), natural_key(n)))
        return {name: sides[name] for name in in_order}

    def _covered(self, key: str) -> tuple[Indices, Floats]:
        """`Part.samples` of a slice, which is the same in every class that has the slice."""
        nothing = np.empty(0, np.int64), np.empty(0)
        return next((of[key].samples for of in self.classes.values() if key in of), nothing)

    def _figures(self, keys: Sequence[str], side: Side) -> ByClass:
        """The metrics and counts of some slices of one side, with a value for each slice."""
        sums = {name: self.sums(name, keys) for name in self.classes}
        found = self._built_in(sums, side, len(keys))
        if self.settings.metrics:
            own = [self._own(key, np.ones((1, len(self._covered(key)[0])))) for key in keys]
            for metric in self.settings.metrics:
                for of, name in zip(found, metric.names(self.classes), strict=True):
                    found[of] = {**found[of], name: np.concatenate([each[name] for each in own])}
        return found

    def _under(self, key: str, weights: Weights) -> Replicates:
        """The metrics of one slice, under each row of `weights` for the scenes that it covers."""
        covered, sums = self._covered(key)[0], {}
        for name, parts in self.classes.items():
            scenes, own = _by_scene(parts.get(key))
            sums[name] = weights[:, covered.searchsorted(scenes)] @ own
        found = self._built_in(sums, self._sides[key], len(weights))
        return {**without_counts(found), **self._own(key, weights)}

    def _built_in(self, sums: Mapping[str, Floats], side: Side, size: int) -> ByClass:
        """The figures that a slice of this side has, from each class's `size` rows of sums."""
        by_class = {name: tallies.figures(own) for name, own in sums.items()}
        weight = PREDICTIONS if side == "prediction" else LABELS
        overall = dict(tallies.over_classes(by_class, weight)) if self.pooled else {}
        for count in (LABELS, PREDICTIONS):
            overall[count] = sum((own[count] for own in by_class.values()), np.zeros(size))
        shown = _SHOWN[side]
        found: ByClass = {
            None: {n: np.broadcast_to(overall[n], size) for n in shown if n in overall}
        }
        for name, own in by_class.items():
            defined = (own[weight] > 0) | (not self.pooled and side is None)
            rates = {
                f"{n}/{name}": np.where(defined, own[n], np.nan) for n in shown if n in METRICS
            }
            found[name] = rates | {n: own[n] for n in shown if n not in METRICS}
        return found

    def _own(self, key: str, weights: Weights) -> Replicates:
        """As `_under`, for the user's own metrics."""
        covered, samples = self._covered(key)
        found: dict[str, Floats] = {}
        column_of = covered.searchsorted(np.arange(covered.max(initial=0) + 1))
        for metric in self.settings.metrics:
            if (values := self._values(key, metric.name)) is None or not len(covered):
                found |= dict.fromkeys(metric.names(self.classes), np.full(len(weights), np.nan))
            else:
                found |= own_metrics.figures(
                    metric, values, weights @ samples, (column_of, weights)
                )
        return found

    def _values(self, key: str, metric: str) -> dict[str, own_metrics.Values] | None:
        """What a metric takes of each class in a slice, or None if the slice cannot place it."""
        taken = {
            n: of[key].own.get(metric, []) if key in of else [] for n, of in self.classes.items()
        }
        known = {name: own_metrics.joined(each) for name, each in taken.items() if each is not None}
        return known if len(known) == len(taken) else None

    def _evidence(self, key: str) -> dict[str | None, set[int]]:
        """By metric, the scenes on which it rests. A total of 0 rests on those with labels."""
        weight = PREDICTIONS if self._sides[key] == "prediction" else LABELS
        evidence: dict[str | None, set[int]] = {None: set()}
        totals = [each.name for each in self.settings.metrics if each.is_total]
        for name, parts in self.classes.items():
            scenes, sums = _by_scene(parts.get(key))
            held = set(scenes[tallies.named(sums)[weight] > 0].tolist())
            evidence[None] |= held
            evidence |= {f"{metric}/{name}": held for metric in (*METRICS, *totals)}
        for metric in self.settings.metrics:
            if not metric.is_total and (by_class := self._values(key, metric.name)):
                for name, values in own_metrics.by_name(metric, by_class).items():
                    evidence[name] = set(np.unique(values.owners).tolist())
        return evidence


def _by_scene(part: Part | None) -> tuple[Indices, Floats]:
    """The scenes in which a part has objects, and its sums in each."""
    if part is None or not part.scenes:
        return np.empty(0, np.int64), np.empty((0, WIDTH))
    return np.concatenate(part.scenes), np.vstack(part.sums)
