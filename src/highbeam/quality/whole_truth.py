"""Whether a truth that has no list of its samples is whole, as far as the predictions can tell."""

from collections.abc import Collection

from highbeam.quality.checks import TRUTH_NOT_WHOLE
from highbeam.quality.coverage import FEW
from highbeam.schemas.checks import Finding


def check_truth_is_whole(
    labelled: Collection[str], predicted: Collection[str], split: str | None, source: str
) -> Finding:
    """Without a split, many predicted samples that have no truth mean that some of it is lost."""
    unknown = [] if split else sorted(set(predicted).difference(labelled))
    lost = unknown if len(unknown) > FEW * len(predicted) else []
    return TRUTH_NOT_WHOLE.found(
        (f"{source}: sample {each}" for each in lost), examined=len(predicted)
    )
