"""The stages of a run, in memory and without the judging, for the many small cases."""

from dataclasses import dataclass
from tempfile import TemporaryDirectory

import polars as pl

from highbeam.driver.evaluation import Evaluation
from highbeam.driver.order import evaluation_stages
from highbeam.driver.stage import run_here
from highbeam.driver.stores import InMemory
from highbeam.schemas.benchmark import Batch, Benchmark, Job, Scores, Totals
from highbeam.schemas.checks import pool


@dataclass
class PlainRun:
    """`batches` are as they were read. A blocked run has no totals, records, scores or metrics."""

    benchmark: Benchmark
    batches: list[Batch]
    noted: list
    blocked: bool
    partial: bool
    totals: Totals | None = None
    records: pl.DataFrame | None = None
    scores: Scores | None = None

    @property
    def settings(self):
        return self.benchmark.settings

    @property
    def metrics(self):
        return self.scores and self.scores.metrics

    @property
    def findings(self):
        """The finding of each check that failed, by its name."""
        pooled = pool(self.noted)
        return {f.check.name: f for f in pooled if f.failed > f.check.allowed(f.examined)}

    @property
    def failed(self):
        """Likewise, the examples as one text."""
        return {name: "\n".join(each.examples) for name, each in self.findings.items()}


def run_plainly(kind, truth, predictions, split=None, shards=None, **settings):
    benchmark, batches = kind(kind.Settings.parse(settings, "Settings")), []

    def read(job, shard, read=benchmark.read):
        batches.append(read(job, shard))
        return batches[-1]

    benchmark.read = read
    with TemporaryDirectory() as scratch:
        paths = (path and str(path) for path in (truth, predictions, split))
        evaluation = Evaluation(
            benchmark, Job(*paths, benchmark.settings, scratch, shards), InMemory()
        )
        matched, scores, noted = run_here(evaluation_stages(evaluation)).result()
    run = PlainRun(benchmark, batches, noted, matched.blocked, matched.partial, scores=scores)
    if not matched.blocked:
        run.totals = evaluation.totals(matched)
        classes = [evaluation.scan_class(*each) for each in matched.records.items()]
        run.records = pl.concat(classes).collect() if classes else pl.DataFrame()
    return run
