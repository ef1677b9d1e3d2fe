"""The tables and charts of a Bench2Drive run."""

from collections.abc import Mapping

import polars as pl

from highbeam.protocols.bench2drive import settings as protocol
from highbeam.protocols.bench2drive.settings import Bench2DriveSettings
from highbeam.schemas.display import Cell, Chart, Section, Series, Table

HEADLINE = {
    "Driving Score": "driving_score",
    "Success Rate": "success_rate",
    "Route completion": "route_completion",
    "Efficiency": "efficiency",
    "Comfort": "comfort",
}
_SLICE_METRICS = ("driving_score", "success_rate", "route_completion")


def tables(
    metrics: Mapping[str, float | None], routes: pl.DataFrame, settings: Bench2DriveSettings
) -> list[Table]:
    rules = settings.rules()
    return [
        _coverage(metrics, routes.height, rules["comfort"]),
        _abilities(metrics, routes, rules["abilities"]),
    ]


def sections(routes: pl.DataFrame, slices: pl.DataFrame) -> list[Section]:
    return [
        Section("How routes ended", [_statuses(routes), _infractions(routes), _failures(routes)]),
        *(_sliced(key, slices) for key in protocol.SLICED_BY),
    ]


def _infraction_kinds() -> pl.Expr:
    """The kinds of infraction that a row of the route table has, as text."""
    kinds = (pl.when(pl.col(kind) > 0).then(pl.lit(kind)) for kind in protocol.INFRACTIONS)
    return pl.concat_str(kinds, separator=", ", ignore_nulls=True)


def _coverage(metrics: Mapping[str, float | None], count: int, comfort_rule: str) -> Table:
    rows: list[list[Cell]] = [
        ["all routes", count, metrics["driving_score"], metrics["success_rate"]],
        [
            "routes present",
            metrics["routes_scored"],
            metrics["driving_score_present"],
            metrics["success_rate_present"],
        ],
    ]
    note = "Officially a missing route scores 0. Some papers divide by the routes present."
    if metrics["comfort"] is None:
        note += "\nComfort needs the agent's metric_info.json files: --set traces=DIR."
    else:
        note += f"\n{comfort_rule}"
    return Table("Coverage", ["over", "routes", "Driving Score", "Success Rate"], rows, 2, note)


def _abilities(metrics: Mapping[str, float | None], routes: pl.DataFrame, note: str) -> Table:
    driven = routes.drop_nulls("driving_score_present")["scenario_type"]
    counts = {name: int(driven.is_in(types).sum()) for name, types in protocol.ABILITIES.items()}
    rows: list[list[Cell]] = [
        [
            name,
            counts.get(name),
            *(metrics.get(f"ability/{name}{end}") for end in ("", "/low", "/high")),
        ]
        for name in (*protocol.ABILITIES, "mean")
    ]
    if metrics["ability/Traffic_Signs/low"] != metrics["ability/Traffic_Signs/high"]:
        note += "\nIts exact value needs each route's junction: --set junctions=FILE."
    return Table(
        "Abilities", ["ability", "routes", "percent", "at least", "at most"], rows, 2, note
    )


def _statuses(routes: pl.DataFrame) -> Table:
    lost = (100 - pl.col("driving_score")).sum() / routes.height
    ended = routes.group_by("status").agg(routes=pl.len(), lost=lost)
    return Table(
        "Statuses",
        ["status", "routes", "Driving Score lost"],
        ended.sort("lost", "status", descending=[True, False]).rows(),
        2,
        "A route with repetitions has the status of its worst one.",
    )


def _infractions(routes: pl.DataFrame) -> Chart:
    counts = [float((routes[kind] > 0).sum()) for kind in protocol.INFRACTIONS]
    series = Series("routes", protocol.INFRACTIONS, counts)
    return Chart("Routes with an infraction", "bar", "infraction", "routes", [series])


def _failures(routes: pl.DataFrame) -> Table:
    failed = (
        routes.filter(pl.col("sample").is_not_null(), pl.col("success_rate") < 100)
        .sort("driving_score", "sample")
        .select(
            pl.col("sample").alias("route"),
            *("scenario_type", "town", "status", "driving_score", "route_completion"),
            infractions=_infraction_kinds(),
        )
    )
    return Table("Routes that did not succeed, worst first", failed.columns, failed.rows(), 2)


def _sliced(key: str, slices: pl.DataFrame) -> Section:
    title = f"By {key.replace('_', ' ')}"
    own = slices.filter(pl.col("slice").str.starts_with(f"{key}="))
    if own.is_empty():
        return Section(title, [])
    wide = (
        own.pivot("metric", index=["slice", "labels", "predictions"], values="value")
        .sort("driving_score", "slice")
        .select(
            pl.col("slice").str.strip_prefix(f"{key}=").alias(key),
            pl.col("labels").alias("routes"),
            pl.col("predictions").alias("present"),
            *_SLICE_METRICS,
        )
    )
    charted = key != "scenario_type"  # Its 44 long names leave no room for the bars.
    series = [
        Series(label, wide[key].to_list(), wide[HEADLINE[label]].to_list())
        for label in ("Driving Score", "Success Rate")
    ]
    chart = Chart(f"Scores by {key}", "bar", key, "percent", series)
    table = Table("The figures, worst first", wide.columns, wide.rows(), 2, folded=charted)
    return Section(title, [chart, table] if charted else [table], own["note"][0] or "")
