"""Folders that hold one file per sample."""

import posixpath
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from highbeam.quality.coverage import MISSING_LABELS, cover
from highbeam.schemas.benchmark import Job, Plan
from highbeam.schemas.errors import InputError
from highbeam.storage import files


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


def extension(path: str) -> str:
    """In lower case, and without any `.gz`."""
    return posixpath.splitext(path.lower().removesuffix(".gz"))[1]


def files_by_sample(path: str, extensions: Collection[str], *, nested: bool) -> dict[str, str]:
    """The files with one of `extensions`, gzipped or not, by their relative name without it.

    With `nested`, files in folders below count too. A `path` that is a file is the only sample.
    """
    folder = posixpath.dirname(path) if files.is_file(path) else path
    found: dict[str, str] = {}
    for file in files.files_at(path):
        name = unicodedata.normalize("NFC", files.relative(file.path, folder))
        if (nested or "/" not in name) and (ending := extension(name)) in extensions:
            sample = name[: -len(ending) - 3 * name.lower().endswith(".gz")]
            if found.setdefault(sample, file.path) != file.path:
                raise InputError(
                    f"{found[sample]} and {file.path} are both sample {sample}. Keep one of them."
                )
    return dict(sorted(found.items()))
