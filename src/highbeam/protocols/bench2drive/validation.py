"""Checks on the drives of a run, and on the records made from them."""

import polars as pl

from highbeam.protocols.bench2drive import checks
from highbeam.protocols.bench2drive import settings as protocol
from highbeam.protocols.bench2drive.drives import DRIVE, PLACE, penalty
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import COUNTS_ADD_UP, Finding

_SCORES = pl.format(
    "{} has score_route {}, score_penalty {} and score_composed {}",
    PLACE,
    "route_completion",
    "penalty",
    "score",
)


def check_drives(drives: pl.DataFrame) -> list[Finding]:
    in_range = (
        pl.col("score").is_between(0, 100)
        & pl.col("route_completion").is_between(0, 100)
        & pl.col("penalty").is_between(0, 1)
    )
    disagreement = pl.max_horizontal(
        (penalty() - pl.col("penalty")).abs(),
        (pl.col("route_completion") * pl.col("penalty") - pl.col("score")).abs() / 100,
    )
    return [
        checks.BAD_SCORE.test(drives, ~in_range, _SCORES),
        checks.INCONSISTENT_SCORES.test(
            drives,
            in_range & (disagreement > protocol.PENALTY_TOLERANCE),
            pl.format("{}; its infractions give the penalty {}", _SCORES, penalty().round(6)),
        ),
        checks.UNREADABLE_SPEED.test(
            drives, pl.col("speed_percents").list.eval(pl.element().is_null()).list.any(), PLACE
        ),
        checks.CRASHED_ROUTES.test(
            drives,
            pl.col("status").str.contains(protocol.CRASHED),
            pl.format("{}: {}", PLACE, "status"),
        ),
        checks.UNEVEN_REPETITIONS.test(
            drives.group_by("sample", maintain_order=True).len(),
            pl.col("len") < pl.col("len").max(),
            pl.format("route {} has {}", "sample", "len"),
        ),
    ]


def check_routes(
    routes: pl.DataFrame, drives: pl.DataFrame, *, with_junctions: bool
) -> list[Finding]:
    """How the routes to be scored fit their drives, the abilities and the table of junctions."""
    scenario, junction = pl.col("scenario_type"), pl.col("junction_completion")
    known = [name for scenarios in protocol.ABILITIES.values() for name in scenarios]
    described = pl.format("route {} ({})", "sample", scenario)
    findings = [
        checks.ROUTE_MISMATCH.test(
            drives.join(routes, on="sample", suffix="_true", maintain_order="left"),
            (pl.col("town") != pl.col("town_true")) | (scenario != pl.col("scenario_type_true")),
            pl.format(
                "{} is {} in {}, and the truth has {} in {}",
                PLACE,
                *(
                    pl.col(name).fill_null(protocol.UNKNOWN)
                    for name in ("scenario_type", "town", "scenario_type_true", "town_true")
                ),
            ),
        ),
        checks.UNKNOWN_SCENARIO.test(routes, ~scenario.is_in(known), described),
    ]
    if with_junctions:
        signs = routes.filter(scenario.is_in(protocol.ABILITIES[protocol.TRAFFIC_SIGNS]))
        findings.append(checks.MISSING_JUNCTIONS.test(signs, junction.is_null(), described))
    return findings


def check_records(batch: Batch, records: pl.DataFrame) -> Finding:
    """Every drive is one record, and every route has at least one."""
    driven = records.filter(pl.col("kind") == "prediction")
    counts = {
        "drives": (batch.predictions.height, driven.height),
        "distinct drives": (batch.predictions.height, driven.select(DRIVE).n_unique()),
        "routes": (batch.samples.height, records["sample"].n_unique()),
    }
    return COUNTS_ADD_UP.found(
        (
            f"{read} {what} were read, and {recorded} were recorded"
            for what, (read, recorded) in counts.items()
            if read != recorded
        ),
        examined=len(counts),
    )
