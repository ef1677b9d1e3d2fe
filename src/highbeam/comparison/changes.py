"""The change in every metric and slice, with its interval."""

from collections.abc import Callable, Iterator, Mapping

import polars as pl

from highbeam.comparison import bootstrap
from highbeam.comparison.replicates import Resampled
from highbeam.comparison.seeds import OverSeeds
from highbeam.schemas.benchmark import Scale
from highbeam.schemas.comparison import NO_INTERVAL, ROUNDING

_INTERVALS = pl.Schema(
    {
        "slice": pl.String,
        "metric": pl.String,
        "low": pl.Float64,
        "high": pl.Float64,
        "units": pl.Int64,
        "figure_note": pl.String,
    }
)
_NOTES = pl.Schema({"slice": pl.String, "slice_note": pl.String})
_OTHER_LABELS = "the slice has other labels in the two runs"


def subtract(
    baseline: pl.DataFrame, candidate: pl.DataFrame, scale: Callable[[str], Scale]
) -> pl.DataFrame:
    """`changes.parquet` without intervals, from two tables like `slices.parquet`."""
    keys = ["slice", "class", "metric"]
    both = candidate.select(*keys, "labels", "note", candidate="value").join(
        baseline.select(*keys, labels_before="labels", note_before="note", baseline="value"),
        on=keys,
        how="full",
        nulls_equal=True,
        coalesce=True,
        maintain_order="left_right",
    )
    ways = {name: scale(name).higher_is_better for name in both["metric"].unique()}
    change = pl.col("candidate") - pl.col("baseline")
    better = (change > 0) == pl.col("metric").replace_strict(ways, return_dtype=pl.Boolean)
    table = both.select(
        *keys,
        "baseline",
        "candidate",
        change=change,
        low=pl.lit(None, pl.Float64),
        high=pl.lit(None, pl.Float64),
        direction=pl.when(change.abs() <= ROUNDING)
        .then(pl.lit("same"))
        .when(better)
        .then(pl.lit("better"))
        .when(~better)
        .then(pl.lit("worse")),
        significant=pl.lit(None, pl.Boolean),
        labels=pl.coalesce("labels", "labels_before"),
        note=pl.coalesce(
            "note",
            "note_before",
            pl.when(pl.coalesce("baseline", "candidate").is_null()).then(
                pl.lit("neither run has a value")
            ),
            pl.when(pl.col("candidate").is_null()).then(pl.lit("the candidate has no value")),
            pl.when(pl.col("baseline").is_null()).then(pl.lit("the baseline has no value")),
        ),
        units=pl.lit(None, pl.Int64),
    )
    return withhold(table, _OTHER_LABELS, pl.lit(both["labels"] != both["labels_before"]))


def withhold(changes: pl.DataFrame, reason: str, rows: pl.Expr | None = None) -> pl.DataFrame:
    """Takes the change out of some `rows`, or of all, whose two values must not be subtracted."""
    withheld = pl.lit(True) if rows is None else rows.fill_null(False)
    of_change = ("change", "low", "high", "direction", "significant")
    return changes.with_columns(
        *(pl.when(~withheld).then(name).alias(name) for name in of_change),
        note=pl.when(withheld).then(pl.lit(reason)).otherwise("note"),
    )


def without_intervals(changes: pl.DataFrame, reason: str = NO_INTERVAL) -> pl.DataFrame:
    """The finished table of runs that are not resampled."""
    return _finish(changes, _INTERVALS.to_frame(), _NOTES.to_frame(), reason)


def with_intervals(
    changes: pl.DataFrame,
    baseline: Mapping[str | None, Resampled | OverSeeds],
    candidate: Mapping[str | None, Resampled | OverSeeds],
    unit: str,
) -> pl.DataFrame:
    """The finished table. A slice is resampled within its own units, so it is never empty."""
    notes, rows = [], []
    for name, before in baseline.items():
        if (after := candidate.get(name)) is None:
            continue
        if list(before.units) != list(after.units):
            notes.append((name, f"{NO_INTERVAL}: the {unit}s differ between the runs"))
        elif (count := len(before.units)) < bootstrap.MIN_UNITS:
            notes.append((name, bootstrap.too_few(count, unit)))
        else:
            rows += [(name, *each) for each in _intervals(before, after, unit)]
    intervals = pl.DataFrame(rows, _INTERVALS, orient="row")
    return _finish(changes, intervals, pl.DataFrame(notes, _NOTES, orient="row"), NO_INTERVAL)


def influence(baseline: Resampled, candidate: Resampled, metric: str) -> list[float] | None:
    """Each unit's part in a metric's change: the change, less the change without that unit."""
    before, after = baseline.without_each(), candidate.without_each()
    if list(baseline.units) != list(candidate.units) or metric not in before.keys() & after.keys():
        return None
    change = after[metric] - before[metric]
    return list(change[0] - change[1:])


def _intervals(
    baseline: Resampled | OverSeeds, candidate: Resampled | OverSeeds, unit: str
) -> Iterator[tuple[object, ...]]:
    """The rows of `_INTERVALS` for one slice, without its name."""
    before, after, count = baseline.replicates(), candidate.replicates(), len(baseline.units)
    for metric in before.keys() & after.keys():
        labelled = max(baseline.labelled_units(metric), candidate.labelled_units(metric))
        if labelled < bootstrap.MIN_UNITS:
            yield metric, None, None, None, bootstrap.too_few(labelled, unit)
        elif bounds := bootstrap.interval(after[metric] - before[metric], count):
            yield metric, *bounds, count, None


def _finish(
    changes: pl.DataFrame, intervals: pl.DataFrame, notes: pl.DataFrame, reason: str
) -> pl.DataFrame:
    low, high = (pl.when(pl.col("change").is_not_null()).then(end) for end in ("low", "high"))
    why_none = pl.coalesce("figure_note", "slice_note", pl.lit(reason))
    return (
        changes.drop("low", "high", "units")
        .join(intervals, ["slice", "metric"], "left", nulls_equal=True, maintain_order="left")
        .join(notes, "slice", "left", nulls_equal=True, maintain_order="left")
        .with_columns(
            low=low,
            high=high,
            significant=(low > ROUNDING) | (high < -ROUNDING),
            note=pl.when(pl.col("change").is_not_null() & low.is_null())
            .then(pl.concat_str(why_none, "note", separator="; ", ignore_nulls=True))
            .otherwise("note"),
        )
        .select(changes.columns)
    )
