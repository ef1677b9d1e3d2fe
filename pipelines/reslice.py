"""`highbeam slice`: a new run with other slices or operating points, from stored records."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.settings import DetectionSettings
from highbeam.formats.configuration import read_settings
from highbeam.protocols.catalogue import find_benchmark
from highbeam.protocols.in_process import finish_run
from highbeam.quality.verdicts import judge
from highbeam.reports.run_files import describe_run, run_files
from highbeam.schemas import run as layout
from highbeam.schemas.benchmark import Job, Totals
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
    if not isinstance(benchmark := find_benchmark(old.benchmark), BoxBenchmark):
        raise InputError(
            f"{run.path} is a run of {old.benchmark}. Only box benchmarks have slices."
        )
    before = benchmark.settings.parse(old.settings, f"The settings of {run.path}")
    settings = read_settings(benchmark.settings, config, overrides, start=before)
    for name in benchmark.settings.model_fields.keys() - DetectionSettings.model_fields.keys():
        if getattr(settings, name) != getattr(before, name):
            raise InputError(
                f"{name} decides the matches, so it takes a new evaluation to change it."
            )
    samples, findings = run.samples(), list[Finding]()
    if settings.sample_tags != before.sample_tags:
        samples, findings = benchmark.tagged(samples, settings)

    staging = Staging(output)
    with staging.claim(overwrite=overwrite, inputs=[run.path]):
        try:
            by_class = _copy_records(run, benchmark, samples, settings, staging)
            summaries = {
                n: benchmark.combine(n, rows, samples, settings) for n, rows in by_class.items()
            }
            totals = Totals(samples, old.counts, old.tallies, old.facts)
            job = Job(None, run.path, old.split, settings, staging.private("scratch"))
            scores = finish_run(benchmark, job, summaries, list(by_class.values()), totals)
            new = judge(found, {}, []).verdicts if (found := [*findings, *scores.findings]) else []
            verdicts = [e for e in run.checks() if e.name not in {each.name for each in new}] + new
            copied: dict[str, bytes | pl.DataFrame] = {layout.SAMPLES: samples}
            if run.profiled:
                copied |= {profile_file(table): run.profile(table) for table in (SAMPLES, CLASSES)}
            records = [name for names in old.record_files().values() for name in names]
            manifest = replace(
                old,
                **describe_run(staging.run_id, settings, scores, partial=old.partial),
                suites=[],
            )
            manifest, contents = run_files(
                benchmark.title, manifest, scores, Judgement(verdicts, {}), [*copied, *records]
            )
            for name, content in {**copied, **contents}.items():
                files.write(staging.staged(name), content)
            staging.publish(replace(manifest, digests=staging.digests()))
        finally:
            staging.discard()


def _copy_records(
    run: Run, benchmark: BoxBenchmark[Any], samples: pl.DataFrame, settings: Any, staging: Staging
) -> dict[str, pl.LazyFrame]:
    """Shard by shard. Gives the copies by class."""
    listed, shards = run.manifest.record_files(), defaultdict[str, dict[str, str]](dict)
    for class_name, names in listed.items():
        for name in names:
            shards[name.rpartition("/")[2]][class_name] = name
    for shard in shards.values():
        parts = (
            run.read_table(name).select(pl.lit(c).alias("class"), pl.all())
            for c, name in shard.items()
        )
        records = benchmark.reanalysable(pl.concat(parts), samples, settings)
        for (class_name,), rows in records.partition_by(
            "class", include_key=False, as_dict=True
        ).items():
            files.write(staging.staged(shard[class_name]), rows)
    return {
        name: files.scan_parquet([*map(staging.staged, own)]).select(
            pl.lit(name).alias("class"), pl.all()
        )
        for name, own in listed.items()
    }
