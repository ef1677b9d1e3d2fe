"""Small builders for nuScenes cases. Boxes are in the ego frame of sample 0 unless they say so."""

import json
from math import cos, sin
from pathlib import Path
from types import SimpleNamespace

import polars as pl

from highbeam.driver.matching import apply_steps
from highbeam.protocols.nuscenes import NuScenes, filters
from highbeam.protocols.nuscenes.columns import LABELS, PREDICTIONS
from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes.records import match_records
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.benchmark import Batch, Job, Totals
from highbeam.schemas.checks import pool
from highbeam.schemas.planning import resolve


def box(x=0.0, y=0.0, category="car", score=0.5, yaw=0.0, sample=0, **fields):
    about = {"sample_index": sample, "category": category, "score": score, "attribute": ""}
    shape = {"x": x, "y": y, "z": 0.0, "width": 2.0, "length": 4.0, "height": 1.5}
    motion = {"qw": cos(yaw / 2), "qx": 0.0, "qy": 0.0, "qz": sin(yaw / 2), "vx": 0.0, "vy": 0.0}
    return about | shape | motion | fields


def as_read(labels, predictions):
    count = 1 + max((each["sample_index"] for each in [*labels, *predictions]), default=0)
    samples = pl.DataFrame({"position": range(count)}).with_columns(
        sample=pl.format("s{}", "position"), ego_x=0.0, ego_y=0.0, ego_yaw=0.0
    )
    tables = (
        pl.DataFrame(boxes, schema).with_columns(row=pl.int_range(pl.len()).over("sample_index"))
        for boxes, schema in ((labels, LABELS), (predictions, PREDICTIONS))
    )
    return Batch(samples, *tables)


def batch(labels, predictions, **settings):
    """The boxes after the mapping and the filters."""
    filtered = as_read(labels, predictions)
    for step in (*filters.FILTERS.values(), filters.derive_attributes):
        filtered = step(filtered, NuScenesSettings(**settings))
    return filtered


def records(labels, predictions, **settings):
    return match_records(batch(labels, predictions, **settings), NuScenesSettings(**settings))


def scored(labels, predictions, **settings):
    return score_batch(batch(labels, predictions, **settings), NuScenesSettings(**settings))


def score_batch(filtered, settings):
    benchmark = NuScenes(settings)
    by_class = match_records(filtered, settings).partition_by("class", as_dict=True)
    results = {
        name: benchmark.combine(name, rows.lazy(), filtered.samples)
        for (name,), rows in by_class.items()
    }
    scores = benchmark.finish(results, Totals(filtered.samples, tallies=filtered.tallies))
    analyses = {name: each.analysis for name, each in results.items()}
    return SimpleNamespace(
        metrics=scores.metrics, slices=scores.files["slices.parquet"], analyses=analyses
    )


def read_files(truth, predictions, scratch, split=None, **settings):
    """Plans, reads and filters in this process. Gives the batch and the failed checks by name."""
    settings = NuScenesSettings(**settings)
    job = Job(str(truth), str(predictions), split and str(split), settings, str(scratch), shards=1)
    plan = resolve(inputs.plan(job))
    benchmark = NuScenes(settings)
    read = apply_steps(benchmark, benchmark.read(job, plan.shards[0])) if plan.shards else None
    findings = pool([*plan.findings, *(read.findings if read else ())])
    return read, {f.check.name: f for f in findings if f.failed > f.check.allowed(f.examined)}


def score_files(truth, predictions, scratch, split=None, **settings):
    read, failed = read_files(truth, predictions, scratch, split, **settings)
    assert not [finding for finding in failed.values() if finding.blocks]
    return score_batch(read, NuScenesSettings(**settings))


def rewritten(source, target, change):
    """A copy of a submission, after `change` has altered its results."""
    document = json.loads(Path(source).read_text())
    change(document["results"])
    target.write_text(json.dumps(document))
    return target
