"""Rules for one drive: a route's record in one repetition.

The expressions work on the table of `reading.leaderboard.read_results`.
"""

import math

import polars as pl

from highbeam.protocols.bench2drive import checks
from highbeam.protocols.bench2drive import settings as protocol
from highbeam.protocols.bench2drive.settings import Repeats
from highbeam.schemas.checks import Finding

DRIVE = ("sample", "repetition")
PLACE = pl.format("{}: record {} (route {})", "file", "row", "sample")


def success() -> pl.Expr:
    """Finished, with no infraction but driving slowly."""
    return pl.col("status").is_in(protocol.FINISHED) & (pl.col("events").list.len() == 0)


def efficiency() -> pl.Expr:
    """The mean speed in percent of the surrounding traffic's. Null if none was measured."""
    plausible = pl.element() <= protocol.MAX_SPEED_PERCENT
    return pl.col("speed_percents").list.filter(plausible).list.mean()


def penalty() -> pl.Expr:
    """The penalty that the infractions imply."""
    inside = pl.col("outside_percents").list.eval((1 - pl.element() / 100).product()).list.first()
    factors = (pl.lit(factor).pow(pl.col(kind)) for kind, factor in protocol.PENALTIES.items())
    return math.prod(factors, start=inside.fill_null(1))


def passed_junction(*, if_unknown: pl.Expr) -> pl.Expr:
    """Got beyond the junction, and ran no red light or stop sign.

    `if_unknown` says whether it got there when the route has no `junction_completion`.
    """
    beyond = pl.col("route_completion") / 100 > pl.col("junction_completion")
    obeyed = (pl.col("red_light") == 0) & (pl.col("stop_infraction") == 0)
    return beyond.fill_null(if_unknown) & obeyed


def settle_repeats(drives: pl.DataFrame, policy: Repeats) -> tuple[pl.DataFrame, list[Finding]]:
    """One row for each route and repetition. Among equals, the first in the input stands."""
    is_copy = ~pl.struct(pl.exclude("file", "row")).is_first_distinct()
    distinct = drives.filter(~is_copy)
    versions = distinct.group_by(DRIVE, maintain_order=True).agg(
        versions=pl.format("{} record {} scores {}", "file", "row", "score")
    )
    check = checks.REPEATED_ROUTES if policy == "block" else checks.REPEATED_ROUTES_SETTLED
    findings = [
        checks.COPIED_ROUTES.test(drives.with_columns(copy=is_copy), pl.col("copy"), PLACE),
        check.test(
            versions,
            pl.col("versions").list.len() > 1,
            pl.format("route {}: {}", "sample", pl.col("versions").list.head(3).list.join("; ")),
        ),
    ]
    if policy == "best":
        drives = drives.sort("score", descending=True, maintain_order=True)
    kept = drives.unique(DRIVE, keep="last" if policy == "last" else "first", maintain_order=True)
    return kept.sort(DRIVE), findings
