"""A data set's root: which scenes it has, at which noise levels, and where their files are."""

import posixpath
import re
from collections import defaultdict
from typing import NamedTuple

from highbeam.formats.distinct_files import distinct_files
from highbeam.formats.natural_order import natural_key
from highbeam.formats.splits import read_split
from highbeam.protocols.keypoints import checks
from highbeam.protocols.keypoints.reading.formats import SceneIni, read_ini
from highbeam.protocols.keypoints.settings import Cloud, Placement, Scene
from highbeam.quality.inspection import Inspection
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError, suggest
from highbeam.storage import files


class DataSet(NamedTuple):
    """`stems` names every cloud under the root, whether or not it is scored."""

    scenes: list[Scene]
    stems: set[str]
    findings: list[Finding]
    inis: list[str]

    @property
    def paths(self) -> set[str]:
        """The files that are scored."""
        placements = [each for scene in self.scenes for each in scene.placements]
        clouds = [*(scene.cloud for scene in self.scenes), *(each.model for each in placements)]
        return {*self.inis, *(cloud.path for cloud in clouds), *(each.pose for each in placements)}


def read_data_set(root: str, split: str | None, noise_levels: list[float] | None) -> DataSet:
    """Each INI's scene at each of `noise_levels`, or else at each level that it has a file for."""
    listing = _Listing(root)
    inspection, listed = Inspection(), split is not None and files.is_file(split)
    paths = listing.inis(None if listed else split)
    described = {
        path: ini
        for path in paths
        if (ini := inspection.attempt(checks.BROKEN_INI, read_ini, path))
    }
    if split and listed and len(described) == len(paths):
        described = _listed_scenes(described, split)
    scenes = [
        scene
        for path, ini in described.items()
        for scene in _scenes(path, ini, listing, noise_levels, inspection)
    ]
    owners: dict[str, set[str]] = defaultdict(set)
    for path, ini in described.items():
        owners[f"scene {_name(ini.scene)}"].add(path)
    for cloud in (each.model for scene in scenes for each in scene.placements):
        owners[cloud.stem].add(cloud.path)
    for scene in scenes:
        owners[scene.cloud.stem].add(scene.cloud.path)
    for name, places in owners.items():
        repeat = len(places) > 1 and f"{name} is in {' and '.join(sorted(places)[:2])}"
        inspection.passes(checks.REPEATED_NAME, repeat)
    return DataSet(scenes, listing.stems, inspection.findings(), list(described))


class _Listing:
    """The INIs come from Windows, so a path's case and slashes do not count. Paths are only ever
    looked up here, so none can lead out of the root."""

    def __init__(self, root: str) -> None:
        if files.is_file(root):
            raise InputError(f"{root} is a file. --truth is the data set's root folder.")
        self.root = root
        self.stems: set[str] = set()
        self._paths: dict[str, str] = {}
        self._clouds: dict[str, dict[float, str]] = defaultdict(dict)
        for file in files.files_at(root):
            key = _key(files.relative(file.path, root))
            self._paths.setdefault(key, file.path)
            if key.endswith(".ply"):
                self.stems.add(_name(file.path))
            if noisy := re.fullmatch(r"(.+)_([0-9]+(?:\.[0-9]+)?)\.ply", key):
                self._clouds[f"{noisy[1]}.ply"].setdefault(float(noisy[2]), file.path)

    def inis(self, folder: str | None) -> list[str]:
        keys = [key for key in self._paths if re.search(r"(?<!/desktop)\.ini$", key)]
        if not keys:
            raise InputError(f"{self.root} holds no .ini file. --truth is the data set's root.")
        chosen = [key for key in keys if not folder or f"{_key(folder)}/" in key]
        if not chosen:
            folders = sorted({name for key in keys for name in key.split("/")[1:-1]})
            raise InputError(
                f"--split {folder} is no file, and no folder with INI files under {self.root}. "
                + (suggest(str(folder), folders) if folders else "")
            )
        return distinct_files([self._paths[key] for key in sorted(chosen, key=natural_key)])

    def find(self, written: str) -> str | None:
        return self._paths.get(_key(written))

    def clouds(self, written: str) -> dict[float, Cloud]:
        """A cloud's files by noise level. Without a `_0` file, the INI's own name is clean."""
        exact = self.find(written)
        paths = ({0.0: exact} if exact else {}) | self._clouds.get(_key(written), {})
        return {
            noise: Cloud(path, _name(written), _name(path), noise)
            for noise, path in sorted(paths.items())
        }


def _key(path: str) -> str:
    inside = path.replace("\\", "/").strip("/")
    return "/" + posixpath.normpath(inside).lower().removesuffix(".gz")


def _name(path: str) -> str:
    return re.sub(r"(?is)^.*[/\\]|\.ply(\.gz)?$", "", path)


def _listed_scenes(described: dict[str, SceneIni], split: str) -> dict[str, SceneIni]:
    wanted = set(map(_name, read_split(split)))
    known = sorted(_name(ini.scene) for ini in described.values())
    if not wanted:
        raise InputError(f"{split} lists no scene.")
    if unknown := min(wanted.difference(known), default=None):
        raise InputError(f"{split}: no INI has the scene {unknown!r}. {suggest(unknown, known)}")
    return {path: ini for path, ini in described.items() if _name(ini.scene) in wanted}


def _scenes(
    path: str, ini: SceneIni, listing: _Listing, levels: list[float] | None, inspection: Inspection
) -> list[Scene]:
    """Only scenes are noisy: a model is always its clean file."""

    def require(found: object, otherwise: str) -> bool:
        return inspection.passes(checks.MISSING_FILES, not found and otherwise)

    placements = []
    for index, (model_path, pose_path) in enumerate(ini.models):
        model, pose = listing.clouds(model_path).get(0.0), listing.find(pose_path)
        require(model, f"{path}: MODEL_{index} {model_path} has no file ending in _0.ply")
        require(pose, f"{path}: MODEL_{index}_GROUNDTRUTH {pose_path} is missing")
        if model and pose:
            placements.append(Placement(index, model, pose))
    clouds = listing.clouds(ini.scene)
    return [
        Scene(clouds[noise], tuple(placements))
        for noise in sorted(set(levels or clouds or [0.0]))
        if require(
            noise in clouds, f"{path}: PATH {ini.scene} has no file ending in _{noise:g}.ply"
        )
    ]
