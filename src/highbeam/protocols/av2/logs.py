"""The folder of a split: one folder for each log, with its labels, its poses and its map."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from glob import glob
from os.path import dirname
from typing import NamedTuple

from highbeam.plugin import Finding, InputError, list_files
from highbeam.protocols.av2 import checks

_LABELS, _POSES = "annotations.feather", "city_SE3_egovehicle.feather"
_MAP = "map/log_map_archive_*.json"
_FOLDERS = ("map/", "calibration/", "sensors/")
_MAP_NAME = re.compile(r"(?<=^map/log_map_archive_)[^/]*(?=\.json$)")


class Log(NamedTuple):
    """The paths of a log's files. That of a missing file is empty."""

    labels: str
    poses: str
    map: str

    def needed(self, roi: bool) -> dict[str, str]:
        """By their names in the data set."""
        return {_LABELS: self.labels, **({_POSES: self.poses, _MAP: self.map} if roi else {})}


def find_logs(split: str) -> dict[str, Log]:
    """By id. A folder with any part of a log is one.

    The sensor data is half a million files in val. A bucket lists them anyway, and a disk need not.
    """
    held = defaultdict[str, dict[str, str]](dict)
    held |= {dirname(folder): {} for folder in glob("*/sensors", root_dir=split)}
    for file in list_files(split, complete=True, without="" if "://" in split else "sensors"):
        log, _, name = file.path.removeprefix(split.rstrip("/") + "/").partition("/")
        if name not in (_LABELS, _POSES) and not name.startswith(_FOLDERS):
            continue
        if (other := held[log].setdefault(_MAP_NAME.sub("*", name), file.path)) != file.path:
            raise InputError(f"{other} and {file.path} are maps of one log. Keep one of them.")
    if not held:
        raise InputError(
            f"{split} holds no LOG/{_LABELS}. Give the folder of a split, such as sensor/val."
        )
    return {
        log: Log(*(files.get(name, "") for name in (_LABELS, _POSES, _MAP)))
        for log, files in sorted(held.items())
    }


def check_logs(split: str, logs: Mapping[str, Log], roi: bool) -> Finding:
    def lines() -> Iterable[str]:
        for name, log in logs.items():
            if absent := [file for file, path in log.needed(roi).items() if not path]:
                yield f"{split.rstrip('/')}/{name}: no {', '.join(absent)}"

    return checks.INCOMPLETE_LOG.found(lines(), examined=len(logs))
