"""The parts into which a class's records are sliced.

A slice by sample equals the protocol run on just those samples. In a slice by object, such as a
distance band, a matched prediction goes with its label, so a match is never split across two.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.class_records import ALL, ClassRecords, Columns, Part, Rows
from highbeam.detection.pairs import Indices
from highbeam.detection.slice_rules import Sliced, as_text
from highbeam.detection.tags import MAX_TAG_VALUES, MOST_NUMBERS
from highbeam.detection.view import Slicing
from highbeam.formats.natural_order import natural_key
from highbeam.schemas.errors import InputError

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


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


def partition_by(values: pl.Series, slicing: Slicing) -> Partition:
    """The slices of an Enum keep its order, and are there even when they are empty."""
    if values.dtype == pl.Boolean:
        return Partition([slicing.key], (~values.fill_null(False)).to_numpy().astype(np.uint8))
    if not isinstance(levels := values.dtype, pl.Enum):
        if values.dtype.is_numeric():
            values = values.fill_nan(None) if values.dtype.is_float() else values
            _require_few(values, slicing, MOST_NUMBERS)
            values = pl.select(as_text(pl.lit(values))).to_series()
        levels = pl.Enum(sorted(values.drop_nulls().unique().cast(pl.String), key=natural_key))
        values = values.cast(pl.String).cast(levels)
    count = len(levels.categories)
    codes = values.to_physical().fill_null(count).to_numpy().astype(np.min_scalar_type(count))
    start = "" if slicing.spelt_out else f"{slicing.key}="
    return Partition([start + level for level in levels.categories], codes)


def load_sliced(
    benchmark: BoxBenchmark[Any],
    sliced: Sliced,
    samples: pl.DataFrame,
    of_predictions: Columns = (),
    of_hits: Columns = (),
    of_labels: Columns = (),
) -> ClassRecords:
    """One class with what the functions below need, and with any further columns."""
    values = [(each.values.alias(f"by {each.key}"), each.labels_only) for each in sliced.of_objects]
    return benchmark.load(
        sliced.rows,
        samples,
        of_predictions=[
            *of_predictions,
            *(value for value, labels_only in values if not labels_only),
        ],
        of_hits=of_hits,
        of_labels=[*of_labels, *(value for value, _ in values)],
    )


def by_sample(sliced: Sliced, records: ClassRecords) -> Iterator[tuple[str, Part]]:
    for slicing, values in sliced.of_samples:
        if values.null_count() < len(values):
            slices = partition_by(values, slicing)
            members = [
                slices.members(),
                *map(slices.members, (records.samples, records.label_samples)),
            ]
            for name, own, predictions, labels in zip(slices.names, *members, strict=True):
                yield name, Part(records, _always(predictions), labels, samples=own)


def by_object(sliced: Sliced, records: ClassRecords) -> Iterator[tuple[str, Part]]:
    for slicing in (each for each in sliced.of_objects if not each.labels_only):
        values = pl.concat(
            each[f"by {slicing.key}"] for each in (records.predictions, records.labels)
        )
        names, both = _partition_objects(values, slicing)
        of_predictions, of_labels = np.split(both, [len(records.scores)])
        # Which label a prediction takes, and so its slice, depends on the matching.
        member_of = {}
        for matching, each in records.outcomes.items():
            member_of[matching], known = of_predictions.copy(), each.taken >= 0
            member_of[matching][each.ranks[known]] = of_labels[each.taken[known]]
        for index, own in enumerate(Partition(names, of_labels).members()):
            yield names[index], Part(records, partial(_rows, member_of, index), own, by_object=True)


def by_label(sliced: Sliced, records: ClassRecords) -> Iterator[tuple[str, Indices]]:
    """The slices that have a recall alone, with the labels that count in each."""
    counted = np.flatnonzero(records.main.counted)
    for slicing in (each for each in sliced.of_objects if each.labels_only):
        slices = _partition_objects(records.labels[f"by {slicing.key}"].gather(counted), slicing)
        for name, own in zip(slices.names, slices.members(), strict=True):
            yield name, counted[own]


def _partition_objects(values: pl.Series, slicing: Slicing) -> Partition:
    if values.dtype == pl.String:
        _require_few(values, slicing, MAX_TAG_VALUES)
    return partition_by(values, slicing)


def _require_few(values: pl.Series, slicing: Slicing, most: int) -> None:
    if (count := values.drop_nulls().n_unique()) > most:
        raise InputError(
            f"{slicing.key} has {count:,} values, and each would be a slice. For numbers, give the "
            "edges between the slices, as in {by: length, bins: [0, 6, 12]}."
        )


def _always(rows: Indices) -> Callable[[str], Indices]:
    return lambda _: rows


def _rows(member_of: Mapping[str, Indices], index: int, matching: str) -> Indices:
    return np.flatnonzero(member_of[matching] == index)
