"""Builders of leaderboard results, and their scoring without the engine."""

import json
from typing import NamedTuple

import polars as pl

from highbeam.pipelines.bench2drive import BENCHMARK
from highbeam.schemas.benchmark import Job, Totals
from highbeam.schemas.checks import pool


def record(
    route,
    score=100.0,
    *,
    rep=0,
    scenario="Accident",
    status="Completed",
    completion=None,
    **infractions,
):
    completion = score if completion is None else completion
    return {
        "route_id": f"RouteScenario_{route}_rep{rep}",
        "scenario_name": f"{scenario}_1",
        "town_name": "Town12",
        "weather_id": "3",
        "save_name": f"drive_{route}_{rep}",
        "status": status,
        "infractions": infractions,
        "scores": {
            "score_route": completion,
            "score_penalty": score / completion if completion else 1.0,
            "score_composed": score,
        },
    }


def collision(route, **options):
    return record(route, 60.0, completion=100.0, collisions_vehicle=["hit a car"], **options)


def write_results(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"_checkpoint": {"records": records}}))
    return path


class Scored(NamedTuple):
    """`failed` maps the name of each failed check to its finding. A blocked run has no metrics."""

    failed: dict
    metrics: dict | None = None
    records: pl.DataFrame | None = None
    files: dict | None = None


def score(predictions, truth=None, **values):
    settings = BENCHMARK.settings.parse(values, "Settings")
    job = Job(truth and str(truth), str(predictions), None, settings, "", shards=1)
    plan = BENCHMARK.plan(job)

    def failed(findings):
        return {each.check.name: each for each in pool(findings) if each.failed}

    if any(finding.blocks for finding in plan.findings):
        return Scored(failed(plan.findings))
    batch = BENCHMARK.read(job, *plan.shards)
    records = BENCHMARK.match(batch, settings)
    scores = BENCHMARK.finish({"": records}, Totals(batch.samples, facts=plan.facts), settings)
    findings = [*plan.findings, *batch.findings, *BENCHMARK.verify(batch, records, settings)]
    return Scored(failed(findings), scores.metrics, records, scores.files)
