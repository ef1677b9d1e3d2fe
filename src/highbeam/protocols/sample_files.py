"""Shards of samples that each have a file of labels and a file of predictions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from highbeam.quality.checks import MISSING_LABELS
from highbeam.quality.coverage import cover
from highbeam.schemas.benchmark import Job, Plan


class SampleFiles(NamedTuple):
    """Without `predictions`, the sample is scored as empty."""

    sample: str
    truth: str
    predictions: str | None


def plan_files(
    job: Job[Any],
    truth: Mapping[str, str],
    predictions: Mapping[str, str],
    listed: Sequence[str] | None,
    per_shard: float,
) -> Plan:
    """Shards of `SampleFiles`: the samples that the split lists, or else those of the truth."""
    wanted = list(truth) if listed is None else listed
    absent = (name for name in wanted if name not in truth)
    labelled = MISSING_LABELS.found(
        (f"{job.split}: {job.truth} has no {name[:100]}.txt" for name in absent),
        examined=len(wanted),
    )
    if labelled.blocks:
        return Plan([], [labelled])
    coverage = cover(wanted, predictions, job.settings.missing_samples, job.predictions)
    samples = [SampleFiles(name, truth[name], predictions.get(name)) for name in coverage.samples]
    findings = [labelled, *coverage.findings]
    return Plan(job.cut(samples, per_shard), findings, partial=coverage.partial)
