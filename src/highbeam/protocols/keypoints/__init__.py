"""3D keypoint repeatability, after Tombari, Salti and Di Stefano."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from highbeam.formats.splits import paths_with_split
from highbeam.protocols.keypoints import matching, report, scores
from highbeam.protocols.keypoints.reading.detectors import Schedule, schedule_trials
from highbeam.protocols.keypoints.reading.loading import Resolution, read_resolution, read_scenes
from highbeam.protocols.keypoints.reading.scenes import DataSet, read_data_set
from highbeam.protocols.keypoints.settings import MEASURES, Cloud, KeypointSettings
from highbeam.reports.spreadsheets import render_csv
from highbeam.schemas.benchmark import (
    COUNT,
    FRACTION,
    Benchmark,
    Bootstrap,
    Job,
    Plan,
    Scores,
    Totals,
)
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending, Round
from highbeam.storage import files

_BYTES_PER_SHARD = 24 << 20


def plan(job: Job[KeypointSettings]) -> Pending[Plan]:
    """Workers measure each model once, before the scenes are spread."""
    settings = job.settings
    data_set = _data_set(job)
    if any(finding.blocks for finding in data_set.findings):
        return Plan([], data_set.findings)
    models = sorted({each.model for scene in data_set.scenes for each in scene.placements})
    settings.require_models(model.name for model in models)
    schedule = schedule_trials(job.predictions, data_set, settings.missing_samples)
    return Round(
        [partial(read_resolution, model, settings) for model in models],
        partial(_spread, job, schedule, [*data_set.findings, *schedule.findings], models),
    )


def _data_set(job: Job[KeypointSettings]) -> DataSet:
    return read_data_set(job.required_truth, job.split, job.settings.noise_levels)


def _spread(
    job: Job[KeypointSettings],
    schedule: Schedule,
    findings: Sequence[Finding],
    models: Sequence[Cloud],
    resolutions: Sequence[Resolution],
) -> Plan:
    findings = [*findings, *(finding for each in resolutions for finding in each.findings)]
    if any(finding.blocks for finding in findings):
        return Plan([], findings)
    lengths = {model.stem: each.length for model, each in zip(models, resolutions, strict=True)}
    size = schedule.size + sum(files.stat(scene.cloud.path).size for scene, _ in schedule.scenes)
    shards = job.cut(
        schedule.scenes, per_shard=len(schedule.scenes) * _BYTES_PER_SHARD / max(size, 1)
    )
    return Plan(
        [(scenes, lengths) for scenes in shards],
        findings,
        {"mesh_resolutions": lengths},
        schedule.partial,
    )


def finish(by_detector: Mapping[str, pl.DataFrame], _: Totals, __: KeypointSettings) -> Scores:
    pairs = scores.gather_pairs(by_detector.values())
    groups = scores.mean_by_group(pairs)
    return Scores(
        metrics=scores.name_metrics(pairs),
        headline=report.headline(groups),
        tables=[report.summary_table(groups)],
        sections=report.sections(pairs, groups),
        files={report.PAIRS_FILE: render_csv(pairs)},
    )


BENCHMARK = Benchmark(
    name="keypoints",
    title="3D keypoint repeatability",
    settings=KeypointSettings,
    sources=paths_with_split,
    scored_truth=lambda job: _data_set(job).paths,
    plan=plan,
    planning_rounds=1,
    read=lambda _, shard: read_scenes(*shard),
    match=matching.match_keypoints,
    check_records=matching.check_repeats,
    combine=scores.score_pairs,
    finish=finish,
    scale=lambda metric: COUNT if metric.startswith("absolute") else FRACTION,
    truth_rows=scores.placed_models,
    digests_truth=True,
    bootstrap=Bootstrap(unit="scene", statistics=scores.resample_scenes),
    metric_names=lambda _: [name + group for name in MEASURES for group in ("", "/*")],
    slice_keys=lambda _: (),
)
