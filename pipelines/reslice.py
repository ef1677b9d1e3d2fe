"""`highbeam slice`: a new run with other slices or operating points, from stored records."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.completing import with_diagnosis, with_tags
from highbeam.detection.settings import DetectionSettings
from highbeam.driver.evaluation import Evaluation, MatchedRun
from highbeam.driver.order import scoring_stages
from highbeam.driver.stage import run_here
from highbeam.driver.stores import InFiles, Store
from highbeam.formats.configuration import read_settings
from highbeam.protocols.catalogue import find_benchmark
from highbeam.quality.verdicts import judge
from highbeam.reports.run_files import describe_run, run_files
from highbeam.schemas import run as layout
from highbeam.schemas.benchmark import Batch, Job
from highbeam.schemas.checks import Finding, Judgement
from highbeam.schemas.errors import InputError
from highbeam.schemas.profile import CLASSES, SAMPLES, profile_file
from highbeam.storage import files
from highbeam.storage.runs import Run
from highbeam.storage.staging import Staging


def slice_run(
    run: Run, config: str | None, overrides: Mapping[str, Any], output: str, *, overwrite: bool
) -> None:
    """The run's own settings hold where `config` and `overrides` are silent."""
    old = run.manifest
    if not issubclass(kind := find_benchmark(old.benchmark), BoxBenchmark):
        raise InputError(
            f"{run.path} is a run of {old.benchmark}. Only box benchmarks have slices."
        )
    before = kind.Settings.parse(old.settings, f"The settings of {run.path}")
    settings = read_settings(kind.Settings, config, overrides, start=before)
    benchmark = kind(settings)
    for name in kind.Settings.model_fields.keys() - DetectionSettings.model_fields.keys():
        if getattr(settings, name) != getattr(before, name):
            raise InputError(
                f"{name} decides the matches, so it takes a new evaluation to change it."
            )
    samples, findings = run.samples(), list[Finding]()
    if settings.sample_tags != before.sample_tags:
        batch = with_tags(benchmark, Batch(samples, pl.DataFrame(), pl.DataFrame()))
        samples, findings = batch.samples, list(batch.findings)

    staging = Staging(output)
    with staging.claim(overwrite=overwrite, inputs=[run.path]):
        try:
            job = Job(None, run.path, old.split, settings, staging.private("scratch"))
            evaluation = Evaluation(benchmark, job, InFiles(staging))
            evaluation.store.write(layout.SAMPLES, samples)
            copies = _copy_records(run, benchmark, samples, evaluation.store)
            matched = MatchedRun(copies, old.shards, old.counts, old.tallies, old.facts)
            _, scores, _ = run_here(scoring_stages(evaluation), matched).result()
            new = judge(found, {}, []).verdicts if (found := [*findings, *scores.findings]) else []
            verdicts = [e for e in run.checks() if e.name not in {each.name for each in new}] + new
            copied: dict[str, bytes | pl.DataFrame] = {}
            if run.profiled:
                copied |= {profile_file(table): run.profile(table) for table in (SAMPLES, CLASSES)}
            records = [name for names in old.record_files().values() for name in names]
            manifest = replace(
                old,
                **describe_run(staging.run_id, settings, scores, partial=old.partial),
                suites=[],
            )
            manifest, contents = run_files(
                benchmark.title,
                manifest,
                scores,
                Judgement(verdicts, {}),
                [layout.SAMPLES, *copied, *records],
            )
            for name, content in {**copied, **contents}.items():
                files.write(staging.staged(name), content)
            staging.publish(replace(manifest, digests=staging.digests()))
        finally:
            staging.discard()


def _copy_records(
    run: Run, benchmark: BoxBenchmark[Any], samples: pl.DataFrame, store: Store
) -> dict[str, dict[str, int]]:
    """Shard by shard, with the diagnosis that the first release may not have made."""
    listed, shards = run.manifest.record_files(), defaultdict[str, dict[str, str]](dict)
    for class_name, names in listed.items():
        for name in names:
            shards[name.rpartition("/")[2]][class_name] = name
    copies = {class_name: dict.fromkeys(names, 0) for class_name, names in listed.items()}
    for shard in shards.values():
        parts = (
            run.read_table(name).select(pl.lit(c).alias("class"), pl.all())
            for c, name in shard.items()
        )
        records = with_diagnosis(benchmark, samples, pl.concat(parts))
        by_class = records.partition_by("class", include_key=False, as_dict=True)
        for (class_name,), rows in by_class.items():
            store.write(shard[class_name], rows)
            copies[class_name][shard[class_name]] = rows.height
    return copies
