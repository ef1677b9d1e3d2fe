"""The frames of a JSON file or a folder, and which prediction belongs to which truth."""

import re
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

from highbeam.formats.json_members import open_object
from highbeam.formats.natural_order import natural_key
from highbeam.formats.splits import read_split
from highbeam.protocols.lyft import checks
from highbeam.protocols.lyft import settings as lyft
from highbeam.protocols.lyft.reading.frames import (
    CarlaLabel,
    Frame,
    JsonFrame,
    MaskFiles,
    Masks,
    Truth,
)
from highbeam.protocols.lyft.settings import LyftSettings
from highbeam.quality.coverage import check_truth_is_whole, cover
from highbeam.quality.inspection import Inspection
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError
from highbeam.storage import files

F = TypeVar("F", bound=Truth)

_IMAGE = re.compile(r"(?is)(?:(.*)/)?([^/]+)\.png(?:\.gz)?")


class Listing(NamedTuple, Generic[F]):
    """An input's frames, in the natural order of their names."""

    source: str
    frames: Sequence[F]
    findings: Sequence[Finding]


class PairedFrames(NamedTuple):
    frames: list[Frame]
    findings: list[Finding]
    partial: bool


def list_truth(path: str, scratch: str) -> Listing[Truth]:
    """An answer key, a folder of CARLA labels, or a folder with `car/` and `road/`."""
    return _list_json(path, scratch) if files.is_file(path) else _list_folder(path)


def _list_folder(path: str) -> Listing[Any]:
    images = _images(path)
    if labels := [CarlaLabel(name, image) for folder, name, image in images if not folder]:
        return _listing(path, labels)
    if not any(folder in lyft.CLASSES for folder, _, _ in images):
        hint = f" Its subfolder {images[-1][0]} does." if images else ""
        raise InputError(f"{path} holds no PNG labels.{hint}")
    return _listing(path, *_mask_files(path, images))


def scored_images(path: str, split: str | None) -> set[str] | None:
    """The images that `list_truth` takes for the split's frames, or None for an answer key."""
    if files.is_file(path):
        return None
    frames = {str(row): frame for row, frame in enumerate(_list_folder(path).frames, 1)}
    scored = (frames[sample] for sample in _listed(split, list(frames)))
    paths = ([each.path] if isinstance(each, CarlaLabel) else each.paths for each in scored)
    return set(chain(*paths))


def list_predictions(path: str, scratch: str) -> Listing[Masks]:
    """A submission, or a folder with `car/` and `road/`."""
    if files.is_file(path):
        return _list_json(path, scratch)
    return _listing(path, *_mask_files(path, _images(path)))


def pair_frames(
    truth: Listing[Truth], predictions: Listing[Masks], split: str | None, settings: LyftSettings
) -> PairedFrames:
    """A frame's id is its key in an answer key, and its place, from 1, in a folder."""
    if not truth.frames:
        raise InputError(f"{truth.source} holds no frames.")
    expected = {
        frame.name if isinstance(frame, JsonFrame) else str(row + 1): (row, frame)
        for row, frame in enumerate(truth.frames)
    }
    files_of_truth = {
        frame.name: sample
        for sample, (_, frame) in expected.items()
        if not isinstance(frame, JsonFrame)
    }
    ids, certain = _identify(predictions.frames, list(expected), files_of_truth)
    predicted = dict(zip(ids, predictions.frames, strict=True))
    guesses = (
        f"{predictions.source}: {frame.name} is taken for frame {sample}"
        for sample, frame in predicted.items()
        if not certain
    )
    by_order = checks.unless_accepted(checks.PAIRED_BY_ORDER, settings)
    guessed = by_order.found(guesses, examined=len(predicted))
    wanted = _listed(split, list(expected))
    coverage = cover(wanted, predicted, settings.missing_samples, predictions.source)
    whole = check_truth_is_whole(expected, predicted, split, predictions.source)
    return PairedFrames(
        [Frame(sample, *expected[sample], predicted.get(sample)) for sample in coverage.samples],
        [*truth.findings, *predictions.findings, guessed, *coverage.findings, whole],
        coverage.partial,
    )


