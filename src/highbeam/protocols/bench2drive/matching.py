"""Which routes are scored, and their match records."""

import polars as pl

from highbeam.protocols.bench2drive import checks
from highbeam.protocols.bench2drive import drives as rules
from highbeam.protocols.bench2drive import settings as protocol
from highbeam.protocols.bench2drive.settings import Bench2DriveSettings
from highbeam.quality.checks import MISSING, NOTHING_TO_SCORE
from highbeam.quality.coverage import Coverage, cover, judge_gaps
from highbeam.schemas.errors import InputError


def cover_routes(
    truth: pl.DataFrame | None, drives: pl.DataFrame, settings: Bench2DriveSettings, source: str
) -> tuple[Coverage, int]:
    """The routes to score, and how many more score 0 without a name, because there is no truth."""
    policy, driven = settings.missing_samples, drives["sample"].unique().sort().to_list()
    listed = None if truth is None else truth["sample"].to_list()
    scorable = set(driven).intersection(listed or driven)
    anything = NOTHING_TO_SCORE.found([] if scorable else [source], examined=1)
    if listed is not None:
        if settings.routes not in (len(listed), Bench2DriveSettings().routes):
            raise InputError(
                f"The setting routes is {settings.routes}, and the truth lists {len(listed)}. "
                "Leave the setting out."
            )
        coverage = cover(listed, driven, policy, source)
        others = [each for each in coverage.findings if each.check != NOTHING_TO_SCORE]
        return coverage._replace(findings=[*others, anything]), 0
    missing = max(settings.routes - len(driven), 0)
    count = f"{source}: {len(driven)} routes have a record, and routes is {settings.routes}"
    findings = [
        judge_gaps(MISSING, policy, missing, settings.routes, [count] if missing else []),
        checks.TOO_MANY_ROUTES.found([count] if len(driven) > settings.routes else [], examined=1),
        anything,
    ]
    skipped = policy == "skip" and missing > 0
    return Coverage(driven, findings, skipped), 0 if skipped else missing


def describe_routes(
    names: list[str], truth: pl.DataFrame | None, drives: pl.DataFrame, junctions: pl.DataFrame
) -> pl.DataFrame:
    """A row for each of `names`, with what the truth, or else its first drive, says of it."""
    routes = pl.DataFrame({"sample": names}, schema={"sample": pl.String})
    driven = drives.unique("sample", keep="first").select("sample", *protocol.SLICED_BY)
    if truth is None:
        truth = driven.clear().with_columns(truth_row=pl.lit(None, pl.Int64))
    for table in (truth, driven, junctions):
        routes = routes.join(table, on="sample", how="left", maintain_order="left")
    return routes.select(
        "sample",
        "truth_row",
        pl.coalesce("scenario_type", "scenario_type_right", pl.lit(protocol.UNKNOWN)),
        pl.coalesce("town", "town_right"),
        pl.coalesce("weather", "weather_right"),
        "junction_completion",
    )


def match_routes(routes: pl.DataFrame, drives: pl.DataFrame) -> pl.DataFrame:
    """The records: one a drive, and one of kind `label` for each route that nobody drove."""
    finished = pl.col("status").is_in(protocol.FINISHED)
    return routes.join(
        drives.drop(protocol.SLICED_BY), on="sample", how="left", maintain_order="left_right"
    ).select(
        pl.col("scenario_type").alias("class"),
        "sample",
        pl.when(pl.col("row").is_null())
        .then(pl.lit("label"))
        .otherwise(pl.lit("prediction"))
        .alias("kind"),
        "repetition",
        "file",
        "row",
        "truth_row",
        "town",
        "weather",
        "save_name",
        pl.col("status").fill_null(protocol.MISSING),
        pl.col("score", "route_completion").fill_null(0),
        "penalty",
        rules.success().fill_null(False).alias("success"),
        rules.efficiency().alias("efficiency"),
        "comfort",
        rules.passed_junction(if_unknown=finished).alias("surely_passed_junction"),
        rules.passed_junction(if_unknown=pl.col("route_completion") > 0).alias(
            "maybe_passed_junction"
        ),
        *protocol.INFRACTIONS,
        "events",
    )


def listed_routes(records: pl.LazyFrame) -> pl.LazyFrame:
    """The routes of the truth, if there is one. `found` is success in every repetition."""
    return (
        records.filter(pl.col("truth_row").is_not_null())
        .group_by("class", "sample", maintain_order=True)
        .agg(found=pl.col("success").all())
    )
