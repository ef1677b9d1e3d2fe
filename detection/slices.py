"""The parts into which a class's records are sliced.

A slice by sample equals the protocol run on just those samples. In a slice by object, such as a
distance band, a matched prediction goes with its label, so a match is never split across two.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.class_records import ALL, ClassRecords, Columns, Part, Rows
from highbeam.detection.pairs import Indices
from highbeam.detection.protocol import Detection


class Partition(NamedTuple):
    """Slices that do not overlap. `member_of` gives each row's slice, or `len(names)` for none."""

    names: Sequence[str]
    member_of: Indices

    def members(self, of: Rows = ALL) -> list[Indices]:
        """For each slice, where its rows are among those at `of`, in order."""
        member_of, count = self.member_of[of], len(self.names)
        order = np.argsort(member_of, kind="stable")
        ends = member_of.take(order).searchsorted(np.arange(1, count + 1, dtype=member_of.dtype))
        return np.split(order, ends)[:count]


def partition_by(values: pl.Series, key: str) -> Partition:
    """A Boolean column is one slice, named `key`. Any other has `key=value` for each value.

    The slices of an Enum keep its order, and are there even when they are empty.
    """
    if values.dtype == pl.Boolean:
        return Partition([key], (~values.fill_null(False)).to_numpy().astype(np.uint8))
    if not isinstance(levels := values.dtype, pl.Enum):
        levels = pl.Enum(values.drop_nulls().unique().sort().cast(pl.String))
        values = values.cast(pl.String).cast(levels)
    count = len(levels.categories)
    codes = values.to_physical().fill_null(count).to_numpy().astype(np.min_scalar_type(count))
    return Partition([f"{key}={level}" for level in levels.categories], codes)


def load_sliced(
    detection: Detection[Any],
    records: pl.LazyFrame,
    samples: pl.DataFrame,
    of_predictions: Columns = (),
    of_hits: Columns = (),
    of_labels: Columns = (),
) -> ClassRecords:
    """One class with what the functions below need, and with any further columns."""
    slicings = detection.slicings()
    values = [each.values.alias(f"by {each.key}") for each in slicings]
    shared = [value for value, each in zip(values, slicings, strict=True) if not each.labels_only]
    return detection.load(
        detection.view(records, samples),
        samples,
        of_predictions=[*of_predictions, *shared],
        of_hits=of_hits,
        of_labels=[*of_labels, *values],
    )


def by_sample(records: ClassRecords, samples: pl.DataFrame) -> Iterator[tuple[str, Indices, Part]]:
    """Each text or Boolean column of the samples gives slices: their names, samples and objects."""
    for values in samples.drop("sample"):
        if values.dtype in (pl.String, pl.Boolean) and values.null_count() < len(values):
            slices = partition_by(values, values.name)
            members = [
                slices.members(),
                *map(slices.members, (records.samples, records.label_samples)),
            ]
            for name, own, predictions, labels in zip(slices.names, *members, strict=True):
                yield name, own, Part(records, _always(predictions), labels)


def by_object(detection: Detection[Any], records: ClassRecords) -> Iterator[tuple[str, Part]]:
    for key in (each.key for each in detection.slicings() if not each.labels_only):
        predictions, labels = (
            partition_by(table[f"by {key}"], key) for table in (records.predictions, records.labels)
        )
        # Which label a prediction takes, and so its slice, depends on the matching.
        member_of = {}
        for matching, each in records.outcomes.items():
            member_of[matching], known = predictions.member_of.copy(), each.taken >= 0
            member_of[matching][each.ranks[known]] = labels.member_of[each.taken[known]]
        for index, (name, own) in enumerate(zip(labels.names, labels.members(), strict=True)):
            yield name, Part(records, partial(_rows, member_of, index), own, by_object=True)


def by_label(detection: Detection[Any], records: ClassRecords) -> Iterator[tuple[str, Indices]]:
    """The slices that have a recall alone, with the labels that count in each."""
    counted = np.flatnonzero(records.main.counted)
    for key in (each.key for each in detection.slicings() if each.labels_only):
        slices = partition_by(records.labels[f"by {key}"].gather(counted), key)
        for name, own in zip(slices.names, slices.members(), strict=True):
            yield name, counted[own]


def _always(rows: Indices) -> Callable[[str], Indices]:
    return lambda _: rows


def _rows(member_of: Mapping[str, Indices], index: int, matching: str) -> Indices:
    return np.flatnonzero(member_of[matching] == index)
