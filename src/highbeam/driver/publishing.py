"""The end of an evaluation: judge the checks, and then publish the run or say why not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from highbeam.driver.evaluation import Evaluation, ScoredRun
from highbeam.driver.order import evaluation_stages
from highbeam.driver.stage import Carried, Stage
from highbeam.driver.workflow import Workflow
from highbeam.quality.suites import judge_suites
from highbeam.quality.verdicts import judge, rule_on_mistakes, shared_rules
from highbeam.reports.run_files import describe_run, run_files
from highbeam.schemas import run
from highbeam.schemas.checks import Judgement
from highbeam.schemas.outcome import Outcome
from highbeam.schemas.profile import CLASSES, METRICS, SAMPLES, metrics_table, profile_file
from highbeam.storage import documents, files
from highbeam.storage.fingerprints import fingerprint_job, require_unchanged
from highbeam.storage.runs import Quality
from highbeam.storage.staging import Staging


class JudgedRun(NamedTuple):
    scored: ScoredRun
    judgement: Judgement
    profiled: Sequence[str]
    """The tables of the profile that are staged."""


def evaluation_workflow(
    evaluation: Evaluation, staging: Staging, stamps: Mapping[str, str]
) -> Workflow:
    """`stamps` are those of the inputs when the run was launched."""
    fingerprint = partial(fingerprint_job, evaluation.benchmark, evaluation.job, staging.output)
    if evaluation.checks_only and not evaluation.job.cache:  # Nothing would use the digests.
        stages = evaluation_stages(evaluation)
    else:
        stages = evaluation_stages(evaluation, fingerprint)
    stages.append(Stage("quality checks", partial(_judge, evaluation)))
    return Workflow(staging, stages, partial(publish_run, evaluation, staging, stamps))


def _judge(evaluation: Evaluation, scored: ScoredRun, _: object) -> JudgedRun:
    benchmark, store = evaluation.benchmark, evaluation.store
    profiled = (SAMPLES, CLASSES) if scored.run.shards and not scored.run.blocked else ()
    profile = {table: store.scan([profile_file(table)]).collect() for table in profiled}
    metrics = scored.scores.metrics if scored.scores else {}
    if metrics:
        profile[METRICS] = metrics_table(metrics)
    rules = [*scored.run.rules, *shared_rules(metrics, benchmark.scale)]
    ours = judge(scored.findings, profile, rules)
    theirs = judge_suites(evaluation.job.suites if profile else (), profile)
    verdicts = rule_on_mistakes(ours.verdicts, benchmark) + theirs.verdicts
    return JudgedRun(scored, Judgement(verdicts, ours.validations | theirs.validations), profiled)


def publish_run(
    evaluation: Evaluation, staging: Staging, stamps: Mapping[str, str], last: Carried
) -> Outcome | None:
    """Publishes the `JudgedRun` that `last` carries. A blocked run leaves only its verdicts."""
    judged: JudgedRun = last.value
    job, matched, scores = evaluation.job, judged.scored.run, judged.scored.scores
    verdicts, validations = judged.judgement
    require_unchanged(stamps, staging.output)
    if job.cache:
        job.cache.keep_offered()
    quality = Quality(not any(verdict.blocks for verdict in verdicts), verdicts)
    if scores is None or not quality.passed:
        name = run.BLOCKED_QUALITY if staging.finished else run.QUALITY
        documents.write(
            files.join(staging.output, name), vars(quality) | {"validations": validations}
        )
        return Outcome(checks=verdicts)
    manifest = run.Manifest(
        **describe_run(staging.run_id, evaluation.benchmark, scores, partial=matched.partial),
        name=job.name,
        package=job.package,
        benchmark=evaluation.benchmark.name,
        split=job.split,
        inputs=matched.inputs,
        samples=evaluation.samples().height,
        shards=matched.shards,
        counts=list(matched.counts),
        tallies=dict(matched.tallies),
        facts=dict(matched.facts),
        worker_seconds={name: round(spent, 3) for name, spent in last.seconds.items()},
        suites=[suite.digest for suite in job.suites],
        long_classes=run.long_classes(matched.records),
    )
    records = sorted(name for of_class in matched.records.values() for name in of_class)
    staged = [run.SAMPLES, *map(profile_file, judged.profiled), *records]
    manifest, contents = run_files(evaluation.benchmark, manifest, scores, judged.judgement, staged)
    for name, content in contents.items():
        files.write(staging.staged(name), content)
    staging.publish(replace(manifest, digests=staging.digests()))
    return None
