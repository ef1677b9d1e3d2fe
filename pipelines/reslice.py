"""`highbeam slice`: a new run with other slices or metrics, from the stored records of one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.checks import UNBINNED_TAG, UNTAGGED_SAMPLE
from highbeam.detection.completing import tags_among, with_diagnosis, with_tags
from highbeam.detection.idle_metrics import IDLE_METRIC
from highbeam.detection.settings import DetectionSettings
from highbeam.detection.sliceable import Sliceable
from highbeam.driver.evaluation import Evaluation, MatchedRun, ScoredRun
from highbeam.driver.order import scoring_stages
from highbeam.driver.publishing import JudgedRun, publish_run
from highbeam.driver.stage import Stage
from highbeam.driver.stores import InFiles
from highbeam.driver.workflow import Workflow
from highbeam.formats.configuration import read_settings
from highbeam.pipelines.launch import require_success
from highbeam.protocols.catalogue import benchmark_of
from highbeam.quality.verdicts import judge, rule_on_mistakes
from highbeam.schemas import run as layout
from highbeam.schemas.benchmark import Batch, Job
from highbeam.schemas.checks import Judgement
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import resolve
from highbeam.schemas.profile import CLASSES, SAMPLES, profile_file
from highbeam.storage import files
from highbeam.storage.fingerprints import fingerprint
from highbeam.storage.runs import Run
from highbeam.storage.staging import Staging

_TAGS = "sample_tags"


def slice_run(
    run: Run, config: str | None, overrides: Mapping[str, Any], output: str, *, overwrite: bool
) -> None:
    """The run's own settings hold where `config` and `overrides` are silent."""
    if not isinstance(before := benchmark_of(run), Sliceable):
        raise InputError(
            f"{run.path} is a run of {before.name}, which takes no slices or metrics of your own."
        )
    settings = read_settings(before.Settings, config, overrides, start=before.settings)
    for name, value in settings:
        if name not in DetectionSettings.NEUTRAL and value != getattr(before.settings, name):
            raise InputError(
                f"{name} decides the matches, so it takes a new evaluation to change it."
            )
    staging, old = Staging(output), run.manifest
    job = Job(
        None,
        run.path,
        old.split,
        settings,
        staging.private("scratch"),
        name=old.name,
        package=old.package,
    )
    evaluation = Evaluation(type(before)(settings), job, InFiles(staging))
    tags = settings.sample_tags
    # The run's own file of tags may have been edited. Only if it is gone do the stored tags serve.
    retag = not tags or tags != before.settings.sample_tags or _exists(tags)
    stages = [
        Stage("copy the run", lambda *_: _copy(run, evaluation, retag=retag)),
        scoring_stages(evaluation)[-1],  # The stored records have had any second pass.
        Stage("quality checks", lambda scored, _: _judge(run, evaluation, scored, retag=retag)),
    ]
    workflow = Workflow(staging, stages, partial(publish_run, evaluation, staging, {}))
    with staging.claim(overwrite=overwrite, inputs=[run.path]):
        try:
            require_success(workflow.run_here())
        finally:
            staging.discard()


def _copy(run: Run, evaluation: Evaluation, *, retag: bool) -> MatchedRun:
    """The state in which matching would have left the run under the new settings."""
    old, store = run.manifest, evaluation.store
    batch, inputs = Batch(run.samples(), pl.DataFrame(), pl.DataFrame()), dict(old.inputs)
    if retag:
        before, now = (cast(Sliceable[Any], e) for e in (benchmark_of(run), evaluation.benchmark))
        untagged = batch.samples.drop(tags_among(before, batch.samples))
        batch = with_tags(now, replace(batch, samples=untagged))
        inputs.pop(_TAGS, None)
        if path := now.settings.sample_tags:
            inputs |= resolve(fingerprint({_TAGS: [path]}, run.path))
    store.write(layout.SAMPLES, batch.samples)
    for table in _profiled(run):
        store.write(profile_file(table), run.profile(table))
    records = _copy_records(run, evaluation, batch.samples)
    kept = old.shards, old.counts, old.tallies, old.facts
    return MatchedRun(records, *kept, inputs, old.partial, batch.findings)


def _copy_records(
    run: Run, evaluation: Evaluation, samples: pl.DataFrame
) -> dict[str, dict[str, int]]:
    """Shard by shard, with the diagnosis that the first release may not have made."""
    shards, copies = defaultdict[str, dict[str, str]](dict), dict[str, dict[str, int]]()
    for name, listed in run.manifest.record_files().items():
        for file in listed:
            shards[file.rpartition("/")[2]][name] = file
    for _, names in sorted(shards.items()):
        tables = {name: run.read_table(file) for name, file in names.items()}
        if tables and isinstance(evaluation.benchmark, BoxBenchmark):
            named = (rows.with_columns(pl.lit(c).alias("class")) for c, rows in tables.items())
            records = with_diagnosis(evaluation.benchmark, samples, pl.concat(named))
            by_class = records.partition_by("class", include_key=False, as_dict=True)
            tables = {name: rows for (name,), rows in by_class.items()}
        for name, rows in tables.items():
            evaluation.store.write(names[name], rows)
            copies.setdefault(name, {})[names[name]] = rows.height
    return dict(sorted(copies.items()))


def _judge(run: Run, evaluation: Evaluation, scored: ScoredRun, *, retag: bool) -> JudgedRun:
    """The verdicts on the inputs stand, since those are not read again. `accept` may change."""
    benchmark = evaluation.benchmark
    new = rule_on_mistakes(judge(scored.findings, {}, []).verdicts, benchmark)
    outdated = {each.name for each in new} | {UNBINNED_TAG.name, IDLE_METRIC.name}
    outdated |= {UNTAGGED_SAMPLE.name} if retag else set()
    changed = set(benchmark_of(run).settings.accept) ^ set(benchmark.settings.accept)
    kept = [
        rule_on_mistakes([each], benchmark)[0] if each.name in changed else each
        for each in run.checks()
        if each.name not in outdated
    ]
    return JudgedRun(scored, Judgement([*kept, *new], {}), _profiled(run))


def _profiled(run: Run) -> tuple[str, ...]:
    return (SAMPLES, CLASSES) if run.profiled else ()


def _exists(path: str) -> bool:
    return files.is_file(path) or bool(files.list_files(path))
