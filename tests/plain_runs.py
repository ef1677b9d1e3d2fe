"""A benchmark's functions called in order without Beam, for the many small cases."""

from collections import Counter
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

import polars as pl

from highbeam.protocols.in_process import apply_steps, final_records
from highbeam.schemas.benchmark import Batch, Count, Job, Plan, Scores, Totals
from highbeam.schemas.checks import pool
from highbeam.schemas.planning import resolve
from highbeam.schemas.settings import Settings


@dataclass
class PlainRun:
    """`batches` are as they were read. A blocked run has no records, scores or metrics."""

    settings: Settings
    plan: Plan
    batches: list[Batch]
    noted: list
    totals: Totals | None = None
    records: pl.DataFrame | None = None
    scores: Scores | None = None
    illustrations: list = field(default_factory=list)

    @property
    def metrics(self):
        return self.scores and self.scores.metrics

    @property
    def blocked(self):
        return any(finding.blocks for finding in self.noted)

    @property
    def findings(self):
        """The finding of each check that failed, by its name."""
        pooled = pool(self.noted)
        return {f.check.name: f for f in pooled if f.failed > f.check.allowed(f.examined)}

    @property
    def failed(self):
        """Likewise, the examples as one text."""
        return {name: "\n".join(each.examples) for name, each in self.findings.items()}


def run_plainly(benchmark, truth, predictions, split=None, shards=None, **settings):
    settings = benchmark.settings.parse(settings, "Settings")
    with TemporaryDirectory() as scratch:
        paths = (path and str(path) for path in (truth, predictions, split))
        job = Job(*paths, settings, scratch, shards)
        plan = resolve(benchmark.plan(job))
        run = PlainRun(settings, plan, [], list(plan.findings))
        if not run.blocked:
            run.batches = [benchmark.read(job, shard) for shard in plan.shards]
            _score(benchmark, job, run)
    return run


def _score(benchmark, job, run):
    batches = [apply_steps(benchmark.steps, batch, job.settings) for batch in run.batches]
    run.noted += [finding for batch in batches for finding in batch.findings]
    if run.blocked:
        return
    run.totals = _add_up(batches, run.plan)
    run.noted += benchmark.check_totals(run.totals, job.settings)
    if run.blocked:
        return
    parts = [benchmark.match(batch, job.settings) for batch in batches]
    for batch, records in zip(batches, parts, strict=True):
        run.noted += benchmark.check_records(batch, records, job.settings)
    run.records = pl.concat(parts)
    by_class = final_records(benchmark, run.records, run.totals.samples, job.settings)
    if benchmark.second_pass and by_class:
        run.records = pl.concat(by_class.values())
    summaries = {
        name: benchmark.combine(name, records.lazy(), run.totals.samples, job.settings)
        for name, records in by_class.items()
    }
    run.scores = benchmark.finish(summaries, run.totals, job.settings)
    run.noted += run.scores.findings
    if benchmark.illustrate:
        run.illustrations = benchmark.illustrate(job, run.records.lazy(), summaries, run.totals)


def _add_up(batches, plan):
    samples = pl.concat(batch.samples for batch in batches)
    labels = sum(batch.labels.height for batch in batches)
    predictions = sum(batch.predictions.height for batch in batches)
    tallies = Counter()
    for batch in batches:
        tallies.update(batch.tallies)
    return Totals(samples, [Count("kept", labels, predictions)], tallies, plan.facts)
