"""A folder of `.feat` files: which detectors it holds, and each one's files for a scene."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple

from highbeam.formats.distinct_files import distinct_files
from highbeam.formats.natural_order import natural_key
from highbeam.protocols.keypoints import checks
from highbeam.protocols.keypoints.matching import split_radius
from highbeam.protocols.keypoints.reading.scenes import DataSet
from highbeam.protocols.keypoints.settings import Cloud, Scene, Trial
from highbeam.quality.coverage import check_truth_is_whole, cover
from highbeam.quality.inspection import Inspection
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError
from highbeam.schemas.settings import MissingSamples
from highbeam.storage import files


class Schedule(NamedTuple):
    """The scenes to score, each with its trials. `size` is the bytes of all the keypoint files."""

    scenes: list[tuple[Scene, list[Trial]]]
    findings: list[Finding]
    partial: bool
    size: int = 0


def schedule_trials(
    folder: str, data_set: DataSet, policy: MissingSamples, split: str | None
) -> Schedule:
    """A detector that has a file for any of the clouds is expected to have one for each."""
    if files.is_file(folder):
        raise InputError(f"{folder} is a file. --predictions is the folder of .feat files.")
    inspection = Inspection()
    paths: dict[str, str] = {}
    size = 0
    sizes = {file.path: file.size for file in files.files_at(folder)}
    for path in distinct_files(list(sizes), meaning=os.path.basename):
        if named := re.search(r"(?i)([^/]+)\.feat(\.gz)?$", path):
            first = paths.setdefault(f"{named[1]}.feat", path)
            repeat = first != path and f"{named[1]} is in {first} and {path}"
            inspection.passes(checks.REPEATED_NAME, repeat)
            size += sizes[path]
    stems = dict.fromkeys(
        cloud.stem
        for scene in data_set.scenes
        for cloud in (scene.cloud, *(each.model for each in scene.placements))
    )
    parsed = {name: _split_name(name, data_set.stems) for name in paths}
    detectors = sorted({each for each, stem in parsed.values() if stem in stems}, key=natural_key)
    if not detectors:
        held = f"it has {min(paths)}" if paths else "it has no .feat file"
        offender = f"{folder}: expected <Detector>_{next(iter(stems))}.feat, but {held}"
        return Schedule([], [checks.NO_DETECTOR.found([offender], examined=1)], False)
    spellings: dict[tuple[str, float | None], str] = {}
    for detector in detectors:
        first = spellings.setdefault(split_radius(detector), detector)
        repeat = first != detector and f"{folder}: {first} and {detector} are one radius"
        inspection.passes(checks.REPEATED_NAME, repeat)
    expected = [_file_name(detector, stem) for detector in detectors for stem in stems]
    coverage = cover(expected, paths, policy, folder)
    scored = {name: paths.get(name) for name in coverage.samples}
    scenes = [
        (scene, trials)
        for scene in data_set.scenes
        if (trials := [trial for each in detectors if (trial := _trial(each, scene, scored))])
    ]
    unpaired = [] if scenes else [f"{folder}: no detector has both a scene and one of its models"]
    findings = [
        *inspection.findings(),
        *coverage.findings,
        check_truth_is_whole([n for n, (_, stem) in parsed.items() if stem], paths, split, folder),
        checks.NO_DETECTOR.found(unpaired if coverage.partial else [], examined=1),
    ]
    return Schedule(scenes, findings, coverage.partial, size)


def _file_name(detector: str, stem: str) -> str:
    return f"{detector}_{stem}.feat"


def _split_name(name: str, stems: Collection[str]) -> tuple[str, str | None]:
    """Both parts may hold underscores, so the cloud is the longest known one that ends the name."""
    name = name.removesuffix(".feat")
    for underscore in re.finditer("(?<=.)_", name):
        if name[underscore.end() :] in stems:
            return name[: underscore.start()], name[underscore.end() :]
    return name, None


def _trial(detector: str, scene: Scene, scored: dict[str, str | None]) -> Trial | None:
    def name(cloud: Cloud) -> str:
        return _file_name(detector, cloud.stem)

    models = {
        each: scored[name(each.model)] for each in scene.placements if name(each.model) in scored
    }
    if models and name(scene.cloud) in scored:
        return Trial(detector, scored[name(scene.cloud)], models)
    return None
