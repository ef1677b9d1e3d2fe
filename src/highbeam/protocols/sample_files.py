"""Shards of samples that each have a file of labels and a file of predictions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from highbeam.quality.coverage import cover_files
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
    coverage = cover_files(job, list(truth) if listed is None else listed, truth, predictions)
    samples = [SampleFiles(name, truth[name], predictions.get(name)) for name in coverage.samples]
    return Plan(job.cut(samples, per_shard), coverage.findings, partial=coverage.partial)
