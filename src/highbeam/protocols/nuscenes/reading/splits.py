"""The samples that a split selects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from highbeam.formats.splits import is_split_file, read_split
from highbeam.protocols.nuscenes import checks
from highbeam.protocols.nuscenes.reading.truth import Truth
from highbeam.protocols.nuscenes.splits import SPLITS
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError, suggest


class Selection(NamedTuple):
    chosen: pl.Series
    findings: Sequence[Finding] = ()
    custom: bool = False
    partial: bool = False


def select_samples(
    samples: pl.DataFrame, split: str | None, named: Mapping[str, list[str]], source: str
) -> Selection:
    """Which `samples` are in the split, by their scene's name or their own token. None is all."""
    everything = pl.repeat(True, samples.height, eager=True)
    if split is None:
        return Selection(everything)
    if not (entries := _entries(split, named)):
        raise InputError(f"The split {split} is empty. It must list scene names or sample tokens.")
    if split in SPLITS and samples["scene"].is_null().all():
        return Selection(everything, [checks.SPLIT_NOT_APPLIED.found([split], examined=1)])
    chosen = samples["scene"].is_in(entries).fill_null(False) | samples["sample"].is_in(entries)
    if not chosen.any():
        raise InputError(
            f"{source} has no sample of the split {split}, which lists {', '.join(entries[:3])} "
            f"and {len(entries)} entries in all. Check --truth and --split."
        )
    known = {*samples["scene"].unique(), *samples["sample"]}
    absent = checks.SPLIT_INCOMPLETE.found(
        (f"{split}: {entry}" for entry in entries if entry not in known), examined=len(entries)
    )
    return Selection(chosen, [absent], custom=split not in SPLITS, partial=absent.failed > 0)


def with_selection(truth: Truth, split: str | None, selection: Selection) -> Truth:
    """The truth, noting that its samples are those of `split`."""
    return replace(
        truth,
        findings=[*truth.findings, *selection.findings],
        split=split,
        custom_split=selection.custom,
        partial=selection.partial,
    )


def narrow(truth: Truth, split: str | None, source: str) -> Truth:
    """The part of a stored truth that is in the split. Without one, it stays as it was stored."""
    if split is None or (split == truth.split and not is_split_file(split)):
        return truth
    selection = select_samples(truth.samples, split, truth.named_splits, source)
    kept = [each for each in truth.findings if each.check.name != checks.SPLIT_INCOMPLETE.name]
    narrowed = replace(truth, samples=truth.samples.filter(selection.chosen), findings=kept)
    return with_selection(narrowed, split, selection)


def refuse_partial_split(truth: Truth) -> Truth:
    """Prepared truth keeps a split's gaps as a warning, so they block only when it is scored."""
    findings = [
        replace(each, check=checks.SPLIT_REFUSED)
        if each.check.name == checks.SPLIT_INCOMPLETE.name
        else each
        for each in truth.findings
    ]
    return replace(truth, findings=findings)


def _entries(split: str, named: Mapping[str, list[str]]) -> list[str]:
    # An official name wins over one in splits.json, as in the devkit.
    if split in (known := {**named, **SPLITS}):
        return known[split]
    if not is_split_file(split):
        raise InputError(
            f"The split {split!r} is no known name and no file. {suggest(split, known)}"
        )
    return read_split(split)
