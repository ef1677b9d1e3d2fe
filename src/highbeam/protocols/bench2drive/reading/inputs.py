"""Which routes each shard scores, and their traces."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from highbeam.protocols.bench2drive import checks, matching, validation
from highbeam.protocols.bench2drive.comfort import comfort
from highbeam.protocols.bench2drive.drives import settle_repeats
from highbeam.protocols.bench2drive.reading.leaderboard import (
    find_outputs,
    read_results,
    read_trace,
)
from highbeam.protocols.bench2drive.reading.routes import read_junctions, read_routes
from highbeam.protocols.bench2drive.settings import Bench2DriveSettings
from highbeam.quality.inspection import Inspection
from highbeam.schemas.benchmark import (
    Batch,
    Job,
    Plan,
)
from highbeam.schemas.errors import InputError

_ROUTES_PER_SHARD = 250
_TRACED_ROUTES_PER_SHARD = 60


class RouteShard(NamedTuple):
    routes: pl.DataFrame
    drives: pl.DataFrame
    traces: Mapping[str, str] | None


def sources(job: Job[Bench2DriveSettings]) -> dict[str, list[str]]:
    outputs, junctions = find_outputs(job.predictions, job.settings.traces), job.settings.junctions
    paths = {
        "truth": [job.truth] if job.truth else [],
        "predictions": outputs.results,
        "traces": list(outputs.traces.values()),
        "junctions": [junctions] if junctions else [],
    }
    return {role: found for role, found in paths.items() if found}


def plan(job: Job[Bench2DriveSettings]) -> Plan:
    settings = job.settings
    if job.split:
        raise InputError("bench2drive has no splits. List the routes to score in --truth.")
    truth = read_routes(job.truth) if job.truth else None
    outputs = find_outputs(job.predictions, settings.traces)
    drives, file_findings = read_results(outputs.results, job.predictions)
    drives, repeats = settle_repeats(drives, settings.repeated_routes)
    coverage, unnamed = matching.cover_routes(truth, drives, settings, job.predictions)
    drives = drives.filter(pl.col("sample").is_in(coverage.samples))
    junctions = read_junctions(settings.junctions)
    scored = matching.describe_routes(coverage.samples, truth, drives, junctions)

    def shard(names: list[str]) -> RouteShard:
        own = drives.filter(pl.col("sample").is_in(names))
        traces = {name: outputs.traces[name] for name in own["save_name"] if name in outputs.traces}
        return RouteShard(
            scored.filter(pl.col("sample").is_in(names)), own, traces if outputs.traces else None
        )

    size = _TRACED_ROUTES_PER_SHARD if outputs.traces else _ROUTES_PER_SHARD
    return Plan(
        [shard(list(names)) for names in job.cut(coverage.samples, size)],
        [
            *file_findings,
            *repeats,
            *coverage.findings,
            *validation.check_drives(drives),
            *validation.check_routes(scored, drives, with_junctions=bool(settings.junctions)),
        ],
        {"unnamed_samples": unnamed, "rules": settings.rules()},
        coverage.partial,
    )


def read(shard: RouteShard, settings: Bench2DriveSettings) -> Batch:
    shares, inspection = {}, Inspection()
    if shard.traces is not None:
        for route, name in shard.drives.select("sample", "save_name").iter_rows():
            if name not in shard.traces:
                absent = f"route {route}: there is no {name}/metric_info.json"
                inspection.passes(checks.UNUSABLE_TRACE, absent)
            elif trace := inspection.attempt(checks.UNUSABLE_TRACE, read_trace, shard.traces[name]):
                shares[name] = comfort(trace, old_rule=settings.old_comfort)
    share = pl.col("save_name").replace_strict(shares, default=None, return_dtype=pl.Float64)
    drives = shard.drives.with_columns(comfort=100 * share)
    return Batch(shard.routes, shard.routes, drives, inspection.findings())
