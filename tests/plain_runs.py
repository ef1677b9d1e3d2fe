"""A benchmark's functions called in order without Beam, for the many small cases."""

from tempfile import TemporaryDirectory
from types import SimpleNamespace

import polars as pl

from highbeam.schemas.benchmark import Job, Totals
from highbeam.schemas.checks import pool
from highbeam.schemas.survey import resolve


def run_plainly(benchmark, truth, predictions, split=None, shards=None, **settings):
    """`failed` maps each failed check to its examples. A blocked run has no `metrics`."""
    settings = benchmark.settings.parse(settings, "Settings")
    run = SimpleNamespace(metrics=None, settings=settings)
    with TemporaryDirectory() as scratch:
        job = Job(str(truth), str(predictions), split and str(split), settings, scratch, shards)
        run.plan = resolve(benchmark.plan(job))
        batches = [benchmark.read(job, shard) for shard in run.plan.shards]
        findings = [*run.plan.findings, *(each for batch in batches for each in batch.findings)]
        if not any(finding.blocks for finding in findings):
            findings += _score(benchmark, job, batches, run)
    run.failed = {
        each.check.name: "\n".join(each.examples)
        for each in pool(findings)
        if each.failed > each.check.allowed(each.examined)
    }
    return run


def _score(benchmark, job, batches, run):
    findings, parts = [], []
    for batch in batches:
        parts.append(benchmark.match(batch, job.settings))
        findings += benchmark.verify(batch, parts[-1], job.settings)
    run.records = pl.concat(parts)
    run.totals = Totals(pl.concat(batch.samples for batch in batches))
    summaries = {
        name: benchmark.combine(name, records.lazy(), run.totals.samples, job.settings)
        for (name,), records in run.records.group_by("class")
    }
    run.scores = benchmark.finish(summaries, run.totals, job.settings)
    run.metrics = run.scores.metrics
    if benchmark.illustrate:
        run.illustrations = benchmark.illustrate(job, run.records.lazy(), summaries, run.totals)
    return [*findings, *run.scores.findings]
