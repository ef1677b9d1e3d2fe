"""Which samples get scored when the predictions and the truth do not list the same ones."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from highbeam.schemas.checks import Check, Finding
from highbeam.schemas.settings import MissingSamples

MISSING = {
    "block": Check(
        "missing_samples",
        "error",
        "samples have no predictions",
        "Check --split and the sample ids. To go on, --set missing_samples=empty scores these as "
        "having no predictions, and --set missing_samples=skip leaves them out.",
    ),
    "empty": Check(
        "missing_samples",
        "warning",
        "samples have no predictions, and are scored as empty",
        "Each counts as missed entirely, which lowers the score.",
    ),
    "skip": Check(
        "missing_samples",
        "warning",
        "samples have no predictions, and are left out",
        "The run is partial: do not compare its figures with published ones.",
    ),
}
EXTRA = Check(
    "extra_samples",
    "warning",
    "predicted samples are not in the truth or the split, and are ignored",
    "Check --split and the sample ids if you did not expect this.",
)
MISSING_LABELS = Check(
    "missing_labels",
    "error",
    "samples of the split have no truth file",
    "Check that --truth is the folder that --split belongs to.",
)
NOTHING_TO_SCORE = Check(
    "nothing_to_score",
    "error",
    "runs have no sample to score",
    "Check that --truth, --split and --predictions belong together.",
)


class Coverage(NamedTuple):
    samples: list[str]
    findings: list[Finding]
    partial: bool


def cover(
    expected: Sequence[str], predicted: Collection[str], policy: MissingSamples, source: str
) -> Coverage:
    """The samples to score, in the order of `expected`. `source` names the predictions."""
    wanted, present = set(expected), set(predicted)
    missing = [sample for sample in expected if sample not in present]
    scored = [sample for sample in expected if policy == "empty" or sample in present]
    findings = [
        MISSING[policy].found(
            (f"{source}: sample {sample} is missing" for sample in missing), examined=len(expected)
        ),
        EXTRA.found(
            (f"{source}: sample {sample}" for sample in sorted(present - wanted)),
            examined=len(present),
        ),
    ]
    if policy != "block" or not expected:
        findings.append(NOTHING_TO_SCORE.found([] if scored else [source], examined=1))
    return Coverage(scored, findings, partial=policy == "skip" and bool(missing))
