"""The change in every metric and slice, with its interval."""

from collections.abc import Callable, Iterator, Mapping

import polars as pl

from highbeam.comparison import bootstrap
from highbeam.comparison.replicates import Resampled
from highbeam.schemas.benchmark import Scale
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.comparison import ROUNDING

_INTERVALS = pl.Schema(
    {
        "slice": pl.String,
        "metric": pl.String,
        "low": pl.Float64,
        "high": pl.Float64,
        "units": pl.Int64,
    }
)
_NOTES = pl.Schema({"slice": pl.String, "slice_note": pl.String})
_OTHER_LABELS = "the slice has other labels in the two runs"


def subtract(
    baseline: pl.DataFrame, candidate: pl.DataFrame, scale: Callable[[str], Scale]
) -> pl.DataFrame:
    """Two tables like `slices.parquet` side by side, with the change and which way it goes."""
    keys = ["slice", "class", "metric"]
    both = candidate.select(*keys, "labels", "note", candidate="value").join(
        baseline.select(*keys, labels_before="labels", note_before="note", baseline="value"),
        on=keys,
        how="full",
        nulls_equal=True,
        coalesce=True,
        maintain_order="left_right",
    )
    rising = [name for name in both["metric"].unique() if scale(name).higher_is_better]
    redefined = (pl.col("labels") != pl.col("labels_before")).fill_null(False)
    change = pl.when(~redefined).then(pl.col("candidate") - pl.col("baseline"))
    return both.select(
        *keys,
        "baseline",
        "candidate",
        change=change,
        direction=pl.when(change.abs() <= ROUNDING)
        .then(pl.lit("same"))
        .when((change > 0) == pl.col("metric").is_in(rising))
        .then(pl.lit("better"))
        .when(change.is_not_null())
        .then(pl.lit("worse")),
        labels=pl.coalesce("labels", "labels_before"),
        note=pl.coalesce(
            pl.when(redefined).then(pl.lit(_OTHER_LABELS)),
            "note",
            "note_before",
            pl.when(pl.coalesce("baseline", "candidate").is_null()).then(
                pl.lit("neither run has a value")
            ),
            pl.when(pl.col("candidate").is_null()).then(pl.lit("the candidate has no value")),
            pl.when(pl.col("baseline").is_null()).then(pl.lit("the baseline has no value")),
        ),
    )


def without_intervals(changes: pl.DataFrame) -> pl.DataFrame:
    """The finished table of a benchmark that has no bootstrap."""
    return _finish(changes, _INTERVALS.to_frame(), _NOTES.to_frame())


def with_intervals(
    changes: pl.DataFrame,
    baseline: Mapping[str | None, Resampled],
    candidate: Mapping[str | None, Resampled],
    unit: str,
) -> pl.DataFrame:
    """The finished table. A slice is resampled within its own units, so it is never empty."""
    notes, rows = [], []
    for name, before in baseline.items():
        if (after := candidate.get(name)) is None:
            continue
        if list(before.units) != list(after.units):
            notes.append((name, f"no interval: the {unit}s differ between the runs"))
        elif (count := len(before.units)) < bootstrap.MIN_UNITS:
            notes.append((name, bootstrap.too_few(count, unit)))
        else:
            rows += [
                (name, *each, count)
                for each in _bounds(before.replicates(), after.replicates(), count)
            ]
    intervals = pl.DataFrame(rows, _INTERVALS, orient="row")
    return _finish(changes, intervals, pl.DataFrame(notes, _NOTES, orient="row"))


def influence(baseline: Resampled, candidate: Resampled, metric: str) -> list[float] | None:
    """Each unit's part in a metric's change: the change, less the change without that unit."""
    before, after = baseline.without_each(), candidate.without_each()
    if list(baseline.units) != list(candidate.units) or metric not in before.keys() & after.keys():
        return None
    change = after[metric] - before[metric]
    return list(change[0] - change[1:])


def _bounds(
    before: Replicates, after: Replicates, units: int
) -> Iterator[tuple[str, float, float]]:
    for metric in before.keys() & after.keys():
        if bounds := bootstrap.interval(after[metric] - before[metric], units):
            yield metric, *bounds


def _finish(changes: pl.DataFrame, intervals: pl.DataFrame, notes: pl.DataFrame) -> pl.DataFrame:
    low, high = (
        pl.when(pl.col("change").is_not_null()).then(end).alias(end) for end in ("low", "high")
    )
    unbounded = pl.col("slice_note").fill_null("no interval")
    return (
        changes.join(
            intervals, ["slice", "metric"], "left", nulls_equal=True, maintain_order="left"
        )
        .join(notes, "slice", "left", nulls_equal=True, maintain_order="left")
        .select(
            *("slice", "class", "metric", "baseline", "candidate", "change"),
            low,
            high,
            "direction",
            significant=(low > ROUNDING) | (high < -ROUNDING),
            labels="labels",
            note=pl.when(pl.col("change").is_not_null() & low.is_null())
            .then(pl.concat_str(unbounded, "note", separator="; ", ignore_nulls=True))
            .otherwise("note"),
            units="units",
        )
    )
