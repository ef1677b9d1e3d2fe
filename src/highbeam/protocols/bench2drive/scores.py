"""From drives to routes, and from routes to metrics.

Every metric is the mean over routes of one column of the route table, where null means that the
route does not count. Slices and bootstrap replicates are other means of the same columns.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import weighted_mean
from highbeam.protocols.bench2drive import drives as rules
from highbeam.protocols.bench2drive import settings as protocol
from highbeam.protocols.bench2drive.settings import SignsVersion
from highbeam.schemas import slices
from highbeam.schemas.bootstrap import Replicates, Statistic, Weights

SIGNS = f"ability/{protocol.TRAFFIC_SIGNS}"
PLAIN_ABILITIES = [f"ability/{name}" for name in protocol.ABILITIES if f"ability/{name}" != SIGNS]
ZERO_IF_MISSING = ("driving_score", "success_rate", "route_completion", "coverage")
MEANS = (
    *ZERO_IF_MISSING,
    "driving_score_present",
    "success_rate_present",
    "efficiency",
    "comfort",
    *PLAIN_ABILITIES,
    f"{SIGNS}/low",
    f"{SIGNS}/high",
)
METRICS = (*MEANS, SIGNS, "ability/mean", "ability/mean/low", "ability/mean/high", "routes_scored")


def tabulate_routes(records: pl.DataFrame, unnamed: int, version: SignsVersion) -> pl.DataFrame:
    """The route table: one row per route, in percent, with its repetitions averaged.

    `status` is that of the worst repetition. The `unnamed` missing routes have a null `sample`.
    """
    driven, success = pl.col("kind") == "prediction", pl.col("success") * 100.0

    def ability(name: str, credit: pl.Expr) -> pl.Expr:
        return pl.when(driven & pl.col("class").is_in(protocol.ABILITIES[name])).then(credit)

    def signs(passed: str) -> pl.Expr:
        credit = pl.col(passed) * 100.0
        both = (success + credit) / 2 if version == "0.0.3" else pl.max_horizontal(success, credit)
        return ability(protocol.TRAFFIC_SIGNS, both)

    values = {
        "driving_score": pl.col("score"),
        "success_rate": success,
        "coverage": driven * 100.0,
        "driving_score_present": pl.when(driven).then("score"),
        "success_rate_present": pl.when(driven).then(success),
        **{name: ability(name.removeprefix("ability/"), success) for name in PLAIN_ABILITIES},
        f"{SIGNS}/low": signs("surely_passed_junction"),
        f"{SIGNS}/high": signs("maybe_passed_junction"),
    }
    named = (
        records.with_columns(scenario_type="class", **values)
        .sort(rules.DRIVE)
        .group_by("sample", maintain_order=True)
        .agg(
            pl.col(protocol.SLICED_BY).first(),
            pl.col("status").sort_by("score", maintain_order=True).first(),
            pl.col(*MEANS, *protocol.INFRACTIONS).mean(),
        )
    )
    return pl.concat([named, named.clear(unnamed)]).with_columns(
        pl.col(ZERO_IF_MISSING).fill_null(0), pl.col("status").fill_null(protocol.MISSING)
    )


def name_missing(routes: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Gives unnamed routes those of `names` that the table lacks, of which it must have enough.

    Two tables that are given each other's names then pair row by row.
    """
    known = routes["sample"].drop_nulls()
    new = sorted(set(names).difference(known))
    rest = [None] * (routes.height - len(known) - len(new))
    named = routes.with_columns(sample=pl.Series([*known, *new, *rest], dtype=pl.String))
    return named.sort("sample", nulls_last=True)


def resample_routes(routes: pl.DataFrame, weights: Weights) -> Replicates:
    """The metrics when each route counts by its weight. NaN where no route counts.

    Traffic_Signs, and with it the abilities' mean, has a value only where its bounds meet.
    """
    metrics = {name: weighted_mean(routes[name].to_numpy(), weights) for name in MEANS}
    for bound in ("low", "high"):
        five = [metrics[name] for name in (*PLAIN_ABILITIES, f"{SIGNS}/{bound}")]
        metrics[f"ability/mean/{bound}"] = np.mean(five, axis=0)
    for name in (SIGNS, "ability/mean"):
        low, high = metrics[f"{name}/low"], metrics[f"{name}/high"]
        metrics[name] = np.where(low == high, low, np.nan)
    return metrics


def summarise_routes(routes: pl.DataFrame) -> dict[str, float | None]:
    """The metrics of `metrics.json`."""
    once = resample_routes(routes, np.ones((1, routes.height)))
    metrics = {name: None if np.isnan(value) else float(value) for name, [value] in once.items()}
    return metrics | {"routes_scored": routes["driving_score_present"].count()}


def split_routes(routes: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The routes of each slice. A missing route is in those that the truth puts it in."""
    return {
        f"{key}={value}": part
        for key in protocol.SLICED_BY
        for (value,), part in routes.drop_nulls(key)
        .sort(key, "sample")
        .group_by(key, maintain_order=True)
    }


def slice_routes(routes: pl.DataFrame) -> pl.DataFrame:
    """`slices.parquet`, with the routes as `labels` and those driven as `predictions`."""
    rows = []
    for name, part in split_routes(routes).items():
        key, metrics = name.partition("=")[0], summarise_routes(part)
        unplaced = routes[key].null_count()
        note = (
            f"routes in no slice, because their {key} is not known: {unplaced}"
            if unplaced
            else None
        )
        rows += [
            (name, None, metric, value, part.height, metrics["routes_scored"], note)
            for metric, value in metrics.items()
            if value is not None
        ]
    return pl.DataFrame(rows, slices.SCHEMA, orient="row")


def pair_routes(routes: pl.DataFrame) -> dict[str | None, Statistic]:
    """The statistics of the run and its slices, with the route as the unit."""
    parts: list[tuple[str | None, pl.DataFrame]] = [(None, routes), *split_routes(routes).items()]
    return {
        name: Statistic(
            part["sample"].fill_null("(missing)").to_list(), partial(resample_routes, part)
        )
        for name, part in parts
    }
