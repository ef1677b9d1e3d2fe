"""Which scenes each shard reads."""

from collections.abc import Sequence
from functools import partial

from highbeam.protocols.keypoints.reading.detectors import Schedule, schedule_trials
from highbeam.protocols.keypoints.reading.loading import Resolution, read_resolution
from highbeam.protocols.keypoints.reading.scenes import DataSet, read_data_set
from highbeam.protocols.keypoints.settings import Cloud, KeypointSettings
from highbeam.schemas.benchmark import Job, Plan
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending, Round
from highbeam.storage import files

_BYTES_PER_SHARD = 24 << 20


def plan(job: Job[KeypointSettings]) -> Pending[Plan]:
    """Workers measure each model once, before the scenes are spread."""
    settings = job.settings
    data_set = data_set_of(job)
    if any(finding.blocks for finding in data_set.findings):
        return Plan([], data_set.findings)
    models = sorted({each.model for scene in data_set.scenes for each in scene.placements})
    settings.require_models(model.name for model in models)
    schedule = schedule_trials(job.predictions, data_set, settings.missing_samples, job.split)
    return Round(
        [partial(read_resolution, model, settings) for model in models],
        partial(_spread, job, schedule, [*data_set.findings, *schedule.findings], models),
    )


def data_set_of(job: Job[KeypointSettings]) -> DataSet:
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
