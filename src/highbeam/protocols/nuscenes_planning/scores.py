"""From records to metrics.

Every metric is the mean over samples of one column of the sample table, where null means that the
sample does not count. Slices and bootstrap replicates are other means of the same columns.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import product

import numpy as np
import polars as pl
import polars.selectors as cs

from highbeam.plugin import SLICE_SCHEMA, Statistic
from highbeam.protocols.nuscenes_planning.drives import SPEED_BANDS, Floats
from highbeam.protocols.nuscenes_planning.protocols import PROTOCOLS
from highbeam.protocols.nuscenes_planning.records import STRAIGHT
from highbeam.protocols.nuscenes_planning.settings import SECONDS_PER_STEP

MEASURES = {"l2": "l2", "collision": "collides"}
"""The column of the records that each is the mean of."""
SECONDS = (1, 2, 3)
HORIZONS = (*(f"{seconds}s" for seconds in SECONDS), "avg")
SLICED_BY = ("manoeuvre", "speed", "night", "rain", "location")

_MANOEUVRES = ("straight", "left", "right", "standing")
_FEW_SAMPLES = 10


def metric_names(protocols: Iterable[str]) -> list[str]:
    return [f"{p}/{measure}_{at}" for p, measure, at in product(protocols, MEASURES, HORIZONS)]


def tabulate(protocol: str, records: pl.LazyFrame) -> pl.DataFrame:
    """Each counted sample's own value of a protocol's metrics, and of those for straight on."""
    figures = {}
    for driver, (measure, column) in product(("", STRAIGHT), MEASURES.items()):
        at_seconds = []
        for last in (round(seconds / SECONDS_PER_STEP) for seconds in SECONDS):
            steps = pl.col("step").is_between(
                1 if PROTOCOLS[protocol].averages_steps else last, last
            )
            at_seconds.append(pl.col(driver + column).filter(steps).mean())
        for at, value in zip(HORIZONS, [*at_seconds, pl.mean_horizontal(at_seconds)], strict=True):
            figures[f"{driver}{protocol}/{measure}_{at}"] = value
    counted = records.filter(pl.col("class") == protocol, "counted")
    return counted.group_by("sample").agg(**figures).collect()


def sample_table(samples: pl.DataFrame, figures: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Sorted by name, so that no sum depends on the shards."""
    for of_protocol in figures:
        samples = samples.join(of_protocol, "sample", "left")
    return samples.sort("sample")


def straight_on(table: pl.DataFrame) -> pl.DataFrame:
    """The sample table of a model that drives straight on."""
    figures = table.select(cs.starts_with(STRAIGHT))
    return table.with_columns(*figures.rename(lambda name: name.removeprefix(STRAIGHT)))


def summarise(table: pl.DataFrame) -> dict[str, float | None]:
    """The metrics of some rows of a sample table. One that no sample counts in is None."""
    means = _means(table, np.zeros(table.height, np.int64), np.ones((1, 1)))
    return {name: None if np.isnan(value) else float(value) for name, [value] in means.items()}


def split(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The rows of each slice that has any."""
    locations = table["location"].drop_nulls().unique().sort()
    values = {"manoeuvre": _MANOEUVRES, "speed": SPEED_BANDS, "location": locations}
    conditions: dict[str, pl.Expr] = {}
    for key in SLICED_BY:
        if key in values:
            conditions |= {f"{key}={value}": pl.col(key) == value for value in values[key]}
        else:
            conditions[key] = pl.col(key)
    parts = {name: table.filter(condition) for name, condition in conditions.items()}
    return {name: part for name, part in parts.items() if part.height}


def slice_rows(table: pl.DataFrame) -> pl.DataFrame:
    """`slices.parquet`, with the samples that count as both `labels` and `predictions`."""
    rows = []
    for name, part in split(table).items():
        for metric, value in summarise(part).items():
            count = part[metric].count()
            note = f"fewer than {_FEW_SAMPLES} samples" if count < _FEW_SAMPLES else None
            rows.append((name, None, metric, value, count, count, note))
    return pl.DataFrame(rows, SLICE_SCHEMA, orient="row")


def by_scene(table: pl.DataFrame) -> dict[str | None, Statistic]:
    """The statistics of the run and of its slices."""
    parts: list[tuple[str | None, pl.DataFrame]] = [(None, table), *split(table).items()]
    return {
        name: Statistic(
            part["scene"].unique().sort().to_list(),
            partial(_means, part, part["scene"].rank("dense").to_numpy() - 1),
        )
        for name, part in parts
    }


def _means(table: pl.DataFrame, units: np.ndarray, weights: Floats) -> Mapping[str, Floats]:
    """Each metric under each row of `weights`, which says how often each of the `units` counts."""
    means = {}
    for name in (name for name in metric_names(PROTOCOLS) if name in table):
        values = table[name].to_numpy()
        sums, counts = (
            weights @ np.bincount(units, each, weights.shape[1])
            for each in (np.nan_to_num(values), ~np.isnan(values))
        )
        means[name] = sums / np.where(counts > 0, counts, np.nan)
    return means
