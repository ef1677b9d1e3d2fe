"""Which drive each frame was taken from, by the `mapping` folder of KITTI's devkit."""

import re

import polars as pl

from highbeam.schemas.errors import InputError
from highbeam.storage import files

MAPPING, ORDER = "train_mapping.txt", "train_rand.txt"

_MAX_FILE_BYTES = 16 << 20


def find_drives(path: str, frames: pl.Series) -> pl.Series:
    """The n-th number of `ORDER` is frame n's line in `MAPPING`: `date drive index`.

    A frame that is not listed has no drive.
    """
    candidates = (path, files.join(path, "mapping"), path.removesuffix(MAPPING).removesuffix(ORDER))
    for folder in candidates:
        if all(files.is_file(files.join(folder, name)) for name in (MAPPING, ORDER)):
            break
    else:
        raise InputError(
            f"drives: {path} does not hold {MAPPING} and {ORDER}. Give the devkit's folder "
            "`mapping`. For a table of your own with the columns sample and drive, set sample_tags."
        )
    mapping, order = (files.join(folder, name) for name in (MAPPING, ORDER))
    lines = files.read_text(mapping, _MAX_FILE_BYTES).splitlines()
    drives = []
    for number in re.findall(r"[^,;\s]+", files.read_text(order, _MAX_FILE_BYTES)):
        if not (re.fullmatch("[0-9]{1,9}", number) and 1 <= int(number) <= len(lines)):
            raise InputError(f"{order} lists {number[:50]!r}, and {mapping} has no such line.")
        if len(fields := lines[int(number) - 1].split()) != 3:
            raise InputError(f"{mapping}, line {number}: expected a date, a drive and an index.")
        drives.append(fields[1])
    numbers = frames.cast(pl.Int64, strict=False).alias("drive")
    return numbers.replace_strict(range(len(drives)), drives, default=None, return_dtype=pl.String)
