"""Which samples are scored when the predictions and the truth do not list the same ones.

A table has no row for a sample in which nothing was found, so a few gaps are normal. Many gaps, or
the loss of a whole scene, mean that a file is not whole.
"""

import posixpath
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from highbeam.quality import checks
from highbeam.schemas.benchmark import Job, Totals
from highbeam.schemas.checks import EXAMPLES, Check, Finding
from highbeam.schemas.settings import MissingSamples, Settings

FEW = 0.1
"""The greatest share of the samples that the policy `few` lets one side lack."""
LEAST_SCENE = 10
"""A scene of so many samples is not empty by chance."""

Scenes = Mapping[str, str | None]
"""By sample, its scene, as far as that is known."""


class Coverage(NamedTuple):
    samples: list[str]
    findings: list[Finding]
    partial: bool


def judge_gaps(
    by_policy: Mapping[str, Check],
    policy: MissingSamples,
    gaps: int,
    examined: int,
    examples: Sequence[str],
    lost_scenes: Sequence[str] = (),
) -> Finding:
    """The finding for samples that one side lacks. `few` ends as `empty` or as `block`."""
    if policy == "few":
        policy = "block" if gaps > FEW * examined or lost_scenes else "empty"
    return Finding(by_policy[policy], examined, gaps, (*lost_scenes, *examples)[:EXAMPLES])


def find_gaps(
    by_policy: Mapping[str, Check],
    policy: MissingSamples,
    expected: Sequence[str],
    present: Collection[str],
    source: str,
    scenes: Scenes,
) -> Finding:
    """As `judge_gaps`, for the samples of `expected` that are not `present` in `source`."""
    gaps = [sample for sample in expected if sample not in present]
    sizes, lacking = (Counter(map(scenes.get, each)) for each in (expected, gaps))
    lost = [
        f"{source}: all {count:,} samples of scene {scene} are missing"
        for scene, count in lacking.items()
        if scene is not None and count == sizes[scene] >= LEAST_SCENE
    ]
    examples = [f"{source}: sample {sample} is missing" for sample in gaps[:EXAMPLES]]
    return judge_gaps(by_policy, policy, len(gaps), len(expected), examples, lost)


def cover(
    expected: Sequence[str],
    predicted: Collection[str],
    policy: MissingSamples,
    source: str,
    *,
    scenes: Scenes | None = None,
    may_be_empty: Collection[str] = (),
) -> Coverage:
    """The samples to score, in the order of `expected`. `source` names the predictions.

    For a sample that `may_be_empty`, to have no predictions is no sign of a loss.
    """
    present = set(predicted)
    needed = [sample for sample in expected if sample not in may_be_empty]
    missing = find_gaps(checks.MISSING, policy, needed, present, source, scenes or {})
    scored = list(expected)
    if missing.check != checks.MISSING["empty"]:
        scored = [sample for sample in expected if sample in present or sample in may_be_empty]
    extra = (f"{source}: sample {sample}" for sample in sorted(present.difference(expected)))
    findings = [missing, checks.EXTRA.found(extra, examined=len(present))]
    if not missing.blocks:
        findings.append(checks.NOTHING_TO_SCORE.found([] if scored else [source], examined=1))
    return Coverage(scored, findings, partial=policy == "skip" and missing.failed > 0)


def cover_files(
    job: Job[Any], wanted: Sequence[str], labelled: Collection[str], predicted: Collection[str]
) -> Coverage:
    """As `cover`, for files that are paired by name. None is scored if label files are missing."""
    absent = (name for name in wanted if name not in labelled)
    missing = checks.MISSING_LABELS.found(
        (f"{job.split}: {job.truth} has no {name[:100]}.txt" for name in absent),
        examined=len(wanted),
    )
    whole = check_truth_is_whole(labelled, predicted, job.split, job.predictions)
    if missing.blocks or whole.blocks:
        return Coverage([], [missing if missing.blocks else whole], partial=False)
    coverage = cover(wanted, predicted, job.settings.missing_samples, job.predictions)
    return coverage._replace(findings=[missing, whole, *coverage.findings])


def check_truth_is_whole(
    labelled: Collection[str], predicted: Collection[str], split: str | None, source: str
) -> Finding:
    """Without a split, many predicted samples without truth, or a folder of them, show a loss."""
    unknown = [] if split else sorted(set(predicted).difference(labelled))
    folders = Counter(map(posixpath.dirname, unknown))
    known = set(map(posixpath.dirname, labelled)) | {""}
    lost_folder = any(count >= LEAST_SCENE for name, count in folders.items() if name not in known)
    lost = unknown if lost_folder or len(unknown) > FEW * len(predicted) else []
    return checks.TRUTH_NOT_WHOLE.found(
        (f"{source}: sample {each}" for each in lost), examined=len(predicted)
    )


def check_any_label(counted: int, totals: Totals, hint: str = "") -> Finding:
    """`counted` labels are left after the filters. `hint` says what makes a label count."""
    line = f"{totals.counts[0].labels:,} were read. {hint}".rstrip()
    return checks.NO_LABELS.found([] if counted else [line], examined=1)


def check_any_prediction(totals: Totals, settings: Settings) -> Finding:
    check = checks.NO_PREDICTIONS["empty" if settings.missing_samples == "empty" else "block"]
    return check.found(
        [] if totals.counts[0].predictions else ["every sample is empty"], examined=1
    )
