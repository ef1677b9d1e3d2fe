"""Finding the folder of tables under a data root."""

import os

from highbeam.protocols.nuscenes.reading.rows import read_whole
from highbeam.protocols.nuscenes.splits import VERSION_ENDINGS
from highbeam.schemas.errors import InputError
from highbeam.storage import files

TABLES = (
    "attribute",
    "calibrated_sensor",
    "category",
    "ego_pose",
    "instance",
    "log",
    "sample",
    "sample_annotation",
    "sample_data",
    "scene",
    "sensor",
    "visibility",
)
_OFFICIAL_VERSIONS = ("v1.0-mini", "v1.0-test", "v1.0-trainval")


def table_path(folder: str, table: str) -> str:
    plain = files.join(folder, f"{table}.json")
    return f"{plain}.gz" if not files.is_file(plain) and files.is_file(f"{plain}.gz") else plain


def named_splits(folder: str) -> dict[str, list[str]]:
    path = table_path(folder, "splits")
    return read_whole(path, dict[str, list[str]]) if files.is_file(path) else {}


def find_version(root: str, split: str | None) -> str | None:
    """The folder of tables at or just under `root`, if any. Among several, the split decides."""
    if _holds_tables(root):
        return root
    # A data root also holds millions of sensor files, which a bucket would list one by one.
    names = sorted(os.listdir(root)) if os.path.isdir(root) else _OFFICIAL_VERSIONS
    versions = [files.join(root, name) for name in names if _holds_tables(files.join(root, name))]
    if len(versions) <= 1:
        return next(iter(versions), None)
    if split in VERSION_ENDINGS:
        fitting = [folder for folder in versions if folder.endswith(VERSION_ENDINGS[split])]
    else:
        fitting = [folder for folder in versions if split in named_splits(folder)]
    if len(fitting) != 1:
        listed = ", ".join(files.relative(folder, root) for folder in versions)
        raise InputError(
            f"{root} holds the versions {listed}, and --split does not pick one. "
            "Pass the version's own folder as --truth."
        )
    return fitting[0]


def _holds_tables(folder: str) -> bool:
    return any(files.is_file(table_path(folder, name)) for name in ("sample", "sample_annotation"))
