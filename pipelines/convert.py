"""`highbeam convert`: another tool's boxes as the flat table."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from math import cos, radians

import polars as pl
import pyarrow.parquet as pq

from highbeam.formats.foreign.openlabel import read_openlabel
from highbeam.formats.foreign.request import Request
from highbeam.formats.foreign.rows import QUATERNION
from highbeam.formats.foreign.sustech import read_sustech
from highbeam.formats.foreign.text_folders import read_kitti, read_openpcdet
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_LABEL_READERS = {
    "openpcdet": read_openpcdet,
    "kitti": read_kitti,
    "sustech": read_sustech,
    "openlabel": read_openlabel,
}
_OPTIONS = {
    "kitti": ("calibration",),
    "openlabel": ("frame", "cuboid"),
    "rosbag": ("frame", "topic", "poses", "pose_topic", "map_frame"),
}
_TILTED_DEGREES, _LYING_DEGREES = 5, 45


@dataclass(frozen=True)
class Converted:
    """`notes` say what was left out, changed or taken for granted."""

    frames: int
    empty_frames: int
    boxes: int
    poses: int
    notes: list[str]


def convert(name: str, request: Request, output: str, *, overwrite: bool = False) -> Converted:
    """Writes the boxes, and any poses. If anything is refused, neither file is written."""
    _require_fitting_options(name, request)
    paths = {"boxes": output} | ({"poses": request.poses} if request.poses else {})
    if len(set(map(files.absolute, paths.values()))) < len(paths):
        raise InputError(f"--output and --poses are both {output}. Give each its own file.")
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        write = {
            table: stack.enter_context(_table_file(files.absolute(path), overwrite))
            for table, path in paths.items()
        }
        for table, rows in _batches(name, request):
            counts.update(_count(rows) if table == "boxes" else {"poses": rows.height})
            write[table](rows)
        if 2 * counts["lying"] > counts["boxes"]:
            raise InputError(
                f"{request.path}: {counts['lying']:,} of {counts['boxes']:,} boxes lean by over "
                f"{_LYING_DEGREES} degrees. Their frame's z axis does not point up, as in a "
                "camera's, or their rotations are not in the format's order and unit."
                + (" Name an upright frame with --frame." if name == "rosbag" else "")
            )
    if counts["tilted"]:
        tilted = f"Boxes that lean by over {_TILTED_DEGREES} degrees, and are scored as upright"
        request.notes[tilted] = counts["tilted"]
    notes = [f"{text}: {count:,}." if count else text for text, count in request.notes.items()]
    return Converted(counts["frames"], counts["empty"], counts["boxes"], counts["poses"], notes)


def _require_fitting_options(name: str, request: Request) -> None:
    allowed = {"path", "scene", "notes", *_OPTIONS.get(name, ())}
    for option in (each.name for each in fields(request) if getattr(request, each.name)):
        flag = "--" + option.replace("_", "-")
        if option not in allowed:
            raise InputError(f"{flag} does not apply to the format {name}.")
        if option in ("pose_topic", "map_frame") and not request.poses:
            raise InputError(f"{flag} needs --poses, the table of poses to write.")


def _batches(name: str, request: Request) -> Iterator[tuple[str, pl.DataFrame]]:
    """Rows of "boxes" or of "poses". No frame is cut in two."""
    if name in _LABEL_READERS:
        table = _LABEL_READERS[name](request)
        yield "boxes", table.with_columns(scene=pl.lit(request.scene)) if request.scene else table
        return
    try:
        from highbeam.formats.foreign.ros.reading import read_bags
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("rosbags"):
            raise
        raise InputError("This needs the extra ros: install highbeam as '.[ros]'.") from None
    yield from read_bags(request)


def _count(boxes: pl.DataFrame) -> dict[str, int]:
    counts = {
        "frames": pl.col("sample" if "sample" in boxes else "timestamp").n_unique(),
        "empty": pl.col("class").null_count(),
        "boxes": pl.col("class").count(),
    }
    if "qw" in boxes:
        x, y, z, w = (pl.col(name) ** 2 for name in QUATERNION)
        upright = (w + z - x - y) / (w + z + x + y)  # The cosine of the box's lean.
        counts["tilted"] = (upright < cos(radians(_TILTED_DEGREES))).sum()
        counts["lying"] = (upright < cos(radians(_LYING_DEGREES))).sum()
    return boxes.select(**counts).row(0, named=True)


@contextmanager
def _table_file(path: str, overwrite: bool) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Gives a function that appends rows, whose columns must stay the same."""
    ending = os.path.splitext(path)[1].lower()
    if ending not in (".parquet", ".csv") or os.path.isdir(path):
        raise InputError(f"{path} must be a file whose name ends in .parquet or .csv.")
    if files.is_file(path) and not overwrite:
        raise InputError(f"{path} exists. Pass --overwrite to replace it.")
    with files.create(path) as stream, ExitStack() as stack:
        columns: list[str] = []
        parquet = None

        def append(rows: pl.DataFrame) -> None:
            nonlocal columns, parquet
            if columns not in ([], rows.columns):
                raise InputError("The bags hold different types of messages. Convert them apart.")
            if ending == ".csv":
                stream.write(rows.write_csv(include_header=not columns).encode())
            else:
                table = rows.to_arrow()
                parquet = parquet or stack.enter_context(pq.ParquetWriter(stream, table.schema))
                parquet.write_table(table)
            columns = rows.columns

        yield append
