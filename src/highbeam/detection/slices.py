"""The parts into which a class's records are sliced.

A slice by sample equals the protocol run on just those samples. In a slice by object, such as a
distance band, a matched prediction goes with its label, so a match is never split across two.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.class_records import ClassRecords, Columns, Part
from highbeam.detection.pairs import Indices
from highbeam.detection.slice_rules import Sliced, as_text
from highbeam.detection.tags import MAX_TAG_VALUES, MOST_NUMBERS
from highbeam.detection.view import Side, Slicing
from highbeam.formats.natural_order import natural_key
from highbeam.formats.tables.kinds import PADDED, kind_of
from highbeam.schemas.errors import InputError

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark

_FEW = 8
"""Up to so many slices, a pass over the rows for each costs less than sorting them once."""


class Partition(NamedTuple):
    """Slices that do not overlap. `member_of` gives each row's slice, or `len(names)` for none."""

    names: Sequence[str]
    member_of: Indices

    def members(self, of: Indices | None = None) -> list[Indices]:
        """The rows of each slice, in order. With `of`, the places in `of` that name such a row."""
        member_of = self.member_of if of is None else self.member_of.take(of)
        if (count := len(self.names)) <= _FEW:
            return [np.flatnonzero(member_of == index) for index in range(count)]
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


class Slice(NamedTuple):
    """A `Part` and its name. If only one `side` has the property that defines it, the part holds
    those objects and their partners.

    It is `in_doubt` if the predictions of another class may lack that property. The slice then
    has only recalls, in this class too.
    """

    name: str
    part: Part
    side: Side = None
    in_doubt: bool = False


def load_sliced(
    benchmark: BoxBenchmark[Any],
    sliced: Sliced,
    samples: pl.DataFrame,
    of_predictions: Columns = (),
    of_hits: Columns = (),
    of_labels: Columns = (),
) -> ClassRecords:
    """One class with what `slices_of` and the user's metrics need, and with any further columns."""
    needs = {name for each in sliced.of_objects for name in each.needs}
    schema = sliced.rows.collect_schema()
    both = [
        *(is_known(name, schema[name]).alias(f"has {name}") for name in sorted(needs)),
        *sliced.values,
    ]

    def slicing_values(side: Side) -> list[pl.Expr]:
        slicings = (each for each in sliced.of_objects if each.side in (None, side))
        return [each.values.alias(each.column) for each in slicings]

    return benchmark.load(
        sliced.rows,
        samples,
        of_predictions=[*of_predictions, *both, *slicing_values("prediction")],
        of_hits=of_hits,
        of_labels=[*of_labels, *both, *slicing_values("label")],
    )


def slices_of(sliced: Sliced, records: ClassRecords) -> Iterator[Slice]:
    """The slices by sample, and then those by object. Each is made when it is asked for."""
    for slicing, values in sliced.of_samples:
        if values.null_count() < len(values):
            yield from _by_sample(partition_by(values, slicing), records)
    for slicing in sliced.of_objects:
        yield from _by_object(slicing, records)


def _by_sample(slices: Partition, records: ClassRecords) -> Iterator[Slice]:
    members = map(slices.members, (None, records.samples, records.label_samples))
    for name, samples, predictions, labels in zip(slices.names, *members, strict=True):
        in_any_matching = dict.fromkeys(records.outcomes, predictions)
        yield Slice(name, Part(records, in_any_matching.__getitem__, labels, samples=samples))


def _by_object(slicing: Slicing, records: ClassRecords) -> Iterator[Slice]:
    main, side, predictions = records.main, slicing.side, len(records.scores)
    if side is None and _predictions_lack(slicing.needs, records):
        side = "label"
    if side == "prediction":
        values = records.predictions[slicing.column]
    elif side == "label":  # A value that only ignored labels have gives no slice.
        values = records.labels[slicing.column]
        values = values.zip_with(pl.Series(main.counted), values.clear(len(values)))
    else:
        values = pl.concat([records.predictions[slicing.column], records.labels[slicing.column]])
    names, codes = partition_objects(values, slicing)
    # The side that has no values starts in no slice. Its matched objects then follow the partner.
    both = np.full(predictions + len(main.counted), len(names), codes.dtype)
    start = predictions if side == "label" else 0
    both[start : start + len(codes)] = codes
    of_predictions, of_labels = np.split(both, [predictions])
    if side == "prediction":
        known = main.taken >= 0
        of_labels[main.taken[known]] = of_predictions[main.ranks[known]]

    @cache
    def member_of(matching: str) -> Indices:
        """Which label a prediction takes, and so its slice, depends on the matching."""
        outcomes, members = records.outcomes[matching], of_predictions.copy()
        known = outcomes.taken >= 0
        members[outcomes.ranks[known]] = of_labels[outcomes.taken[known]]
        return members

    def rows(index: int, matching: str) -> Indices:
        return np.flatnonzero(member_of(matching) == index)

    for index, labels in enumerate(Partition(names, of_labels).members()):
        part = Part(records, partial(rows, index), labels, by_object=True)
        yield Slice(names[index], part, side, in_doubt=bool(slicing.needs))


def is_known(name: str, kind: pl.DataType) -> pl.Expr:
    """Whether a column has a value: neither null, nor NaN, nor an empty text."""
    if kind.is_float():
        return pl.col(name).is_not_nan()
    return pl.col(name) != "" if kind == pl.String else pl.col(name).is_not_null()


def _predictions_lack(columns: Sequence[str], records: ClassRecords) -> bool:
    """Whether the labels have a column that no prediction has. A slice by it would then seem to
    have no false positives."""
    return len(records.scores) > 0 and any(
        records.labels[f"has {name}"].any() and not records.predictions[f"has {name}"].any()
        for name in columns
    )


def partition_objects(values: pl.Series, slicing: Slicing) -> Partition:
    """As `partition_by`, but it refuses a text with too many values."""
    if values.dtype == pl.String:
        most = MOST_NUMBERS if kind_of(values) == PADDED else MAX_TAG_VALUES
        _require_few(values, slicing, most)
    return partition_by(values, slicing)


def _require_few(values: pl.Series, slicing: Slicing, most: int) -> None:
    if (count := values.drop_nulls().n_unique()) > most:
        raise InputError(
            f"{slicing.key} has {count:,} values, and each would be a slice. For numbers, give the "
            "edges between the slices, as in {by: length, bins: [0, 6, 12]}."
        )
