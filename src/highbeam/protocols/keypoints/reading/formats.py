"""The text formats of the keypoint benchmark: `.ini` scenes, `.xf` poses and `.feat` keypoints."""

import configparser
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from highbeam.formats.ply import MAX_COORDINATE
from highbeam.formats.text_rows import TextRows
from highbeam.protocols.keypoints import settings as keypoints
from highbeam.schemas.errors import InputError
from highbeam.storage import files

FEAT_COLUMNS = ("x", "y", "z", "scale", "index", "score")


class SceneIni(NamedTuple):
    """The paths as written: the scene's, and each model's with that of its pose."""

    scene: str
    models: list[tuple[str, str]]


def read_ini(path: str) -> SceneIni:
    parser = configparser.ConfigParser(interpolation=None)
    lines = files.read_text(path, keypoints.MAX_INI_BYTES).splitlines()
    try:
        # Stripped, because configparser would join an indented line to the value before it.
        parser.read_file((line.strip() for line in lines), source="INI")
    except configparser.Error as error:
        raise InputError(f"{path}: {' '.join(str(error).split())[:200]}") from None
    entries = {
        (section.strip().upper(), key.upper()): _unquote(text)
        for section in parser.sections()
        for key, text in parser.items(section)
    }

    def value(section: str, key: str) -> str:
        if not entries.get((section, key)):
            raise InputError(f"{path}: [{section}] has no {key}")
        return entries[section, key]

    number = value("MODELS", "NUMBER")
    listed = sum(bool(re.fullmatch(r"MODEL_\d+", key)) for _, key in entries)
    if not listed or number.lstrip("0") != str(listed):
        raise InputError(f"{path}: NUMBER is {number[:40]}, and {listed} models are listed")
    models = [
        (value("MODELS", f"MODEL_{index}"), value("MODELS", f"MODEL_{index}_GROUNDTRUTH"))
        for index in range(listed)
    ]
    return SceneIni(value("SCENE", "PATH"), models)


def _unquote(text: str) -> str:
    """A comment may follow a value, and a quoted path may hold the signs that start one."""
    if quoted := re.match(r"""(["'])(.*?)\1\s*([;#].*)?$""", text):
        return quoted[2]
    return re.split(r"\s[;#]", text)[0].strip()


def read_pose(path: str) -> NDArray[np.float64]:
    """The (4, 4) matrix that maps the model's points, as columns, into the scene."""
    rows = _rows(path, keypoints.MAX_POSE_BYTES)
    if len(rows) != 4:
        raise InputError(f"{path}: {len(rows)} rows, where 4 are expected")
    pose = _numbers(rows, first=0, columns=4, finite=4)
    if pose.shape != (4, 4):
        raise InputError(f"{path}: {pose.shape[1]} columns, where 4 are expected")
    if not np.allclose(pose[3], [0, 0, 0, 1], atol=1e-6):
        raise rows.error(
            3, f"the last row is {pose[3].tolist()} and not 0 0 0 1, so it may be transposed"
        )
    return pose


def read_feat(path: str) -> NDArray[np.float64]:
    """The (n, 6) rows of `FEAT_COLUMNS`. An empty file has none. Further columns are ignored."""
    rows, columns = _rows(path, keypoints.MAX_FEAT_BYTES), len(FEAT_COLUMNS)
    count, found = (rows.line(0), len(rows) - 1) if len(rows) else ("0", 0)
    try:
        announced = float(count)  # NumPy and MATLAB write even a count as 3.0e+00.
    except ValueError:
        raise rows.error(0, f"{count[:60]!r} is not the count of keypoints") from None
    if announced > keypoints.MAX_KEYPOINTS:
        raise InputError(
            f"{path}: {count[:40]} keypoints are over the limit of {keypoints.MAX_KEYPOINTS:,}"
        )
    if announced != found:
        raise InputError(f"{path}: the count is {count[:40]}, and {found} rows follow")
    if not found:
        return np.empty((0, columns))
    return _numbers(rows, first=1, columns=columns, finite=3)[:, :columns]


def _rows(path: str, limit: int) -> TextRows:
    text = files.read_text(path, limit)
    if max(text.count("\n"), text.count("\r")) > 3 * keypoints.MAX_KEYPOINTS:
        raise InputError(f"{path}: more lines than the limit of {keypoints.MAX_KEYPOINTS:,}")
    return TextRows(text.replace(";", " "), path)


def _numbers(rows: TextRows, *, first: int, columns: int, finite: int) -> NDArray[np.float64]:
    """The rows from `first` on: of one width, at least `columns`, and with `finite` such values."""
    values = rows.numbers(np.arange(rows.starts[first], rows.widths.sum()))
    width = max(columns, rows.widths[first])
    rows.refuse(
        rows.widths[first:] != width,
        lambda row: f"{rows.widths[row]} values, where {width} are expected",
        first,
    )
    table = values.reshape(-1, width)
    rows.refuse(
        ~(np.abs(table[:, :finite]).max(axis=1) < MAX_COORDINATE),
        lambda row: f"{rows.line(row)[:80]!r} holds a value that is not finite",
        first,
    )
    return table
