"""The end of the graph: judge the checks, then publish the run or say why not."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import apache_beam as beam

from highbeam.quality.suites import judge_suites
from highbeam.quality.verdicts import judge, shared_rules
from highbeam.reports.run_files import describe_run, run_files
from highbeam.schemas import run
from highbeam.schemas.benchmark import Scores
from highbeam.schemas.checks import Judgement
from highbeam.schemas.outcome import Outcome
from highbeam.schemas.profile import CLASSES, METRICS, SAMPLES, metrics_table, profile_file
from highbeam.storage import documents, files
from highbeam.storage.fingerprints import require_unchanged
from highbeam.storage.runs import Quality
from highbeam.transforms.concluding import Conclude
from highbeam.transforms.elements import Findings, JudgedRun, ScoredRun
from highbeam.transforms.evaluation import Evaluation
from highbeam.transforms.steps import Step


class CheckAndPublish(beam.PTransform):
    """From the `ScoredRun` and the tagged outputs of all earlier steps to the `Outcome`."""

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__("Check and publish")
        self._evaluation = evaluation

    def expand(self, scored: Any) -> Any:
        found = beam.pvalue.AsList(scored.findings | beam.Flatten())
        judged = scored.then(
            Step("quality checks", partial(_judge, self._evaluation), JudgedRun, found=found)
        )
        conclude = Conclude(self._evaluation.staging, partial(_publish, self._evaluation))
        return judged._replace(findings=()) | conclude


def _judge(evaluation: Evaluation, scored: ScoredRun, found: list[Findings]) -> Iterator[JudgedRun]:
    benchmark, job = evaluation.benchmark, evaluation.job
    in_order = sorted(found, key=attrgetter("stage", "index"))
    findings = [*(finding for each in in_order for finding in each.findings), *scored.findings]
    profile, metrics = (
        evaluation.profile(scored.run),
        scored.scores.metrics if scored.scores else {},
    )
    if metrics:
        profile[METRICS] = metrics_table(metrics)
    rules = [*benchmark.rules(job.settings), *shared_rules(metrics, benchmark.scale)]
    ours, theirs = (
        judge(findings, profile, rules),
        judge_suites(job.suites if profile else (), profile),
    )
    both = Judgement(ours.verdicts + theirs.verdicts, ours.validations | theirs.validations)
    yield JudgedRun(scored.run, scored.scores, both)


def _publish(evaluation: Evaluation, judged: JudgedRun) -> Outcome | None:
    scores, (verdicts, validations), staging = judged.scores, judged.judgement, evaluation.staging
    require_unchanged(evaluation.stamps, staging.output)
    quality = Quality(not any(verdict.blocks for verdict in verdicts), verdicts)
    if scores is None or not quality.passed:
        name = run.BLOCKED_QUALITY if staging.finished else run.QUALITY
        documents.write(
            files.join(staging.output, name), vars(quality) | {"validations": validations}
        )
        return Outcome(checks=verdicts)
    totals = judged.run.totals
    profiled = map(profile_file, (SAMPLES, CLASSES) if totals.shards else ())
    records = sorted(name for of_class in totals.records.values() for name in of_class)
    title, manifest = evaluation.benchmark.title, _manifest(evaluation, judged, scores)
    staged = [run.SAMPLES, *profiled, *records]
    manifest, contents = run_files(title, manifest, scores, judged.judgement, staged)
    for name, content in contents.items():
        files.write(staging.staged(name), content)
    staging.publish(replace(manifest, digests=staging.digests()))
    return None


def _manifest(evaluation: Evaluation, judged: JudgedRun, scores: Scores) -> run.Manifest:
    job, matched, totals = evaluation.job, judged.run, judged.run.totals
    return run.Manifest(
        **describe_run(evaluation.staging.run_id, job.settings, scores, partial=matched.partial),
        name=job.name,
        benchmark=evaluation.benchmark.name,
        split=job.split,
        inputs=matched.inputs,
        samples=evaluation.samples().height,
        shards=totals.shards,
        counts=list(totals.counts),
        tallies=dict(totals.tallies),
        facts=dict(matched.facts),
        worker_seconds={name: round(spent, 3) for name, spent in judged.seconds.items()},
        suites=[suite.digest for suite in job.suites],
        long_classes=run.long_classes(totals.records),
    )
