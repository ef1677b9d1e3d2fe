"""A folder of label files and one of result files, paired by their names."""

from collections.abc import Collection, Sequence
from typing import Any

from highbeam.quality.checks import MISSING_LABELS
from highbeam.quality.coverage import Coverage, cover
from highbeam.quality.whole_truth import check_truth_is_whole
from highbeam.schemas.benchmark import Job


def cover_files(
    job: Job[Any], wanted: Sequence[str], labelled: Collection[str], predicted: Collection[str]
) -> Coverage:
    """Which of the `wanted` names are scored. None is, if label files are missing."""
    absent = (name for name in wanted if name not in labelled)
    missing = MISSING_LABELS.found(
        (f"{job.split}: {job.truth} has no {name[:100]}.txt" for name in absent),
        examined=len(wanted),
    )
    whole = check_truth_is_whole(labelled, predicted, job.split, job.predictions)
    if missing.blocks or whole.blocks:
        return Coverage([], [missing if missing.blocks else whole], partial=False)
    coverage = cover(wanted, predicted, job.settings.missing_samples, job.predictions)
    return coverage._replace(findings=[missing, whole, *coverage.findings])
