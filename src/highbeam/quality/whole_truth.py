"""Whether a truth with a file for each sample is whole, as far as the predictions can tell."""

from collections.abc import Collection
from dataclasses import replace

from highbeam.quality.checks import UNLABELLED
from highbeam.quality.coverage import FEW
from highbeam.schemas.checks import Finding

_UNLABELLED = replace(
    UNLABELLED["block"],
    remedy="Check that the truth is whole. To score just a part, list its samples with --split.",
)


def check_truth_is_whole(
    labelled: Collection[str], predicted: Collection[str], split: str | None, source: str
) -> Finding:
    """Without a split, many predicted samples that have no truth mean that some of it is lost."""
    unknown = [] if split else sorted(set(predicted).difference(labelled))
    lost = unknown if len(unknown) > FEW * len(predicted) else []
    return _UNLABELLED.found((f"{source}: sample {each}" for each in lost), examined=len(predicted))