def _identify(
    predictions: Sequence[Masks], samples: list[str], files_of_truth: dict[str, str]
) -> tuple[list[str], bool]:
    """The frame of each prediction, and whether the names leave no doubt of it.

    Files go by their truth's name, or else by number, from 0 or from 1. Order is the last resort
    and takes equal counts, since one missing file would shift every later mask.
    """
    names = [frame.name for frame in predictions]
    in_step = len(names) <= len(samples) or not _has_gap(files_of_truth)
    if all(isinstance(frame, JsonFrame) for frame in predictions):
        return names, in_step
    shared = files_of_truth.keys() & names
    numbers = [int(name) for name in names if re.fullmatch("[0-9]{1,18}", name)]
    if len(set(numbers)) == len(names) and len(shared) < len(samples):
        from_zero = 0 in numbers
        counted = [str(number + from_zero) for number in numbers]
        if not shared or counted == samples:
            return counted, in_step and not shared and not (from_zero and len(names) > len(samples))
    if not shared and not numbers and len(names) == len(samples):
        return samples, False
    return [files_of_truth.get(name, f"{name}.png") for name in names], True


def _has_gap(names: Collection[str]) -> bool:
    """Whether files that end in a number leave one out, which would shift every later frame."""
    numbers = {int(found[0]) for name in names if (found := re.search("[0-9]{1,18}$", name))}
    return bool(numbers) and max(numbers) - min(numbers) >= len(numbers)


def _listed(split: str | None, samples: list[str]) -> list[str]:
    if split is None:
        return samples
    wanted = set(read_split(split))
    if unknown := min(wanted.difference(samples), default=None):
        raise InputError(
            f"{split}: the truth has no frame {unknown!r}, only {samples[0]} to {samples[-1]}."
        )
    return [sample for sample in samples if sample in wanted]


def _listing(source: str, frames: Sequence[F], findings: Sequence[Finding] = ()) -> Listing[F]:
    inspection = Inspection()
    by_name: dict[str, F] = {}
    for frame in sorted(frames, key=lambda frame: natural_key(frame.name)):
        repeat = frame.name in by_name and f"{source}: frame {frame.name}"
        inspection.passes(checks.REPEATED_SAMPLE, repeat)
        by_name[frame.name] = frame
    return Listing(source, list(by_name.values()), [*findings, *inspection.findings()])


def _list_json(path: str, scratch: str) -> Listing[Any]:
    frames = open_object(path, scratch)
    return _listing(path, [JsonFrame(frames.file, member) for member in frames.members()])


def _images(root: str) -> list[tuple[str, str, str]]:
    """Each PNG's subfolder in lower case, its name without the ending, and its path."""
    return [
        ((named[1] or "").lower(), named[2], file.path)
        for file in files.files_at(root)
        if (named := _IMAGE.fullmatch(files.relative(file.path, root)))
    ]


def _mask_files(
    root: str, images: list[tuple[str, str, str]]
) -> tuple[list[MaskFiles], list[Finding]]:
    by_name: dict[str, list[tuple[str, str]]] = {}
    for folder, name, path in images:
        if folder in lyft.CLASSES:
            by_name.setdefault(name, []).append((folder, path))
    if not by_name:
        raise InputError(f"{root} has no PNG masks in car/ and road/, and is no JSON file.")
    inspection, frames = Inspection(), []
    for name, masks in by_name.items():
        folders, paths = zip(*sorted(masks), strict=True)
        lone = folders != lyft.CLASSES and f"frame {name} has just {' and '.join(paths)}"
        inspection.passes(checks.MISSING_MASKS, lone)
        frames.append(MaskFiles(name, paths))
    return frames, inspection.findings()
