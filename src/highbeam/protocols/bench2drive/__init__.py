"""Bench2Drive: closed-loop driving, scored from the results of CARLA's leaderboard.

A sample is a route, a prediction is one drive of it, and a class is a scenario type. The results
are small and repeats may lie in any two files, so the plan reads them. Workers read the traces.
"""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from highbeam.protocols.bench2drive import checks, matching, report
from highbeam.protocols.bench2drive import scores as routes
from highbeam.protocols.bench2drive import settings as protocol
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
    COUNT,
    PERCENT,
    Batch,
    Benchmark,
    Bootstrap,
    Job,
    Plan,
    Scores,
    Totals,
)
from highbeam.schemas.errors import InputError
from highbeam.schemas.slices import SLICES

_ROUTES_PER_SHARD = 250
_TRACED_ROUTES_PER_SHARD = 60


class _Shard(NamedTuple):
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

    def shard(names: list[str]) -> _Shard:
        own = drives.filter(pl.col("sample").is_in(names))
        traces = {name: outputs.traces[name] for name in own["save_name"] if name in outputs.traces}
        return _Shard(
            scored.filter(pl.col("sample").is_in(names)), own, traces if outputs.traces else None
        )

    size = _TRACED_ROUTES_PER_SHARD if outputs.traces else _ROUTES_PER_SHARD
    return Plan(
        [shard(list(names)) for names in job.cut(coverage.samples, size)],
        [
            *file_findings,
            *repeats,
            *coverage.findings,
            *checks.check_drives(drives),
            *checks.check_routes(scored, drives, with_junctions=bool(settings.junctions)),
        ],
        {"unnamed_samples": unnamed, "rules": settings.rules()},
        coverage.partial,
    )


def read(_: Job[Bench2DriveSettings], shard: _Shard) -> Batch:
    shares, inspection = {}, Inspection()
    if shard.traces is not None:
        for route, name in shard.drives.select("sample", "save_name").iter_rows():
            if name not in shard.traces:
                absent = f"route {route}: there is no {name}/metric_info.json"
                inspection.passes(protocol.UNUSABLE_TRACE, absent)
            elif trace := inspection.attempt(
                protocol.UNUSABLE_TRACE, read_trace, shard.traces[name]
            ):
                shares[name] = comfort(trace)
    share = pl.col("save_name").replace_strict(shares, default=None, return_dtype=pl.Float64)
    drives = shard.drives.with_columns(comfort=100 * share)
    return Batch(shard.routes, shard.routes, drives, inspection.findings())


def route_table(
    records: pl.DataFrame, totals: Totals, settings: Bench2DriveSettings
) -> pl.DataFrame:
    """A row for each route that the Driving Score divides by, sorted by name."""
    unnamed = totals.facts["unnamed_samples"]
    table = routes.tabulate_routes(records, unnamed, settings.traffic_signs_version)
    return routes.name_missing(table, totals.samples["sample"])


def finish(
    records: Mapping[str, pl.DataFrame], totals: Totals, settings: Bench2DriveSettings
) -> Scores:
    table = route_table(pl.concat(records.values()), totals, settings)
    metrics, slices = routes.summarise_routes(table), routes.slice_routes(table)
    return Scores(
        metrics,
        report.HEADLINE,
        report.tables(metrics, table, settings),
        report.sections(table, slices),
        {SLICES: slices},
    )


BENCHMARK = Benchmark(
    name="bench2drive",
    title="Bench2Drive closed-loop driving",
    settings=Bench2DriveSettings,
    sources=sources,
    plan=plan,
    read=read,
    match=lambda batch, _: matching.match_routes(batch.labels, batch.predictions),
    check_records=lambda batch, records, _: [checks.check_records(batch, records)],
    combine=lambda _class, records, _samples, _settings: records.collect(),
    finish=finish,
    scale=lambda name: COUNT if name in ("routes_scored", "efficiency") else PERCENT,
    truth_rows=lambda records: matching.listed_routes(records).drop("found"),
    bootstrap=Bootstrap(
        unit="route",
        statistics=lambda records, totals, settings: routes.pair_routes(
            route_table(records.collect(), totals, settings)
        ),
        outcomes=lambda records, _: matching.listed_routes(records),
        found="driven successfully",
    ),
    metric_names=lambda _: routes.METRICS,
    slice_keys=lambda _: protocol.SLICED_BY,
)
